"""The quality of the default fit on public tables and on simulations with a known truth."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_headings, print_row
from jobs import Fitted
from table_peers import class_peers, interval_peers, interval_score

REGRESSIONS = ["concrete", "yacht", "wine-quality-red", "kin8nm", "naval"]
CLASSIFICATIONS = ["penguins", "titanic", "breast_cancer", "digits", "winequality-white"]
CURVES: list[Callable[[np.ndarray], np.ndarray]] = [
    lambda x: np.sin(2 * x),
    lambda x: x**3 / 6,
    lambda x: np.abs(x) - 1,
    lambda x: np.tanh(3 * x),
    lambda x: 2 * np.exp(-(x**2)),
]


def inside(lower: pd.Series, values: np.ndarray, upper: pd.Series) -> np.ndarray:
    return (lower.to_numpy() <= values) & (values <= upper.to_numpy())


def regression(data: Path, name: str, splits: int) -> None:
    frame = pd.read_csv(data / "uci" / f"{name}.csv")
    scores = []
    for line in (data / "uci" / f"{name}.splits.txt").read_text().splitlines()[:splits]:
        test = [int(number) for number in re.findall(r"\d+", line)]
        with Fitted(frame.drop(index=test), frame.columns[-1], "--task", "regression") as model:
            scores.append(model.evaluate(frame.loc[test]))
    found = pd.DataFrame(scores)
    nll = f"{found.nll.mean():.3f} ± {found.nll.sem():.3f}"
    print_row(
        name,
        len(found),
        nll,
        f"{found.rmse.mean():.3g}",
        f"{found.crps.mean():.3g}",
        f"{found.coverage.mean():.1%}",
    )


def classification(data: Path, name: str, peers: bool) -> None:
    frame = pd.read_csv(data / "tables" / f"{name}.csv", sep=None, engine="python")
    target = {"penguins": "species", "titanic": "survived"}.get(name, frame.columns[-1])
    parts, rivals = [], []
    for fold in range(5):
        train, test = frame[frame.index % 5 != fold], frame[frame.index % 5 == fold]
        with Fitted(train, target, "--task", "classification") as model:
            parts.append(model.predict(test, "--per-class").set_index(test.index))
        rivals += class_peers(train, test, target) if peers else []
    found, labels = pd.concat(parts).sort_index(), frame[target].astype(str)
    loss = -np.mean([np.log(found.at[index, f"p_{label}"]) for index, label in labels.items()])
    sets = found["set"].str.split("|")
    covered = pd.Series([label in chosen for label, chosen in zip(labels, sets, strict=True)]).groupby(labels)
    cells = [
        name,
        f"{loss:.3f}",
        f"{covered.mean()[covered.size() >= 100].min():.1%}",
        f"{sets.str.len().mean():.2f}",
    ]
    if rivals:
        best = pd.DataFrame(rivals).groupby("peer").mean().sort_values("loss").iloc[0]
        cells += [best.name, f"{best.loss:.3f}", f"{best.set_size:.2f}"]
    print_row(*cells)


def simulations(count: int) -> Iterator[tuple[int, float, float, float]]:
    """Per problem: its rows, and how often the expectation's interval holds the truth in each region."""
    places = [np.r_[np.linspace(-1.95, -0.65, 30), np.linspace(0.65, 1.95, 30)], np.linspace(-0.45, 0.45, 60)]
    grid = np.concatenate([*places, np.r_[np.linspace(-3, -2.1, 30), np.linspace(2.1, 3, 30)]])
    for problem in range(count):
        random, rows = np.random.default_rng(problem), [30, 100, 300, 1000, 3000][problem % 5]
        curve, centre = CURVES[problem // 5 % 5], random.uniform(-1, 1)
        x = random.uniform(0.6, 2, rows) * random.choice([-1, 1], rows)
        noise = random.uniform(0.1, 0.3) * np.exp(random.uniform(-0.5, 0.5) * x)
        with Fitted(pd.DataFrame({"x": x, "y": random.normal(curve(x - centre), noise)}), "y") as model:
            found = model.predict(pd.DataFrame({"x": grid}))
        yield rows, *inside(found.mean_lower, curve(grid - centre), found.mean_upper).reshape(3, -1).mean(1)


def shifts(data: Path, peers: bool) -> None:
    """Test rows that lie in a gap of the training rows, or after them."""
    frame, scores = pd.read_csv(data / "uci" / "concrete.csv"), []
    target = frame.columns[-1]
    for column in frame.columns[:-1]:
        middle = frame.sort_values(column, kind="stable").index[len(frame) // 3 : 2 * len(frame) // 3]
        train, test = frame.drop(index=middle), frame.loc[middle]
        with Fitted(train, target) as model:
            found = model.predict(test)
        bounds = {"igmc": (found.lower, found.upper)} | (interval_peers(train, test, target) if peers else {})
        truth = test[target].to_numpy()
        for who, (lower, upper) in bounds.items():
            scores.append((who, inside(lower, truth, upper).mean(), interval_score(lower, upper, truth)))
    for who, coverage, score in pd.DataFrame(scores).groupby(0).mean().itertuples():
        print_row("concrete, middle third of each input", who, f"{coverage:.1%}", f"{score:.1f}")
    cars = pd.read_csv(data / "tables" / "auto-mpg.csv")
    later = cars[cars.model_year >= 80]
    with Fitted(cars.drop(index=later.index), "mpg", "--time", "model_year") as model:
        found, truth = model.predict(later), later.mpg.to_numpy()
    score = interval_score(found.lower, found.upper, truth)
    print_row(
        "auto-mpg, from 1980", "igmc", f"{inside(found.lower, truth, found.upper).mean():.1%}", f"{score:.1f}"
    )


def main() -> None:
    parts = [*REGRESSIONS, *CLASSIFICATIONS, "simulations", "shifts"]
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    if names := [name for name in REGRESSIONS if name in options.only]:
        print_headings("Data", "Splits", "NLL", "RMSE", "CRPS", "95% coverage")
        for name in names:
            regression(options.data, name, options.splits)
    if names := [name for name in CLASSIFICATIONS if name in options.only]:
        print_headings(
            "Data", "Log loss", "Worst class coverage", "Set size", "Best peer", "Its loss", "Its set size"
        )
        for name in names:
            classification(options.data, name, peers=not options.quick)
    if "simulations" in options.only:
        print_headings("Rows", "Inside", "In the gap", "Outside")
        found = pd.DataFrame(simulations(15 if options.quick else 50)).set_index(0)
        for rows, shares in [*found.groupby(0).mean().iterrows(), ("all", found.mean())]:
            print_row(rows, *(f"{share:.0%}" for share in shares))
    if "shifts" in options.only:
        print_headings("Test rows", "Method", "95% coverage", "Interval score")
        shifts(options.data, peers=not options.quick)


if __name__ == "__main__":
    main()
