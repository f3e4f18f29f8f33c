"""Algorithm 2 as printed, on any learner."""

import contextlib
import dis
import functools
import hashlib
import inspect
import re
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _files, _lib
from ._convert import Floats
from ._executors import Shared, capacity
from ._prediction import Prediction, target_names
from ._progress import Bar
from ._wrap.learner import seeded_clone

_FOLDS = 5
#: A longer list of residuals is thinned to this many of its quantiles.
_MOST_RESIDUALS = 2000


class Retrained(Prediction):
    """A `Prediction` from real retraining. It adds `epistemic_share_se`, and lacks `novelty` and `set`."""

    def __init__(self, result: _lib.Retrained, *naming: Any) -> None:
        super().__init__(result.prediction(), *naming)
        self._result = result
        #: Query × chain, and × class or target for several: the mean of each chain's generated targets.
        self.chain_means = self._arranged(result.draws())
        #: What is easy to misread in this run.
        self.notes = result.notes()

    def _raw_columns(self, settings: str) -> list[tuple[str, Any]]:
        return self._result.columns(self._names, settings)

    def plot(self) -> _lib.Figure:
        """The CDFs of `chain_means`, for the first 12 queries."""
        return self._result.figure(self._names)


def _take(data: Any, rows: NDArray[np.intp]) -> Any:
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def _join(first: Any, second: Any) -> Any:
    if hasattr(first, "iloc"):
        import pandas

        return pandas.concat([first, second], ignore_index=True)
    if _convert.is_frame(first):
        import polars

        return polars.concat([first, second], how="diagonal_relaxed")
    if hasattr(first, "detach"):
        import torch

        return torch.cat([first, second])
    return np.concatenate([first, second])


def _fit_estimator(
    estimator: Any, classes: NDArray[Any] | None, X: Any, y: Any, seed: int
) -> Callable[[Any], Any]:
    model = seeded_clone(estimator, seed)
    model.fit(X, y)
    if classes is not None:
        return model.predict_proba
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    # The deviation of a Gaussian process or a Bayesian ridge is not its noise, so residuals serve better.
    if "return_std" in inspect.signature(final.predict).parameters and not hasattr(final, "alpha_"):
        return lambda queries: model.predict(queries, return_std=True)
    return model.predict


class _Learner:
    """The user's learner with its data and queries, as the library's chains call it."""

    def __init__(
        self, learner: Any, X: Any, y: NDArray[Any], queries: Any, classes: NDArray[Any] | None, tensor: bool
    ) -> None:
        self._y_is_tensor = tensor
        self._learner, self._X, self._y, self._queries, self._classes = learner, X, y, queries, classes
        self.queries, self.is_classifier = len(queries), classes is not None
        self.outputs = y[:1].size if classes is None else len(classes)
        self._residuals: Floats | None = None

    def _predict(self, X: Any, y: Any, seed: int, queries: Any) -> Any:
        # scikit-learn takes seeds of 32 bits.
        seed %= 2**32
        if hasattr(self._learner, "fit"):
            return _fit_estimator(self._learner, self._classes, X, y, seed)(queries)
        if self._y_is_tensor:
            import torch

            y = torch.tensor(y)
        predict = self._learner(X, y, seed)
        if not callable(predict):
            raise TypeError(f"the training function must return a function of the queries, not {predict!r}")
        return predict(queries)

    def _table(self, values: Any, rows: int) -> Floats:
        array = _convert.floats(values, "the learner's prediction")
        if array.shape not in [(rows, self.outputs), (rows,) * (self.outputs == 1)]:
            raise ValueError(
                f"the learner predicted an array of {array.shape}, where {(rows, self.outputs)} was due"
            )
        return array.reshape(rows, self.outputs)

    def measure_noise(self, seed: int) -> None:
        """Keeps target × residual from five folds, if the learner predicts numbers with no spread."""
        if self.is_classifier:
            return
        order = np.random.default_rng(seed).permutation(len(self._y))
        residuals = []
        for held_out in np.array_split(order, min(_FOLDS, len(order))):
            kept = np.setdiff1d(order, held_out)
            answer = self._predict(_take(self._X, kept), self._y[kept], seed, _take(self._X, held_out))
            if isinstance(answer, tuple):
                answer, deviations = answer
                if self._table(deviations, len(held_out)).any():
                    return
            residuals.append(
                self._y[held_out].reshape(len(held_out), -1) - self._table(answer, len(held_out))
            )
        # An offset would be added again at every step of a chain.
        centred = np.concatenate(residuals)
        if len(centred) > _MOST_RESIDUALS:
            centred = np.quantile(centred, (np.arange(_MOST_RESIDUALS) + 0.5) / _MOST_RESIDUALS, axis=0)
        self._residuals = (centred - centred.mean(axis=0)).T

    def train(self, added: NDArray[np.intp], targets: NDArray[Any], first: int, end: int, seed: int) -> Any:
        """The forecast at queries `first` to `end`, having also learned `targets` at the `added` ones."""
        X, y = self._X, self._y
        if len(added):
            generated = targets.reshape(-1, *y.shape[1:]) if self._classes is None else self._classes[targets]
            X, y = _join(X, _take(self._queries, added)), np.concatenate([y, generated.astype(y.dtype)])
        answer = self._predict(X, y, seed, _take(self._queries, np.arange(first, end)))
        if self.is_classifier:
            return self._table(answer, end - first)
        if self._residuals is not None:
            means = answer[0] if isinstance(answer, tuple) else answer
            return self._table(means, end - first)[..., None] + self._residuals
        mean, deviation = answer
        return self._table(mean, end - first), self._table(deviation, end - first) ** 2


