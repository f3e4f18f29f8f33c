"""Fitting and scoring through the command, on data frames."""

import io
import json
import tempfile
import time
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pandas as pd
from harness import igmc


class Fitted:
    """A default model of `train`, in a temporary folder."""

    def __init__(self, train: pd.DataFrame, target: str, *options: object) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name, "model.igmc")
        data = self._written(train)
        start = time.perf_counter()
        igmc("fit", data, "--target", target, "-o", self.path, *options)
        self.seconds = time.perf_counter() - start

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._folder.cleanup()

    def _written(self, rows: pd.DataFrame) -> Path:
        path = Path(self._folder.name, "rows.csv")
        rows.to_csv(path, index=False)
        return path

    def predict(self, rows: pd.DataFrame, *options: object) -> pd.DataFrame:
        """The columns of `igmc predict`."""
        text = igmc("predict", self.path, self._written(rows), *options)
        return pd.read_csv(io.StringIO(text), dtype={"set": str})

    def evaluate(self, rows: pd.DataFrame) -> Any:
        """The JSON of `igmc evaluate`."""
        return json.loads(igmc("evaluate", self.path, self._written(rows), "--json"))
