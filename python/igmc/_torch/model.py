"""What `from_torch` returns."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from .. import _convert, _lib
from .._estimators import Classifier, Regressor
from .._prediction import Prediction
from .._progress import Bar
from .._report import Report
from .live import Live
from .running import Inputs, batches
from .whole import Whole

#: Rows go to the library in blocks of about this many values, which is enough to keep its threads busy.
_BLOCK_VALUES = 1 << 23


def _blocks(parts: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    block: list[NDArray[Any]] = []
    size = 0
    for part in parts:
        block.append(part)
        size += part.size
        if size >= _BLOCK_VALUES:
            yield np.concatenate(block)
            block, size = [], 0
    if block:
        yield np.concatenate(block)


def counted(
    data: Iterable[tuple[Inputs, Tensor | None]], total: int
) -> Iterator[tuple[Inputs, Tensor | None]]:
    """The batches, with a bar of progress if their `total` is known."""
    bar = Bar()
    try:
        for done, batch in enumerate(data, 1):
            yield batch
            if total:
                bar.show("reading batches", done, total)
    finally:
        bar.close()


def truth_of(labels: list[Any], classes: int | None) -> NDArray[Any]:
    """Batches of labels as row × target, or as the numbers of so many `classes`."""
    if any(one is None for one in labels):
        raise ValueError("held-out rows need labels: give (inputs, labels), or batches of them")
    joined = np.concatenate([_convert.as_array(one, "the labels") for one in labels])
    rows = joined.reshape(len(joined), -1)
    if classes is None:
        return _convert.floats(rows, "the targets")
    codes = rows[:, 0] if rows.shape[1] == 1 else rows.argmax(axis=1)
    if not np.isin(codes, np.arange(classes)).all():
        raise ValueError(f"the labels must be class numbers from 0 to {classes - 1}")
    return codes.astype(np.uint32)


class TorchModel:
    """What `from_torch` returns. It can be pickled, or saved with `torch.save`.

    Its methods take a tensor, an array, a Dataset or a loader. Labels come with those, or as `y`.

    >>> X, y = torch.randn(200, 2), torch.arange(200) % 2
    >>> model = igmc.from_torch(torch.nn.Linear(2, 2), X[:100], (X[100:], y[100:]))
    >>> model.evaluate(X, y)["rows"]
    200
    """

    def __init__(
        self,
        model: _lib.Model,
        part: Whole | Live,
        classes: NDArray[Any] | None,
        batch_size: int,
        threads: int | None,
    ) -> None:
        self._part, self._batch_size = part, batch_size
        self._estimator = (Regressor if classes is None else Classifier)(n_jobs=threads)
        self._estimator._adopt(model, None)
        #: The label of each output; None for numbers.
        self.classes = classes
        #: "all" if the network was imported whole; "gradients" or "last" if it runs in PyTorch.
        self.layers = "all" if isinstance(part, Whole) else part.layers

    def predict_uncertainty(self, data: Any) -> Prediction:
        """The distribution of each row."""
        model, threads = self._estimator._model, self._estimator.n_jobs
        predict = model.predict_encoded if self.layers == "all" else model.predict_matrix
        rows = (self._part.rows(inputs) for inputs, _ in batches(data, self._batch_size))
        parts = [predict(block, threads) for block in _blocks(rows)]
        if not parts:
            raise ValueError("there are no rows")
        whole = parts[0] if len(parts) == 1 else _lib.Prediction.concatenate(parts)
        return Prediction(whole, self._estimator._outputs, self.classes)._of(None, threads)

    def predict(self, data: Any) -> NDArray[Any]:
        """Each row's class or numbers, which are the module's own."""
        prediction = self.predict_uncertainty(data)
        return prediction.mean if self.classes is None else prediction["prediction"]

    def _read(self, data: Any, y: Any = None, labelled: bool = False) -> tuple[Any, Any]:
        """The rows as the estimator takes them, and their targets if there are any."""
        pairs = [(self._part.rows(inputs), labels) for inputs, labels in batches(data, self._batch_size)]
        if not pairs:
            raise ValueError("there are no rows")
        rows: Any = np.concatenate([pair[0] for pair in pairs])
        if self.layers != "all":
            rows = {f"x{place}": column for place, column in enumerate(rows.T)}
        elif rows.shape[1:3] == (1, 1):
            rows = rows[:, 0, 0]
        labels = [pair[1] for pair in pairs] if y is None else [y]
        if labels[0] is None and not labelled:
            return rows, None
        if self.classes is None:
            return rows, truth_of(labels, None)
        return rows, np.array(self._estimator._outputs)[truth_of(labels, len(self.classes))]

    def _outsiders(self, ood: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: self._read(rows)[0] for name, rows in (ood or {}).items()}

    def evaluate(
        self, data: Any, y: Any = None, ood: Mapping[str, Any] | None = None, **settings: Any
    ) -> dict[str, Any]:
        """As `Classifier.evaluate`."""
        return self._estimator.evaluate(*self._read(data, y, True), self._outsiders(ood), **settings)

    def report(
        self, data: Any, y: Any = None, ood: Mapping[str, Any] | None = None, **settings: Any
    ) -> Report:
        """As `Classifier.report`."""
        return self._estimator.report(*self._read(data, y, True), self._outsiders(ood), **settings)

    def monitor(self, data: Any, y: Any = None, **settings: Any) -> dict[str, Any]:
        """As `Classifier.monitor`. It needs a model that had `validation`, or an `update`."""
        return self._estimator.monitor(*self._read(data, y), **settings)

    def update(self, data: Any, y: Any = None) -> "TorchModel":
        """As `Classifier.update`."""
        self._estimator.update(*self._read(data, y, True))
        return self

    def decide(self, data: Any, max_error: float) -> NDArray[np.str_]:
        """As `Classifier.decide`."""
        return self._estimator.decide(self._read(data)[0], max_error)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a network that was imported whole as a model file, which needs no PyTorch."""
        if self.layers != "all":
            raise ValueError("this model needs its PyTorch module, so it has no model file; use torch.save")
        self._estimator.save(path)
