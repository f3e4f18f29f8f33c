"""The posterior of a statistic, with no prior or likelihood to write."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _files, _lib
from ._convert import Floats
from ._posteriors import Estimate, GroupEstimates

_ROLES = ("by", "cluster", "count")


class Approach(Protocol):
    """A generative approach Φ. An observation is a number, or an array with a value for each column."""

    def absorb(self, observation: Any, /) -> None:
        """Adds an observation to the sample, and updates the model."""

    def draw(self, rng: np.random.Generator, /) -> Any:
        """Draws an observation from the current model, taking all its randomness from `rng`."""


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


def _label(label: object) -> str | None:
    return None if label is None else str(int(label) if isinstance(label, bool) else label)


def _run_on_data(data: Any, settings: dict[str, Any], every_column: bool) -> _lib.Estimates:
    """`by`, `cluster` and `count` each name a column of `data`, or have a value for each row."""
    roles = {role: settings[role] for role in _ROLES if settings.get(role) is not None}
    if file := _files.from_file(data):
        names: dict[str, Any] = {role: _files.column_names(given, role)[0] for role, given in roles.items()}
        return _run({"file": file}, **settings | names)
    columns = _columns(data)
    named = [given for given in roles.values() if isinstance(given, str)]
    if every_column and not settings.get("column") and not settings.get("ratio"):
        settings = settings | {"column": [name for name, _ in columns if name not in named]}
    for role, given in roles.items():
        if not isinstance(given, str):
            columns.append((f"({role})", _convert.cells(given, role)))
            settings = settings | {role: f"({role})"}
    return _run(_lib.Data((columns, False), []), **settings)


def _run(
    source: Any,
    family: Any = None,
    statistic: Any = None,
    column: Any = None,
    *,
    by: str | None = None,
    cluster: str | None = None,
    count: str | None = None,
    paired: bool = False,
    ratio: str | Sequence[str] | None = None,
    control: object = None,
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
    selection = _convert.settings(
        column=[column] if isinstance(column, str) else column,
        by=by,
        cluster=cluster,
        count=count,
        paired=paired,
        ratio=ratio.split(",") if isinstance(ratio, str) else ratio,
        positive=_label(positive),
        exact_labels=exact_labels,
    )
    chosen = _convert.settings(family=family, statistic=statistic, control=_label(control), **settings)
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
    "quantile:Q", or a function of an array that does not depend on the number of rows.

    `cluster` and `count` name a column, or have a value for each row. `paired=True` compares two columns,
    and `ratio=(A, B)` divides the mean of one by that of another. The other settings are the command's too:
    `chains`, `depth`, `tolerance`, `prior`, `range`, `positive`, `unchecked`, `exact_labels`, `level`, `seed`
    and `threads`.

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
    settings |= {"family": family, "statistic": statistic, "column": column}
    return Estimate(_run_on_data(data, settings, every_column=True))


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
    """`estimate` in each group, with its probability of being best and its difference from the control.

    `by` is a column of the frame `data`, or each row's group; groups are sorted by name. Or `counts` gives
    each group's (successes, trials), in order. `control` names a group, by default one called "control" or
    else the first. `lower_is_better=True` makes the lowest statistic the best.

    >>> test = igmc.estimate_groups(counts={"A": (120, 2400), "B": (150, 2450)})
    >>> round(test.difference.probability_above(0), 1)
    1.0
    >>> round(test.probability_best["B"], 2)
    0.96
    """
    if counts is not None and data is None and by is None:
        return GroupEstimates(_run(_counts(counts), **settings))
    if counts is not None or data is None or by is None:
        raise TypeError("give either data and by, or counts")
    return GroupEstimates(_run_on_data(data, settings | {"by": by}, every_column=False))
