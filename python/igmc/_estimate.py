"""The posterior of a statistic, with no prior or likelihood to write."""

import copy
import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _files, _lib
from ._convert import Floats


class Approach(Protocol):
    """A generative approach Φ. An observation is a number, or an array with a value for each column."""

    def absorb(self, observation: Any, /) -> None:
        """Adds an observation to the sample, and updates the model."""

    def draw(self, rng: np.random.Generator, /) -> Any:
        """Draws an observation from the current model, taking all its randomness from `rng`."""


class Draws:
    """A posterior of one number, as equally likely draws."""

    def __init__(self, inner: _lib.Draws, level: float, name: str = "") -> None:
        self._draws, self._level, self._name = inner, level, name

    @property
    def draws(self) -> Floats:
        """One value from each chain."""
        return self._draws.values()

    @property
    def mean(self) -> float:
        """The posterior mean."""
        return self._draws.mean()

    @property
    def sd(self) -> float:
        """The posterior standard deviation."""
        return self._draws.sd()

    def interval(self, level: float | None = None) -> tuple[float, float]:
        """The central credible interval, by default at the level that the estimate was given."""
        return self._draws.interval(self._level if level is None else level)

    def quantile(self, probability: float) -> float:
        """The value below which this much of the posterior lies."""
        return self._draws.quantile(probability)

    def cdf(self, value: float) -> float:
        """The probability of `value` or less."""
        return self._draws.cdf(value)

    def probability_above(self, value: float) -> float:
        """The probability of more than `value`."""
        return self._draws.probability_above(value)

    def probability_below(self, value: float) -> float:
        """The probability of less than `value`."""
        return self._draws.probability_below(value)

    def __repr__(self) -> str:
        low, high = self.interval()
        interval = f"{100 * self._level:g}% from {low:.4g} to {high:.4g}"
        name = f" of {self._name}" if self._name else ""
        return f"<igmc.{type(self).__name__}{name}: {self.mean:.4g}, {interval}>"


class Estimate(Draws):
    """The posterior of a statistic of one sample."""

    def __init__(self, inner: _lib.Estimates) -> None:
        whole = json.loads(inner.summary())
        main, parts = inner.draws()
        super().__init__(main, whole["level"])
        self._inner = inner
        #: What `igmc estimate --json` prints: `family`, `rows`, `error_bound`, `diagnostic` and the rest.
        self.summary: dict[str, Any] = whole["groups"][0]
        del self.summary["name"]
        #: What was chosen, left out or is easy to misread.
        self.notes: list[str] = whole["notes"] + self.summary["notes"]
        #: The posterior of each column or category, if there are several.
        self.parts = {
            about["name"]: Draws(part, self._level)
            for about, part in zip(self.summary.get("parts", []), parts, strict=True)
        }

    def plot(self) -> _lib.Figure:
        """The posterior's CDF."""
        return self._inner.figure()


