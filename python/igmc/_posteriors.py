"""What `estimate` and `estimate_groups` return."""

import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import _lib
from ._convert import Floats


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
    """The posterior of a statistic of one sample.

    >>> lower, upper = igmc.estimate([2.0, 3.0, 5.0, 7.0, 11.0], statistic="mean").interval()
    >>> lower < 5.6 < upper
    True
    """

    def __init__(self, inner: _lib.Estimates) -> None:
        whole = json.loads(inner.summary())
        main, parts = inner.draws()
        super().__init__(main, whole["level"])
        self._inner = inner
        #: What `igmc estimate --json` prints: `family`, `rows`, `error_bound`, `diagnostic` and the rest.
        self.summary: dict[str, Any] = whole["groups"][0]
        for key in ("name", "probability_best", "expected_loss"):
            del self.summary[key]
        #: What was chosen, left out or is easy to misread.
        self.notes: list[str] = whole["notes"] + self.summary["notes"]
        #: The posterior of each column or category, if there are several.
        self.parts = {
            about["name"]: Draws(part, self._level)
            for about, part in zip(self.summary.get("parts", []), parts, strict=True)
        }
        pair = self.summary.get("difference")
        #: With `paired`, the second column's statistic less the first's, which is also this posterior.
        self.difference = None if pair is None else Draws(main, self._level, pair["name"])

    def plot(self) -> _lib.Figure:
        """The posterior's CDF."""
        return self._inner.figure()


@dataclass(frozen=True)
class Variant:
    """One group against the control."""

    #: Its statistic less the control's.
    difference: Draws
    #: The difference over the size of the control's statistic, or None if that may be 0.
    lift: Draws | None
    #: How far its statistic is expected to fall short of the control's, counting a gain as 0.
    expected_loss: float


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
        groups, level = self.summary["groups"], self.summary["level"]
        #: Each group's probability of having the best statistic.
        self.probability_best: dict[str, float] = {one["name"]: one["probability_best"] for one in groups}
        #: How far each group's statistic is expected to fall short of the best.
        self.expected_loss: dict[str, float] = {one["name"]: one["expected_loss"] for one in groups}
        #: The group that the others are compared with.
        self.control: str | None = self.summary.get("control")
        #: Each other group against the control, by name.
        self.comparisons = {
            about["name"]: Variant(
                Draws(difference, level, about["difference"]["name"]),
                None if lift is None else Draws(lift, level, f"the lift of {about['name']}"),
                about["expected_loss"],
            )
            for about, (difference, lift) in zip(self.summary["comparisons"], inner.variants(), strict=True)
        }
        #: With two groups, the posterior of the other's statistic less the control's.
        self.difference = next(iter(self.comparisons.values())).difference if len(names) == 2 else None

    def __getitem__(self, name: object) -> Estimate:
        return self._groups[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __repr__(self) -> str:
        return f"<igmc.GroupEstimates: {self._groups}>"

    def plot(self) -> _lib.Figure:
        """The groups side by side: their intervals, chances of being best, CDFs and differences."""
        return self._inner.figure()
