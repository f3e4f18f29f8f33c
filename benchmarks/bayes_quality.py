"""Checks the Bayesian methods against reference posteriors, NUTS, published results and MNIST."""

import argparse
import io
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, example, igmc, mnist_arguments, print_headings, print_row

PUBLISHED_NLL = {
    "dropout": {"concrete": 2.94, "yacht": 1.25, "wine-quality-red": 0.93},  # Gal's repository
    "vi": {"concrete": 3.22, "yacht": 2.01, "wine-quality-red": 1.00},  # Google's uncertainty-baselines
    "ensemble": {"concrete": 3.06, "yacht": 1.18, "wine-quality-red": 0.94},  # Lakshminarayanan et al. 2017
}
METHODS = ["ensemble", "dropout", "vi", "sgld", "laplace", "map"]
UNITS = 16


def posteriordb(options: argparse.Namespace, _: Path) -> None:
    """The largest errors over parameters and five seeds."""
    folder, errors = options.data / "posteriordb", []
    for seed in range(5):
        for run in example("posteriordb", folder, seed):
            reference = pd.read_csv(folder / f"{run['model']}.reference.csv")
            shift = ((run["mean"] - reference["mean"]) / reference["sd"]).abs().max()
            errors.append(
                (run["model"], run["sampler"], shift, (run["sd"] / reference["sd"] - 1).abs().max())
            )
    print_headings("Model", "Sampler", "Error of the mean, in deviations", "Error of the deviation")
    for (model, sampler), (shift, spread) in pd.DataFrame(errors).groupby([0, 1]).max().iterrows():
        print_row(model, sampler, f"{shift:.3f}", f"{spread:.1%}")


def nuts_prediction(x: np.ndarray, y: np.ndarray, grid: np.ndarray, draws: int) -> tuple[np.ndarray, ...]:
    """The mean, total variance and epistemic variance under `--method sgld`'s model, all standardised."""
    import jax
    import numpyro
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    # Each group's shape and mean variance. The first layer's fan-in is 2: igmc adds an input that stays 0.
    groups = {"w1": ((UNITS,), 1 / 2), "b1": ((UNITS,), 1), "w2": ((UNITS, 2), 1 / UNITS), "b2": ((2,), 1)}

    def network(weights: dict[str, jax.Array], inputs: np.ndarray) -> tuple[jax.Array, jax.Array]:
        outputs = jax.nn.tanh(inputs[:, None] * weights["w1"] + weights["b1"]) @ weights["w2"] + weights["b2"]
        return outputs[:, 0], jax.nn.softplus(outputs[:, 1]) + 1e-3

    def model() -> None:
        weights = {}
        for name, (shape, mean_variance) in groups.items():
            variance = numpyro.sample(f"{name} variance", distributions.InverseGamma(2, mean_variance))
            weights[name] = numpyro.sample(name, distributions.Normal(0, variance**0.5).expand(shape))
        numpyro.sample("y", distributions.Normal(*network(weights, x)), obs=y)

    kernel = NUTS(model, target_accept_prob=0.9)
    chains = MCMC(
        kernel, num_warmup=500, num_samples=draws, num_chains=2, chain_method="sequential", progress_bar=False
    )
    chains.run(jax.random.key(0))
    means, scales = map(np.asarray, jax.vmap(lambda weights: network(weights, grid))(chains.get_samples()))
    return means.mean(axis=0), means.var(axis=0) + (scales**2).mean(axis=0), means.var(axis=0)


