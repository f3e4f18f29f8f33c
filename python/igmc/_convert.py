"""From arrays, frames and keyword arguments to what the library takes."""

import datetime
import decimal
import json
import math
import numbers
import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _lib

Floats = NDArray[np.float64]
Columns = list[tuple[str, Any]]

NUMERIC_KINDS = "biuf"
# From here on, a double stands for more than one whole number.
_LONG = 2**53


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
    """A checked number of threads. As in scikit-learn, -1 is one per core and -2 is one fewer."""
    if threads is None or threads == -1:
        return None
    if threads == 0:
        raise ValueError("threads or n_jobs must be at least 1, or -1 for one per core, not 0")
    if isinstance(threads, numbers.Integral) and threads < 0:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return max(cores + 1 + int(threads), 1)
    return count("threads", threads, least=1)


def count(name: str, value: Any, least: int = 0) -> int:
    """A whole number that Rust can take as unsigned."""
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) < 2**64:
        raise ValueError(f"{name} must be from {least} to 2**64 - 1, not {value}")
    return int(value)


def seed(random_state: Any) -> Any:
    """A seed as it is, or one drawn from NumPy's generator."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return random_state


def warn(notes: Iterable[str]) -> None:
    """Gives each note as a warning, from the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(_lib.with_keywords(note), stacklevel=level)


def _has_long_codes(values: NDArray[Any]) -> bool:
    whole = values.dtype.kind in "iu" and values.dtype.itemsize == 8 and values.size > 0
    return whole and max(-int(values.min()), int(values.max())) >= _LONG


