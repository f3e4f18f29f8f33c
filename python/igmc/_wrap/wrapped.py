"""`igmc.wrap`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _convert, _labelled, _lib
from .._estimators import Classifier, Regressor
from .._model import Model
from .adapters import Adapter, adapt, remembers
from .given import Given, arranged

_TRAINED = "the model seems to have been trained on these rows"


class _Wrapped(Model):
    def fit(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a wrapped model is never trained; use update to recalibrate it, or igmc.wrap again")


class WrappedRegressor(_Wrapped, Regressor):
    """A `Regressor` whose predictions are those of the model that `wrap` was given."""


class WrappedClassifier(_Wrapped, Classifier):
    """A `Classifier` whose probabilities are those of the model that `wrap` was given, calibrated."""


def _classifies(said: NDArray[Any], y: NDArray[Any]) -> bool:
    """Whether a function that `said` this of rows with the targets `y` predicts classes."""
    if y.ndim == 2 and y.shape[1] > 1:
        return False
    if y.dtype.kind in "OSUb" or (said.ndim == 2 and said.shape[1] > 1):
        return True
    return len(np.unique(y)) == 2 and bool(((said >= 0) & (said <= 1)).all() or np.isin(said, y).all())


def _classes(said: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """Those of a model that does not name them: the sorted labels, or the numbers of its outputs."""
    labels, outputs = np.unique(y), said.shape[1] if said.ndim == 2 else 1
    if outputs == 1 and said.dtype.kind != "f":
        return np.union1d(labels, said)
    outputs = max(outputs, 2)
    return (
        np.arange(outputs) if len(labels) < outputs and np.isin(labels, np.arange(outputs)).all() else labels
    )


def wrap(
    fitted: Any,
    X: Any,
    y: ArrayLike,
    *,
    task: str | None = None,
    classes: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    **parameters: Any,
) -> WrappedRegressor | WrappedClassifier:
    """Adds uncertainty to a fitted model, from rows X and y that it was not trained on.

    `fitted` is a scikit-learn estimator or pipeline, a LightGBM, XGBoost or CatBoost model or booster, or a
    function of X that gives numbers, class probabilities or labels. If it does not say what it predicts, its
    outputs and y decide, or `task` does; `classes` then names its outputs, which otherwise follow the sorted
    labels. The other parameters are those of `Regressor` that need no training, such as `bounds`.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (500, 1))
    >>> model = igmc.wrap(lambda X: 2 * X[:, 0], X, 2 * X[:, 0] + rng.normal(0, 0.1, 500))
    >>> near, far = model.predict_uncertainty(np.array([[0.5], [9.0]])).std
    >>> bool(near < 0.15 and far > 1)
    True
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}")
    adapter, given, values = adapt(fitted), Given(X), _labelled.target_values(y)
    if task and adapter.task not in (None, task):
        raise ValueError(f"the model is for {adapter.task}, not {task}")
    columns = given.columns(X)
    rows = len(next(iter(columns.values()), ()))
    if values.ndim == 0 or len(values) != rows or rows == 0:
        raise ValueError(f"X has {rows} rows and y has the shape {values.shape}; each row needs its target")
    said = adapter.predict(X)
    model: WrappedRegressor | WrappedClassifier
    array = _convert.as_array(said, "the predictions")
    if (task := task or adapter.task) == "classification" or (task is None and _classifies(array, values)):
        model = WrappedClassifier(**parameters)
        adapter = Adapter(
            adapter.predict,
            task,
            adapter.classes if classes is None else np.asarray(classes),
            adapter.gives_labels,
        )
        given.classes = _classes(array, values) if adapter.classes is None else adapter.classes
    else:
        model = WrappedRegressor(**parameters)
    if model.learner is not None:
        raise TypeError("wrap takes a fitted model, and no learner")
    outputs = arranged(adapter, said, rows, given.classes)
    spelled = [] if given.classes is None else _convert.spelled(given.classes)
    wanted = [f"p_{name}" for name in spelled] or [f"predicted{at or ''}" for at in range(outputs.shape[1])]
    taken = {_lib.fold_name(str(name)) for name in [*columns, *_labelled.target_series(y)]}
    for name in wanted:
        while _lib.fold_name(name) in taken:
            name += "_"
        taken.add(_lib.fold_name(name))
        given.filled.append(name)
    given.models = [adapter]

    table = columns | dict(zip(given.filled, outputs.T, strict=True))
    data, _, roles = model._labelled(table, y, weight=sample_weight, group=groups, time=times)
    roles |= {"given": given.filled, "classes": spelled}
    roles["exact_labels"] |= not _lib.stay_apart(spelled)
    chosen = _convert.settings(**roles), _convert.settings(**model._fit_settings())
    inner = _lib.Model.fit(data, *chosen, None, _convert.thread_count(model.n_jobs))
    model._adopt(inner, given.classes)
    model._given = given
    told = any(note.startswith(_TRAINED) for note in model.notes_)
    if not told and given.classes is None and remembers(fitted, _convert.floats(values, "y")):
        model.notes_.append(f"{_TRAINED}, since it has kept their very mean; if so, it will be overconfident")
    # What was decided about the columns changes no prediction here, and stays in `notes_`.
    _convert.warn([note for note in model.notes_ if "the model" in note])
    return model