class GroupEstimates(Mapping[str, Estimate]):
    """Each group's `Estimate`, by name."""

    def __init__(self, inner: _lib.Estimates) -> None:
        self._inner = inner
        #: What `igmc estimate --json` prints for groups.
        self.summary: dict[str, Any] = json.loads(inner.summary())
        names = [group["name"] for group in self.summary["groups"]]
        self._groups = dict(zip(names, map(Estimate, inner.groups()), strict=True))
        for note in self.summary["notes"]:
            if "--exact-labels" in note:
                warnings.warn(note.replace("--exact-labels", "exact_labels=True"), stacklevel=3)
        difference, name = inner.difference(), " - ".join(reversed(names))
        #: With two groups, the posterior of the second's statistic less the first's.
        self.difference = None if difference is None else Draws(difference, self.summary["level"], name)

    def __getitem__(self, name: object) -> Estimate:
        return self._groups[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __repr__(self) -> str:
        return f"<igmc.GroupEstimates: {self._groups}>"

    def plot(self) -> _lib.Figure:
        """The groups' CDFs, and that of their difference."""
        return self._inner.figure()


def _observation(row: Floats) -> Any:
    return row.item() if row.size == 1 else row.copy()


class _Chain:
    """A copy of the user's Φ, as the library steps it."""

    def __init__(self, approach: Approach, seed: int = 0) -> None:
        self.name = type(approach).__name__
        self._approach = copy.deepcopy(approach)
        self._rng = np.random.default_rng(seed)

    def start(self, seed: int) -> "_Chain":
        return _Chain(self._approach, seed)

    def absorb(self, row: Floats) -> None:
        self._approach.absorb(_observation(row))

    def generate(self, steps: int, columns: int, absorb: bool) -> Floats:
        drawn = np.zeros((steps, columns))
        for row in drawn:
            observation = np.asarray(self._approach.draw(self._rng), np.float64)
            if observation.size != columns:
                raise ValueError(f"{self.name}.draw gave {observation.size} values for {columns} columns")
            row[:] = observation
            if not np.isfinite(row).all():
                break
            if absorb:
                self.absorb(row)
        return drawn


def _fitter(approach: Approach) -> Callable[[Floats], _Chain]:
    if not all(callable(getattr(approach, name, None)) for name in ("absorb", "draw")):
        raise TypeError(f"family must be a name, or an object with absorb and draw, not {approach!r}")

    def fit(sample: Floats) -> _Chain:
        chain = _Chain(approach)
        for row in sample:
            chain.absorb(row)
        return chain

    return fit


def _columns(data: Any) -> _convert.Columns:
    if _convert.is_frame(data):
        return _convert.frame_columns(data)[0]
    if np.ndim(data) == 2:
        columns = _convert.as_array(data, "data").T
        return [(f"x{place}", _convert.cells(column, "data")) for place, column in enumerate(columns)]
    return [(str(getattr(data, "name", None) or "x"), _convert.cells(data, "data"))]


def _run(
    source: Any,
    family: Any = None,
    statistic: Any = None,
    column: Any = None,
    by: str | None = None,
    positive: object = None,
    exact_labels: bool = False,
    threads: int | None = None,
    **settings: Any,
) -> _lib.Estimates:
    function = approach = None
    if callable(statistic):
        given, statistic = statistic, None
        function = lambda rows: float(given(rows[:, 0] if rows.shape[1] == 1 else rows))  # noqa: E731
    if not isinstance(family, str | None):
        approach, family = _fitter(family), None
    label = None if positive is None else str(int(positive) if isinstance(positive, bool) else positive)
    selection = _convert.settings(
        column=[column] if isinstance(column, str) else column,
        by=by,
        positive=label,
        exact_labels=exact_labels,
    )
    chosen = _convert.settings(family=family, statistic=statistic, **settings)
    return _lib.Estimates.run(source, selection, chosen, function, approach, _convert.thread_count(threads))


def estimate(
    data: ArrayLike | _files.Data | _files.Path | None = None,
    family: str | Approach | None = None,
    statistic: str | Callable[[Floats], float] | None = None,
    *,
    counts: tuple[int, int] | None = None,
    column: str | Sequence[str] | None = None,
    **settings: Any,
) -> Estimate:
    """The posterior of a statistic of `data`, or of a rate from `counts` = (successes, trials).

    `data` holds numbers or labels; of a matrix or frame every column is used, or those that `column` names.
    A path, or what `read` returned, is used as the command uses a file.
    `family` is chosen from the data unless it is named, or is an object with `absorb(observation)` and
    `draw(rng)`, which is copied and given the sample. `statistic` is "mean", "variance", "median",
    "quantile:Q", or a function of an array.

    The settings are the command's: `chains`, `depth`, `tolerance`, `prior`, `range`, `positive`, `unchecked`,
    `exact_labels`, `level`, `seed` and `threads`.

    >>> rate = igmc.estimate(counts=(120, 2400))
    >>> [round(end, 2) for end in rate.interval(0.95)]
    [0.04, 0.06]
    >>> igmc.estimate([3.1, 4.7, 2.2, 5.9, 4.0], statistic="median").summary["rows"]
    5
    """
    if (data is None) == (counts is None):
        raise TypeError("give either data or counts")
    if "by" in settings:
        raise TypeError("for groups, call estimate_groups")
    if counts is not None:
        return Estimate(_run(_counts({"": counts}), family, statistic, **settings))
    if file := _files.from_file(data):
        return Estimate(_run({"file": file}, family, statistic, column, **settings))
    columns = _columns(data)
    chosen = column or [name for name, _ in columns]
    return Estimate(_run(_lib.Data((columns, False), []), family, statistic, chosen, **settings))


def _counts(counts: Mapping[Any, tuple[int, int]]) -> list[tuple[str, int, int]]:
    if not isinstance(counts, Mapping) or any(np.shape(pair) != (2,) for pair in counts.values()):
        raise TypeError("counts is (successes, trials), or for estimate_groups a dict of such pairs")
    return [
        (str(name), _convert.count("successes", successes), _convert.count("trials", trials))
        for name, (successes, trials) in counts.items()
    ]


def estimate_groups(
    data: ArrayLike | _files.Data | _files.Path | None = None,
    by: str | ArrayLike | None = None,
    *,
    counts: Mapping[str, tuple[int, int]] | None = None,
    **settings: Any,
) -> GroupEstimates:
    """`estimate` in each group, and with two groups the second less the first.

    `by` is a column of the frame `data`, or each row's group; groups are sorted by name. Or `counts` gives
    each group's (successes, trials), in order.

    >>> test = igmc.estimate_groups(counts={"A": (120, 2400), "B": (150, 2450)})
    >>> round(test.difference.probability_above(0), 1)
    1.0
    """
    if counts is not None and data is None and by is None:
        return GroupEstimates(_run(_counts(counts), **settings))
    if counts is not None or data is None or by is None:
        raise TypeError("give either data and by, or counts")
    if file := _files.from_file(data):
        return GroupEstimates(_run({"file": file}, by=_files.column_names(by, "by")[0], **settings))
    columns = _columns(data)
    if not isinstance(by, str):
        columns, by = [*columns, ("(group)", _convert.cells(by, "by"))], "(group)"
    return GroupEstimates(_run(_lib.Data((columns, False), []), by=by, **settings))
