"""The top level of a notebook, where a cell that runs again must not add to its earlier run."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from hcl.dialect.errors import APIWarning
from hcl.dialect.source import SourceLine
from hcl.lang.nodes import Declare
from hcl.lang.tracer import Checkpoint, Tracer


@dataclass(frozen=True)
class _Run:
    cell: str
    execution: object  # IPython's record of this one run
    before: Checkpoint


class TopLevel(Tracer):
    """A cell that runs again takes the trace back to where its earlier run found it."""

    def __init__(self) -> None:
        super().__init__(top_level=True)
        self._runs: list[_Run] = []
        self._lost: dict[str, SourceLine] = {}  # the first statement of each cell taken back

    def follow_notebook(self) -> None:
        """Notice whether another cell has begun, before anything more is recorded."""
        execution = _execution()
        cell = execution and getattr(execution.info, "cell_id", None)
        if not cell or len(self.frames) > 1:
            return
        if self._runs and self._runs[-1].execution is execution:
            return
        ends = [*(run.before for run in self._runs), self.checkpoint()][1:]
        # A cell that only looked at tensors has nothing to take back.
        made = [
            pair for pair in zip(self._runs, ends, strict=True) if pair[1].follows(pair[0].before)
        ]
        start = next((n for n, (run, _) in enumerate(made) if run.cell == cell), len(made))
        for run, end in made[start:]:
            added = end.statements[len(run.before.statements) :]
            if lines := [each.line for each in added if not isinstance(each, Declare)]:
                self._lost[run.cell] = lines[0]
        if made[start:]:
            self.roll_back(made[start][0].before)
        self._lost.pop(cell, None)
        self._runs = [*(run for run, _ in made[:start]), _Run(cell, execution, self.checkpoint())]

    def warn_of_lost_cells(self) -> None:
        for line in self._lost.values():
            APIWarning(
                "the statements of this cell are left out, as an earlier cell has run again since",
                line,
                hint="run the cells again in their order, and then make the schedule",
            ).warn()


def _execution() -> Any:
    """IPython's record of the cell that is running, if one is."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    return shell and shell.displayhook.exec_result
