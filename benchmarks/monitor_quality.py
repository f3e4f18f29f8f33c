"""How well deferral, the alarm, the expected error and `update` do on the suite of real tables.

With --peers, the Python of an environment that has NannyML, the expected error is set beside NannyML's.
"""

import json
import subprocess
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import ROOT, arguments, print_headings, print_row
from sklearn.ensemble import HistGradientBoostingRegressor

import igmc

#: A column is predicted by the others if they explain this share of its ranks' variance.
PREDICTED = 0.25
#: A column is important if it has this share of the importance, or is the first.
IMPORTANT = 0.1


@dataclass
class Split:
    """One table, divided into training and test rows."""

    name: str
    classes: bool
    X: pd.DataFrame
    y: pd.Series
    test: pd.DataFrame
    truth: pd.Series

    def fit(self, **settings: Any) -> Any:
        return (igmc.Classifier if self.classes else igmc.Regressor)(**settings).fit(self.X, self.y)

    def losses(self, model: Any) -> np.ndarray:
        """Each test row's error: 0 or 1 for classes, and the absolute error for numbers."""
        said, truth = model.predict(self.test), self.truth.to_numpy()
        return (said != truth).astype(float) if self.classes else np.abs(said - truth)


def splits(options: Any, seeds: range, fewest: int = 0) -> Iterator[Split]:
    """Each table under each seed. Seed 0 is the suite's own split, and the others are random ones."""
    folder = options.data / "suite"
    for about in pd.read_csv(folder / "index.csv").itertuples():
        if about.train_rows + about.test_rows < fewest or (
            options.tables and about.name not in options.tables
        ):
            continue
        rows = pd.concat(pd.read_csv(folder / f"{about.name}.{part}.csv.gz") for part in ("train", "test"))
        for seed in seeds:
            X = (rows.sample(frac=1, random_state=seed) if seed else rows).reset_index(drop=True)
            y, cut = X.pop(about.target), about.train_rows
            yield Split(about.name, about.task == "classification", X[:cut], y[:cut], X[cut:], y[cut:])


def share(outcomes: list[bool]) -> str:
    return f"{np.mean(outcomes):.1%} of {len(outcomes)}" if outcomes else ""


def is_predicted(X: pd.DataFrame, name: str) -> bool:
    ranks = X.apply(lambda column: column.rank(pct=True))
    others, own, half = ranks.drop(columns=name), ranks[name].fillna(0.5), len(X) // 2
    if others.empty:
        return False
    trees = HistGradientBoostingRegressor(max_iter=30, learning_rate=0.2).fit(others[:half], own[:half])
    return trees.score(others[half:], own[half:]) > PREDICTED


def faults(column: pd.Series, rng: np.random.Generator) -> dict[str, Any]:
    """The column after each fault that applies to it."""
    spoiled = {
        "stuck": rng.choice(column.dropna().to_numpy()),
        "missing": column.where(rng.random(len(column)) > 1 / 3),
        "shuffled": rng.permutation(column.to_numpy()),
    }
    if pd.api.types.is_numeric_dtype(column):
        return spoiled | {"rescaled": column * rng.choice([0.001, 0.45, 2.54, 100])}
    is_date = column.str.match(r"\d{4}-\d\d-\d\d").all()
    return spoiled if is_date else spoiled | {"recoded": column + "_v2"}


def alarms(options: Any) -> None:
    """The tests do not depend on the learner, so a quick one serves."""
    kinds = ["clean 200", "clean 4,000", "stuck", "rescaled", "missing", "recoded", "shuffled"]
    print_headings("Table", *kinds)
    found: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for seed, split in enumerate(splits(options, range(options.first, options.first + options.splits))):
        model, rng, own = split.fit(learners=["linear"]), np.random.default_rng(seed), found[split.name]

        def batch(rows: int, test: pd.DataFrame = split.test, rng: Any = rng) -> pd.DataFrame:
            return test.sample(rows, replace=rows > len(test), random_state=rng)

        own["clean 200"] += [model.monitor(batch(200))["drifted"] for _ in range(8)]
        whole = model.monitor(batch(4000))
        own["clean 4,000"].append(whole["drifted"])
        ranked = sorted(whole["columns"], key=lambda column: -column["importance"])
        for name in [
            column["name"] for column in ranked if column is ranked[0] or column["importance"] > IMPORTANT
        ]:
            rows = batch(500)
            for kind, values in faults(rows[name], rng).items():
                if kind != "shuffled" or is_predicted(split.X, name):
                    result = model.monitor(rows.assign(**{name: values}))
                    own[kind].append(result["drifted"] and result["columns"][0]["name"] == name)
    for name, own in found.items():
        print_row(name, *(share(own[kind]) for kind in kinds))
    print_row("All", *(share([one for own in found.values() for one in own[kind]]) for kind in kinds))


