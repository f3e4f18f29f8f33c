"""The progress line of long calls."""

import sys
import time

_QUIET_SECONDS = 2.0
_shown: bool | None = None


def show_progress(shown: bool | None) -> None:
    """Turns the progress line on standard error on or off. With None it shows in terminals and notebooks.

    >>> igmc.show_progress(None)
    """
    global _shown
    _shown = shown


class Bar:
    """One line that rewrites itself, once a call has taken long enough to need it."""

    def __init__(self, waited: float = 0.0) -> None:
        watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._wanted = watched if _shown is None else _shown
        self._due = time.monotonic() - waited + _QUIET_SECONDS
        self._line = ""

    def show(self, label: str, done: int, total: int) -> None:
        if self._wanted and time.monotonic() >= self._due:
            self._write(f"{label}: {100 * done // max(total, 1)}%")

    def close(self) -> None:
        self._write("")

    def _write(self, line: str) -> None:
        if line != self._line:
            print(f"\r{line:{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            self._line = line
