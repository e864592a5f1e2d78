"""The primitives that move or group whole stages."""

from __future__ import annotations

from dataclasses import dataclass

from hcl.passes.schedule.outline import outline
from hcl.schedule.core import AxisLike, ScheduleCore, StageCore


@dataclass(frozen=True)
class OutlinedFunction:
    """The function that `outline` makes."""

    name: str


class StagePrimitives(StageCore):
    """The methods of `Stage` that act on the whole stage."""

    def outline(self, axis: AxisLike | None = None) -> OutlinedFunction:
        """Make this stage, or the body of its loop `axis`, a function of its own."""
        name = None if axis is None else self._axis_name(axis)
        with self._transaction("outline", axis=name) as draft:
            site = draft.stage(self.name) if name is None else draft.loop(self.name, name).op
            return OutlinedFunction(outline(draft, site, self.name))


class GroupPrimitives(ScheduleCore):
    """The methods of `Schedule` that act on several stages."""