def _run_chain(shared: tuple[_lib.Run, _Learner], index: int) -> bytes:
    run, learner = shared
    return run.chain(index, learner)


def _spelled(value: Any) -> str:
    """A learner, data or a parameter as text that is the same in another process."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__qualname__ + _spelled(value.get_params(deep=False))
    if isinstance(value, functools.partial):
        return _spelled([value.func, value.args, value.keywords])
    if isinstance(value, dict | list | tuple):
        return repr([_spelled(part) for part in (value.items() if isinstance(value, dict) else value)])
    if np.ndim(value) > 0:
        array = _convert.as_array(value, "the data")
        content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        return f"{list(getattr(value, 'columns', []))}{array.shape}{hashlib.sha256(content).hexdigest()}"
    if inspect.isfunction(value):
        # A function typed at the prompt has no source.
        with contextlib.suppress(OSError):
            return inspect.getsource(value) + _spelled(value.__defaults__) + _captured(value)
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def _captured(function: Any) -> str:
    """The settings that a function takes from where it was made. What it assigns to is only state."""
    assigned = {step.argval for step in dis.get_instructions(function) if step.opname == "STORE_DEREF"}
    values = {**inspect.getclosurevars(function).nonlocals, **(function.__kwdefaults__ or {})}
    return "".join(
        _spelled([name, value])
        for name, value in sorted(values.items())
        if name not in assigned
        and (np.isscalar(value) or isinstance(value, tuple) or hasattr(value, "get_params"))
    )


def _is_classifier(learner: Any, y: NDArray[Any], task: str | None) -> bool:
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', not {task!r}")
    if not hasattr(learner, "fit"):
        if not callable(learner):
            raise TypeError(
                f"learner must be a scikit-learn estimator or a training function, not {learner!r}"
            )
        return task == "classification" if task else y.dtype.kind != "f"
    from sklearn.base import is_classifier

    if is_classifier(learner) and not hasattr(learner, "predict_proba"):
        raise TypeError(
            "labels are drawn from predict_proba, which this lacks; wrap it in CalibratedClassifierCV"
        )
    return is_classifier(learner)


def retrain(
    learner: Any,
    X: Any,
    y: ArrayLike,
    queries: Any,
    *,
    chains: int | None = None,
    depth: int | None = None,
    together: bool = False,
    seed: int = 0,
    task: str | None = None,
    executor: Executor | None = None,
    checkpoint: _files.Path | None = None,
) -> Retrained:
    """Measures uncertainty at `queries` by retraining on labels that the learner itself generates there.

    `learner` is a scikit-learn estimator, or a function `train(X, y, seed)` that returns `predict(queries)`.
    That gives class probabilities in the order of the sorted labels, or means, or a tuple of means and
    the noise's deviations. Means alone get their noise from out-of-fold residuals. A function predicts
    numbers if `y` holds floats, and otherwise classes, unless `task` says so.

    It trains about `chains` × `depth` times for each query, or for all of them if they are added `together`.
    With an `executor` the chains run on its workers, to the same result. Finished chains are kept in the
    folder `checkpoint`, and the same call goes on from them. The folder is refused if the data, the settings,
    an estimator's parameters, or a function's source or captured settings have changed. Globals are unseen.

    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.linspace(-1, 1, 30)[:, None]
    >>> y = X[:, 0] + np.random.default_rng(0).normal(0, 0.1, 30)
    >>> result = igmc.retrain(LinearRegression(), X, y, [[0.0], [20.0]], chains=40, depth=8)
    >>> near, far = result["epistemic_share"]
    >>> bool(near < far)
    True
    """
    if not (_convert.is_frame(X) or hasattr(X, "detach")):
        X, queries = _convert.as_array(X, "X"), _convert.as_array(queries, "queries")
    if type(queries) is not type(X) or queries.shape[1:] != X.shape[1:]:
        given, wanted = (f"{type(part).__name__} of {tuple(np.shape(part))}" for part in (queries, X))
        raise ValueError(f"queries must be rows like those of X, but they are a {given} and X is a {wanted}")
    targets = _convert.as_array(y, "y")
    if len(targets) != len(X) or len(X) < 2:
        raise ValueError(
            f"X has {len(X)} rows and y has {len(targets)}; they need the same number, 2 or more"
        )
    classes = np.unique(targets) if _is_classifier(learner, targets, task) else None
    if classes is None and targets.dtype.kind != "f":
        targets = _convert.floats(targets, "y")

    adapted = _Learner(learner, X, targets, queries, classes, hasattr(y, "detach"))
    run = _lib.Run.plan(adapted, _convert.settings(chains=chains, depth=depth, together=together, seed=seed))
    saved = None
    if checkpoint is not None:
        identity = hashlib.sha256(_spelled([learner, X, targets, queries]).encode()).digest()
        saved = _lib.Checkpoint(checkpoint, int.from_bytes(identity[:8], "little"), run)
    started = dict(saved.finished()) if saved else {}
    finished = list(started.values())
    indices = [index for index in range(run.chain_count()) if index not in started]
    if indices:
        adapted.measure_noise(seed)
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(contextlib.closing(Bar()))
        if executor is None:
            results = (_run_chain((run, adapted), index) for index in indices)
        else:
            shared = stack.enter_context(contextlib.closing(Shared(executor, (run, adapted))))
            results = shared.map(_run_chain, indices, capacity(executor))
            stack.callback(results.close)
        for result in results:
            finished += [result] if result else []
            if result and saved:
                saved.save(result)
            bar.show("retraining", len(finished), run.chain_count())
    names = target_names(adapted.outputs) if classes is None else classes.astype(str).tolist()
    return Retrained(run.summarise(finished), names, classes)._of(queries)
