"""Numbers of awkward shapes, and totals of them, beside the true distributions of simulated targets."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_headings, print_row
from jobs import Fitted
from suite import PINBALL, part, tables

Random = np.random.Generator
#: Draws of the target, given a signal and a second input, each about standard normal.
TARGETS: dict[str, Callable[[Random, np.ndarray, np.ndarray], np.ndarray]] = {
    "normal": lambda random, s, _: random.normal(2 * s, 1),
    "shares": lambda random, s, _: random.beta(5 / (1 + np.exp(-s)), 5 / (1 + np.exp(s))),
    "two modes": lambda random, s, t: random.normal(
        s + (2 + np.tanh(t)) * random.choice([-1, 1], s.shape), 0.4
    ),
    "zero-inflated gamma": lambda random, s, t: (
        (random.random(s.shape) < 1 / (1 + np.exp(1 - t))) * random.gamma(2, 500 * np.exp(0.4 * s))
    ),
    "negative binomial": lambda random, s, _: random.negative_binomial(2, 2 / (2 + np.exp(1 + 0.6 * s))),
    "log-normal": lambda random, s, _: random.lognormal(0.6 * s, 0.8),
}


def rows_of(random: Random, count: int) -> pd.DataFrame:
    frame = pd.DataFrame(random.normal(size=(count, 5)).round(4)).add_prefix("v")
    return frame.assign(region=random.choice(list("abcd"), count))


def draws(kind: str, random: Random, frame: pd.DataFrame, count: int) -> np.ndarray:
    """Draw × row."""
    signal = 0.7 * frame.v0 + 0.8 * np.sin(frame.v1) + 0.4 * (frame.region == "a")
    return TARGETS[kind](random, *(np.tile(values, (count, 1)) for values in (signal, frame.v2)))


def labelled(kind: str, random: Random, count: int) -> pd.DataFrame:
    frame = rows_of(random, count)
    return frame.assign(y=draws(kind, random, frame, 1)[0])


def shape(kind: str, seed: int) -> list[float]:
    """The CRPS and the mean variance over the true ones, and the mean's error in standard errors."""
    random = np.random.default_rng(seed)
    train, test = labelled(kind, random, 2000), rows_of(random, 1000)
    truth = draws(kind, random, test, 1000)
    with Fitted(train, "y", "--task", "regression") as model:
        found = model.predict(test, "--quantiles", ",".join(map(str, PINBALL)))

    def loss(quantiles: np.ndarray) -> float:
        each = [
            np.maximum(p * (truth - q), (p - 1) * (truth - q)).mean()
            for p, q in zip(PINBALL, quantiles, strict=True)
        ]
        return float(np.mean(each))

    ours, best = found.filter(like="q_").to_numpy().T, np.quantile(truth, PINBALL, axis=0)
    error = (found.prediction.mean() - truth.mean()) / np.sqrt(truth.var(axis=0).mean() / len(train))
    return [loss(ours) / loss(best), found.total_var.mean() / truth.var(axis=0).mean(), error]


def portfolio(number: int) -> list[float]:
    """Whether intervals hold a total and a region's, and the first's width over an ideal one's."""
    random, kind = np.random.default_rng(5000 + number), list(TARGETS)[number % len(TARGETS)]
    train, test = labelled(kind, random, 500), labelled(kind, random, random.choice([100, 500, 2000]))
    with Fitted(train, "y", "--task", "regression") as model:
        whole, parts = model.predict(test, "--total"), model.predict(test, "--total", "--by", "region")
    sums = test.groupby("region").y.sum()[parts.region].to_numpy()
    # The true model, with nothing but its overall mean estimated from the training rows.
    variance = draws(kind, random, test, 300).var(axis=0).sum() * (1 + len(test) / len(train))
    return [
        whole.lower[0] <= test.y.sum() <= whole.upper[0],
        ((parts.lower <= sums) & (sums <= parts.upper)).mean(),
        (whole.upper[0] - whole.lower[0]) / (2 * 1.96 * np.sqrt(variance)),
    ]


def real_totals(data: Path, name: str, splits: int) -> float:
    """How often the total of 1,000 rows is in the interval from a fit to 600 others."""
    frame, target, covered = pd.read_csv(part(data, name, "train")), tables(data).target[name], []
    for split in range(splits):
        rows = frame.sample(1600, random_state=split)
        with Fitted(rows[:600], target, "--task", "regression") as model:
            total = model.predict(rows[600:], "--total")
        covered.append(total.lower[0] <= rows[600:][target].sum() <= total.upper[0])
    return float(np.mean(covered))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=["shapes", "portfolios", "tables"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if "shapes" in options.only:
        print_headings("Target", "CRPS over the truth's", "Variance over the truth's", "Error of the mean")
        for kind in TARGETS:
            each = np.array(
                [shape(kind, 10 * options.seed + seed) for seed in range(1 if options.quick else 3)]
            )
            print_row(
                kind,
                *(
                    ", ".join(f"{value:.{digits}f}" for value in column)
                    for column, digits in zip(each.T, [3, 2, 1], strict=True)
                ),
            )
    if "portfolios" in options.only:
        found = np.array([portfolio(number) for number in range(36 if options.quick else 204)])
        print_headings("Portfolios", "Totals covered", "Regions covered", "Median width over the ideal")
        print_row(
            len(found),
            f"{found[:, 0].mean():.1%}",
            f"{found[:, 1].mean():.1%}",
            f"{np.median(found[:, 2]):.2f}",
        )
    if "tables" in options.only:
        print_headings("Table", "Totals covered")
        for name in ["motor-claim-amount", "doctor-visits", "wages"]:
            print_row(name, f"{real_totals(options.data, name, 10 if options.quick else 40):.0%}")


if __name__ == "__main__":
    main()
