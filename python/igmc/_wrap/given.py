"""Models that run in Python, and fill in the given columns of the library's model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _convert, _files, _labelled
from .._convert import Floats
from .adapters import Adapter

#: Images and wider arrays are folded to `_FOLDED` columns: one pixel or word says little about a row.
_WIDEST = 512
_FOLDED = 127


def _folded(X: Any, rows: int, width: int) -> Floats:
    """Sums of columns with random signs, which keep distances on average."""
    signs = 2 * np.random.default_rng(0).integers(2, size=width, dtype=np.int8) - 1
    if hasattr(X, "tocoo"):
        cells = X.tocoo()
        places = cells.row.astype(np.int64) * _FOLDED + cells.col % _FOLDED
        sums = np.bincount(places, cells.data * signs[cells.col], rows * _FOLDED)
        return sums.reshape(rows, _FOLDED).astype(float)
    signed = np.nan_to_num(_convert.floats(X, "X").reshape(rows, width)) * signs
    return np.stack([signed[:, start::_FOLDED].sum(axis=1) for start in range(min(_FOLDED, width))], axis=1)


def _columns(X: Any) -> tuple[dict[str, Any], bool]:
    """Whatever a model takes as columns, and whether their names are their own."""
    if isinstance(X, _files.Data | str) or hasattr(X, "__fspath__"):
        raise TypeError("a model of your own takes no file; pass a frame or an array")
    if _convert.is_table(X):
        return {str(name): series for name, series in _convert.series_of(X)}, True
    array = X if hasattr(X, "tocoo") else _convert.as_array(X, "X")
    if array.ndim == 0:
        raise TypeError(f"X must have a row for each case, and not be a {type(X).__name__}")
    rows, width = array.shape[0], int(np.prod(array.shape[1:]))
    if array.dtype.kind in _convert.NUMERIC_KINDS and (width > _WIDEST or array.ndim > 2):
        array = _folded(array, rows, width)
    array = _convert.as_array(array, "X")
    columns = array[None] if array.ndim == 1 else array.T
    return {f"x{place}": values for place, values in enumerate(columns)}, False


def outputs_of(model: Adapter, X: Any, rows: int, classes: NDArray[Any] | None) -> Floats:
    """Row × output: the means, or the probabilities of `classes`."""
    return arranged(model, model.predict(X), rows, classes)


def arranged(model: Adapter, said: Any, rows: int, classes: NDArray[Any] | None) -> Floats:
    """What a model `said`, as `outputs_of` gives it."""
    if isinstance(said, tuple):
        raise TypeError("the model must give one array of predictions, and not a tuple")
    said = _convert.as_array(said, "the predictions")
    if said.ndim not in (1, 2) or len(said) != rows:
        raise ValueError(f"the model must predict each of the {rows} rows, but gave an array of {said.shape}")
    said = said.reshape(rows, said.shape[1] if said.ndim == 2 else 1)
    if classes is None:
        return _convert.floats(said, "the predictions")
    if said.shape[1] == 1 and (said.dtype.kind != "f" or len(classes) > 2 or model.gives_labels):
        codes = _convert.class_codes(said, classes)
        if (codes == len(classes)).any():
            raise ValueError(
                f"the model predicts {said[codes == len(classes)][0, 0]}, which is none of the classes"
            )
        return np.eye(len(classes))[codes]
    said = _convert.floats(said, "the probabilities")
    if not ((said >= 0) & (said <= 1 + 1e-6)).all():
        raise ValueError(
            "the model's class probabilities must be from 0 to 1; for numbers, pass task='regression'"
        )
    own = classes if model.classes is None else model.classes
    said = np.hstack([1 - said.clip(max=1), said]) if said.shape[1] == 1 and len(own) == 2 else said
    if said.shape[1] != len(own):
        raise ValueError(
            f"the model gives {said.shape[1]} probabilities for {len(own)} classes; pass classes="
        )
    # A member may have met only some of the classes.
    probabilities = np.zeros((rows, len(classes)))
    probabilities[:, _convert.class_codes(own, classes)] = said / said.sum(axis=1, keepdims=True)
    return probabilities


class Given:
    """The user's models, and the layout of the X that they were given."""

    def __init__(self, X: Any, hidden: Sequence[str | None] = ()) -> None:
        """The models never see the `hidden` columns."""
        columns, named = _columns(X)
        self.names = list(columns)
        self._shown = [place for place, name in enumerate(self.names) if name not in hidden]
        self._labels = [X.columns[place] for place in self._shown] if named and _convert.is_frame(X) else None
        #: What predicts, the classes if it predicts any, and the names of the columns that it fills.
        self.models: list[Adapter] = []
        self.classes: NDArray[Any] | None = None
        self.filled: list[str] = []

    def columns(self, X: Any) -> dict[str, Any]:
        """X as a table for the library. Columns without names are matched by position."""
        columns, named = _columns(X)
        if named:
            return columns
        _labelled.check_width((list(columns), True), len(self.names), "the model")
        return dict(zip(self.names, columns.values(), strict=True))

    def shown(self, X: Any) -> Any:
        """X as the models take it. A booster reads a frame by position, whatever its names."""
        if _convert.is_frame(X) and self._labels is not None:
            if lacking := [str(label) for label in self._labels if label not in X.columns]:
                raise ValueError(f"X lacks the columns {', '.join(lacking)}")
            return X if list(X.columns) == self._labels else X[self._labels]
        if len(self._shown) == len(self.names):
            return X
        if _convert.is_table(X):
            raise TypeError("to keep some columns from a learner, give X as a frame or an array")
        return _convert.as_array(X, "X")[:, self._shown]

    def table(self, X: Any) -> dict[str, Any]:
        """X with what the models say of it."""
        columns, shown = self.columns(X), self.shown(X)
        rows = len(next(iter(columns.values()), ()))
        said = np.empty((0, len(self.filled)))
        if rows:
            said = np.hstack([outputs_of(model, shown, rows, self.classes) for model in self.models])
        return columns | dict(zip(self.filled, said.T, strict=True))
