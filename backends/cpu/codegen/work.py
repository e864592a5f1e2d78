"""Rough costs of running ops, in simple instructions. They place polls and size parallel tasks."""

from __future__ import annotations

from hcl.backends.cpu.codegen.context import POLL_WORK
from hcl.backends.cpu.codegen.plan import LANES
from hcl.dialect import ops, storage, views
from hcl.dialect.module import Module
from hcl.dialect.views import Loop, Operation
from hcl.passes.analysis.ranges import Ranges

_ENDLESS = 1 << 64
_FREE = (ops.CONSTANT.name, ops.INDEX.name, *views.BUFFER_OPS)
_DIVISIONS = (ops.DIV.name, ops.FLOORDIV.name, ops.REM.name)
_LIBRARY_CALL = 32
_LANES_PER_INSTRUCTION = 16


class Work:
    """Where data decides how often a loop runs, this takes the most, or with `least` the least."""

    def __init__(self, module: Module, ranges: Ranges, *, least: bool = False) -> None:
        self._functions = {function.name: function.op for function in module.functions}
        self._ranges = ranges
        self._least = least
        self._totals: dict[Operation, int] = {}

    def total(self, op: Operation) -> int:
        """The cost of running `op` once."""
        if op not in self._totals:
            self._totals[op] = self._repeats(op) * (
                _own(op) + sum(map(self.total, self._parts(op)))
            )
        return self._totals[op]

    def polls(self, op: Operation) -> bool:
        """Whether `op` is a loop that can run for so long that it must poll."""
        is_loop = op.name in (*views.FOR_OPS, views.WHILE_OP) and LANES not in op.attributes
        return is_loop and self.total(op) > POLL_WORK

    def unpolled(self, op: Operation) -> int:
        """The cost of one round of `op`, apart from the loops within it that poll."""
        parts = [part for part in self._parts(op) if not self.polls(part)]
        costs = (self.total(p) if self.total(p) <= POLL_WORK else self.unpolled(p) for p in parts)
        return _own(op) + sum(costs)

    def _repeats(self, op: Operation) -> int:
        if op.name == views.WHILE_OP:
            return 1 if self._least else _ENDLESS
        if op.name not in views.FOR_OPS:
            return 1
        trips = self._ranges.trips(Loop(op))
        if LANES in op.attributes:
            return -(-trips.high // _LANES_PER_INSTRUCTION)
        return trips.low if self._least else trips.high

    def _parts(self, op: Operation) -> list[Operation]:
        if op.name == views.CALL_OP:
            return [self._functions[views.callee_name(op)]]
        return [part for block in views.blocks(op) for part in views.operations(block)]


def _own(op: Operation) -> int:
    name = op.name
    if name in _FREE:
        return 0
    if name not in ops.OPS or not len(op.results):
        return 1
    words = storage.words(views.type_of(op.result))
    if name in _DIVISIONS:
        return 64 * max(words, *(storage.words(views.type_of(x)) for x in op.operands)) ** 2
    if name == ops.MUL.name:
        return words**2
    return _LIBRARY_CALL if ops.OPS[name].function else words