def deferral(options: Any) -> None:
    """E is half the model's error. A promise is broken if E is passed by 1.645 standard errors."""
    print_headings("Table", "Best in hindsight", "Accepted", "Ratio", "Broken")
    found = defaultdict(list)
    for split in splits(options, range(options.first, options.first + options.splits), fewest=5000):
        model = split.fit(**options.settings)
        losses, columns = split.losses(model), model.predict_uncertainty(split.test).columns()
        allowed = losses.mean() / 2
        order = np.argsort(-columns["probability"] if split.classes else columns["total_var"], kind="stable")
        within = np.flatnonzero(np.cumsum(losses[order]) <= allowed * np.arange(1, len(order) + 1))
        kept = losses[model.decide(split.test, allowed) == "accept"]
        broken = len(kept) > 1 and kept.mean() > allowed + 1.645 * kept.std() / np.sqrt(len(kept))
        found[split.name].append(
            [(within[-1] + 1 if len(within) else 0) / len(losses), len(kept) / len(losses), broken]
        )
    for name, results in [*found.items(), ("All", [one for own in found.values() for one in own])]:
        best, accepted, _ = np.mean(results, axis=0)
        ratio = f"{accepted / best:.2f}" if best else ""
        print_row(name, f"{best:.1%}", f"{accepted:.1%}", ratio, share([one[2] for one in results]))


def uneven(split: Split, rng: np.random.Generator) -> np.ndarray:
    """Test rows, drawn with chances that rise or fall twentyfold along one column."""
    ranks = split.test[rng.choice(split.test.columns)].rank(pct=True).fillna(0.5).to_numpy()
    chances = np.exp(rng.choice([-3, 3]) * ranks)
    return rng.choice(len(ranks), min(1000, len(ranks)), p=chances / chances.sum())


def nannyml(python: Path, split: Split, model: Any, reference: int, batches: list[np.ndarray]) -> list[float]:
    """NannyML's estimates, with the first `reference` test rows and their labels to fit on."""
    rows = split.test.set_axis([f"x{place}" for place in range(split.test.shape[1])], axis=1)
    rows = rows.assign(truth=split.truth, prediction=model.predict(split.test))
    if split.classes:
        codes = {label: code for code, label in enumerate(model.classes_)}
        rows = rows.assign(truth=rows["truth"].map(codes), prediction=rows["prediction"].map(codes))
        rows[[f"p{code}" for code in codes.values()]] = model.predict_proba(split.test)
    with tempfile.TemporaryDirectory() as folder:
        rows[:reference].to_csv(Path(folder, "reference.csv"), index=False)
        rows.iloc[np.concatenate(batches) + reference].to_csv(Path(folder, "batches.csv"), index=False)
        words = [python, ROOT / "benchmarks/monitor_peers.py", "estimate", folder, str(len(batches[0]))]
        return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def error(figures: dict[str, float]) -> float:
    return 1 - figures["accuracy"] if "accuracy" in figures else figures["rmse"]


def expected_and_update(options: Any) -> None:
    """Gaps are from the batch's real error rate or RMSE, as a share of that of all test rows."""
    print_headings(
        "Table", "Training figure", "igmc", "NannyML", "Coverage after the shift", "After `update`"
    )
    results = []
    for split in splits(options, range(options.first, options.first + 1), fewest=3000):
        model, rng, half = split.fit(**options.settings), np.random.default_rng(0), len(split.test) // 2
        later = Split(split.name, split.classes, split.X, split.y, split.test[half:], split.truth[half:])
        batches = [uneven(later, rng) for _ in range(12)]
        found = [model.monitor(later.test.iloc[rows], later.truth.iloc[rows]) for rows in batches]
        real, unit = (
            np.array([error(one["observed"]) for one in found]),
            error(model.evaluate(later.test, later.truth)),
        )
        peer = nannyml(options.peers, split, model, half, batches) if options.peers else np.nan
        estimates = [error(found[0]["held_out"]), [error(one["expected"]) for one in found], peer]
        gaps = [np.mean(np.abs(estimate - real)) / unit for estimate in estimates]

        if split.classes:
            shifted = split.truth.where(
                rng.random(len(split.truth)) > 0.2, rng.choice(model.classes_, len(split.truth))
            )
        else:
            shifted = 1.3 * split.truth + 0.5 * split.truth.std()
        before, after = model.evaluate(split.test, shifted)["coverage"], []
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model.igmc"))
            for _ in range(5):
                recent, rest = np.split(rng.permutation(len(shifted)), [200])
                updated = igmc.load(Path(folder, "model.igmc")).update(
                    split.test.iloc[recent], shifted.iloc[recent]
                )
                after.append(updated.evaluate(split.test.iloc[rest], shifted.iloc[rest])["coverage"])
        results.append([*gaps, before, np.mean(after)])
        print_row(
            split.name,
            *(f"{value:.1%}" for value in results[-1][:4]),
            f"{np.mean(after):.1%} ({min(after):.1%} to {max(after):.1%})",
        )
    print_row("Mean", *(f"{value:.1%}" for value in np.mean(results, axis=0)))


if __name__ == "__main__":
    parts = {"alarms": alarms, "deferral": deferral, "expected": expected_and_update}
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--splits", type=int, default=10, help="random splits of each table")
    parser.add_argument("--first", type=int, default=1, help="the seed of the first split")
    parser.add_argument("--settings", type=json.loads, default={}, help="the estimator's parameters, as JSON")
    parser.add_argument("--peers", type=Path, help="a Python that has nannyml")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in options.parts:
        parts[part](options)
