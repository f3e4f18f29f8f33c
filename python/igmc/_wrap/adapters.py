"""One way to ask a fitted model of any library for its predictions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _convert
from .._convert import Floats


@dataclass
class Adapter:
    """What a model predicts, and how it is asked. It can be pickled if the model can."""

    predict: Callable[[Any], Any]
    #: "classification" or "regression", or None for a function, whose outputs must tell.
    task: str | None = None
    #: The label of each output, if the model knows them.
    classes: NDArray[Any] | None = None
    #: Whether it gives a label, and no probability.
    gives_labels: bool = False


def _is_from(model: Any, library: str, name: str) -> bool:
    kinds = type(model).__mro__
    return any((kind.__module__.partition(".")[0], kind.__name__) == (library, name) for kind in kinds)


def _softmax(scores: Callable[[Any], Any], X: Any) -> Floats:
    """Scores as probabilities, which a temperature then scales. A single score z counts as (0, z)."""
    logits = _convert.floats(scores(X), "the model's scores")
    if logits.ndim == 1:
        logits = np.stack([np.zeros_like(logits), logits], axis=1)
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def _lightgbm(booster: Any) -> Adapter:
    objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    if objective == "custom":
        return Adapter(booster.predict)
    classifies = objective in ("binary", "multiclass", "multiclassova")
    return Adapter(booster.predict, "classification" if classifies else "regression")


def _xgboost_predictions(booster: Any, X: Any, **options: Any) -> Any:
    import xgboost

    return booster.predict(xgboost.DMatrix(X, enable_categorical=True), **options)


def _xgboost(booster: Any) -> Adapter:
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if objective.startswith(("binary:", "multi:")):
        # Some of these objectives predict a label or a logit, but all have margins.
        margins = partial(_xgboost_predictions, booster, output_margin=True)
        return Adapter(partial(_softmax, margins), "classification")
    return Adapter(partial(_xgboost_predictions, booster), "regression")


def _first_column(predict: Callable[[Any], Any], X: Any) -> Any:
    return predict(X)[:, 0]


def _catboost(model: Any) -> Adapter:
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    if len(model.classes_) or loss == "CrossEntropy":
        classes = np.asarray(model.classes_) if len(model.classes_) else None
        return Adapter(partial(model.predict, prediction_type="Probability"), "classification", classes)
    if loss == "RMSEWithUncertainty":
        return Adapter(partial(_first_column, model.predict), "regression")
    kind = "Exponent" if loss in ("Poisson", "Tweedie") else "RawFormulaVal"
    return Adapter(partial(model.predict, prediction_type=kind), "regression")


def adapt(model: Any) -> Adapter:
    """For an estimator or a pipeline, a native booster, anything with `predict`, or a function."""
    if _is_from(model, "torch", "Module"):
        raise TypeError("this is a PyTorch module; use igmc.from_torch, or wrap a function that calls it")
    if _is_from(model, "lightgbm", "Booster"):
        return _lightgbm(model)
    if _is_from(model, "xgboost", "Booster"):
        return _xgboost(model)
    if _is_from(model, "catboost", "CatBoost"):
        return _catboost(model)
    classes = getattr(model, "classes_", None)
    if isinstance(classes, list) and classes and not np.isscalar(classes[0]):
        raise ValueError("the model predicts several labels a row; wrap a function for each of them")
    classes = None if classes is None else np.asarray(classes)
    if hasattr(model, "predict_proba"):
        return Adapter(model.predict_proba, "classification", classes)
    if classes is not None and hasattr(model, "decision_function"):
        return Adapter(partial(_softmax, model.decision_function), "classification", classes)
    if classes is not None:
        return Adapter(model.predict, "classification", classes, True)
    if hasattr(model, "predict"):
        return Adapter(model.predict, "regression" if hasattr(model, "get_params") else None)
    if callable(model):
        return Adapter(model)
    raise TypeError(f"expected a fitted model or a function of X, not a {type(model).__name__}")


def remembers(model: Any, y: Floats) -> bool:
    """Whether a regressor has kept the very mean of these targets, and so has learned from them.

    This finds the forests and boosters whose residuals do not give them away.
    """
    model = getattr(model, "best_estimator_", model)
    if hasattr(model, "steps"):
        return remembers(model.steps[-1][1], y)
    if _is_from(model, "xgboost", "XGBModel"):
        return remembers(model.get_booster(), y)
    kept: Any
    if _is_from(model, "xgboost", "Booster"):
        kept = json.loads(json.loads(model.save_config())["learner"]["learner_model_param"]["base_score"])
    elif _is_from(model, "catboost", "CatBoost"):
        kept = model.get_scale_and_bias()[1]
    elif _is_from(model, "sklearn", "ForestRegressor") and (rows := model.estimators_samples_[0]).max() < len(
        y
    ):
        kept, y = model.estimators_[0].tree_.value[0], y[rows]
    else:
        return False
    # Targets that were centred, or counts that were split evenly, could agree by design.
    mean, distinct = y.mean(axis=0).flat[0], len(np.unique(y)) > 2
    return distinct and abs(mean) > 1e-6 * y.std() and bool(np.isclose(np.ravel(kept)[0], mean, 2e-7, 0))
