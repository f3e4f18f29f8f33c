"""Writes reference.json: what SciPy, scikit-learn and uncertainty-toolbox give on small inputs."""

import itertools
import json
from pathlib import Path

import numpy as np
import uncertainty_toolbox as toolbox
from scipy import integrate, special, stats
from sklearn import calibration, metrics

SHAPES = [1e-30, 1e-3, 0.2, 1.0, 3.5, 40.0, 9e4, 2e5, 1e9]
LEVELS = [1e-5, 0.025, 0.4, 0.975]  # further out, SciPy's Gamma CDF is itself 30% off at a shape of 1e9


def quantiles(family: stats.rv_continuous, shapes: list[tuple[float, ...]]) -> list[list[float]]:
    """Rows of shapes, a level, its quantile, and the CDF at that quantile as it was rounded."""
    rows = []
    for shape, level in itertools.product(shapes, LEVELS):
        x = float(family.ppf(level, *shape))
        rows.append([*shape, level, x, float(family.cdf(x, *shape))])
    return rows


def mixture(degrees: float | None, location: list[float], variance: list[float], y: float) -> dict:
    """Scores of one mixture, with the CRPS integrated from its definition."""
    weights = np.arange(1, len(location) + 1) / sum(range(1, len(location) + 1))
    if degrees is None:
        parts = stats.norm(location, np.sqrt(variance))
    else:
        parts = stats.t(degrees, location, np.sqrt(np.multiply(variance, (degrees - 2) / degrees)))
    edges = [-np.inf, *sorted([*location, y]), np.inf]
    crps = sum(
        integrate.quad(lambda x: (weights @ parts.cdf(x) - (x >= y)) ** 2, low, high, epsabs=1e-12)[0]
        for low, high in itertools.pairwise(edges)
    )
    return {
        "degrees": degrees,
        "weights": weights.tolist(),
        "location": location,
        "variance": variance,
        "y": y,
        "cdf": weights @ parts.cdf(y),
        "log_density": special.logsumexp(parts.logpdf(y), b=weights),
        "crps": crps,
    }


def classification(generator: np.random.Generator) -> dict:
    probabilities = generator.dirichlet([0.5] * 3, 60)
    labels = np.array([generator.choice(3, p=row) for row in probabilities])
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    observed, stated = calibration.calibration_curve(right, confidence, n_bins=15)
    counts = np.histogram(confidence, np.linspace(0, 1, 16))[0]
    return {
        "probabilities": probabilities.ravel().tolist(),
        "labels": labels.tolist(),
        "accuracy": metrics.accuracy_score(labels, probabilities.argmax(axis=1)),
        "nll": metrics.log_loss(labels, probabilities),
        "nll_error": stats.sem(-np.log(probabilities[np.arange(60), labels])),
        "brier": metrics.brier_score_loss(labels, probabilities),
        "ece": np.average(abs(observed - stated), weights=counts[counts > 0]),
    }


def regression(generator: np.random.Generator) -> dict:
    mean, deviation = generator.normal(size=50), generator.uniform(0.3, 2, 50)
    y = mean + 1.3 * deviation * generator.normal(size=50)
    interval = toolbox.metrics_calibration.get_prediction_interval(mean, deviation, 0.9)
    return {
        "mean": mean.tolist(),
        "variance": (deviation**2).tolist(),
        "y": y.tolist(),
        "rmse": metrics.root_mean_squared_error(y, mean),
        "nll": toolbox.nll_gaussian(mean, deviation, y),
        "crps": toolbox.crps_gaussian(mean, deviation, y),
        "coverage": toolbox.get_proportion_in_interval(mean, deviation, y, 0.9),
        "width": np.mean(interval.upper - interval.lower),
    }


def separation(generator: np.random.Generator) -> dict:
    """Scores are rounded so that some tie."""
    familiar, outside = generator.normal(size=70).round(1), generator.normal(1.2, size=45).round(1)
    is_outside, scores = np.repeat([0, 1], [70, 45]), np.concatenate([familiar, outside])
    false_rate, true_rate, _ = metrics.roc_curve(is_outside, scores, drop_intermediate=False)
    return {
        "familiar": familiar.tolist(),
        "outside": outside.tolist(),
        "auroc": metrics.roc_auc_score(is_outside, scores),
        "fpr95": false_rate[np.searchsorted(true_rate, 0.95)],
    }


def main() -> None:
    generator = np.random.default_rng(0)
    components = [([1.0], [4.0]), ([0.0, 0.4, -0.3], [1.0, 0.5, 2.0]), ([-3.0, 2.0], [0.01, 1.0])]
    reference = {
        "normal": quantiles(stats.norm, [()]),
        "beta": quantiles(stats.beta, list(itertools.combinations_with_replacement(SHAPES, 2))),
        "gamma": quantiles(stats.gamma, [(shape,) for shape in SHAPES]),
        "student": quantiles(stats.t, [(degrees,) for degrees in [0.5, 1, 2.1, 5, 30, 1e3, 1e9]]),
        "mixtures": [
            mixture(degrees, location, variance, y)
            for degrees, (location, variance), y in itertools.product([None, 2.2, 6], components, [0.3, -9])
        ],
        "classification": classification(generator),
        "regression": regression(generator),
        "separation": separation(generator),
    }
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in reference.items()]
    Path(__file__).with_name("reference.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
