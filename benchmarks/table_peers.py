"""The peers of the default fit on tables."""

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor
from ngboost import NGBRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LEVEL = 0.95


class Thirds:
    """Three stratified folds. Without `n_splits`, calibration accepts a class of fewer than three rows."""

    split = StratifiedKFold(3, shuffle=True, random_state=0).split
    get_n_splits = StratifiedKFold(3).get_n_splits


def interval_score(lower: pd.Series, upper: pd.Series, truth: np.ndarray) -> float:
    """The width, plus a penalty for each miss (Gneiting and Raftery 2007). Lower is better."""
    miss = np.maximum(lower.to_numpy() - truth, 0) + np.maximum(truth - upper.to_numpy(), 0)
    return float(np.mean((upper - lower).to_numpy() + 2 / (1 - LEVEL) * miss))


def interval_peers(
    train: pd.DataFrame, test: pd.DataFrame, target: str
) -> dict[str, tuple[pd.Series, pd.Series]]:
    """Each peer's lower and upper bounds on the test rows."""
    inputs, values, queries = (
        train.drop(columns=target).to_numpy(),
        train[target].to_numpy(),
        test.drop(columns=target).to_numpy(),
    )
    boosted = (
        NGBRegressor(verbose=False, random_state=0)
        .fit(inputs, values)
        .pred_dist(queries)
        .dist.interval(LEVEL)
    )
    conformal = CrossConformalRegressor(
        HistGradientBoostingRegressor(), LEVEL, cv=KFold(5, shuffle=True, random_state=0)
    )
    bounds = conformal.fit_conformalize(inputs, values).predict_interval(queries)[1][:, :, 0].T
    return {
        name: (pd.Series(pair[0]), pd.Series(pair[1]))
        for name, pair in [("NGBoost", boosted), ("MAPIE", bounds)]
    }


def class_peers(train: pd.DataFrame, test: pd.DataFrame, target: str) -> list[dict[str, object]]:
    """Each peer's log loss, and the size of its sets when they are calibrated per class, out of fold."""
    both = pd.concat([train, test]).drop(columns=target)
    usable = [
        name for name in both if pd.api.types.is_numeric_dtype(both[name]) or both[name].nunique() <= 20
    ]
    inputs, queries = np.split(pd.get_dummies(both[usable]).to_numpy(float), [len(train)])
    classes, labels = np.unique(train[target], return_inverse=True)
    peers = {
        "logistic regression": make_pipeline(
            SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=2000)
        ),
        "calibrated boosting": CalibratedClassifierCV(HistGradientBoostingClassifier(), cv=Thirds()),
    }
    results: list[dict[str, object]] = []
    for name, peer in peers.items():
        held_out = cross_val_predict(peer, inputs, labels, cv=Thirds(), method="predict_proba")
        found = peer.fit(inputs, labels).predict_proba(queries)
        own = [np.sort(np.r_[0, held_out[labels == label, label]]) for label in range(len(classes))]
        sizes = (found >= [scores[int(len(scores) * (1 - LEVEL))] for scores in own]).sum(1).clip(1)
        truth = found[np.arange(len(test)), np.searchsorted(classes, test[target])]
        results.append({"peer": name, "loss": -np.log(truth.clip(1e-15)).mean(), "set_size": sizes.mean()})
    return results
