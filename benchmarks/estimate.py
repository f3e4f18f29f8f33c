"""Algorithm 1 against NumPy, Numba and JAX, all on one core. Compile time is left out."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy is imported

import estimate_deep
import estimate_peers as peers
import harness
import numpy as np
from harness import duration

import igmc

Peers = dict[str, Callable[[], Any]]


def race(job: str, values: peers.Array, others: Peers, **settings: Any) -> None:
    """Prints one row, after checking that every peer finds the posterior that we do."""
    rust = harness.library("estimate", values=values, settings=settings)
    for name, peer in others.items():
        ratio = np.std(peer()) / rust["summary"]["sd"]
        assert 0.75 < ratio < 1.33, f"{job}: {name} has {ratio:.2f} times our deviation"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values.csv")
        np.savetxt(path, values, "%.17g", header="x", comments="")
        command = ["estimate", path, *harness.flags(**settings)]
        harness.print_matrix_row(
            job, rust["seconds"], command, lambda: igmc.estimate(values, **settings), others
        )


def samples(rows: int, outcomes: int = 5) -> dict[str, peers.Array]:
    random = np.random.default_rng(0)
    return {
        "bernoulli": (np.arange(rows) < 0.3 * rows).astype(float),
        "exponential": random.exponential(2.0, rows),
        "normal": random.normal(size=rows),
        "poisson": random.poisson(4.0, rows).astype(float),
        "categorical": random.integers(0, outcomes, rows).astype(float),
        "bootstrap": random.lognormal(size=rows),
    }


def steps(options: argparse.Namespace) -> None:
    """The printed algorithm: every family plugged in, at a finite depth."""
    for family, values in samples(50).items():
        chains = 1024 if options.quick else 4096
        depth = 10_000 if family in ("bernoulli", "exponential") else 2000
        job = f"{family}, {chains:,} chains of {depth:,} steps"
        others = peers.stepping(family, values, chains, depth)
        race(job, values, others, family=family, prior=0, chains=chains, depth=depth)


def limits(options: argparse.Namespace) -> None:
    """Each family's default: 10,000 draws from the limit."""
    for rows, outcomes in [(50, 5), (10_000 if options.quick else 100_000, 100)]:
        for family, values in samples(rows, outcomes).items():
            job = f"{family} limit, {rows:,} rows" + f" of {outcomes} outcomes" * (family == "categorical")
            race(job, values, peers.limit(family, values, 10_000), family=family)


def copula(options: argparse.Namespace) -> None:
    """The usual job of Fong, Holmes and Walker, and a longer sample."""
    galaxies = np.loadtxt(options.data / "tables" / "galaxies.csv", skiprows=1)
    random = np.random.default_rng(0)
    longer = random.choice(galaxies, 1000) + random.normal(0, galaxies.std() / 10, 1000)
    for name, values, chains, depth in [
        ("the galaxies", galaxies, 1000, 5000),
        ("1,000 rows", longer, 200, 20_000),
    ]:
        chains //= 2 if options.quick else 1
        job = f"copula on {name}, {chains:,} chains of {depth:,} steps"
        others = peers.copula(values, chains, depth)
        race(job, values, others, family="copula", prior=0, chains=chains, depth=depth)


def deep(options: argparse.Namespace) -> None:
    """The deep families, from training to the last chain."""
    for rows in [200] if options.quick else [200, 5000]:
        for family in estimate_deep.MODELS:
            values = samples(rows)["normal"]
            job = f"{family}, {rows:,} rows, 100 chains"
            race(job, values, estimate_deep.peer(family, values, 100), family=family, chains=100)


def alone(options: argparse.Namespace) -> None:
    """Times that need no peer."""
    print("\n| Job | igmc |\n|---|---|")
    values = np.random.default_rng(0).lognormal(size=1_000_000 if options.quick else 10_000_000)
    for statistic in ("mean", "median"):
        seconds = harness.library("estimate", values=values, settings={"statistic": statistic})["seconds"]
        print(f"| The default {statistic} of {len(values):,} rows in memory | {duration(seconds)} |")


def main() -> None:
    parts = {part.__name__: part for part in (steps, limits, copula, deep, alone)}
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    options = parser.parse_args()
    harness.keep_to_one_core()
    harness.print_matrix_header()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
