"""Algorithm 1 against NumPy, Numba and JAX, all on one core. Compile time is left out."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

if hasattr(os, "sched_setaffinity"):  # before any library sizes its thread pool
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import estimate_peers as peers
import numpy as np
from harness import arguments, best_seconds, duration, example, igmc, print_header, print_ratio

Peers = dict[str, Callable[[], Any]]


def ours(values: peers.Array, repeats: int = 3, **settings: object) -> Any:
    """Our seconds and summary, from numbers in memory."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "values"
        values.astype("<f8").tofile(path)
        return example("bench_estimate", json.dumps(settings), path, repeats)


def race(job: str, values: peers.Array, others: Peers, repeats: int = 3, **settings: object) -> None:
    """Prints one row, after checking that every peer finds the posterior that we do."""
    result, times = ours(values, repeats, **settings), {}
    for name, peer in others.items():
        ratio = np.std(peer()) / result["summary"]["sd"]
        assert 0.8 < ratio < 1.25, f"{job}: {name} has {ratio:.2f} times our deviation"
        times[name] = best_seconds(peer, repeats - 1)
    print_ratio(job, result["seconds"], times)


def steps(options: argparse.Namespace) -> None:
    """The printed algorithm: every family plugged in, at a finite depth."""
    random = np.random.default_rng(0)
    samples = {
        "bernoulli": (np.arange(50) < 15).astype(float),
        "exponential": random.exponential(2.0, 50),
        "normal": random.normal(size=50),
        "poisson": random.poisson(4.0, 50).astype(float),
        "categorical": random.integers(0, 5, 50).astype(float),
        "bootstrap": random.lognormal(size=50),
    }
    for family, values in samples.items():
        chains = 1024 if options.quick else 4096
        depth = 10_000 if family in ("bernoulli", "exponential") else 2000
        job = f"{family}, {chains:,} chains of {depth:,} steps"
        others = peers.stepping(family, values, chains, depth)
        race(job, values, others, family=family, prior=0, chains=chains, depth=depth)


def limits(options: argparse.Namespace) -> None:
    """The defaults on numbers and on zeros and ones."""
    values = np.random.default_rng(0).lognormal(size=1000)
    race("bootstrap limit, 1,000 rows, 10,000 chains", values, peers.dirichlet_means(values, 10_000))
    values = (np.arange(50) < 15).astype(float)
    race("bernoulli limit, 10,000 chains", values, {"NumPy": lambda: peers.beta(15.5, 35.5, 10_000)}, 10)


def copula(options: argparse.Namespace) -> None:
    """The usual job of Fong, Holmes and Walker."""
    values = np.loadtxt(options.data / "tables" / "galaxies.csv", skiprows=1)
    chains, depth = (200, 1000) if options.quick else (1000, 5000)
    job = f"copula on the galaxies, {chains:,} chains of {depth:,} steps"
    others = peers.copula(values, chains, depth)
    race(job, values, others, repeats=2, family="copula", prior=0, chains=chains, depth=depth)


def deep(options: argparse.Namespace) -> None:
    """One of the deep families, from training to the last chain."""
    from estimate_diffusion import diffusion

    values, chains = np.random.default_rng(0).normal(size=200), 100
    job = f"diffusion, 200 rows, {chains} chains"
    race(job, values, diffusion(values, chains), repeats=2, family="diffusion", chains=chains)


def alone(options: argparse.Namespace) -> None:
    """Times that need no peer."""
    print("\n| Job | igmc |\n|---|---|")
    values = np.random.default_rng(0).lognormal(size=1_000_000 if options.quick else 10_000_000)
    for statistic in ("mean", "median"):
        seconds = ours(values, 2, statistic=statistic)["seconds"]
        print(f"| The default {statistic} of {len(values):,} rows in memory | {duration(seconds)} |")
    path = options.data / "tables" / "galaxies.csv"
    seconds = best_seconds(lambda: igmc("estimate", path), 10)
    print(f"| `igmc estimate galaxies.csv`, start to exit | {duration(seconds)} |")


def main() -> None:
    parts = {part.__name__: part for part in (steps, limits, copula, deep, alone)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    options = parser.parse_args()
    print_header()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
