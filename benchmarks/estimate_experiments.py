"""`igmc estimate` on skewed samples, clusters, pairs, ratios and variants: its coverage, and its speed."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import harness
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats

import igmc

Array = NDArray[Any]
Columns = dict[str, Array]
#: What is simulated, a function that makes one table, the true value, and the settings.
Case = tuple[str, Callable[[], Columns], float, dict[str, Any]]
DRAWS = 10_000


def repeats(options: argparse.Namespace) -> range:
    return range(options.seed, options.seed + (100 if options.quick else 2000))


def share_covered(intervals: Array, truth: float) -> str:
    return f"{np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])):.1%}"


def skew(options: argparse.Namespace) -> None:
    """The mean beside Student's t."""
    random = np.random.default_rng(options.seed)

    def buyers(sigma: float) -> tuple[Callable[[int], Array], float]:
        def revenue(rows: int) -> Array:
            return (random.random(rows) < 0.03) * random.lognormal(0, sigma, rows)

        return revenue, 0.03 * np.exp(sigma**2 / 2)

    def of(shape: Any) -> tuple[Callable[[int], Array], float]:
        return lambda rows: shape.rvs(rows, random_state=random), shape.mean()

    cases = [
        ("normal", of(stats.norm()), (3, 5, 10, 20, 30, 1000)),
        ("uniform", of(stats.uniform()), (10,)),
        ("Student's t(3)", of(stats.t(3)), (30,)),
        ("exponential", of(stats.expon()), (5, 10, 30)),
        ("log-normal, σ = 1", of(stats.lognorm(1)), (10, 30, 300)),
        ("log-normal, σ = 1.5", of(stats.lognorm(1.5)), (30, 300)),
        ("3% buy, σ = 1", buyers(1), (500,)),
        ("3% buy, σ = 1.5", buyers(1.5), (500,)),
        ("Pareto, α = 1.2", of(stats.pareto(1.2)), (30, 1000)),
    ]
    harness.print_headings(
        "Data", "Rows", "Covered", "By Student's t", "Width over t's", "Said to be too heavy"
    )
    for name, (draw, truth), sizes in cases:
        for rows in sizes:
            samples = np.array([draw(rows) for _ in repeats(options)])
            results = [igmc.estimate(x, seed=seed, threads=1).summary for seed, x in enumerate(samples)]
            ours = np.array([(result["lower"], result["upper"]) for result in results])
            assert (ours[samples.min(axis=1) >= 0] >= 0).all(), "an interval left the support"
            reach = stats.t.ppf(0.975, rows - 1) * stats.sem(samples, axis=1)
            theirs = samples.mean(axis=1)[:, None] + reach[:, None] * [-1, 1]
            width = np.median(np.ptp(ours, axis=1) / (2 * reach))
            heavy = np.mean(["too heavy" in " ".join(result["notes"]) for result in results])
            covered = [share_covered(intervals, truth) for intervals in (ours, theirs)]
            harness.print_row(name, f"{rows:,}", *covered, f"{width:.2f}", f"{heavy:.0%}")


def statistics(options: argparse.Namespace) -> None:
    """Variances and quantiles beside the plain urn."""
    random = np.random.default_rng(options.seed)
    normal, skewed = ("normal", stats.norm()), ("log-normal, σ = 1", stats.lognorm(1))
    harness.print_headings("Data", "Rows", "Statistic", "Covered", "By `--prior 0`", "Width over its")
    for (name, shape), rows, statistic, truth in [
        (normal, 30, "variance", 1.0),
        (skewed, 300, "variance", skewed[1].var()),
        (skewed, 300, "quantile:0.99", skewed[1].ppf(0.99)),
        (normal, 5, "median", 0.0),
        (skewed, 10, "median", 1.0),
        (skewed, 300, "median", 1.0),
    ]:
        samples = list(enumerate(shape.rvs((len(repeats(options)), rows), random_state=random)))
        ours, plain = (
            np.array(
                [igmc.estimate(x, None, statistic, seed=at, prior=prior).interval() for at, x in samples]
            )
            for prior in (None, 0)
        )
        width = np.median(np.ptp(ours, axis=1) / np.ptp(plain, axis=1))
        covered = [share_covered(intervals, truth) for intervals in (ours, plain)]
        harness.print_row(name, rows, statistic, *covered, f"{width:.2f}")


