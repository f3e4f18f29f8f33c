"""Scores a million simulated predictions with igmc and with its peers, and checks that they agree."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import uncertainty_toolbox as toolbox
from harness import arguments, best_seconds, duration, example, print_header, print_ratio
from scipy import special, stats
from sklearn import calibration, config_context, metrics

Arrays = dict[str, np.ndarray]
Figures = dict[str, float]
LEVEL = 0.95
DEGREES = 5.0


def simulate(rows: int) -> Arrays:
    generator = np.random.default_rng(0)
    probabilities = special.softmax(3 * generator.normal(size=(rows, 10)), axis=1)
    mean, variance = generator.normal(size=rows), generator.uniform(0.1, 4, rows)
    return {
        "probabilities": probabilities,
        "labels": (probabilities.cumsum(axis=1)[:, :-1] < generator.random((rows, 1))).sum(axis=1),
        "share": 10 ** generator.uniform(-4, 0, rows),
        "mean": mean,
        "variance": variance,
        "y": mean + np.sqrt(variance) * generator.normal(size=rows),
        "familiar": generator.normal(size=rows // 2),
        "outside": generator.normal(1.5, size=rows // 2),
    }


def running_means(doubt: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """The risk–coverage curve, which neither library has."""
    return loss[np.argsort(doubt)].cumsum() / np.arange(1, len(loss) + 1)


def score_classes(data: Arrays) -> Figures:
    probabilities, labels = data["probabilities"], data["labels"]
    predicted = probabilities.argmax(axis=1)
    confidence, right = probabilities[np.arange(len(labels)), predicted], predicted == labels
    observed, stated = calibration.calibration_curve(right, confidence, n_bins=15)
    counts = np.histogram(confidence, 15, (0, 1))[0]
    return {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "nll": metrics.log_loss(labels, probabilities),
        "brier": metrics.brier_score_loss(labels, probabilities),
        "ece": np.average(abs(observed - stated), weights=counts[counts > 0]),
        "aurc": running_means(-confidence, ~right).mean(),
    }


def score_errors(data: Arrays) -> Figures:
    squares = (data["y"] - data["mean"]) ** 2
    return {"rmse": np.sqrt(squares.mean()), "aurc": np.sqrt(running_means(data["variance"], squares)).mean()}


def score_normal(data: Arrays) -> Figures:
    """Coverage and width are plain NumPy, which spares the toolbox repeating its checks."""
    mean, deviation, y = data["mean"], np.sqrt(data["variance"]), data["y"]
    half = stats.norm.ppf((1 + LEVEL) / 2) * deviation
    toolbox.get_proportion_lists_vectorized(mean, deviation, y, num_bins=21)
    return score_errors(data) | {
        "nll": toolbox.nll_gaussian(mean, deviation, y),
        "crps": toolbox.crps_gaussian(mean, deviation, y),
        "coverage": np.mean(abs(y - mean) <= half),
        "width": 2 * half.mean(),
    }


def score_student(data: Arrays) -> Figures:
    """The toolbox has no Student-t, so these are the closed forms over SciPy's ufuncs."""
    scale = np.sqrt(data["variance"] * (DEGREES - 2) / DEGREES)
    z = (data["y"] - data["mean"]) / scale
    cdf, log_density = special.stdtr(DEGREES, z), stats.t.logpdf(z, DEGREES)
    spread = np.sqrt(DEGREES) * special.beta(0.5, DEGREES - 0.5) / special.beta(0.5, DEGREES / 2) ** 2
    crps = z * (2 * cdf - 1) + 2 * (np.exp(log_density) * (DEGREES + z * z) - spread) / (DEGREES - 1)
    half = special.stdtrit(DEGREES, (1 + LEVEL) / 2)
    np.histogram(abs(2 * cdf - 1), 20, (0, 1))
    return score_errors(data) | {
        "nll": np.mean(np.log(scale) - log_density),
        "crps": np.mean(scale * crps),
        "coverage": np.mean(abs(z) <= half),
        "width": 2 * half * scale.mean(),
    }


def score_separation(data: Arrays) -> Figures:
    """One curve serves both figures."""
    is_outside = np.repeat([False, True], [len(data["familiar"]), len(data["outside"])])
    scores = np.concatenate([data["familiar"], data["outside"]])
    false_rate, true_rate, _ = metrics.roc_curve(is_outside, scores, drop_intermediate=False)
    return {"auroc": metrics.auc(false_rate, true_rate), "fpr95": false_rate[true_rate.searchsorted(0.95)]}


JOBS: list[tuple[str, str, str, Callable[[Arrays], Figures]]] = [
    ("classes", "10 classes", "scikit-learn", score_classes),
    ("normal", "normal", "uncertainty-toolbox", score_normal),
    ("student", "Student-t", "SciPy", score_student),
    ("separation", "AUROC and FPR95", "scikit-learn", score_separation),
]


def main() -> None:
    rows = 100_000 if arguments(__doc__).parse_args().quick else 1_000_000
    data = simulate(rows)
    with tempfile.TemporaryDirectory() as folder:
        for name, values in data.items():
            np.save(Path(folder, name), values.astype(float))
        ours = example("bench_metrics", folder)
    print_header()
    gaps = []
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for key, job, peer, score in JOBS:
            gaps += [abs(ours[key]["result"][name] - value) for name, value in score(data).items()]
            theirs = best_seconds(lambda score=score: score(data), repeats=2)
            print_ratio(f"Score {rows:,} predictions: {job}", ours[key]["seconds"], {peer: theirs})
    print(f"\nThe largest difference from a peer, over {len(gaps)} figures, is {max(gaps):.1e}.")
    for form in ["dirichlet", "student"]:
        each = duration(ours[f"{form}_columns"]["seconds"] / (rows // 10))
        print(f"The output columns of a {form.title()} prediction take {each} a row on one thread.")
    if max(gaps) > 1e-6:
        raise SystemExit("the metrics disagree by more than 1e-6")


if __name__ == "__main__":
    main()
