"""The scikit-learn estimators."""

import json
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _files, _lib
from ._convert import Floats
from ._model import COLUMN_ROLES, FIT_SETTINGS, Model
from ._prediction import target_names
from ._report import Report
from ._sklearn import ClassifierMixin, DataConversionWarning, RegressorMixin


def _check_finite(y: Floats) -> None:
    if not np.isfinite(y).all():
        what = "NaN" if np.isnan(y).any() else "infinity or a value too large for dtype('float64')"
        raise ValueError(
            f"Input y contains {what}. Leave out row {np.argwhere(~np.isfinite(y))[0, 0]} and its like"
        )


class Regressor(RegressorMixin, Model):
    """Predicts one or several numbers, with intervals and the two kinds of uncertainty.

    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (200, 1))
    >>> model = igmc.Regressor(net="linear").fit(X, 2 * X[:, 0] + rng.normal(0, 0.1, 200))
    >>> near, far = model.predict_uncertainty([[0.5], [30.0]])["epistemic_share"]
    >>> bool(near < 0.1 and far > 0.5)
    True

    """

    __doc__ = f"{__doc__}{Model.__doc__}"
    _task = "regression"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: NDArray[Any], names: list[str] | None) -> _convert.Columns:
        columns = _convert.floats(y[:, None] if y.ndim == 1 else y, "y", 2)
        _check_finite(columns)
        given = y.reshape(columns.shape) if y.dtype.kind == "m" else columns
        cells = [_convert.cells(values, "y") for values in given.T]
        return list(zip(names or target_names(len(cells)), cells, strict=True))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Each row's expected value, and with `return_std` the standard deviation of its next observation."""
        if return_std:
            prediction = self.predict_uncertainty(X)
            return prediction.mean, prediction.std
        means = self._means(X)
        return means[:, 0] if means.shape[1] == 1 else means


class Classifier(ClassifierMixin, Model):
    """Predicts classes, with calibrated probabilities, sets of labels and the two kinds of uncertainty.

    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = igmc.Classifier(net="linear").fit(X, np.where(X[:, 0] > 0, "right", "left"))
    >>> model.predict([[2.0, 0.0], [-2.0, 0.0]]).tolist()
    ['right', 'left']

    """

    __doc__ = f"{__doc__}{Model.__doc__}"
    _task = "classification"

    def _targets(self, y: NDArray[Any], names: list[str] | None) -> _convert.Columns:
        if y.ndim == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected; pass y.ravel()"
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            y = y[:, 0]
        column = _convert.cells(y, "y")
        if isinstance(column, np.ndarray):
            _check_finite(column)
            if (column != column.round()).any():
                raise ValueError("Unknown label type: continuous. Use igmc.Regressor to predict numbers")
        elif isinstance(column, list) and {"", "<NA>"} & set(column):
            raise ValueError("Input y contains NaN. Leave out the rows that have no label")
        return [(names[0] if names else "y", _convert.spelled(y))]

    def _adopt(self, model: _lib.Model, y: NDArray[Any] | None) -> None:
        super()._adopt(model, y)
        if y is None:
            labels = _parsed(self._outputs)
        else:
            places = _convert.class_codes(y, np.array(self._outputs, dtype=object))
            labels = y.ravel()[np.unique(places, return_index=True)[1][: len(self._outputs)]]
            if labels.dtype == object and len(set(map(type, labels))) == 1 and not isinstance(labels[0], str):
                # scikit-learn's metrics take no numbers in an array of objects.
                labels = np.array(labels.tolist())
        self._places = np.argsort(labels)
        self.classes_ = labels[self._places]

    def _naming(self) -> tuple[Any, ...]:
        return self._outputs, self.classes_, self._places

    def predict_proba(self, X: Any) -> Floats:
        """Row × class probabilities, in the order of `classes_`."""
        return self._means(X)[:, self._places]

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _parsed(names: list[str]) -> NDArray[Any]:
    """A file's classes as whole numbers, floats or booleans if that is exactly how they are spelled."""
    for parse in (int, float, "True".__eq__):
        try:
            labels = [parse(name) for name in names]
        except ValueError:
            continue
        if [str(label) for label in labels] == names:
            return np.array(labels)
    return np.array(names)


def load(path: str | os.PathLike[str]) -> Regressor | Classifier:
    """The model that `save` or `igmc fit` wrote. The file is plain data, so loading it runs no code.

    >>> X = np.random.default_rng(0).normal(size=(50, 2))
    >>> igmc.Regressor(net="linear").fit(X, X.sum(axis=1)).save("model.igmc")
    >>> igmc.load("model.igmc").n_features_in_
    2
    """
    model = _lib.Model.load(path)
    about = json.loads(model.describe())
    settings, roles = about["settings"], about["roles"]
    parameters: dict[str, Any] = {name: settings[name] or None for name in FIT_SETTINGS}
    parameters |= {name: roles[name] or None for name in (*COLUMN_ROLES, "missing")}
    kind = Classifier if about["task"] == "classification" else Regressor
    estimator = kind(**parameters, exact_labels=roles["exact_labels"], random_state=settings["seed"])
    estimator._adopt(model, None)
    return estimator


def compare(
    estimator: Regressor | Classifier,
    X: Any,
    y: ArrayLike | None = None,
    *,
    test: Any = None,
    methods: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    **settings: Any,
) -> Report:
    """Fits several methods with the settings of `estimator`, and a linear baseline, as `igmc compare` does.

    They are scored on `test`, which is (X, y) or a file, or else on a fifth of the rows. The settings are
    `level` and `bins`. What the command says beside its table is in the result's `notes`, and what needs
    attention also comes as warnings.

    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> small = igmc.Classifier(net="dense:8", epochs=20)
    >>> report = igmc.compare(small, X, X[:, 0] > 0, methods=["igmc", "map"])
    >>> [entry["method"] for entry in report.summary["methods"]]
    ['igmc', 'map', 'linear']
    """
    data, _, roles = estimator._labelled(X, y, weight=sample_weight, group=groups, time=times)
    held_out = None if test is None else _files.from_file(test) or estimator._labelled(*test)[0]
    chosen = _convert.settings(methods=methods, fit=estimator._fit_settings(), metrics=settings)
    threads = _convert.thread_count(estimator.n_jobs)
    summary, cautions, findings, (page, plots) = _lib.compare(
        data, held_out, _convert.settings(**roles), chosen, threads
    )
    _convert.warn(cautions)
    return Report(json.loads(summary), dict(plots), page, list(map(_lib.with_keywords, cautions + findings)))
