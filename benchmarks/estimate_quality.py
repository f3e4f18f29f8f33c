"""How well `igmc estimate` does: the default's coverage beside Student's t, and the deep families."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import arguments, igmc
from numpy.typing import NDArray
from scipy import stats

SHAPES = {
    "normal": stats.norm(),
    "uniform": stats.uniform(),
    "exponential": stats.expon(),
    "log-normal": stats.lognorm(1),
}
GROUPS_AT_ONCE = 1000


def estimate(columns: dict[str, NDArray[Any]], *words: object) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample.parquet"
        pl.DataFrame(columns).write_parquet(path)
        return json.loads(igmc("estimate", path, "--json", *words))


def intervals(samples: NDArray[Any], statistic: str) -> NDArray[Any]:
    """The default 95% interval for each row of `samples`, as (lower, upper) × row."""
    found = []
    for start in range(0, len(samples), GROUPS_AT_ONCE):
        part = samples[start : start + GROUPS_AT_ONCE]
        columns = {"sample": np.repeat(np.arange(len(part)), part.shape[1]), "x": part.ravel()}
        result = estimate(columns, "--by", "sample", "--statistic", statistic, "--seed", start)
        found += [(group["lower"], group["upper"]) for group in result["groups"]]
    return np.array(found).T


def coverage(options: argparse.Namespace) -> None:
    print("| Data | Rows | Mean covered | By Student's t | Width over t's | Median covered |")
    print("|---|---|---|---|---|---|")
    random, replications = np.random.default_rng(0), 200 if options.quick else 4000
    for name, shape in SHAPES.items():
        for rows in (5, 10, 30, 1000):
            samples = shape.rvs((replications, rows), random_state=random)
            reach = stats.t.ppf(0.975, rows - 1) * stats.sem(samples, axis=1)
            by_t = np.mean(np.abs(samples.mean(axis=1) - shape.mean()) <= reach)
            lower, upper = intervals(samples, "mean")
            mean = np.mean((lower <= shape.mean()) & (shape.mean() <= upper))
            width = np.mean(upper - lower) / np.mean(2 * reach)
            lower, upper = intervals(samples, "median")
            median = np.mean((lower <= shape.median()) & (shape.median() <= upper))
            print(f"| {name} | {rows:,} | {mean:.1%} | {by_t:.1%} | {width:.3f} | {median:.1%} |", flush=True)


def deep(options: argparse.Namespace) -> None:
    """Samples of 200. A median's standard error is that of 4,000 bootstrap resamples."""
    print("\n| Data | Family | Mean's deviation / SE | Mean's offset / SE | Median's offset / SE | Seconds |")
    print("|---|---|---|---|---|---|")
    random = np.random.default_rng(options.seed)
    samples = {
        "two modes": random.normal(np.where(random.random(200) < 0.35, -2.0, 2.0), 0.5),
        "log-normal": random.lognormal(size=200),
    }
    for name, values in samples.items():
        median_error = np.median(random.choice(values, (4000, len(values))), axis=1).std()
        for family in ("vae", "gan", "diffusion"):
            words = ("--family", family, "--chains", 20 if options.quick else 100, "--seed", options.seed)
            start = time.perf_counter()
            mean = estimate({"x": values}, *words)
            seconds = time.perf_counter() - start
            median = estimate({"x": values}, *words, "--statistic", "median")
            deviation, offset = np.array([mean["sd"], mean["median"] - values.mean()]) / stats.sem(values)
            median_offset = (median["median"] - np.median(values)) / median_error
            figures = f"{deviation:.2f} | {offset:+.2f} | {median_offset:+.2f} | {seconds:.1f}"
            print(f"| {name} | {family} | {figures} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (coverage, deep)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    parser.add_argument(
        "--seed", type=int, default=0, help="the seed of the deep families' data and training"
    )
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
