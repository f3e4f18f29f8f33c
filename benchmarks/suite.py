"""The default fit on 28 real tables, beside the best of the peers whose scores are in `suite/peers.csv`."""

import io
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import arguments, igmc, print_headings, print_row

PINBALL = np.arange(0.05, 1, 0.1).round(2)
CHECKED = [0.05, 0.5, 0.95, 0.99]


def tables(data: Path) -> pd.DataFrame:
    """Each table's target, task and rows, and its best peer."""
    index = pd.read_csv(data / "suite" / "index.csv", index_col="name")
    peers = pd.read_csv(data / "suite" / "peers.csv").query("by != 'igmc-0.1'").dropna(subset="loss")
    best = peers.sort_values("loss").groupby("table").first()
    return index.join(best[["by", "loss"]])


def part(data: Path, name: str, which: str) -> Path:
    return data / "suite" / f"{name}.{which}.csv.gz"


def predicted(model: Path, rows: Path, *words: object) -> pd.DataFrame:
    text = igmc("predict", model, rows, *words)
    return pd.read_csv(io.StringIO(text), dtype={"set": str}, keep_default_na=False)


def score_numbers(model: Path, rows: Path, truth: np.ndarray) -> dict[str, Any]:
    found = predicted(model, rows, "--quantiles", ",".join(map(str, [*PINBALL, *CHECKED])))
    misses = truth[:, None] - found[[f"q_{level}" for level in PINBALL]].to_numpy()
    losses = 2 * np.maximum(PINBALL * misses, (PINBALL - 1) * misses).mean(axis=1)

    def passed_at_its_rate(level: float) -> bool:
        quantile, slack = found[f"q_{level}"], 3 * np.sqrt(level * (1 - level) / len(truth))
        return bool((truth < quantile).mean() - slack <= level <= (truth <= quantile).mean() + slack)

    return {
        "losses": losses,
        "coverage": ((found.lower <= truth) & (truth <= found.upper)).mean(),
        "quantiles": all(map(passed_at_its_rate, CHECKED)),
        "negative": truth.min() >= 0 and (found[["lower", "mean_lower"]] < 0).any(axis=None),
    }


def score_classes(model: Path, rows: Path, truth: np.ndarray) -> dict[str, Any]:
    found = predicted(model, rows, "--per-class")
    chances = [found.at[row, f"p_{label}"] for row, label in enumerate(truth)]
    covered = [label in chosen.split("|") for label, chosen in zip(truth, found["set"], strict=True)]
    return {"losses": -np.log(np.clip(chances, 1e-15, 1)), "coverage": np.mean(covered)}


def measure(data: Path, name: str, about: Any, *words: object) -> dict[str, Any]:
    """Fits one table with the command, and scores it."""
    with tempfile.TemporaryDirectory() as folder:
        model, start = Path(folder, "model.igmc"), time.perf_counter()
        roles = ["--target", about.target, "--task", about.task]
        info = json.loads(igmc("fit", part(data, name, "train"), *roles, *words, "-o", model, "--json"))
        seconds, classes = time.perf_counter() - start, about.task == "classification"
        truth = pd.read_csv(part(data, name, "test"), dtype={about.target: str if classes else float})
        score = score_classes if classes else score_numbers
        scores = score(model, part(data, name, "test"), truth[about.target].to_numpy())
        ratio = {"ratio": (scores.pop("losses") / about.loss).mean()}
        return scores | ratio | {"seconds": seconds, "megabytes": model.stat().st_size / 1e6, "info": info}


def catboost_seconds(data: Path, name: str, about: Any) -> float:
    """CatBoost's default on two threads, from a frame that is already read."""
    import catboost

    frame = pd.read_csv(part(data, name, "train"))
    target, words = frame.pop(about.target), list(frame.select_dtypes(exclude="number"))
    frame[words] = frame[words].fillna("").astype(str)
    text = [column for column in words if frame[column].str.len().mean() > 50]
    columns = {"cat_features": [column for column in words if column not in text], "text_features": text}
    # As for its scores: the defaults would take many minutes on text, and on soybean's 19 classes.
    cheaper = {"iterations": 300} if text else {"one_hot_max_size": 16} if name == "soybean" else {}
    kind = catboost.CatBoostClassifier if about.task == "classification" else catboost.CatBoostRegressor
    start = time.perf_counter()
    kind(thread_count=2, verbose=False, allow_writing_files=False, **cheaper).fit(frame, target, **columns)
    return time.perf_counter() - start


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--seed", default=0)
    options, rows = parser.parse_args(), []
    headings = ["Best peer", "Loss over its", "95% coverage", "Learners", "File", "Fit", "CatBoost"]
    print_headings("Table", *headings)
    for name, about in tables(options.data).loc[options.only or slice(None)].iterrows():
        row = measure(options.data, str(name), about, "--threads=2", f"--seed={options.seed}")
        row["catboost"] = np.nan if options.quick else catboost_seconds(options.data, str(name), about)
        rows.append(row)
        learners = ", ".join(f"{one['name']} {one['weight']:.2f}" for one in row["info"]["learners"])
        cells = [f"{row['ratio']:.3f}", f"{row['coverage']:.1%}", learners, f"{row['megabytes']:.1f} MB"]
        print_row(name, about.by, *cells, f"{row['seconds']:.1f} s", f"{row['catboost']:.1f} s")
    found = pd.DataFrame(rows)
    print(f"\nLoss over the best peer's: {geometric_mean(found.ratio):.3f} in the geometric mean,", end=" ")
    print(f"and at most 1.01 on {(found.ratio <= 1.01).sum()} of {len(found)}.")
    print(f"CatBoost's time over ours: {geometric_mean(found.catboost / found.seconds):.2f}.")
    print(f"The median file is {found.megabytes.median():.1f} MB.")
    if "quantiles" in found:
        numbers = found.dropna(subset="quantiles")[["quantiles", "negative"]].astype(bool)
        print(
            f"Of {len(numbers)} tables of numbers, {numbers.quantiles.sum()} pass each quantile at its rate,",
            end=" ",
        )
        print(f"and {numbers.negative.sum()} have a negative bound for a target that is never negative.")


if __name__ == "__main__":
    main()
