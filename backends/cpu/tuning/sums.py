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
from hcl.dialect.types import is_integer
from hcl.dialect.views import Access, Buffer, Loop, Operation

_QUIET = (ops.STORE.name, views.IF_OP, "scf.yield", "affine.yield")


@dataclass(frozen=True)
class Update:
    store: Access
    term: Value
    steps: list[Operation]
    """The load of the element, and the ops from there to the store. Nothing else uses them."""


def update_by(store: Access, loop: Loop) -> Update | None:
    """The update that `store` completes, if `loop` has no other effect or use for its buffer."""
    element, within = store.buffer.element, views.walk(loop.op)[1:]
    own = [op for op in within if store.buffer.value in list(op.operands)]
    if not is_integer(element) or len(own) != 2 or own[0].name != ops.LOAD.name:
        return None
    if any(op.name == ops.STORE.name and op != store.op for op in within):
        return None
    if not all(op.name in _QUIET or (op.name in ops.OPS and len(op.results)) for op in within):
        return None
    if views.walk(loop.op, *views.BUFFER_OPS) or Access(own[0]).indices != store.indices:
        return None
    steps, terms = [own[0]], list[Value]()
    while (users := views.users(steps[-1].result)) != [store.op]:
        if len(users) != 1 or users[0].block != store.op.block:
            return None
        if users[0].name == ops.ADD.name:
            terms += (each for each in users[0].operands if each != steps[-1].result)
        elif not _keeps(users[0], element.bits):
            return None
        steps.append(users[0])
    if len(terms) != 1 or store.value != steps[-1].result:
        return None
    (term,) = terms
    while _keeps(source := views.owner(term), element.bits):
        term = source.operands[0]
    return Update(store, term, steps)


def _keeps(op: Operation, bits: int) -> bool:
    """Whether `op` is a cast between integers that changes none of the low `bits` bits."""
    if op.name != ops.CAST.name or not all(
        is_integer(views.type_of(each)) for each in (op.operands[0], op.result)
    ):
        return False
    return views.type_of(op.result).bits >= bits or views.is_lossless(op)


def plus(builder: Builder, lhs: Value, rhs: Value) -> Value:
    span = Interval.of(views.type_of(lhs)) + Interval.of(views.type_of(rhs))
    return builder.apply(ops.ADD, [lhs, rhs], span.narrowest())


def add(builder: Builder, term: Value, buffer: Value, indices: Sequence[Affine]) -> None:
    """Write `buffer[indices] += term`, which is known to be in bounds."""
    total = plus(builder, builder.load(buffer, indices, {IN_BOUNDS: True}), term)
    builder.store(builder.cast(total, Buffer(buffer).element), buffer, indices, {IN_BOUNDS: True})
