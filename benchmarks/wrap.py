"""`igmc.wrap` around a default LightGBM on the suite's tables, beside MAPIE, crepes and scikit-learn."""

import argparse
import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import harness
import lightgbm
import numpy as np
import pandas as pd
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator, MondrianCategorizer
from mapie.regression import SplitConformalRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss

import igmc

LEVEL = 0.95


@dataclass
class Case:
    """A model that learned from two thirds of a table's training rows. Each part is (X, y)."""

    name: str
    model: Any
    learned: tuple[np.ndarray, np.ndarray]
    held_out: tuple[np.ndarray, np.ndarray]
    test: tuple[np.ndarray, np.ndarray]


def cases(options: argparse.Namespace, task: str) -> Iterator[Case]:
    """The peers take only numbers, so everyone gets categories as codes and medians for missing values."""
    folder = options.data / "suite"
    index = pd.read_csv(folder / "index.csv").query("task == @task and kind != 'text only'")
    for table in index[:: 4 if options.quick else 1].itertuples():
        train, test = (pd.read_csv(folder / f"{table.name}.{part}.csv.gz") for part in ("train", "test"))
        rows = pd.concat([train.sample(frac=1, random_state=options.seed), test])
        y = rows.pop(table.target)
        y = y.to_numpy(float) if task == "regression" else pd.factorize(y, sort=True)[0]
        coded = rows.apply(lambda one: one if one.dtype.kind in "bif" else one.astype("category").cat.codes)
        X = coded.astype(float).fillna(coded.median()).to_numpy()
        cuts = [2 * len(train) // 3, len(train)]
        parts = list(zip(np.split(X, cuts), np.split(y, cuts), strict=True))
        kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
        yield Case(table.name, kind(verbose=-1).fit(*parts[0]), *parts)


def mapie(case: Case, score: str) -> np.ndarray:
    peer = SplitConformalRegressor(case.model, LEVEL, score, prefit=True).conformalize(*case.held_out)
    return peer.predict_interval(case.test[0])[1][..., 0]


def crepes(case: Case, difficulty: str | None, bins: int, system: bool) -> np.ndarray:
    X, y = case.learned
    by = {"distances": {}, "targets": {"y": y}, "residuals": {"residuals": y - case.model.predict(X)}}
    hard = DifficultyEstimator().fit(X, scaler=True, **by[difficulty]) if difficulty else None
    groups = MondrianCategorizer().fit(case.held_out[0], f=case.model.predict, no_bins=bins) if bins else None
    peer = WrapRegressor(case.model)
    peer.calibrate(*case.held_out, de=hard, mc=groups, cps=system, seed=0)
    return peer.predict_int(case.test[0], confidence=LEVEL)


def interval_peers(case: Case) -> dict[str, Callable[[], np.ndarray]]:
    """Every option that wraps a fitted model and needs no second one."""
    positive = min(
        case.held_out[1].min(), *(case.model.predict(X).min() for X, _ in (case.held_out, case.test))
    )
    scores = ["absolute", "gamma"] if positive > 0 else ["absolute"]
    peers = {f"MAPIE, {score}": functools.partial(mapie, case, score) for score in scores}
    for difficulty in (None, "distances", "targets", "residuals"):
        for bins in (0, min(10, len(case.held_out[1]) // 100)):
            for system in (False, True):
                words = ["crepes", difficulty, bins and "Mondrian", system and "predictive system"]
                peers[", ".join(filter(None, words))] = functools.partial(
                    crepes, case, difficulty, bins, system
                )
    return peers


def interval_score(bounds: np.ndarray, y: np.ndarray) -> float:
    lower, upper = bounds.T
    return float(np.mean(upper - lower + 2 / (1 - LEVEL) * np.maximum(0, np.maximum(lower - y, y - upper))))


def ours(case: Case) -> np.ndarray:
    columns = igmc.wrap(case.model, *case.held_out).predict_uncertainty(case.test[0]).columns(LEVEL)
    return np.stack([columns["lower"], columns["upper"]], axis=1)


def numbers(options: argparse.Namespace) -> None:
    harness.print_headings(
        "Table", "Held out", "Coverage", "Over split conformal", "Over the best peer", "Peer"
    )
    ratios = []
    for case in cases(options, "regression"):
        y, bounds = case.test[1], ours(case)
        scores = {name: interval_score(peer(), y) for name, peer in interval_peers(case).items()}
        best = min(scores, key=scores.__getitem__)
        ratios.append([interval_score(bounds, y) / scores[name] for name in ("MAPIE, absolute", best)])
        covered = np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))
        cells = [f"{ratio:.3f}" for ratio in ratios[-1]]
        harness.print_row(case.name, len(case.held_out[1]), f"{covered:.1%}", *cells, best)
    plain, best = np.transpose(ratios)
    print(
        f"\nMedians {np.median(plain):.3f} and {np.median(best):.3f}; best on {sum(best < 1)} of {len(best)}"
    )


def classes(options: argparse.Namespace) -> None:
    harness.print_headings("Table", "Held out", "Uncalibrated", "igmc", "Sigmoid", "Isotonic")
    wins = []
    for case in cases(options, "classification"):
        frozen, (X, y) = FrozenEstimator(case.model), case.test
        # A frozen model is not refitted, so the split only has to name every row once.
        rows = np.arange(len(case.held_out[1]))
        peers = [
            CalibratedClassifierCV(frozen, method=how, cv=[(rows, rows)]) for how in ("sigmoid", "isotonic")
        ]
        models = [
            case.model,
            igmc.wrap(case.model, *case.held_out),
            *(one.fit(*case.held_out) for one in peers),
        ]
        known = np.isin(y, case.model.classes_)
        losses = [log_loss(y[known], one.predict_proba(X[known]), labels=one.classes_) for one in models]
        wins.append(losses[1] <= min(losses[2:]))
        harness.print_row(case.name, len(rows), *(f"{loss:.4f}" for loss in losses))
    print(f"\nNo worse than both on {sum(wins)} of {len(wins)}")


def speed(options: argparse.Namespace) -> None:
    """Calibrating on 3,000 rows of the first table."""
    case = next(cases(options, "regression"))
    X, y = (np.concatenate(pair)[:3000] for pair in zip(case.held_out, case.test, strict=True))
    case.held_out, case.test = (X, y), (case.test[0][-1000:], case.test[1][-1000:])
    peers = interval_peers(case)
    harness.print_headings("Job", "Time")
    jobs = {
        "igmc.wrap": lambda: igmc.wrap(case.model, X, y),
        "The same, and 1,000 intervals": lambda: ours(case),
    }
    for name in "MAPIE, absolute", "crepes", "crepes, targets, Mondrian, predictive system":
        jobs[name] = peers[name]
    for name, job in jobs.items():
        harness.print_row(name, harness.duration(harness.best_seconds(job)))


if __name__ == "__main__":
    parts = {"numbers": numbers, "classes": classes, "speed": speed}
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|crepes|mapie")
    for name in [options.only] if options.only else parts:
        parts[name](options)