def design_cases(random: np.random.Generator) -> Iterator[Case]:
    def clusters(count: int) -> Array:
        return np.repeat(np.arange(count), np.ceil(random.lognormal(2.5, 1, count)).astype(int))

    def answers(count: int) -> Columns:
        cluster = clusters(count)
        return {"x": random.random(len(cluster)) < random.beta(2, 1, count)[cluster], "c": cluster}

    def scores(count: int) -> Columns:
        cluster = clusters(count)
        return {"x": random.normal(0, 0.5, count)[cluster] + random.normal(size=len(cluster)), "c": cluster}

    def two_models(count: int) -> Columns:
        cluster = clusters(count)
        ease = random.uniform(0.3, 0.8, count)
        luck, gain = random.random(len(cluster)), random.uniform(-0.1, 0.2, count)
        return {"a": luck < ease[cluster], "b": luck < (ease + gain)[cluster], "c": cluster}

    def stacked(count: int) -> Columns:
        wide = two_models(count)
        model = np.repeat([0, 1], len(wide["c"]))
        return {"x": np.r_[wide["a"], wide["b"]], "c": np.tile(wide["c"], 2), "model": model}

    def before_and_after(rows: int) -> Columns:
        before = random.lognormal(size=rows)
        return {"a": before, "b": before * random.lognormal(0, 0.3, rows)}

    def right_or_wrong(rows: int) -> Columns:
        cell = random.choice(4, rows, p=[0.2, 0.05, 0.1, 0.65])
        return {"a": cell % 2, "b": cell // 2}

    def revenue(rows: int, buying: float) -> Columns:
        visits = random.geometric(0.3, rows)
        return {"a": random.binomial(visits, buying) * random.lognormal(size=rows), "b": visits}

    def two_shops(rows: int) -> Columns:
        return {"x": revenue(2 * rows, 0.05)["a"], "shop": np.arange(2 * rows) % 2}

    clustered, paired, ratio = {"cluster": "c"}, {"paired": True}, {"ratio": ("a", "b")}
    for size in (10, 30, 200):
        yield f"{size} clusters of right and wrong answers", lambda n=size: answers(n), 2 / 3, clustered
        yield f"{size} clusters of normal scores", lambda n=size: scores(n), 0, clustered
    yield "30 clusters, the median", lambda: scores(30), 0, clustered | {"statistic": "median"}
    yield "30 clusters, the variance", lambda: scores(30), 1.25, clustered | {"statistic": "variance"}
    for size in (30, 300):
        gain = np.exp(0.5) * np.expm1(0.045)
        yield f"{size} log-normal pairs", lambda n=size: before_and_after(n), gain, paired
    yield "100 pairs of right and wrong answers", lambda: right_or_wrong(100), 0.05, paired
    yield "Pairs in 30 clusters", lambda: two_models(30), 0.05, paired | clustered
    yield "The same as two groups", lambda: stacked(30), 0.05, clustered | {"by": "model"}
    for size, buying in [(30, 1.0), (300, 1.0), (1000, 0.05)]:
        name = f"Revenue per visit, {size:,} visitors, {buying:.0%} of visits buy"
        yield name, lambda n=size, p=buying: revenue(n, p), buying * np.exp(0.5), ratio
    yield "Two groups of 1,000 such revenues", lambda: two_shops(1000), 0, {"by": "shop"}


def run(frame: pl.DataFrame, **settings: Any) -> Any:
    return igmc.estimate_groups(frame, **settings) if "by" in settings else igmc.estimate(frame, **settings)


def designs(options: argparse.Namespace) -> None:
    harness.print_headings("Data", "Covered")
    for name, simulate, truth, settings in design_cases(np.random.default_rng(options.seed)):
        results = (
            run(pl.DataFrame(simulate()), seed=seed, threads=1, **settings) for seed in repeats(options)
        )
        intervals = [(result.difference or result).interval() for result in results]
        harness.print_row(name, share_covered(np.array(intervals), truth))


def best(options: argparse.Namespace) -> None:
    """Each group's probability of being best, against the integral of its density times the others' CDFs."""
    random, worst = np.random.default_rng(options.seed), 0.0
    shares = (np.arange(4000) + 0.5) / 4000
    for seed in repeats(options):
        trials = np.ceil(10 ** random.uniform(1, 5) * random.uniform(0.5, 2, random.integers(2, 6))).astype(
            int
        )
        successes, lower = random.binomial(trials, random.uniform(0.01, 0.5)), bool(seed % 2)
        counts = dict(enumerate(zip(successes, trials, strict=True)))
        ours = igmc.estimate_groups(counts=counts, lower_is_better=lower, seed=seed).probability_best
        # The first group is enough: the groups are exchangeable.
        first = stats.beta(successes[0] + 0.5, (trials - successes)[0] + 0.5).ppf(shares)
        others = stats.beta(successes[1:, None] + 0.5, (trials - successes)[1:, None] + 0.5)
        worst = max(worst, abs(ours["0"] - (others.sf if lower else others.cdf)(first).prod(axis=0).mean()))
    print(f"\nThe probability of being best is off by at most {worst:.4f}.")


def scipy_jobs(columns: Columns) -> dict[str, tuple[dict[str, Any], Callable[[], Any]]]:
    """For each job our settings, and the quickest way to it with `scipy.stats.bootstrap`."""
    a, b, cluster, few, group = (columns[name] for name in ("a", "b", "cluster", "few", "group"))

    def bootstrap(data: list[Array], statistic: Callable[..., Array], **more: Any) -> Any:
        batch = max(1, 200_000 // len(data[0]))  # stays in cache
        return stats.bootstrap(data, statistic, n_resamples=DRAWS, method="percentile", batch=batch, **more)

    def ratio(above: Array, below: Array, axis: int) -> Array:
        return above.sum(axis) / below.sum(axis)

    def spelled_out() -> Array:
        return np.repeat(a[: len(a) // 10], 10)

    return {
        "mean": ({"column": "a"}, lambda: bootstrap([a], np.mean)),
        "variance": ({"column": "a", "statistic": "variance"}, lambda: bootstrap([a], np.var)),
        "0.99 quantile": (
            {"column": "a", "statistic": "quantile:0.99"},
            lambda: bootstrap([a], lambda x, axis: np.quantile(x, 0.99, axis)),
        ),
        "clusters of about 10": (
            {"column": "a", "cluster": "cluster"},
            lambda: bootstrap([np.bincount(cluster, a), np.bincount(cluster)], ratio, paired=True),
        ),
        "20 clusters": (
            {"column": "a", "cluster": "few"},
            lambda: bootstrap([np.bincount(few, a), np.bincount(few)], ratio, paired=True),
        ),
        "paired": ({"column": ["a", "b"], "paired": True}, lambda: bootstrap([b - a], np.mean)),
        "ratio": ({"ratio": ("a", "b")}, lambda: bootstrap([a, b], ratio, paired=True)),
        "counts of 10": ({"column": "a", "count": "count"}, lambda: bootstrap([spelled_out()], np.mean)),
        "three variants": (
            {"column": "a", "by": "group"},
            lambda: [bootstrap([a[group == name]], np.mean) for name in range(3)],
        ),
    }


def speed(options: argparse.Namespace) -> None:
    harness.keep_to_one_core()
    harness.print_headings("Job", "Rows", "Python", "SciPy", "Ratio in Python")
    random = np.random.default_rng(options.seed)
    for rows in [1000] if options.quick else [1000, 100_000]:
        columns = {"a": random.lognormal(size=rows), "b": 1 + random.lognormal(size=rows)}
        columns |= {"cluster": random.integers(rows // 10, size=rows), "group": np.arange(rows) % 3}
        columns["few"] = random.integers(20, size=rows)
        columns["count"] = np.where(np.arange(rows) < rows // 10, 10, 0)
        for job, (settings, peer) in scipy_jobs(columns).items():
            ours = harness.settled_seconds(partial(run, pl.DataFrame(columns), **settings))
            theirs = harness.settled_seconds(peer)
            times = map(harness.duration, (ours, theirs))
            harness.print_row(job, f"{rows:,}", *times, f"{theirs / ours:,.0f}x")


def main() -> None:
    parts = {part.__name__: part for part in (skew, statistics, designs, best, speed)}
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the simulated data")
    options = parser.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    main()
