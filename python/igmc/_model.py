"""What the two estimators share: fitting, and everything that a fitted model does."""

import contextlib
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _lib
from ._executors import MemberTrainer
from ._prediction import Prediction
from ._report import Report
from ._sklearn import BaseEstimator, NotFittedError

Self = TypeVar("Self", bound="Model")

FIT_SETTINGS = ("method", "members", "net", "preset", "epochs", "sampler")


class Model(BaseEstimator):
    """Parameters
    ----------
    method : "igmc", "ensemble", "dropout", "vi", "sgld", "laplace" or "map"
        Where the uncertainty comes from.
    members, net, preset, epochs, sampler
        The flags of `igmc fit`. Whatever is None is chosen from the data.
    categorical, numeric : list of str
        Columns to use as categories or as numbers, whatever they look like. An array's are x0, x1, ….
    random_state : int
        The command's `--seed`. The same one gives the same model on any number of threads.
    n_jobs : int
        Threads; one per core by default.
    """

    _task: str

    def __init__(
        self,
        method: str = "igmc",
        *,
        members: int | None = None,
        net: str | None = None,
        preset: str | None = None,
        epochs: int | None = None,
        sampler: str | None = None,
        categorical: Sequence[str] | None = None,
        numeric: Sequence[str] | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.members = members
        self.net = net
        self.preset = preset
        self.epochs = epochs
        self.sampler = sampler
        self.categorical = categorical
        self.numeric = numeric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _targets(self, y: NDArray[Any], names: list[str] | None) -> _convert.Columns:
        """The checked targets as columns."""
        raise NotImplementedError

    def _adopt(self, model: _lib.Model, y: NDArray[Any] | None) -> None:
        """Takes on a model that was fitted to `y`, or loaded."""
        about = json.loads(model.describe())
        self._model, self._outputs, self._roles = model, about["outputs"], about["roles"]
        self.n_features_in_: int = about["image_size"] or len(about["columns"])
        #: What `igmc info` shows.
        self.facts_: dict[str, str] = dict(about["facts"])
        #: What the fit decided about the data, or left out of it.
        self.notes_: list[str] = about["notes"]
        self.__dict__.pop("feature_names_in_", None)
        if any(name not in (f"x{place}", str(place)) for place, name in enumerate(about["columns"])):
            self.feature_names_in_ = np.array(about["columns"], dtype=object)
        if y is not None:
            for out in about["left_out"]:
                warnings.warn(f"left out {out['column']!r}: it is {out['reason']}", stacklevel=3)

    def _fit_settings(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in FIT_SETTINGS} | {"seed": self.random_state}
        return {name: value for name, value in given.items() if value is not None}

    def _labelled(self, X: Any, y: Any, **roles: Any) -> tuple[_lib.Data, NDArray[Any], dict[str, Any]]:
        """The data with its labels, the targets as an array, and the roles of its columns."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs, values = _convert.inputs(X), _convert.as_array(y, "y")
        if _convert.width(inputs) == 0:
            raise ValueError(f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required.")
        if values.ndim not in (1, 2):
            raise ValueError(f"y must have one entry for each row, but its shape is {values.shape}")
        given: list[Any] = list(y.columns) if _convert.is_frame(y) else [getattr(y, "name", None)]
        named = all(isinstance(name, str) and name for name in given)
        labels = self._targets(values, given if named else None)
        taken = {name.casefold() for name in _convert.names(inputs) or []}

        def unused(name: str) -> str:
            # The library leaves out an input that has the name of a label.
            return unused(name + "_") if name.casefold() in taken else name

        labels = [(name if named else unused(name), column) for name, column in labels]
        chosen: dict[str, Any] = {"task": self._task, "target": [name for name, _ in labels]}
        for role, column in roles.items():
            if column is not None:
                chosen[role] = unused(f"({role})")
                labels.append((chosen[role], _convert.cells(column, role)))
        for role in ("numeric", "categorical"):
            columns = getattr(self, role)
            chosen[role] = [columns] if isinstance(columns, str) else list(() if columns is None else columns)
        chosen["categorical"] += [
            name for name in _convert.category_columns(X) if name not in chosen["numeric"]
        ]
        if self._task == "classification":
            chosen["exact_labels"] = not _lib.stay_apart(list(set(labels[0][1])))
        return _lib.Data(inputs, labels), values, chosen

    def fit(
        self: Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Fits to an array, a pandas or Polars frame, or a batch of images.

        Rows of one of the `groups` are never parted by an internal split, and with `times` splits follow the
        order of the rows. With an `executor` the networks are trained on its workers, to the same result.
        """
        data, values, roles = self._labelled(X, y, weight=sample_weight, group=groups, time=times)
        if len(values) == 1:
            raise ValueError("there is only 1 sample, which is too few to learn from")
        chosen = _convert.settings(**roles), _convert.settings(**self._fit_settings())
        threads = _convert.thread_count(self.n_jobs)
        if executor is None:
            model = _lib.Model.fit(data, *chosen, None, threads)
        else:
            with contextlib.closing(MemberTrainer(executor)) as trainer:
                model = _lib.Model.fit(data, *chosen, trainer, max(threads or 1, trainer.capacity))
        self._adopt(model, values)
        return self

    def _fitted(self) -> _lib.Model:
        if not hasattr(self, "_model"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _inputs(self, X: Any) -> Any:
        self._fitted()
        inputs = _convert.inputs(X)
        by_position = inputs[1] if isinstance(inputs, tuple) else inputs.ndim == 2
        if by_position and _convert.width(inputs) != self.n_features_in_:
            raise ValueError(
                f"X has {_convert.width(inputs)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return inputs

    def _wrapped(self, inner: _lib.Prediction) -> Prediction:
        return Prediction(inner, self._outputs)

    def predict_uncertainty(self, X: Any) -> Prediction:
        """Each row's distribution. A frame's columns are matched by name, and an array's by position."""
        inputs, threads = self._inputs(X), _convert.thread_count(self.n_jobs)
        if isinstance(inputs, np.ndarray) and inputs.ndim == 2:
            return self._wrapped(self._model.predict_matrix(inputs, threads))
        return self._wrapped(self._model.predict(_lib.Data(inputs, []), threads))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model's file, for `igmc.load` and for the command."""
        self._fitted().save(path)

    def _with_targets(self, X: Any, y: ArrayLike, **roles: Any) -> _lib.Data:
        """New data, with labels under the names that they had in training."""
        inputs, columns = self._inputs(X), self._targets(_convert.as_array(y, "y"), None)
        if len(columns) != len(self._roles["target"]):
            raise ValueError(f"y has {len(columns)} columns, but the model has {len(self._roles['target'])}")
        labels = [(name, column) for name, (_, column) in zip(self._roles["target"], columns, strict=True)]
        for role, column in roles.items():
            if column is not None:
                labels.append((self._roles[role] or role, _convert.cells(column, role)))
        return _lib.Data(inputs, labels)

    def _evaluated(
        self, X: Any, y: ArrayLike, ood: Mapping[str, Any] | None, show: bool, **settings: Any
    ) -> Any:
        outsiders = [(name, _lib.Data(self._inputs(rows), [])) for name, rows in (ood or {}).items()]
        data, threads = self._with_targets(X, y), _convert.thread_count(self.n_jobs)
        summary, cautions, page = _lib.evaluate(
            self._model, data, outsiders, _convert.settings(**settings), show, threads
        )
        for caution in cautions:
            warnings.warn(caution, stacklevel=3)
        return Report(json.loads(summary), dict(page[1]), page[0]) if page else json.loads(summary)

    def evaluate(
        self, X: Any, y: ArrayLike, ood: Mapping[str, Any] | None = None, **settings: Any
    ) -> dict[str, Any]:
        """What `igmc evaluate --json` prints. `ood` names sets of rows that the model should find unfamiliar.

        The settings are `level` and `bins`.
        """
        return self._evaluated(X, y, ood, False, **settings)

    def report(self, X: Any, y: ArrayLike, ood: Mapping[str, Any] | None = None, **settings: Any) -> Report:
        """`evaluate` as a page with plots."""
        return self._evaluated(X, y, ood, True, **settings)

    def explain(
        self, X: Any, row: int = 0, of: object = None, **settings: Any
    ) -> tuple[dict[str, Any], _lib.Figure]:
        """What `igmc explain` gives for one row and one class or target: its JSON, and its plot.

        The settings are `level` and `seed`.
        """
        data = _lib.Data(self._inputs(X), [])
        chosen = _convert.settings(row=row, of=None if of is None else str(of), **settings)
        summary, figure = _lib.explain(self._model, data, chosen, _convert.thread_count(self.n_jobs))
        return json.loads(summary), figure

    def audit(
        self,
        X: Any,
        y: ArrayLike,
        queries: Any,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """What `igmc audit --json` prints: the closed form against real retraining on the training data.

        The settings are `retrainings` and `seed`.
        """
        training = self._with_targets(X, y, weight=sample_weight, group=groups, time=times)
        asked, threads = _lib.Data(self._inputs(queries), []), _convert.thread_count(self.n_jobs)
        return json.loads(_lib.audit(self._model, training, asked, _convert.settings(**settings), threads))
