"""Store-to-load forwarding: a scalar that only names a value gives way to that value.

    v = a[i] * 3                ->      o[i] = (a[i] * 3) >> 1
    o[i] = v >> 1

LLVM would do this too, but too late for hcl's ranges: the value has 10 bits, whatever `v` has.
"""

from __future__ import annotations

import math

from mlir import ir

from hcl.backends.cpu.tuning.base import Tuning
from hcl.dialect import ops, rewrite, views
from hcl.dialect.encoding import Value
from hcl.dialect.views import Access, Buffer, Operation
from hcl.passes.analysis.scope import LOOP_OPS

_ACCESSES = (ops.LOAD.name, ops.STORE.name)


def forward_scalars(tuning: Tuning) -> None:
    if forward(tuning.module.op):
        tuning.rewritten(by="forward_scalars")


def forward(root: Operation) -> bool:
    """Forward all that can be within `root`, and tell whether anything changed."""
    scalars = [op.result for op in views.walk(root, ops.ALLOC.name) if _is_scalar(op.result)]
    if not scalars:
        return False
    stages = [op for op in views.walk(root, views.STAGE_OP) if not views.walk(op, *LOOP_OPS)]
    for stage in stages:
        rewrite.dissolve(stage)  # or else its values could not be used after it
    forwarder = _Forwarder(set(scalars))
    for function in views.walk(root, views.FUNCTION_OP):
        forwarder.visit(views.Function(function).body, {})
    for op in forwarder.needless:
        rewrite.erase(op)
    changes = [_confine(scalar) for scalar in scalars]
    return bool(stages or forwarder.needless) or any(changes)


def _confine(scalar: Value) -> bool:
    """Declare a scalar in the innermost block that starts it afresh for all its loads, if any.

    The iterations of the loops around that block then no longer seem to depend on each other.
    Tells whether anything changed.
    """
    declaration = views.owner(scalar)
    users = views.users(scalar)
    loads = [op for op in users if op.name == ops.LOAD.name]
    if not loads:
        for op in (*users, declaration):
            rewrite.erase(op)
        return True
    start = _fresh_start(users, loads)
    if start is None or start.block == declaration.block:
        return False
    for op in users:
        if views.holder_in(start.block, op) is None:
            rewrite.erase(op)
    declaration.move_before(start)
    return True


def _fresh_start(users: list[Operation], loads: list[Operation]) -> Operation | None:
    """The store that is the first use of a scalar in the innermost block that has all its `loads`.

    If the first use there is another op, a block further out may have such a store.
    """
    for op in (loads[0], *views.ancestors(loads[0])):
        if op.name == views.FUNCTION_OP:
            break
        if all(views.holder_in(op.block, load) is not None for load in loads):
            holders = {views.holder_in(op.block, user) for user in users} - {None}
            first = views.in_program_order(holders)[0]
            if first.name == ops.STORE.name:
                return first
    return None


def _is_scalar(local: Value) -> bool:
    """Whether a local has one element, which is all that its users touch."""
    return math.prod(Buffer(local).shape) == 1 and all(
        op.name in _ACCESSES and all(index == 0 for index in Access(op).indices)
        for op in views.users(local)
    )


class _Forwarder:
    """Takes the uses off each load whose value is known, and lists the ops that are `needless`."""

    def __init__(self, scalars: set[Value]) -> None:
        self._scalars = scalars
        self.needless: list[Operation] = []

    def visit(self, block: ir.Block, known: dict[Value, Value]) -> None:
        """`known` has the values that some scalars hold as `block` starts."""
        unseen: dict[Value, Operation] = {}  # the stores that a later one would hide
        for op in views.operations(block):
            if op.name not in _ACCESSES:
                if len(op.regions) or op.name == ops.BREAK.name:
                    unseen.clear()
                    self._visit_within(op, known)
            elif (scalar := (access := Access(op)).buffer.value) not in self._scalars:
                continue
            elif access.is_store:
                if scalar in unseen:
                    self.needless.append(unseen[scalar])
                unseen[scalar] = op
                known[scalar] = access.value
            elif scalar in known:
                access.value.replace_all_uses_with(known[scalar])
                self.needless.append(op)

    def _visit_within(self, op: Operation, known: dict[Value, Value]) -> None:
        at_start = known if op.name in LOOP_OPS else dict(known)
        for store in views.walk(op, ops.STORE.name):
            known.pop(Access(store).buffer.value, None)
        for block in views.blocks(op):
            self.visit(block, dict(at_start))
