"""The command's file formats."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _convert, _lib

Path = str | os.PathLike[str]

_MICROSECONDS_A_DAY = 86_400e6


class Data:
    """A table or images as `read` found them. It serves as X, and y is then the name of the target column."""

    def __init__(self, inner: _lib.Data) -> None:
        self._inner = inner
        self._rows, _, notes = _lib.describe_data(inner)
        #: What the reader decided or left out.
        self.notes: list[str] = notes

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<igmc.Data: {self._rows} rows>"

    def images(self) -> NDArray[Any]:
        """A copy of the pixels, as row × height × width × channel."""
        pixels = _lib.images_of(self._inner)
        if pixels is None:
            raise ValueError("this is a table, not images; call columns, to_pandas or to_polars")
        return pixels

    def columns(self) -> dict[str, NDArray[Any]]:
        """Each column, with the labels last: floats, dates in UTC, durations, or text with None for gaps.

        Whole numbers too long for a float are Python's own.
        """
        columns: dict[str, NDArray[Any]] = {}
        for name, values in _lib.columns_of(self._inner):
            if name in columns:
                raise ValueError(f"two columns are called {name!r}; rename one")
            match values:
                case {"days": days}:
                    values = np.rint(days * _MICROSECONDS_A_DAY).astype("datetime64[us]")
                case {"length": days}:
                    values = np.rint(days * _MICROSECONDS_A_DAY).astype("timedelta64[us]")
                case {"codes": codes}:
                    values = codes
            columns[name] = np.array(values, dtype=object) if isinstance(values, list) else values
        return columns

    def to_pandas(self) -> Any:
        """`columns` as a pandas frame."""
        import pandas

        return pandas.DataFrame(self.columns())

    def to_polars(self) -> Any:
        """`columns` as a Polars frame."""
        return _convert.polars_frame(self.columns())


def read(path: Path, labels: Path | None = None, *, threads: int | None = None, **options: Any) -> Data:
    """Reads what the command reads: CSV and its kin, Parquet, JSON Lines, a workbook, npy, idx, or a folder.

    `labels` is a second file with each row's target. The options are the command's flags for reading:
    `separator`, `decimal`, `dates`, `encoding`, `header`, `sheet`, `transpose`, `pixel_scale`, and
    `image_size` as (width, height). Whatever is left out is worked out from the file, and what
    the reader decided comes as warnings.

    >>> with open("prices.csv", "w") as file:
    ...     print("item;price", "tea;1,5", "jam;2,25", sep="\\n", file=file)
    >>> igmc.read("prices.csv").columns()["price"]
    array([1.5 , 2.25])
    """
    chosen = _convert.settings(**options)
    return Data(_read(path, labels, chosen, None, threads))


def _read(
    path: Path, labels: Path | None, options: str, model: _lib.Model | None, threads: int | None
) -> _lib.Data:
    data = _lib.read_file(path, labels, options, model, _convert.thread_count(threads))
    _convert.warn(_lib.describe_data(data)[2])
    return data


def from_file(X: Any, model: _lib.Model | None = None, threads: int | None = None) -> _lib.Data | None:
    """The library's data if X is a path or what `read` returned. Pictures are read at the `model`'s size."""
    if isinstance(X, Data):
        return X._inner
    if isinstance(X, str | os.PathLike):
        return _read(X, None, "{}", model, threads)
    return None


def column_names(given: Any, role: str) -> list[str]:
    """The columns of a file that have a role."""
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"X is a file, so {role} must name its column; for values, take X from to_pandas() or images()"
        )
    return list(names)
