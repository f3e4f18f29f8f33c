"""Every method's fit and prediction on four shapes of table, beside PyTorch and laplace-torch on one core."""

import os
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np
import polars as pl
from method_peers import Peer

import igmc

#: Rows, columns, classes (0 for numbers), epochs, and the rows that are predicted.
TABLES = {
    "500 × 7": (500, 7, 0, 50, 1),
    "50,000 × 13": (50_000, 13, 0, 1, 2000),
    "100 classes": (3000, 21, 100, 10, 20),
    "2,000 columns": (128, 2000, 0, 50, 100),
}
MEMBERS = {"igmc": 4, "ensemble": 3, "dropout": 1, "vi": 1, "sgld": 2, "laplace": 1, "map": 1}


def simulate(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    if classes:
        return X, (X @ random.normal(size=(columns, classes))).argsort(0).argsort(0).argmax(1)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(0, 0.3, rows)


def race(method: str, table: str, folder: Path) -> None:
    rows, columns, classes, epochs, asked = TABLES[table]
    X, y = simulate(rows, columns, classes)
    path, queries, saved = folder / "table.parquet", folder / "queries.npy", folder / "model.igmc"
    pl.DataFrame(X, [f"x{place}" for place in range(columns)]).with_columns(y=y).write_parquet(path)
    np.save(queries, X[:asked])

    net = "dense:50,dropout:0.1,dense:50,dropout:0.1" if method == "dropout" else "dense:50,dense:50"
    settings = {"method": method, "net": net, "epochs": epochs, "members": MEMBERS[method]}
    task = "classification" if classes else "regression"
    model = (igmc.Classifier if classes else igmc.Regressor)(**settings)
    peer = Peer(method, MEMBERS[method], classes, epochs)
    rust = harness.library("fit", table=path, roles={"target": ["y"], "task": task}, settings=settings)
    command = ["fit", path, "-o", saved, *harness.flags(target="y", task=task, **settings)]
    job = f"`{method}`, {table}"
    others = {peer.name: partial(peer.fit, X, y)}
    harness.print_matrix_row(f"{job}: fit", rust["seconds"], command, partial(model.fit, X, y), others)

    def predict() -> np.ndarray:
        return model.predict_uncertainty(X[:asked]).std

    rust = harness.library("predict", model=saved, rows=X[:asked], columns=False)
    command, others = ["predict", saved, queries, "-o", os.devnull], {peer.name: peer.predictor(X[:asked])}
    harness.print_matrix_row(f"{job}: predict {asked:,}", rust["seconds"], command, predict, others)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=MEMBERS, default=list(MEMBERS), help="the methods to run"
    )
    options = parser.parse_args()
    harness.keep_to_one_core()
    # PyTorch's first call loads much of it.
    Peer("laplace", 1, 0, 1).fit(*simulate(10, 3, 0))
    harness.print_matrix_header()
    with tempfile.TemporaryDirectory() as folder:
        for method in options.only:
            for table in list(TABLES)[: 1 if options.quick else None]:
                race(method, table, Path(folder))


if __name__ == "__main__":
    main()