def mcycle(options: argparse.Namespace, scratch: Path) -> None:
    """Averages over 100 points that span the data."""
    path = options.data / "tables" / "mcycle.csv"
    x, y = pd.read_csv(path).to_numpy().T
    grid = np.linspace(x.min(), x.max(), 100)
    pd.DataFrame({"times": grid}).to_csv(scratch / "grid.csv", index=False)
    scaled = [(x - x.mean()) / x.std(), (y - y.mean()) / y.std(), (grid - x.mean()) / x.std()]
    mean, total, epistemic = nuts_prediction(*scaled, draws=200 if options.quick else 500)
    print_headings(
        "Seed",
        "Error of the mean, in predictive deviations",
        "Error of the deviation",
        "Epistemic deviation ÷ NUTS's",
    )
    for seed in range(3):
        net = f"dense:{UNITS},tanh"
        igmc(
            "fit",
            path,
            "--target",
            "accel",
            "--method",
            "sgld",
            "--net",
            net,
            "--seed",
            seed,
            "-o",
            scratch / "m.igmc",
        )
        ours = pd.read_csv(io.StringIO(igmc("predict", scratch / "m.igmc", scratch / "grid.csv")))
        shift = np.abs((ours["prediction"] - y.mean()) / y.std() - mean) / total**0.5
        spread = np.abs((ours["total_var"] / y.var() / total) ** 0.5 - 1)
        ratio = (ours["epistemic_var"] / y.var() / epistemic) ** 0.5
        print_row(seed, f"{shift.mean():.3f}", f"{spread.mean():.1%}", f"{ratio.mean():.2f}")


def fit_and_score(scratch: Path, fit: list[object], test: list[object]) -> dict[str, float]:
    """The scores of one fit on one thread, and its processor time."""
    start = os.times().children_user
    igmc("fit", *fit, "--threads", 1, "-o", scratch / "m.igmc")
    seconds = os.times().children_user - start
    return {"seconds": seconds, **json.loads(igmc("evaluate", scratch / "m.igmc", *test, "--json"))}


def uci(options: argparse.Namespace, scratch: Path) -> None:
    """One hidden layer of 50 units, on the standard splits."""
    print_headings("Method", "Data", "Splits", "Test NLL", "Published", "Seconds a fit")
    train, test = scratch / "train.csv", scratch / "test.csv"
    for method in options.methods or PUBLISHED_NLL:
        for name in options.sets:
            frame, scores = pd.read_csv(options.data / "uci" / f"{name}.csv"), []
            splits = np.loadtxt(options.data / "uci" / f"{name}.splits.txt", dtype=int)
            for rows in splits[: 3 if options.quick else options.splits]:
                frame.drop(index=rows).to_csv(train, index=False)
                frame.loc[rows].to_csv(test, index=False)
                words = ["--target", frame.columns[-1], "--task", "regression", "--net", "dense:50"]
                scores.append(fit_and_score(scratch, [train, *words, "--method", method], [test]))
            runs, published = pd.DataFrame(scores), PUBLISHED_NLL.get(method, {}).get(name)
            nll = f"{runs['nll'].mean():.3f} ± {runs['nll'].sem():.3f}"
            seconds = f"{runs['seconds'].mean():.1f}"
            print_row(method, name, len(runs), nll, f"{published:.2f}" if published else "", seconds)


def mnist(options: argparse.Namespace, scratch: Path) -> None:
    """Every default."""
    train, test = (mnist_arguments(options.data, part) for part in ["train", "t10k"])
    print_headings("Method", "Accuracy", "NLL", "Seconds to fit")
    for method in options.methods or METHODS:
        scores = fit_and_score(scratch, [*train, "--method", method], test)
        print_row(method, f"{scores['accuracy']:.2%}", f"{scores['nll']:.4f}", f"{scores['seconds']:.0f}")


def main() -> None:
    studies = {study.__name__: study for study in [posteriordb, mcycle, uci, mnist]}
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=studies, help="one study")
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="the methods to run on UCI and MNIST")
    parser.add_argument("--sets", nargs="+", default=list(PUBLISHED_NLL["vi"]), help="the UCI data sets")
    parser.add_argument("--splits", type=int, default=20, help="how many of the UCI splits")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name, study in studies.items():
            if options.only in (None, name):
                study(options, Path(scratch))


if __name__ == "__main__":
    main()
