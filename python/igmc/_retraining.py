"""A fitted model's audit and retraining, both of which need its training data again."""

import json
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from . import _convert, _files, _lib
from ._retrain import Retrained


class Retraining:
    """The methods of a fitted model that really retrain it."""

    if TYPE_CHECKING:
        n_jobs: int | None
        _model: _lib.Model

        def _naming(self) -> tuple[Any, ...]: ...
        def _rows(self, X: Any, y: ArrayLike | None = None) -> _lib.Data: ...
        def _with_targets(self, X: Any, y: ArrayLike | None, **roles: Any) -> _lib.Data: ...

    def audit(
        self,
        X: Any,
        y: ArrayLike | None,
        queries: Any,
        *,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """What `igmc audit --json` prints: the closed form against real retraining on the training data.

        The settings are `retrainings`, `scale` and `seed`. If X is a file, y is None.
        """
        training = self._with_targets(X, y, weight=sample_weight, group=groups, time=times, count=counts)
        asked, threads = self._rows(queries), _convert.thread_count(self.n_jobs)
        return json.loads(_lib.audit(self._model, training, asked, _convert.settings(**settings), threads))

    def retrain(
        self,
        X: Any,
        y: ArrayLike | None,
        queries: Any,
        *,
        learner: str = "network",
        checkpoint: _files.Path | None = None,
        part: tuple[int, int] | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        **settings: Any,
    ) -> Retrained | None:
        """`igmc retrain`: Algorithm 2 on the training data. If X is a file, y is None.

        `learner` is the model's own "network", or for numbers "vae", "gan" or "diffusion". The chains are
        kept in the folder `checkpoint` as they grow, and a run goes on from those already there. `part` =
        (I, N) runs only that share of them, and returns None. The settings are `chains`, `depth`, `together`
        and `seed`.
        """
        training = self._with_targets(X, y, weight=sample_weight, group=groups, time=times, count=counts)
        asked, threads = self._rows(queries), _convert.thread_count(self.n_jobs)
        share = None if part is None else tuple(_convert.count("part", number) for number in part)
        chosen = _convert.settings(**settings)
        result = _lib.retrain_model(self._model, training, asked, chosen, learner, checkpoint, share, threads)
        return None if result is None else Retrained(result, *self._naming())._of(queries, threads)
