"""Cross-fitting the user's own estimator."""

import contextlib
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _convert
from .._convert import Floats
from .._executors import Shared, capacity
from .._progress import Bar
from .adapters import Adapter, adapt
from .given import Given, outputs_of


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy with every `random_state` set."""
    from sklearn.base import clone

    model = clone(estimator)
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    return model.set_params(**dict.fromkeys(names, seed)) if names else model


@dataclass
class _Lesson:
    """What every copy of the learner is sent."""

    learner: Any
    X: Any
    y: NDArray[Any]
    weights: Floats | None
    classes: NDArray[Any] | None


def _fit(
    lesson: _Lesson, task: tuple[int, NDArray[np.intp], int, bool]
) -> tuple[int, Adapter | None, Floats]:
    """One copy's place, the copy if it is kept, and what it says of every row."""
    from sklearn.utils import _safe_indexing

    place, rows, seed, kept = task
    model, options = seeded_clone(lesson.learner, seed), {}
    if lesson.weights is not None:
        step = f"{model.steps[-1][0]}__" if hasattr(model, "steps") else ""
        options[f"{step}sample_weight"] = lesson.weights[rows]
    model.fit(_safe_indexing(lesson.X, rows), lesson.y[rows], **options)
    adapter = adapt(model)
    if (adapter.task == "classification") != (lesson.classes is not None):
        wanted = "a regressor" if lesson.classes is None else "a classifier"
        raise TypeError(f"the learner must be {wanted}, which a {type(model).__name__} is not")
    return place, adapter if kept else None, outputs_of(adapter, lesson.X, len(lesson.y), lesson.classes)


class Trainer:
    """Fits the copies that the library asks for, and leaves the members in `given`."""

    def __init__(
        self, learner: Any, task: str, given: Given, X: Any, y: Any, weights: Any, executor: Executor | None
    ) -> None:
        if not hasattr(learner, "fit") or not hasattr(learner, "get_params"):
            raise TypeError(f"learner must be a scikit-learn estimator, not a {type(learner).__name__}")
        shown = given.shown(X)
        if weights is not None:
            weights = np.broadcast_to(_convert.floats(weights, "sample_weight"), len(y))
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        self._lesson = _Lesson(learner, shown.tocsr() if hasattr(shown, "tocsr") else shown, y, weights, None)
        self._given, self._executor, self._classifies = given, executor, task == "classification"

    def __call__(
        self,
        outputs: list[str],
        assignments: list[tuple[NDArray[Any], int]],
        members: int,
        asked: NDArray[Any],
    ) -> Floats:
        classes = np.array(outputs, dtype=object) if self._classifies else None
        self._given.classes = self._lesson.classes = classes
        # LightGBM takes seeds of 31 bits.
        tasks = [
            (place, rows.astype(np.intp), seed % 2**31, place < members)
            for place, (rows, seed) in enumerate(assignments)
        ]
        results = {}
        with contextlib.ExitStack() as stack:
            bar = stack.enter_context(contextlib.closing(Bar()))
            if self._executor is None:
                done: Any = (_fit(self._lesson, task) for task in tasks)
            else:
                shared = stack.enter_context(contextlib.closing(Shared(self._executor, self._lesson)))
                done = stack.enter_context(
                    contextlib.closing(shared.map(_fit, tasks, capacity(self._executor)))
                )
            for place, model, said in filter(None, done):
                results[place] = model, said[asked]
                bar.show("training the learner", len(results), len(tasks))
        self._given.models = [results[place][0] for place in range(members)]
        return _convert.floats(
            np.hstack([results[place][1] for place in range(len(tasks))]), "the predictions"
        )
