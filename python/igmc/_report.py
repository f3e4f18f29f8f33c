"""Reports, as files and in notebooks."""

import html
import os
from dataclasses import dataclass, field
from typing import Any

from . import _lib


@dataclass(frozen=True, eq=False)
class Report:
    """One HTML page that needs no network, with its figures and plots. A notebook shows the page."""

    #: What the command prints with `--json`.
    summary: dict[str, Any] = field(repr=False)
    #: Each plot of the page, by name.
    plots: dict[str, _lib.Figure]
    html: str = field(repr=False)
    #: What `igmc compare` says beside its table.
    notes: list[str] = field(default_factory=list, repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page, all or nothing."""
        _lib.write(path, self.html)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        style = "width:100%;height:50em;border:0"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'
