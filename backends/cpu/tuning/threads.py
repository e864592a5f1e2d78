"""Threads for the large loops whose iterations are independent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from hcl.backends.cpu.codegen.plan import LANES, THREADED
from hcl.backends.cpu.codegen.work import Work
from hcl.backends.cpu.tuning.loops import is_free, loops_within
from hcl.dialect import views
from hcl.dialect.module import Module
from hcl.dialect.views import Function, Loop, Operation
from hcl.passes.analysis.ranges import Ranges
from hcl.passes.lowering.base import Pass

_CALL_WORK = 1 << 21  # repays waking the helpers
_LOOP_WORK = 1 << 17  # repays handing one loop to helpers that are awake


@dataclass(frozen=True)
class ShareLoops(Pass):
    """Marks `THREADED` the outermost free loops that are sure to be large. None is in another."""

    name: ClassVar[str] = "share-loops"
    threads: int

    def apply(self, module: Module) -> None:
        if self.threads == 1:
            return
        ranges = Ranges(module.op)
        work = Work(module, ranges, least=True)
        if work.total(module.top.op) < _CALL_WORK:
            return

        def chosen(root: Operation) -> Iterator[Loop]:
            for loop in loops_within(root):
                trips = ranges.trips(loop).high
                if work.total(loop.op) < _LOOP_WORK or LANES in loop.op.attributes:
                    continue
                divides_well = trips >= 4 * self.threads or trips % self.threads == 0
                inner = [] if divides_well and is_free(loop, module, ranges) else [*chosen(loop.op)]
                if not inner and trips > 1 and is_free(loop, module, ranges):
                    yield loop
                yield from inner

        for function in _outside_loops(module):
            for loop in list(chosen(function.op)):
                views.set_attributes(loop.op, {THREADED: True})


def _outside_loops(module: Module) -> list[Function]:
    """The functions that no `for` loop calls, even through others."""
    looped: set[str] = set()
    pending = [loop.op for loop in loops_within(module.op)]
    while pending:
        called = set(map(views.callee_name, views.walk(pending.pop(), views.CALL_OP))) - looped
        looped |= called
        pending += [module.function(name).op for name in called]
    return [function for function in module.functions if function.name not in looped]
