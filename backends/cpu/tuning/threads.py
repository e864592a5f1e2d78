"""Choosing the loops whose iterations threads share out.

A call has one set of helper threads, so no `THREADED` loop runs within another.
"""

from __future__ import annotations

from hcl.backends.cpu.codegen.plan import LANES, THREADED
from hcl.backends.cpu.codegen.work import Work
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.backends.cpu.tuning.loops import (
    can_fault_or_print,
    is_parallel,
    is_threaded,
    loops_within,
    outlives_fault,
)
from hcl.dialect import views
from hcl.dialect.directives import Parallel
from hcl.dialect.views import Function, Loop, Operation
from hcl.passes.analysis.calls import walk_through_calls
from hcl.passes.analysis.dependences import carried_dependences
from hcl.passes.analysis.nest import Nest

_CALL_WORK = 1 << 21  # repays waking the helpers
_LOOP_WORK = 1 << 17  # repays handing one loop to helpers that are awake
_EVEN_TRIPS = 4  # for each thread; with so many, a remainder leaves little idle time


def share_marked_loops(tuning: Tuning) -> None:
    """Mark `THREADED` the outermost loops that the schedule calls `parallel`, whatever their size.

    Later steps keep such a loop a loop. One that must stay on one thread gets a remark instead.
    """
    if tuning.threads == 1:
        return
    loops = [op for op in views.walk(tuning.module.op, *views.FOR_OPS) if Parallel.on(op)]
    obstacles = {op: _obstacle(Loop(op), tuning) for op in loops}
    shared = [op for op in loops if obstacles[op] is None]
    nested = {inner for op in shared for inner in walk_through_calls(op) if inner != op}
    outermost = [op for op in loops if op not in nested]
    for op, obstacle in [(op, obstacles[op]) for op in outermost]:
        if obstacle is None:
            views.set_attributes(op, {THREADED: True})
        else:
            name = views.name_of(op)
            tuning.remarks.append(f"the parallel loop `{name}` runs on one thread: {obstacle}")


def _obstacle(loop: Loop, tuning: Tuning) -> str | None:
    """Why threads would change a result of `loop`, if they would.

    The schedule's own proof is not enough: it allows a running maximum, and lowering adds streams.
    """
    nest = Nest.of(loop.op, tuning.ranges.of)
    for dependence in carried_dependences(nest):
        return f"its iterations must keep the order of {dependence.subject}"
    if can_fault_or_print(loop.op, tuning):
        for store in nest.writes():
            if outlives_fault(store.buffer, tuning.calls):
                return f"it may fault, and `{store.buffer.name}` must then hold no later iteration"
    return None


def share_large_loops(tuning: Tuning) -> None:
    """Mark `THREADED` the outermost parallel loops that are sure to be large.

    A fragment cannot tell whether the whole call repays the helpers. The linker asks that.
    """
    work = Work(tuning.module, tuning.ranges, least=True)
    top = tuning.module.top.op
    if tuning.threads > 1 and (tuning.is_part or repays_helpers(work.total(top))):
        for function in _functions_outside_loops(tuning):
            for loop in _large_loops(function.op, tuning, work):
                views.set_attributes(loop.op, {THREADED: True})


def repays_helpers(work: int) -> bool:
    return work >= _CALL_WORK


def _large_loops(
    root: Operation, tuning: Tuning, work: Work, vector: LaneView | None = None
) -> list[Loop]:
    """The loops to share within `root`, which may itself lie within `vector`."""
    found = []
    for loop in loops_within(root):
        if is_threaded(loop.op) or work.total(loop.op) < _LOOP_WORK:
            continue
        if LANES in loop.op.attributes:
            found += _large_loops(loop.op, tuning, work, LaneView(loop, tuning.plan))
            continue
        trips = tuning.ranges.trips(loop).high
        can_share = (
            trips > 1
            and (vector is None or _is_uniform(loop, vector))
            and is_parallel(loop, tuning)
            and not any(map(is_threaded, walk_through_calls(loop.op, *views.FOR_OPS)))
        )
        divides_evenly = trips >= _EVEN_TRIPS * tuning.threads or trips % tuning.threads == 0
        if can_share and divides_evenly:
            found.append(loop)
        elif inner := _large_loops(loop.op, tuning, work, vector):
            found += inner
        elif can_share:
            found.append(loop)
    return found


def _is_uniform(loop: Loop, vector: LaneView) -> bool:
    """Whether a loop within a vector needs no mask, and no vector of numbers, from around it."""
    within = views.walk(loop.op)
    read = {operand for op in within for operand in op.operands if not views.is_buffer(operand)}
    read -= {vector.loop.counter, *(result for op in within for result in op.results)}
    branches = (op for op in views.ancestors(loop.op) if op.name == views.IF_OP)
    return vector.varying.isdisjoint([*read, *(op.operands[0] for op in branches)])


def _functions_outside_loops(tuning: Tuning) -> list[Function]:
    """The functions that no `for` loop calls, even through others."""
    loops = [loop.op for loop in loops_within(tuning.module.op)]
    in_loops = {function.name for function in tuning.calls.reached_from(*loops)}
    return [function for function in tuning.module.functions if function.name not in in_loops]
