"""A rough count of the operations that a program runs."""

from __future__ import annotations

from functools import cached_property

from hcl.dialect import extents, views
from hcl.dialect.module import Module
from hcl.dialect.views import Loop, Operation
from hcl.passes.analysis.ranges import Ranges

_UNKNOWN_TRIPS = 32


def is_open_ended(op: Operation) -> bool:
    """Whether `op` is a loop whose length data decides."""
    return op.name in (views.WHILE_OP, "scf.for") and not extents.is_sized(op)


class Work:
    """Every branch counts as taken, and a dynamic extent as its capacity."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._functions: dict[str, int] = {}

    @property
    def total(self) -> int:
        return self.of(self._module.top.op)

    def of(self, op: Operation) -> int:
        if op.name == views.CALL_OP:
            name = views.callee_name(op)
            if name not in self._functions:
                self._functions[name] = self.of(self._module.function(name).op)
            return self._functions[name]
        if op.name in (*views.FOR_OPS, views.WHILE_OP):
            return self.within(op) * self._trips(op)
        return self.within(op) + 1

    def within(self, op: Operation) -> int:
        """Of one run of the blocks of `op`."""
        return sum(self.of(each) for block in views.blocks(op) for each in views.operations(block))

    def _trips(self, op: Operation) -> int:
        trips = None if op.name == views.WHILE_OP else Loop(op).trip_count
        if trips is not None:
            return trips
        return _UNKNOWN_TRIPS if is_open_ended(op) else self._ranges.trips(Loop(op)).high

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._module.op)
