"""Updates of the form `element += term` that wrap, and so may be made in any order or grouping."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hcl.backends.cpu.codegen.plan import IN_BOUNDS
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Op
from hcl.dialect.range_rules import integer_range
from hcl.dialect.types import is_integer
from hcl.dialect.views import Access, Buffer, Loop, Operation
from hcl.passes.analysis.updates import update_from

# Besides these, the loop around an update may hold only ops that compute a value.
_ALLOWED = (ops.STORE.name, views.IF_OP, "scf.yield", "affine.yield")


@dataclass(frozen=True)
class Update:
    """`element += term`, where the element is an integer that wraps."""

    store: Access
    term: Value
    steps: list[Operation]
    """The load of the element, and the ops from there to the store. Nothing else uses them."""


def update_by(store: Access, loop: Loop) -> Update | None:
    """The update that `store` completes, if `loop` has no other effect or use for its buffer."""
    element = store.buffer.element
    within = views.walk(loop.op)[1:]
    own = [op for op in within if store.buffer.value in list(op.operands)]
    if not is_integer(element) or len(own) != 2 or own[0].name != ops.LOAD.name:
        return None
    if not all(map(_is_allowed, within)) or len(views.walk(loop.op, ops.STORE.name)) > 1:
        return None
    update = update_from(Access(own[0]))
    if update is None or update.load.indices != store.indices or len(update.terms) != 1:
        return None
    if not all(op.name == ops.ADD.name or _keeps(op, element.bits) for op in update.steps):
        return None
    (term,) = update.terms
    return Update(store, before_wrapping(term, element.bits), [update.load.op, *update.steps])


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


def add(builder: Builder, term: Value, buffer: Value, indices: Sequence[Affine]) -> None:
    """Write `buffer[indices] += term`, which is known to be in bounds."""
    total = plus(builder, builder.load(buffer, indices, {IN_BOUNDS: True}), term)
    builder.store(builder.cast(total, Buffer(buffer).element), buffer, indices, {IN_BOUNDS: True})
