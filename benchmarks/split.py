"""The split into noise and missing data, what more rows would buy, and the choice of those rows."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import arguments, igmc, print_headings, print_row
from jobs import Fitted
from suite import part, tables
from table_peers import interval_score
from truths import Problem, problems

LABELLED = "california diamonds bike abalone wages adult phoneme magic electricity telco-churn"


def fitted(rows: pd.DataFrame, about: Any, seed: int = 0) -> Fitted:
    return Fitted(rows, about.target, "--task", about.task, "--seed", seed)


def info(model: Fitted) -> Any:
    return json.loads(igmc("info", model.path, "--json"))


def simulated(problem: Problem) -> dict[str, Any]:
    numbers = problem.task == "numbers"
    with Fitted(problem.train, "y", "--task", "regression" if numbers else "classification") as model:
        found = model.predict(problem.test, *([] if numbers else ["--per-class"]))
    if numbers:
        means, lower, upper = found[["prediction"]].to_numpy(), found.mean_lower, found.mean_upper
    else:
        columns = [f"p_{label}" for label in range(problem.expectations.shape[1])]
        means, lower, upper = (
            found.reindex(columns=columns, fill_value=0).to_numpy(),
            found.lower,
            found.upper,
        )
    truth = problem.expectations[np.arange(len(means)), means.argmax(axis=1)]
    error = ((means - problem.expectations) ** 2).sum(axis=1).mean()
    share = found.epistemic_var.sum() / found.total_var.sum()
    return {
        "kind": problem.kind,
        "rows": len(problem.train),
        "share": share,
        "miss": abs(share - error / (error + problem.noise.mean())),
        "noise": abs(found.aleatoric_var.mean() / problem.noise.mean() - 1),
        "coverage": ((lower <= truth) & (truth <= upper)).mean(),
        "score": interval_score(lower, upper, truth),
    }


def simulations(count: int, seed: int) -> None:
    found = pd.DataFrame(map(simulated, problems(count, seed)))
    print_headings(
        "Signal", "Error of the share", "Coverage", "Interval score", "Largest share", "Error of the noise"
    )
    for kind, rows in [*found.groupby("kind", sort=False), ("all", found)]:
        large = rows[rows.rows >= 500]
        cells = [
            f"{rows.miss.mean():.3f}",
            f"{rows.coverage.mean():.0%}",
            f"{rows.score.mean():.2f}",
            f"{large.share.max():.3f}",
        ]
        print_row(kind, *cells, f"{large.noise.mean():.0%}, at most {large.noise.max():.0%}")


def errors(model: Fitted, test: pd.DataFrame) -> np.ndarray:
    """The squared error and the NLL."""
    scores = model.evaluate(test)
    return np.array([scores["rmse"] ** 2 if "rmse" in scores else scores["brier"], scores["nll"]])


def forecasts(data: Path, seed: int) -> None:
    found = []
    for name, about in tables(data).query("train_rows >= 2000").iterrows():
        train, test = (pd.read_csv(part(data, str(name), which)) for which in ["train", "test"])
        rows = train.sample(2000, random_state=seed)
        with fitted(rows[:500], about) as small, fitted(rows, about) as large:
            real = 1 - errors(large, test[:2000])[0] / errors(small, test[:2000])[0]
            found.append(info(small)["more_data"][1] | {"real": real})
    falls = pd.DataFrame(found)
    held = (falls.lower <= falls.real) & (falls.real <= falls.upper)
    print_headings("Tables", "Mean real fall", "Error of the forecast", "In its range")
    print_row(
        len(falls), f"{falls.real.mean():.3f}", f"{(falls.fall - falls.real).abs().mean():.3f}", held.sum()
    )


def seeds(data: Path) -> None:
    ranges = {}
    for name, about in tables(data).query("train_rows >= 1000").iterrows():
        shares = []
        for seed in range(3):
            with fitted(pd.read_csv(part(data, str(name), "train")), about, seed) as model:
                shares.append(info(model)["epistemic_share"])
        ranges[name] = np.ptp(shares)
    widths = pd.Series(ranges)
    print_headings("Tables", "Median range of the share", "Largest")
    print_row(len(widths), f"{widths.median():.3f}", f"{widths.max():.3f}, on {widths.idxmax()}")


def labelling(data: Path, count: int) -> None:
    """100 rows are added to 300, from a pool of 2,000."""
    falls: dict[str, list[np.ndarray]] = {"--top": [], "--top --sort epistemic": [], "random": []}
    for name, about in tables(data).loc[LABELLED.split()].iterrows():
        train, test = (pd.read_csv(part(data, str(name), which)) for which in ["train", "test"])
        for seed in range(count):
            rows = train.sample(2300, random_state=seed)
            first, pool = rows[:300], rows[300:]
            with fitted(first, about) as model:
                before = errors(model, test[:2000])
                picks = [
                    model.predict(pool, "--top", 100, *more).row for more in ([], ["--sort", "epistemic"])
                ]
            for way, chosen in zip(falls, [*picks, np.arange(100)], strict=True):
                with fitted(pd.concat([first, pool.iloc[chosen]]), about) as model:
                    falls[way].append((before - errors(model, test[:2000])) / [before[0], 1])
    print_headings("Rows added", "Median fall of the squared error", "Median fall of the NLL")
    for way, each in falls.items():
        print_row(way, f"{np.median(each, axis=0)[0]:.1%}", f"{np.median(each, axis=0)[1]:.3f}")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=["simulations", "forecasts", "seeds", "labelling"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if "simulations" in options.only:
        simulations(36 if options.quick else 108, options.seed)
    if "forecasts" in options.only:
        forecasts(options.data, options.seed)
    if "seeds" in options.only:
        seeds(options.data)
    if "labelling" in options.only:
        labelling(options.data, 1 if options.quick else 3)


if __name__ == "__main__":
    main()
