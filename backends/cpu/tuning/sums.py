"""Updates of integers that may be made in any order or grouping, as a sum that wraps may."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hcl.backends.cpu.codegen.plan import PROVED
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Op
from hcl.dialect.range_rules import integer_range
from hcl.dialect.types import Type, is_integer
from hcl.dialect.views import Access, Buffer, Loop, Operation
from hcl.passes.analysis.ranges import Ranges
from hcl.passes.analysis.updates import update_from

# Besides these, the loop around an update may hold only ops that compute a value.
_ALLOWED = (ops.STORE.name, views.IF_OP, "scf.yield", "affine.yield")
_EXTREMES = (ops.MIN, ops.MAX)
_COMMUTING = {op.name for op in (ops.CAST, ops.ADD, ops.AND, ops.OR, ops.XOR)}


@dataclass(frozen=True)
class Update:
    """`element = operator(element, term)`. The operator is a sum, an extreme, or one on bits."""

    store: Access
    operator: Op
    term: Value
    steps: list[Operation]
    """The load of the element, and the ops from there to the store. Nothing else uses them."""


def updates_in(loop: Loop, ranges: Ranges) -> list[Update]:
    """The updates that are all that `loop` does, each to a buffer of its own. Or else none."""
    within = views.walk(loop.op)[1:]
    if not all(map(_is_allowed, within)):
        return []
    stores = [Access(op) for op in within if op.name == ops.STORE.name]
    found = [update for store in stores if (update := _update_by(store, within, ranges))]
    return found if len(found) == len(stores) else []


def _update_by(store: Access, within: list[Operation], ranges: Ranges) -> Update | None:
    element = store.buffer.element
    *loads, last = (op for op in within if store.buffer.value in list(op.operands))
    if not is_integer(element) or last != store.op or {op.name for op in loads} != {ops.LOAD.name}:
        return None
    update = update_from(Access(loads[0]))
    if update is None or update.load.indices != store.indices or len(update.terms) != 1:
        return None
    (term,) = update.terms
    *steps, end = _dependents(loads, within)
    if end != store.op or views.owner(term) in steps:
        return None
    if not all(_keeps(op, element.bits) for op in steps if op.name == ops.CAST.name):
        return None
    if update.operator in _EXTREMES:
        is_plain = _only_chooses(steps, element) and ranges.of(term).within(Interval.of(element))
        return Update(store, update.operator, term, steps) if is_plain else None
    if len(loads) > 1 or not all(op.name in _COMMUTING for op in update.steps):
        return None
    return Update(store, update.operator, before_wrapping(term, element.bits), steps)


def _dependents(loads: list[Operation], within: list[Operation]) -> list[Operation]:
    """`loads` and the ops that their values lead to, in order."""
    found: dict[Operation, None] = {}
    for op in within:
        if op in loads or any(views.owner(operand) in found for operand in op.operands):
            found[op] = None
    return list(found)


def _only_chooses(steps: list[Operation], element: Type) -> bool:
    """Whether `steps` make one choice, and pass on any value of `element` unchanged."""
    passing = [op for op in steps if op.name != ops.CMP.name]
    choices = [op.name for op in passing if op.name not in (ops.LOAD.name, ops.CAST.name)]
    if len(choices) != 1 or choices[0] not in (ops.SELECT.name, ops.MIN.name, ops.MAX.name):
        return False
    whole = Interval.of(element)
    return len(steps) - len(passing) == (choices[0] == ops.SELECT.name) and all(
        whole.within(Interval.of(views.type_of(op.result))) for op in passing
    )


def before_wrapping(value: Value, bits: int) -> Value:
    """`value` before the casts that change none of its low `bits` bits."""
    while _keeps(source := views.owner(value), bits):
        value = source.operands[0]
    return value


def _is_allowed(op: Operation) -> bool:
    computes = op.name in ops.OPS and len(op.results) > 0 and op.name not in views.BUFFER_OPS
    return computes or op.name in _ALLOWED


def _keeps(op: Operation, bits: int) -> bool:
    """Whether `op` is a cast between integers that changes none of the low `bits` bits."""
    if op.name != ops.CAST.name:
        return False
    if not all(is_integer(views.type_of(side)) for side in (op.operands[0], op.result)):
        return False
    return views.type_of(op.result).bits >= bits or views.is_lossless(op)


def plus(builder: Builder, lhs: Value, rhs: Value, op: Op = ops.ADD) -> Value:
    """Write the exact sum of two integers, or their difference."""
    span = integer_range(op, Interval.of(views.type_of(lhs)), Interval.of(views.type_of(rhs)))
    return builder.apply(op, [lhs, rhs], span.narrowest())


def combine(
    builder: Builder, term: Value, buffer: Value, indices: Sequence[Affine], operator: Op = ops.ADD
) -> None:
    """Write an update of `buffer[indices]`, which is known to be in bounds."""
    element = Buffer(buffer).element
    before = builder.load(buffer, indices, PROVED)
    if operator is ops.ADD:
        after = builder.cast(plus(builder, before, term), element)
    else:
        after = builder.apply(operator, [before, builder.cast(term, element)], element)
    builder.store(after, buffer, indices, PROVED)
