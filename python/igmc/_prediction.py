"""What every method returns."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _lib
from ._convert import Floats

Self = TypeVar("Self", bound="Prediction")


class Prediction:
    """The predictive distribution of each row, with its two kinds of uncertainty.

    Index it with a column's name for that column, or with rows for a smaller prediction.

    >>> members = [[[0.9, 0.1], [0.9, 0.1]], [[0.9, 0.1], [0.1, 0.9]]]  # draw × row × class
    >>> prediction = igmc.Prediction.from_probabilities(members, classes=["cat", "dog"])
    >>> prediction["epistemic_share"].round(2)
    array([0.  , 0.64])
    >>> prediction.ranking("epistemic")
    array([1, 0])
    """

    def __init__(
        self,
        inner: _lib.Prediction,
        names: Sequence[str],
        classes: NDArray[Any] | None = None,
        places: NDArray[np.intp] | None = None,
    ) -> None:
        self._inner = inner
        self._names = list(names)
        #: The classes, in the order of `mean`'s columns; None for numbers.
        self.classes = classes
        # Each class's place among the library's outputs, which it sorts by a rule of its own.
        self._places = places
        self._default_columns: dict[str, NDArray[Any]] | None = None
        self._index: Any = None
        self._threads: int | None = None
        # A key of each row's group, if the model was fitted with groups and the rows came with them.
        self._groups: list[int] | None = None

    def _of(self: Self, X: Any, threads: int | None = None) -> Self:
        """Takes the index of a pandas frame, so that a join puts each result on its own row."""
        self._threads = threads
        self._index = X.index if hasattr(X, "iloc") else None
        return self

    @classmethod
    def from_probabilities(cls, probabilities: ArrayLike, classes: ArrayLike | None = None) -> "Prediction":
        """From draw × row × class probabilities, or row × class for a model with no epistemic part."""
        draws = _convert.floats(probabilities, "probabilities")
        draws = _convert.floats(draws[None] if draws.ndim == 2 else draws, "probabilities", 3)
        labels = np.arange(draws.shape[2]) if classes is None else np.asarray(classes)
        if labels.shape != draws.shape[2:]:
            raise ValueError(f"there are {labels.size} classes for {draws.shape[2]} columns of probabilities")
        return cls(_lib.Prediction.of_classes(draws.transpose(1, 0, 2)), labels.astype(str).tolist(), labels)

    @classmethod
    def from_normals(cls, means: ArrayLike, variances: ArrayLike) -> "Prediction":
        """From each draw's mean and noise variance, shaped draw × row or draw × row × target."""
        given = np.broadcast_arrays(_convert.floats(means, "means"), _convert.floats(variances, "variances"))
        if given[0].ndim not in (2, 3):
            raise ValueError(f"means must be draw × row or draw × row × target, not {given[0].shape}")
        centres, noises = (np.atleast_3d(part).transpose(1, 2, 0).copy() for part in given)
        return cls(_lib.Prediction.of_normals(centres, noises), target_names(centres.shape[1]))

    @classmethod
    def from_samples(cls, draws: ArrayLike) -> "Prediction":
        """From draws of each row's next observation, shaped draw × row or draw × row × target."""
        values = _convert.floats(draws, "draws")
        if values.ndim not in (2, 3):
            raise ValueError(f"draws must be draw × row or draw × row × target, not {values.shape}")
        values = np.atleast_3d(values).transpose(1, 2, 0)
        return cls(_lib.Prediction.of_samples(values), target_names(values.shape[1]))

    def __len__(self) -> int:
        return len(self._inner)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            rows = np.arange(len(self))[key].reshape(-1).tolist()
            part = Prediction(self._inner.select(rows), self._names, self.classes, self._places)
            part._threads = self._threads
            part._index = None if self._index is None else self._index[rows]
            part._groups = None if self._groups is None else [self._groups[row] for row in rows]
            return part
        self._default_columns = self._default_columns or self.columns()
        if key not in self._default_columns:
            raise KeyError(
                f"this prediction has no column {key!r}; it has {', '.join(self._default_columns)}"
            )
        return self._default_columns[key]

    def __repr__(self) -> str:
        kind = "targets" if self.classes is None else "classes"
        return f"<igmc.Prediction: {len(self)} rows, {len(self._names)} {kind}>"

    def _arranged(self, values: Floats) -> Floats:
        if self.classes is None and len(self._names) == 1:
            return values[..., 0]
        return values if self._places is None else values[..., self._places]

    def _library_classes(self) -> NDArray[Any]:
        assert self.classes is not None
        return self.classes if self._places is None else self.classes[np.argsort(self._places)]

    @property
    def mean(self) -> Floats:
        """Row × class probabilities, or each row's expected value (row × target for several)."""
        return self._arranged(self._inner.mean())

    @property
    def std(self) -> Floats:
        """The standard deviation of the next observation, shaped as `mean`."""
        return np.sqrt(self._arranged(self._inner.variance()))

    @property
    def strangeness(self) -> Floats | None:
        """The score behind `novelty`, which does not level off at 1. It is None if the method has none."""
        return self._inner.strangeness()

    def draws(self, count: int = 1000, seed: int = 0) -> Floats:
        """Posterior draws of `mean`, along a new first axis."""
        return self._arranged(self._inner.draws(_convert.count("count", count), _convert.count("seed", seed)))

    def quantile(self, p: ArrayLike) -> Floats:
        """The next observation's quantile, shaped as `mean`. Several levels make a new first axis."""
        levels = _convert.floats(p, "p")
        if not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"a quantile's level must be between 0 and 1, such as 0.9, not {p!r}")
        each = np.array([self._inner.quantile(level) for level in levels.ravel()])
        return self._arranged(each.reshape(*levels.shape, len(self), len(self._names)))

    def cdf(self, value: ArrayLike) -> Floats:
        """The probability that the next observation is at most `value`: one number, or one a row."""
        values = _convert.floats(value, "value")
        if np.isnan(values).any():
            raise ValueError("value must not be NaN")
        values = values[:, None] if values.ndim == 1 and len(self._names) == 1 else values
        return self._arranged(self._inner.cdf(np.broadcast_to(values, (len(self), len(self._names))).copy()))

    def sample(self, count: int = 1000, seed: int = 0) -> Floats:
        """Draws of the next observation, on a new first axis. Rows are independent: for sums, see `total`."""
        return self._arranged(
            self._inner.sample(_convert.count("count", count), _convert.count("seed", seed))
        )

    def total(
        self,
        by: ArrayLike | None = None,
        level: float = 0.95,
        *,
        groups: ArrayLike | None = None,
        seed: int = 0,
    ) -> dict[str, NDArray[Any]]:
        """The columns of `igmc predict --total`: the sum over the rows, or one for each value of `by`.

        If the model was fitted with `groups`, give those of these rows too: rows of one group err together.
        """
        sets, firsts = _numbered(np.zeros(len(self)) if by is None else by)
        keys = self._groups if groups is None else _numbered(groups)[0]
        sums = dict(
            self._inner.totals(self._names, sets, keys, level, _convert.count("seed", seed), self._threads)
        )
        named = {} if by is None else {getattr(by, "name", None) or "by": np.asarray(by)[firsts]}
        return named | {
            name: np.asarray(values, int if name == "rows" else float) for name, values in sums.items()
        }

    def ranking(self, by: str = "epistemic") -> NDArray[np.intp]:
        """Row numbers by `epistemic`, `aleatoric`, `total`, `share` or `novelty`, largest first."""
        return np.array(self._inner.ranking(by), dtype=np.intp)

    def _raw_columns(self, settings: str) -> list[tuple[str, Any]]:
        return self._inner.columns(self._names, settings, self._threads)

    def columns(
        self,
        level: float = 0.95,
        *,
        per_class: bool = False,
        positive: object = None,
        quantiles: Sequence[float] = (),
        above: Sequence[float] = (),
    ) -> dict[str, NDArray[Any]]:
        """The columns of `igmc predict`, by name.

        `per_class` adds `p_CLASS` and `u_CLASS`. `positive` is the class that `probability`, `lower` and
        `upper` describe, in place of the predicted one. For numbers, `quantiles` and `above` add `q_0.9`,
        `above_2000` and their like.
        """
        label = None if positive is None else str(positive)
        asked = {
            name: [str(one) for one in ([given] if np.isscalar(given) else given)]
            for name, given in [("quantiles", quantiles), ("above", above)]
        }
        columns = {}
        for name, values in self._raw_columns(
            _convert.settings(level=level, per_class=per_class, positive=label, **asked)
        ):
            if isinstance(values, tuple):
                codes, texts = values
                values = (self._library_classes() if name == "prediction" else np.array(texts, object))[codes]
            columns[name] = values
        return columns

    def to_pandas(self, level: float = 0.95, **options: Any) -> Any:
        """`columns` as a pandas frame, with the index of the frame that was predicted."""
        import pandas

        return pandas.DataFrame(self.columns(level, **options), index=self._index)

    def to_polars(self, level: float = 0.95, **options: Any) -> Any:
        """`columns` as a Polars frame."""
        return _convert.polars_frame(self.columns(level, **options))

    def metrics(self, y: ArrayLike, level: float = 0.95, bins: int | None = None) -> dict[str, Any]:
        """The figures of `igmc evaluate` against the true targets: `nll`, `coverage` and the rest."""
        truth: NDArray[Any]
        if self.classes is None:
            values = _convert.floats(y, "y")
            truth = _convert.floats(values[:, None] if values.ndim == 1 else values, "y", 2)
        else:
            truth = _convert.class_codes(y, self._library_classes())
        return json.loads(
            self._inner.metrics(truth, _convert.settings(level=level, bins=bins), self._threads)
        )


def _numbered(values: ArrayLike) -> tuple[list[int], list[int]]:
    """Each value's number, in order of appearance, and the first row that has each."""
    numbers: dict[str, int] = {}
    sets = [numbers.setdefault(value, len(numbers)) for value in _convert.spelled(np.asarray(values))]
    return sets, np.unique(sets, return_index=True)[1].tolist()


def target_names(count: int) -> list[str]:
    """Names for targets that came without any."""
    return ["y"] if count == 1 else [f"y{place}" for place in range(count)]
