"""What the two estimators share: fitting, and everything that a fitted model does."""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _files, _labelled, _lib
from ._executors import MemberTrainer
from ._monitoring import Monitored
from ._prediction import Prediction
from ._report import Report
from ._retraining import Retraining
from ._sklearn import BaseEstimator, NotFittedError
from ._wrap.given import Given
from ._wrap.learner import Trainer

Self = TypeVar("Self", bound="Model")

FIT_SETTINGS = ("method", "learners", "members", "net", "preset", "epochs", "sampler", "bounds")
COLUMN_ROLES = ("categorical", "numeric", "text", "ignore")
ROW_ROLES = {"sample_weight": "weight", "groups": "group", "times": "time", "counts": "count"}


def _unlabelled(inputs: Any) -> _lib.Data:
    return inputs if isinstance(inputs, _lib.Data) else _lib.Data(inputs, [])


class Model(Monitored, Retraining, BaseEstimator):
    """Parameters
    ----------
    method : "igmc", "ensemble", "dropout", "vi", "sgld", "laplace" or "map"
        Where the uncertainty comes from.
    learner : scikit-learn estimator
        Your own unfitted estimator, which is cross-fitted in place of igmc's learners.
    learners : list of "constant", "linear", "trees" and "network"
        Those that the default method may stack; all by default.
    bounds : (low, high)
        The least and the greatest value of the target; either may be None. Inferred by default.
    members, net, preset, epochs, sampler
        The flags of `igmc fit`. Whatever is None is chosen from the data.
    categorical, numeric, text : list of str
        Columns to use as categories, numbers or free text, whatever they look like. An array's are x0, x1, ….
    ignore : list of str
        Columns that are not inputs.
    missing : list
        More values that mean "no data". "none" keeps codes such as -999 as numbers.
    exact_labels : bool
        Keep categories apart that differ only in case or spelling, and take "NA" as one.
    random_state : int or NumPy generator
        The command's `--seed`. The same one gives the same model on any number of threads.
    n_jobs : int
        Threads; one per core by default, and one fewer with -2.
    """

    _task: str
    #: The models in Python that predict, if igmc's own do not.
    _given: Given | None = None

    def __init__(
        self,
        method: str = "igmc",
        *,
        learner: Any = None,
        learners: Sequence[str] | None = None,
        members: int | None = None,
        net: str | None = None,
        preset: str | None = None,
        epochs: int | None = None,
        sampler: str | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        categorical: Sequence[str] | None = None,
        numeric: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        ignore: Sequence[str] | None = None,
        missing: Any = None,
        exact_labels: bool = False,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.learner = learner
        self.learners = learners
        self.bounds = bounds
        self.text = text
        self.members = members
        self.net = net
        self.preset = preset
        self.epochs = epochs
        self.sampler = sampler
        self.categorical = categorical
        self.numeric = numeric
        self.ignore = ignore
        self.missing = missing
        self.exact_labels = exact_labels
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _targets(self, y: NDArray[Any], names: list[str] | None) -> _convert.Columns:
        """The checked targets as columns."""
        raise NotImplementedError

    def _adopt(self, model: _lib.Model, y: NDArray[Any] | None) -> None:
        """Takes on a model that was fitted to the array `y`, or else has its labels from a file."""
        about = json.loads(model.describe())
        self.__dict__.pop("_given", None)
        self._model, self._outputs, self._roles = model, about["outputs"], about["roles"]
        self._offered: list[str] = about["columns"]
        self._seen: list[str] = about["seen"]
        self.n_features_in_: int = about["image_size"] or len(self._seen)
        #: What `igmc info` shows.
        self.facts_: dict[str, str] = dict(about["facts"])
        #: The weight of each learner in the stack.
        self.learners_: dict[str, float] = dict(about["learners"])
        #: The epistemic share of the variance, pooled over held-out rows.
        self.epistemic_share_: float | None = about["epistemic_share"]
        #: How far the squared error should fall with more rows: `factor`, `fall`, `lower`, `upper`.
        self.more_data_: list[dict[str, float]] = about["more_data"]
        #: What the fit decided about the data, or left out of it.
        self.notes_: list[str] = about["notes"]
        self.__dict__.pop("feature_names_in_", None)
        if any(name not in (f"x{place}", str(place)) for place, name in enumerate(self._seen)):
            self.feature_names_in_ = np.array(self._seen, dtype=object)

    def _fit_settings(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in FIT_SETTINGS} | {
            "seed": _convert.seed(self.random_state)
        }
        if isinstance(self.learners, str):
            given["learners"] = self.learners.split(",")
        if self.bounds is not None:
            given["bounds"] = [None if end is None or np.isinf(end) else float(end) for end in self.bounds]
        return {name: value for name, value in given.items() if value is not None}

    def _labelled(
        self, X: Any, y: Any, **roles: Any
    ) -> tuple[_lib.Data, NDArray[Any] | None, dict[str, Any]]:
        """The data with its labels, the targets if they are an array, and the roles of its columns."""
        chosen: dict[str, Any] = {"task": self._task, "exact_labels": bool(self.exact_labels)}
        if self.missing is not None:
            chosen["missing"] = [str(value) for value in np.array(self.missing, dtype=object).ravel()]
        for role in COLUMN_ROLES:
            columns = getattr(self, role)
            chosen[role] = [columns] if isinstance(columns, str) else list(() if columns is None else columns)
        if file := _files.from_file(X, threads=self.n_jobs):
            for role, name in roles.items():
                chosen[role] = next(iter(_files.column_names(name, f"the {role}")), None)
            return file, None, chosen | {"target": _files.column_names(y, "y")}
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        inputs, values = _convert.inputs(X), _labelled.target_values(y)
        if _convert.width(inputs) == 0:
            raise ValueError(f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required.")
        if values.ndim not in (1, 2):
            raise ValueError(f"y must have one entry for each row, but its shape is {values.shape}")
        given = list(_labelled.target_series(y))
        named = all(isinstance(name, str) and name for name in given)
        labels = self._targets(values, given if named else None)
        data, names = _labelled.joined(inputs, y, labels, roles)
        chosen["categorical"] += [
            name for name in _convert.category_columns(X) if name not in chosen["numeric"]
        ]
        if self._task == "classification":
            chosen["exact_labels"] |= not _lib.stay_apart(list(set(labels[0][1])))
        return data, values, chosen | names

    def fit(
        self: Self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        executor: Executor | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Fits to an array, a pandas, Polars or Arrow table, a dict, a list of dicts, images, or a file.

        A file is a path, or what `igmc.read` returned. The other arguments then name its columns, and y may
        be left out if the data came with labels. What the fit decides about the data comes as warnings.

        Rows of one of the `groups` are never parted by an internal split, and with `times` splits follow the
        order of the rows. With an `executor` the networks, or the `learner`, are trained on its workers, to
        the same result.
        `counts` says how many observations each row stands for; `sample_weight` only how much it matters.
        """
        inputs = X if self.learner is None else Given(X).columns(X)
        data, values, roles = self._labelled(
            inputs, y, weight=sample_weight, group=groups, time=times, count=counts
        )
        if values is not None and len(values) == 1:
            raise ValueError("there is only 1 sample, which is too few to learn from")
        chosen = _convert.settings(**roles), _convert.settings(**self._fit_settings())
        threads = _convert.thread_count(self.n_jobs)
        given = None
        if self.learner is not None:
            given = Given(
                X, [*roles["target"], *roles["ignore"], *map(roles.get, ("group", "weight", "count"))]
            )
            weights = inputs[sample_weight] if isinstance(sample_weight, str) else sample_weight
            train = Trainer(self.learner, self._task, given, X, values, weights, executor)
            model = _lib.Model.cross_fit(data, *chosen, train, threads)
        elif executor is None:
            model = _lib.Model.fit(data, *chosen, None, threads)
        else:
            with contextlib.closing(MemberTrainer(executor)) as trainer:
                model = _lib.Model.fit(data, *chosen, trainer, max(threads or 1, trainer.capacity))
        self._adopt(model, values)
        if given is not None:
            self._given, given.filled = given, self._roles["given"]
        _convert.warn(self.notes_)
        return self

    def _fitted(self) -> _lib.Model:
        if not hasattr(self, "_model"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _inputs(self, X: Any) -> Any:
        """The library's data if X is a file, and otherwise what it is made from."""
        if self._given is not None:
            return _convert.frame_columns(self._given.table(X))[0], False
        if file := _files.from_file(X, self._fitted(), self.n_jobs):
            return file
        inputs = _convert.inputs(X)
        is_flat = not isinstance(inputs, tuple) and inputs.ndim == 2
        if not self._offered and is_flat:
            _labelled.check_width(inputs, self.n_features_in_, type(self).__name__)
        elif self._offered and (is_flat or isinstance(inputs, tuple)):
            return _labelled.matched(inputs, self._seen, self._offered, type(self).__name__)
        return inputs

    def _naming(self) -> tuple[Any, ...]:
        """What a `Prediction` takes to name its outputs."""
        return (self._outputs,)

    def predict_uncertainty(self, X: Any) -> Prediction:
        """Each row's distribution. A frame's columns are matched by name, and an array's by position."""
        inputs, threads = self._inputs(X), _convert.thread_count(self.n_jobs)
        if isinstance(inputs, np.ndarray) and inputs.ndim == 2:
            return Prediction(self._model.predict_matrix(inputs, threads), *self._naming())._of(X, threads)
        data = _unlabelled(inputs)
        prediction = Prediction(self._model.predict(data, threads), *self._naming())._of(X, threads)
        prediction._groups = self._model.groups(data)
        return prediction

    def _means(self, X: Any) -> _convert.Floats:
        """Row × output, in the library's order, without the cost of the whole distribution."""
        inputs = self._inputs(X)
        rows = inputs if isinstance(inputs, np.ndarray) and inputs.ndim == 2 else _unlabelled(inputs)
        return self._model.means(rows, _convert.thread_count(self.n_jobs))

    def to_label(self, X: Any, count: int) -> NDArray[np.intp]:
        """The `count` row numbers that are together most worth labelling, as `--top` picks them."""
        data, threads = _unlabelled(self._inputs(X)), _convert.thread_count(self.n_jobs)
        return np.array(self._model.to_label(data, _convert.count("count", count), threads), dtype=np.intp)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model's file, for `igmc.load` and for the command."""
        if self._given is not None and self.learner is not None:
            raise ValueError("this model needs its learner's members, so it has no model file; pickle it")
        self._fitted().save(path)

    def _with_targets(self, X: Any, y: ArrayLike | None, **roles: Any) -> _lib.Data:
        """New data, with labels under the names that they had in training."""
        inputs = self._inputs(X)
        if isinstance(inputs, _lib.Data):
            if y is not None or any(column is not None for column in roles.values()):
                raise TypeError(
                    "X is a file, whose columns have the roles that they had in training; give X alone"
                )
            return inputs
        if y is None:
            raise TypeError("y is needed, unless X is a file that holds the targets")
        given: Any = y
        if len(series := _labelled.target_series(y)) > 1 and set(series) == set(self._roles["target"]):
            given = {name: series[name] for name in self._roles["target"]}
        columns = self._targets(_labelled.target_values(given), None)
        if len(columns) != len(self._roles["target"]):
            raise ValueError(f"y has {len(columns)} columns, but the model has {len(self._roles['target'])}")
        labels = [(name, column) for name, (_, column) in zip(self._roles["target"], columns, strict=True)]
        for role, column in roles.items():
            if column is not None:
                values = dict(_convert.series_of(X))[column] if isinstance(column, str) else column
                cells = _labelled.role_cells(values, role, _convert.rows(inputs))
                labels.append((self._roles[role] or role, cells))
        return _lib.Data(inputs, labels)

    def _evaluated(
        self, X: Any, y: ArrayLike | None, ood: Mapping[str, Any] | None, show: bool, **settings: Any
    ) -> Any:
        roles = {role: settings.pop(name, None) for name, role in ROW_ROLES.items()}
        outsiders = [(name, _unlabelled(self._inputs(rows))) for name, rows in (ood or {}).items()]
        data, threads = self._with_targets(X, y, **roles), _convert.thread_count(self.n_jobs)
        _labelled.check_groups(self._roles["group"], roles["group"], data)
        data, by = self._divided(data, settings.pop("by", None))
        summary, cautions, page = _lib.evaluate(
            self._model, data, outsiders, by, _convert.settings(**settings), show, threads
        )
        _convert.warn(cautions)
        return Report(json.loads(summary), dict(page[1]), page[0]) if page else json.loads(summary)

    def evaluate(
        self, X: Any, y: ArrayLike | None = None, ood: Mapping[str, Any] | None = None, **settings: Any
    ) -> dict[str, Any]:
        """What `igmc evaluate --json` prints. `ood` names sets of rows that the model should find unfamiliar.

        The settings are `level`, `bins` and `by` (a column, or a value for each row). A model that was fitted
        with `groups`, `sample_weight` or `times` takes them here too, and allows for groups in its errors.
        """
        return self._evaluated(X, y, ood, False, **settings)

    def report(
        self, X: Any, y: ArrayLike | None = None, ood: Mapping[str, Any] | None = None, **settings: Any
    ) -> Report:
        """`evaluate` as a page with plots."""
        return self._evaluated(X, y, ood, True, **settings)

    def explain(
        self, X: Any, row: int = 0, of: object = None, **settings: Any
    ) -> tuple[dict[str, Any], _lib.Figure]:
        """What `igmc explain` gives for one row and one class or target: its JSON, and its plot.

        The settings are `level` and `seed`.
        """
        data = _unlabelled(self._inputs(X))
        chosen = _convert.settings(row=row, of=None if of is None else str(of), **settings)
        summary, figure = _lib.explain(self._model, data, chosen, _convert.thread_count(self.n_jobs))
        return json.loads(summary), figure
