"""Checking a table of subscripts once, before a nest, in place of each subscript as it is used.

    for n, k:                           if all(0 <= each < len(rank) for each in links):
        t += rank[links[n, k]]    ->        the nest, without checks
                                        else:
                                            the nest as it was, which finds the first fault if any

Unlike speculation, this suits a nest that updates its arguments, or that `break` leaves.
"""

from __future__ import annotations

import math

from hcl.backends.cpu.codegen.plan import PROVED, needs_check
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import accesses_in, rounds_of
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Predicate
from hcl.dialect.rewrite import Copier
from hcl.dialect.types import BufferType
from hcl.dialect.views import Access, Buffer, Loop
from hcl.passes.analysis.faults import fault_of

_UNCOPIED = (views.CALL_OP, ops.STATE.name)


def tables_of_subscripts(loop: Loop, tuning: Tuning) -> dict[Buffer, int]:
    """The tables that `loop` takes subscripts from, each with the last value that is in bounds.

    It is empty unless those subscripts are all that can make the nest fault.
    """
    ranges = tuning.ranges
    within = set(views.walk(loop.op))
    if any(op.name in _UNCOPIED or fault_of(op, ranges) for op in within):
        return {}
    accesses = accesses_in(loop.op)
    written = {access.buffer for access in accesses if access.is_store}
    lasts: dict[Buffer, int] = {}
    for access in accesses:
        for dimension in needs_check(access, ranges):
            source = _source_of(access.indices[dimension], tuning)
            if source is None or source.op not in within or source.buffer in written:
                return {}
            if not _is_worth_a_scan(source, loop, tuning):
                return {}
            last = access.buffer.shape[dimension] - 1
            lasts[source.buffer] = min(last, lasts.get(source.buffer, last))
    return lasts


def _is_worth_a_scan(load: Access, loop: Loop, tuning: Tuning) -> bool:
    """Whether all of a table is there before `loop`, which may read about as much of it."""
    table = load.buffer
    if tuning.plan.may_be_short(table) or loop.op in views.ancestors(views.owner(table.value)):
        return False
    return math.prod(table.shape) * rounds_of(loop.op, tuning) <= rounds_of(load.op, tuning)


def _source_of(subscript: Affine, tuning: Tuning) -> Access | None:
    """The load whose value `subscript` is."""
    if (variable := subscript.as_variable()) is None:
        return None
    value = tuning.ranges.linear(variable).as_variable()
    source = None if value is None else views.definition(value)
    return Access(source) if source is not None and source.name == ops.LOAD.name else None


def screen(loop: Loop, lasts: dict[Buffer, int]) -> None:
    builder = Builder.before(loop.op)
    tests = [test for table, last in lasts.items() for test in _scan(builder, table, last)]
    fine, doubtful = views.blocks(builder.branch(builder.all_of(tests), with_else=True))
    with builder.inside(fine):
        Copier(builder).copy(loop.op)
    for access in accesses_in(views.operations(fine)[-1]):
        views.set_attributes(access.op, PROVED)
    loop.op.move_before(views.terminator(doubtful))


def _scan(builder: Builder, table: Buffer, last: int) -> list[Value]:
    """Write the tests of whether all the elements of `table` lie from 0 to `last`."""
    dtype = table.element
    zero = builder.constant(0, dtype)
    rows = [ops.MAX, ops.MIN] if dtype.signed else [ops.MAX]
    extremes = {row: builder.alloc(f"{table.name}.extreme", BufferType((), dtype)) for row in rows}
    for extreme in extremes.values():
        builder.store(zero, extreme, [], PROVED)
    with builder.sweeping(f"{table.name}.scan", table.shape) as indices:
        element = builder.load(table.value, indices, PROVED)
        for row, extreme in extremes.items():
            before = builder.load(extreme, [], PROVED)
            builder.store(builder.apply(row, [before, element], dtype), extreme, [], PROVED)
    greatest, *least = (builder.load(extreme, [], PROVED) for extreme in extremes.values())
    limit = builder.constant(last, Interval.point(last).narrowest())
    tests = [builder.compare(Predicate.GE, value, zero) for value in least]
    return [builder.compare(Predicate.LE, greatest, limit), *tests]
