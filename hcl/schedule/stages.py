"""The primitives that move or group whole stages."""

from __future__ import annotations

from hcl.schedule.core import ScheduleCore, StageCore


class StagePrimitives(StageCore):
    """The methods of `Stage` that act on the whole stage."""


class GroupPrimitives(ScheduleCore):
    """The methods of `Schedule` that act on several stages."""
