"""What a model does once it is in use: defer rows, say why they are novel, watch batches, and recalibrate."""

import json
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _lib
from ._report import Report

Self = TypeVar("Self", bound="Monitored")

#: The name under which a value for each row reaches the library.
_BY = "(by)"


class Monitored:
    """The methods of a fitted model that act on its uncertainty."""

    if TYPE_CHECKING:
        n_jobs: int | None
        _model: _lib.Model
        facts_: dict[str, str]

        def _fitted(self) -> _lib.Model: ...
        def _inputs(self, X: Any) -> Any: ...
        def _with_targets(self, X: Any, y: ArrayLike | None, **roles: Any) -> _lib.Data: ...

    def _rows(self, X: Any, y: ArrayLike | None = None) -> _lib.Data:
        if y is not None:
            return self._with_targets(X, y)
        inputs = self._inputs(X)
        return inputs if isinstance(inputs, _lib.Data) else _lib.Data(inputs, [])

    @staticmethod
    def _divided(data: _lib.Data, by: Any) -> tuple[_lib.Data, str | None]:
        """The data and the name of its column `by`, which is a name already or has a value for each row."""
        if by is None or isinstance(by, str):
            return data, by
        return _lib.with_label(data, (_BY, _convert.cells(by, "by"))), _BY

    def decide(self, X: Any, max_error: float) -> NDArray[np.str_]:
        """Each row's decision, "accept" or "defer", as `igmc predict --max-error` gives it.

        With 95% confidence, the accepted rows' error rate or mean absolute error is at most `max_error`.
        If no threshold can promise that, it warns and defers every row.

        >>> X = np.random.default_rng(0).normal(size=(600, 1))
        >>> y = X[:, 0] + np.random.default_rng(1).normal(0, 0.5, 600) > 0
        >>> igmc.Classifier(net="linear").fit(X, y).decide([[0.0], [2.0]], max_error=0.08).tolist()
        ['defer', 'accept']
        """
        threads = _convert.thread_count(self.n_jobs)
        accepted, refusal = _lib.decide(self._fitted(), self._rows(X), max_error, threads)
        _convert.warn([refusal] if refusal else [])
        return np.where(accepted, "accept", "defer")

    def why(self, X: Any) -> list[str]:
        """The columns and values that make each row novel, or "" for a familiar row."""
        return _lib.why(self._fitted(), self._rows(X), _convert.thread_count(self.n_jobs))

    def _monitored(self, X: Any, y: ArrayLike | None, by: Any, show: bool, **settings: Any) -> Any:
        data, by = self._divided(self._rows(X, y), by)
        chosen, threads = _convert.settings(by=by, **settings), _convert.thread_count(self.n_jobs)
        summary, page = _lib.monitor(self._fitted(), data, chosen, show, threads)
        return Report(json.loads(summary), dict(page[1]), page[0]) if page else json.loads(summary)

    def monitor(
        self, X: Any, y: ArrayLike | None = None, *, by: Any = None, **settings: Any
    ) -> dict[str, Any]:
        """What `igmc monitor --json` prints: how X differs from training, and what figures to expect.

        `by` names a column, or has a value for each row. The setting is `level`.
        """
        return self._monitored(X, y, by, False, **settings)

    def monitor_report(
        self, X: Any, y: ArrayLike | None = None, *, by: Any = None, **settings: Any
    ) -> Report:
        """`monitor` as a page with plots."""
        return self._monitored(X, y, by, True, **settings)

    def update(
        self: Self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Recalibrates this model on recent rows that it was not trained on, as `igmc update` does.

        The weights, groups and times count if the fit had them too.
        """
        data = self._with_targets(X, y, weight=sample_weight, group=groups, time=times)
        self._model = _lib.update(self._fitted(), data, _convert.thread_count(self.n_jobs))
        about = json.loads(self._model.describe())
        self.facts_ = dict(about["facts"])
        _convert.warn(about["notes"])
        return self