def as_array(values: Any, name: str) -> NDArray[Any]:
    """An array of real numbers, dates or text. A mask becomes missing values."""
    if hasattr(values, "toarray"):
        values = values.toarray()
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    if isinstance(values, np.ma.MaskedArray):
        if values.dtype.kind in "mM":
            values = values.filled(values.dtype.type("NaT"))
        else:
            plain = values.dtype.kind in NUMERIC_KINDS and not _has_long_codes(values.compressed())
            values = np.ma.filled(values.astype(float if plain else object), np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    return array


def floats(values: Any, name: str, dimensions: int | None = None) -> Floats:
    """Double-precision numbers, aligned as Rust needs them. Durations become days."""
    ready = type(values) is np.ndarray and values.dtype == np.float64 and values.flags.aligned
    array = values if ready else as_array(values, name)
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s") / 86_400
    if dimensions is not None and array.ndim != dimensions:
        raise ValueError(f"{name} must have {dimensions} dimensions, but its shape is {array.shape}")
    return array if ready else np.require(array, np.float64, "A")


def is_frame(data: Any) -> bool:
    if type(data).__name__ == "LazyFrame":
        raise TypeError("a lazy frame has no rows yet; pass its .collect()")
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def is_table(data: Any) -> bool:
    """Whether the data has named columns: a frame, an Arrow table, a dict, a list of dicts, or records."""
    if isinstance(data, list | tuple):
        return len(data) > 0 and isinstance(data[0], Mapping)
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    # One of SciPy's sparse matrices is a dict.
    is_dict = isinstance(data, Mapping) and not hasattr(data, "toarray")
    return is_dict or is_frame(data) or hasattr(data, "column_names")


def series_of(table: Any) -> list[tuple[Any, Any]]:
    """The name and the values of each column of a table."""
    if isinstance(table, list | tuple):
        keys = dict.fromkeys(key for record in table for key in record)
        return [(key, [record.get(key) for record in table]) for key in keys]
    if isinstance(table, np.ndarray):
        return [(name, table[name]) for name in table.dtype.names or ()]
    if isinstance(table, Mapping) and all(value is None or np.ndim(value) == 0 for value in table.values()):
        return series_of([table])
    if hasattr(table, "items"):
        return list(table.items())
    if hasattr(table, "get_columns"):
        return list(zip(table.columns, table.get_columns(), strict=True))
    return list(zip(table.column_names, table.columns, strict=True))


def _type_name(series: Any) -> str:
    return str(getattr(series, "dtype", getattr(series, "type", ""))).lower()


def category_columns(data: Any) -> list[str]:
    """The columns of a table whose type says that they are categories."""
    columns = series_of(data) if is_table(data) else []
    kinds = ("categor", "enum", "dictionary")
    return [str(name) for name, series in columns if _type_name(series).startswith(kinds)]


def _may_have_rounded(values: NDArray[Any]) -> bool:
    """NumPy makes doubles of whole numbers that come with gaps or fractions."""
    return values.dtype == np.float64 and bool((np.abs(values) >= _LONG).any())


def column(series: Any, name: str) -> NDArray[Any]:
    """`as_array`, with times in UTC and with every digit of long codes."""
    if getattr(getattr(series, "dtype", None), "tz", None) is not None:
        series = getattr(series, "dt", series).tz_convert(None)
    kind = _type_name(series)
    # NumPy would give the bytes of a UUID, and has no type as wide as Polars's widest.
    if not kind.startswith(("extension<arrow.uuid", "int128", "uint128")):
        values = as_array(series, name)
        if isinstance(series, np.ndarray) or "float" in kind or not _may_have_rounded(values):
            return values
    listing = next((way for way in ("to_pylist", "to_list") if hasattr(series, way)), None)
    return np.array(series if listing is None else getattr(series, listing)(), dtype=object)


def cells(series: Any, name: str) -> Any:
    """One column as numbers, days since 1970, seconds, bytes, or text in which "" is missing."""
    values = column(series, name)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one column, but its shape is {values.shape}")
    if values.dtype.kind in NUMERIC_KINDS and not _has_long_codes(values):
        return floats(values, name)
    if values.dtype.kind == "M":
        return {"days": (values - np.datetime64(0, "D")) / np.timedelta64(1, "D")}
    if values.dtype.kind == "m":
        return {"seconds": values / np.timedelta64(1, "s")}
    if values.dtype.kind == "S":
        return {"bytes": values.tolist()}
    if values.dtype.kind != "O":
        return values.astype(str).tolist()
    gaps = series.isna() if hasattr(series, "isna") else False
    return _objects(np.where(gaps, None, values).tolist(), name)  # type: ignore[call-overload]


def _objects(items: list[Any], name: str) -> Any:
    """`cells` of Python's objects."""
    kinds = set(map(type, items))
    for kind in kinds:
        if issubclass(kind, dict | list | set | tuple | np.ndarray):
            raise TypeError(
                f"{name}: each argument must be a string, a date or a number, not a {kind.__name__}"
            )
    if not kinds <= {str, type(None)}:
        items = [None if type(item).__name__ == "NAType" or item != item else item for item in items]
        kinds = set(map(type, items))
    kinds.discard(type(None))

    def all_are(*wanted: type) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    if kinds and all_are(datetime.timedelta, np.timedelta64):
        second = datetime.timedelta(seconds=1)
        return {"seconds": np.array([np.nan if item is None else item / second for item in items])}
    if kinds and all_are(bytes):
        return {"bytes": [item or b"" for item in items]}
    if all_are(numbers.Real, np.bool_, decimal.Decimal):
        values = np.array(items, dtype=np.float64)
        if not _may_have_rounded(values) or not all_are(numbers.Integral, decimal.Decimal):
            return values
    return ["" if item is None else str(item) for item in items]


def same_cells(first: Any, second: Any) -> bool:
    """Whether two results of `cells` are equal, gaps and all."""
    first, second = (next(iter(one.values())) if isinstance(one, dict) else one for one in (first, second))
    if isinstance(first, list) or isinstance(second, list):
        return type(first) is type(second) and first == second
    return np.array_equal(first, second, equal_nan=True)


def frame_columns(frame: Any) -> tuple[Columns, bool]:
    """A table's columns, and whether they are only numbered."""
    columns = [(str(name), cells(series, f"column {name!r}")) for name, series in series_of(frame)]
    return columns, [name for name, _ in columns] == [str(place) for place in range(len(columns))]


def polars_frame(columns: dict[str, NDArray[Any]]) -> Any:
    import polars

    plain = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
    return polars.DataFrame(plain, nan_to_null=True)


def inputs(X: Any) -> Any:
    """A matrix, a batch of images with channels last, or (columns, whether they have no names)."""
    if is_table(X):
        return frame_columns(X)
    array = as_array(X, "X")
    if isinstance(X, list | tuple) and array.ndim == 2 and _may_have_rounded(array):
        array = np.array(X, dtype=object)
    if array.ndim == 2 and array.dtype.kind in NUMERIC_KINDS and not _has_long_codes(array):
        return floats(array, "X")
    if array.ndim == 2:
        return [(f"x{place}", cells(values, f"column {place}")) for place, values in enumerate(array.T)], True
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


def rows(converted: Any) -> int:
    """The number of rows in what `inputs` returned."""
    if not isinstance(converted, tuple):
        return len(converted)
    first = converted[0][0][1]
    return len(next(iter(first.values())) if isinstance(first, dict) else first)


def names(converted: Any) -> list[str]:
    """The names of the columns in what `inputs` returned. A matrix's are x0, x1, …, and images have none."""
    if isinstance(converted, tuple):
        return [name for name, _ in converted[0]]
    return [f"x{place}" for place in range(converted.shape[1])] if converted.ndim == 2 else []


def spelled(labels: NDArray[Any]) -> list[str]:
    """Labels as text. Those that are equal in Python, as 0.0 and -0.0 are, get one spelling."""
    if labels.dtype.kind == "f":
        labels = labels + 0.0
    if labels.dtype.kind != "O":
        return labels.astype(str).tolist()
    known: dict[Any, str] = {}
    return [known.setdefault(label, str(label)) for label in labels.tolist()]


def class_codes(labels: Any, classes: NDArray[Any]) -> NDArray[np.uint32]:
    """Each label's place among the classes, or their number for a label that is none of them."""
    labels = column(labels, "y")
    if labels.size != len(labels):
        raise ValueError(f"y must hold one label a row, but its shape is {labels.shape}")
    spellings, places = np.unique(spelled(labels.ravel()), return_inverse=True)
    return np.array(_lib.class_places(spelled(classes), spellings.tolist()), dtype=np.uint32)[places]
