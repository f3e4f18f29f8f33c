"""From arrays, frames and keyword arguments to what the library takes."""

import json
import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Columns = list[tuple[str, Any]]

NUMERIC_KINDS = "biuf"


def settings(**given: Any) -> str:
    """Settings as JSON. Those that are None are left to the library's defaults."""

    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise TypeError(f"a setting cannot be a {type(value).__name__}")

    for name, value in given.items():
        if isinstance(value, float | np.floating) and not math.isfinite(value):
            raise ValueError(f"{name} must be finite, not {value}")
    return json.dumps({name: value for name, value in given.items() if value is not None}, default=plain)


def thread_count(threads: int | None) -> int | None:
    """A checked number of threads. None, or scikit-learn's -1, is one per core."""
    if threads is None or threads == -1:
        return None
    if isinstance(threads, int) and threads < 1:
        raise ValueError(f"threads or n_jobs must be at least 1, or -1 for one per core, not {threads}")
    return count("threads", threads, least=1)


def count(name: str, value: Any, least: int = 0) -> int:
    """A whole number that Rust can take as unsigned."""
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) < 2**64:
        raise ValueError(f"{name} must be from {least} to 2**64 - 1, not {value}")
    return int(value)


def as_array(values: Any, name: str) -> NDArray[Any]:
    """An array of real numbers, dates or text. A mask becomes missing values."""
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse, and sparse data is not supported; pass {name}.toarray()")
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float if values.dtype.kind in NUMERIC_KINDS else object), np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    return array


def floats(values: Any, name: str, dimensions: int | None = None) -> Floats:
    """Double-precision numbers, aligned as Rust needs them."""
    ready = type(values) is np.ndarray and values.dtype == np.float64 and values.flags.aligned
    array = values if ready else as_array(values, name)
    if dimensions is not None and array.ndim != dimensions:
        raise ValueError(f"{name} must have {dimensions} dimensions, but its shape is {array.shape}")
    return array if ready else np.require(array, np.float64, "A")


def is_frame(data: Any) -> bool:
    if type(data).__name__ == "LazyFrame":
        raise TypeError("a lazy frame has no rows yet; pass its .collect()")
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def _series(frame: Any) -> Iterable[tuple[Any, Any]]:
    return frame.items() if hasattr(frame, "items") else zip(frame.columns, frame.get_columns(), strict=True)


def category_columns(data: Any) -> list[str]:
    """The columns of a frame whose type says that they are categories."""
    kinds = ("categor", "enum")
    columns = _series(data) if is_frame(data) else []
    return [str(name) for name, series in columns if str(series.dtype).lower().startswith(kinds)]


def cells(series: Any, name: str) -> Any:
    """One column as numbers, as days since 1970, or as text in which "" is missing."""
    if getattr(getattr(series, "dtype", None), "tz", None) is not None:
        series = series.dt.tz_convert(None)
    values = as_array(series, name)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one column, but its shape is {values.shape}")
    if values.dtype.kind in NUMERIC_KINDS:
        return floats(values, name)
    if values.dtype.kind == "M":
        return {"days": (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")}
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype.kind != "O":
        return values.astype(str).tolist()
    items = (np.where(series.isna(), None, values) if hasattr(series, "isna") else values).tolist()  # type: ignore[call-overload]
    kinds = set(map(type, items)) - {type(None)}
    if absent := {kind for kind in kinds if kind.__name__ == "NAType"}:
        items = [None if type(item) in absent else item for item in items]
        kinds -= absent
    for kind in kinds:
        if issubclass(kind, dict | list | set | tuple | np.ndarray):
            raise TypeError(
                f"{name}: each argument must be a string, a date or a number, not a {kind.__name__}"
            )
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return np.array(items, dtype=np.float64)
    return ["" if item is None or item != item else str(item) for item in items]


def frame_columns(frame: Any) -> tuple[Columns, bool]:
    """A frame's columns, and whether they are only numbered."""
    columns = [(str(name), cells(series, f"column {name!r}")) for name, series in _series(frame)]
    return columns, [name for name, _ in columns] == [str(place) for place in range(len(columns))]


def polars_frame(columns: dict[str, NDArray[Any]]) -> Any:
    import polars

    plain = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
    return polars.DataFrame(plain, nan_to_null=True)


def inputs(X: Any) -> Any:
    """A matrix, a batch of images with channels last, or (columns, whether they have no names)."""
    if is_frame(X):
        return frame_columns(X)
    array = as_array(X, "X")
    if array.ndim == 2 and array.dtype.kind in NUMERIC_KINDS:
        return floats(array, "X")
    if array.ndim == 2:
        return [(f"x{place}", cells(column, f"column {place}")) for place, column in enumerate(array.T)], True
    if array.ndim not in (3, 4) or array.dtype.kind not in NUMERIC_KINDS:
        raise ValueError(
            f"X must be rows × columns, or images, but its shape is {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        )
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[1] <= 4 < array.shape[3]:
        array = array.transpose(0, 2, 3, 1)
    return np.require(array, np.uint8 if array.dtype == np.uint8 else np.float32, "A")


def width(converted: Any) -> int:
    """The number of columns, or of values in an image, in what `inputs` returned."""
    return len(converted[0]) if isinstance(converted, tuple) else math.prod(converted.shape[1:])


def names(converted: Any) -> list[str] | None:
    """The columns' own names in what `inputs` returned, if they have any."""
    return [name for name, _ in converted[0]] if isinstance(converted, tuple) and not converted[1] else None


def class_codes(labels: Any, classes: NDArray[Any]) -> NDArray[np.uint32]:
    """Each label's place among the classes, or their number for a label that is none of them."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    labels = as_array(labels, "y")
    if labels.size != len(labels):
        raise ValueError(f"y must hold one label a row, but its shape is {labels.shape}")
    return np.array([places.get(label, len(places)) for label in labels.ravel().tolist()], dtype=np.uint32)
