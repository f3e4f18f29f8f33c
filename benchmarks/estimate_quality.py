"""How well the deep families of `igmc estimate` do."""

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


def estimate(columns: dict[str, NDArray[Any]], *words: object) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample.parquet"
        pl.DataFrame(columns).write_parquet(path)
        return json.loads(igmc("estimate", path, "--json", *words))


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
    parser = arguments(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the data and the training")
    deep(parser.parse_args())


if __name__ == "__main__":
    main()
