"""The primitives that act on tensors and buffers."""

from __future__ import annotations

from hcl.schedule.core import ScheduleCore


class MemoryPrimitives(ScheduleCore):
    """The methods of `Schedule` that act on tensors and buffers."""
