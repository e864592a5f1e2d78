"""`hcl.Report`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from hcl.backends.vitis.report import tables
from hcl.backends.vitis.report.csynth import (
    ReportError,
    check_current,
    find_report,
    read_fields,
    sources_in,
)
from hcl.backends.vitis.report.figures import Figures
from hcl.backends.vitis.report.query import LoopTable, Row


class Report(Figures):
    """A design's `latency`, `interval`, `loops`, `resources` and `clock_ns`. Prints as tables."""

    @staticmethod
    def load(path: str | os.PathLike[str], top: str | None = None) -> Report:
        """Read a `csynth.xml`, or the newest one in a project's folder, as it is now.

        `top` chooses the function, where a folder has reports of several. The report of a folder
        that hcl wrote is refused if it is older than its sources.
        """
        if not isinstance(path, str | os.PathLike):
            raise ReportError(f"expected the path of a report, not {type(path).__name__}")
        place = Path(os.path.expanduser(path))
        file = find_report(place, top) if os.path.isdir(place) else place
        check_current(file, place, sources_in(place))
        report = Report(**read_fields(file))
        if top not in (None, report.top):
            raise ReportError(f"{place} is the report of `{report.top}`, not of `{top}`")
        return report

    def get_max(self, col: str) -> list[tuple[str, str, int]]:
        """`(name, value, level)` of the loops, ranked by a column such as "Latency"."""
        return LoopTable(map(Row.of, self.loops)).get_max(col)

    def display(
        self,
        loops: Sequence[str] | None = None,
        level: int | None = None,
        cols: Sequence[str] | None = None,
    ) -> str:
        """Print and return the loops whose labels hold one of `loops`, down to `level`."""
        return LoopTable(map(Row.of, self.loops)).display(loops, level, cols)

    def __repr__(self) -> str:
        return tables.as_text(self)

    def _repr_html_(self) -> str:
        return tables.as_html(self)
