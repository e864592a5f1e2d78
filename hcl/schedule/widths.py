"""The primitives that give a stage more arithmetic to use in each cycle."""

from __future__ import annotations

from hcl.dialect.directives import Systolic, here
from hcl.passes.lowering.systolic.grid import Grid
from hcl.schedule.core import StageCore, count_of


class WidthPrimitives(StageCore):
    """The methods of `Stage` that work on several elements at once."""

    def systolic(self, rows: int | None = None, columns: int | None = None) -> None:
        """Compute a matrix product or a convolution on a grid of processing elements.

        Each element keeps the sum of one output, in its own order, and passes the operands on to
        its neighbours. The grid has at most 8 `rows` and 8 `columns` unless they are given, and
        never more than there are outputs. A larger product goes through it tile by tile.
        """
        rows = None if rows is None else count_of(rows, "`rows`")
        columns = None if columns is None else count_of(columns, "`columns`")
        with self._transaction("systolic", rows=rows, columns=columns) as draft:
            stage, mark = draft.stage(self.name), Systolic(rows, columns, origin=here())
            mark.put_on(stage)
            Grid.of(stage, mark)  # `lower` proves it again, of the final loops
