"""The values that a local can hold, which often need far fewer bits than its type has.

An element may come from others of the same local, so the question is how long such a chain of
updates can be, and how far each update can take it:

- A local that is filled and then updated in counted loops has no more updates than those run.
- In dynamic programming, the subscripts of an element add up to more than those of the elements
  that it is made from. No chain is then longer than the sum of the table's extents.
- A maximum or a clamp stops growing, and so does a variable that decays (`gains.py`).
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import takewhile

from hcl.backends.cpu.codegen.arena import is_filled_first
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.gains import linear_range
from hcl.backends.cpu.tuning.ranges import TightRanges, set_element_range
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.types import is_integer
from hcl.dialect.views import Access, Buffer, BufferKind, Loop, Operation
from hcl.passes.analysis.calls import is_passed
from hcl.passes.analysis.work import most_runs

_MAX_STORES = 64
_MAX_STEPS = 128  # the ops behind one store
_MAX_DEPTH = 1 << 12  # of a chain through a table that is followed to its end
_MAX_UPDATES = 64  # the same, of a variable
_SETTLING_ROUNDS = 4  # in which a chain of any length must stop growing


def bound_locals(tuning: Tuning) -> None:
    """Record the range of each local that needs fewer bits than its type has."""
    ranges = tuning.ranges
    is_any_bounded = False
    for local in _by_last_store(tuning.module.op):
        if span := _element_range(local, ranges):
            set_element_range(local.value, span)
            ranges.follow(local.value)
            is_any_bounded = True
    if is_any_bounded:
        tuning.rewritten(by="bound_locals")


def _by_last_store(root: Operation) -> Iterator[Buffer]:
    """The locals that are written. Most then come after those that they are computed from."""
    written = (Access(op).buffer for op in reversed(views.walk(root, ops.STORE.name)))
    return (b for b in reversed(dict.fromkeys(written)) if b.kind is BufferKind.LOCAL)


def _element_range(local: Buffer, ranges: TightRanges) -> Interval | None:
    if not is_integer(local.element) or local.element.bits > 64 or is_passed(local.value):
        return None
    stores = [Access(op) for op in views.users(local.value) if op.name == ops.STORE.name]
    span = _stored(stores, ranges)
    updates = {store: _update(store) for store in stores[:_MAX_STORES]}
    known = {store: steps for store, steps in updates.items() if steps is not None}
    if len(known) == len(stores) and any(known.values()):
        span = span.clamped(_range_of_updates(local, known, ranges) or span)
    return span if span.bits < local.element.bits else None


def _stored(stores: list[Access], ranges: TightRanges) -> Interval:
    """The values that `stores` can store, and the zero that a local holds until the first."""
    return reduce(Interval.union, (ranges.of(store.value) for store in stores), Interval.point(0))


def _range_of_updates(
    local: Buffer, updates: dict[Access, list[Operation]], ranges: TightRanges
) -> Interval | None:
    """`updates` has each store to `local`, with the steps that lead to it from the local."""
    stores = list(updates)
    steps = [op for update in updates.values() for op in update]
    runs = _runs_of(local, updates, ranges)
    if linear := linear_range(local, stores, steps, runs, ranges):
        return linear
    depths = []
    if runs is not None and (total := sum(runs.values())) <= _MAX_UPDATES:
        depths.append(total)
    own = ((load, store) for store, update in updates.items() for load in _loads(update))
    diagonal = sum(local.shape) - len(local.shape)  # the greatest sum of an element's subscripts
    if 0 < diagonal <= _MAX_DEPTH and all(_precedes(*pair) for pair in own):
        depths.append(diagonal)
    span = Interval.point(0)
    for _ in range(min(depths, default=_SETTLING_ROUNDS) + 1):  # each allows one more update
        grown = span.union(_stored(stores, ranges.supposing(span, steps)))
        if grown == span:
            return span
        if grown.bits >= local.element.bits:
            return None
        span = grown
    return span if depths else None


def _loads(steps: list[Operation]) -> list[Access]:
    return [Access(op) for op in steps if op.name == ops.LOAD.name]


def _runs_of(
    local: Buffer, updates: dict[Access, list[Operation]], ranges: TightRanges
) -> dict[Access, int] | None:
    """How often each update can occur in one chain, if that is known."""
    if not is_filled_first(local.value):
        return None
    outside = views.owner(local.value).parent.operation
    keeps_to_elements = all(
        load.indices == store.indices for store, steps in updates.items() for load in _loads(steps)
    )
    runs = {}
    for store in filter(updates.get, updates):
        around = list(takewhile(lambda op: op != outside, views.ancestors(store.op)))
        if any(op.name == views.WHILE_OP for op in around):
            return None
        loops = [Loop(op) for op in around if op.name in views.FOR_OPS]
        if keeps_to_elements:  # a loop over the elements comes to each just once
            loops = [loop for loop in loops if Affine.variable(loop.counter) not in store.indices]
        runs[store] = most_runs(loops, ranges)
    return runs


def may_be_recurrence(loads: list[Access], stores: list[Access]) -> bool:
    """Whether, among the accesses to one table, a load precedes a store."""
    return any(_precedes(load, store) for load in loads[:_MAX_STORES] for store in stores)


def _precedes(load: Access, store: Access) -> bool:
    """Whether the subscripts of `load` always add up to less than those of `store`."""
    gap = sum(store.indices, Affine()) - sum(load.indices, Affine())
    return gap.is_constant and gap.constant > 0


def _update(store: Access) -> list[Operation] | None:
    """The ops from the local's own loads to `store`, in order, unless they are too many."""
    steps: dict[Value, Operation] = {}
    seen: set[Value] = set()

    def follows(value: Value) -> bool:
        """Whether `value` is computed from an element of the local."""
        op = views.definition(value)
        if value not in seen and op is not None and op.name in ops.OPS and len(seen) <= _MAX_STEPS:
            seen.add(value)
            if op.name == ops.LOAD.name:
                is_step = Access(op).buffer == store.buffer
            else:
                followed = [follows(operand) for operand in op.operands]  # each must be visited
                is_step = any(followed) and is_integer(views.type_of(value))
            if is_step:
                steps[value] = op
        return value in steps

    follows(store.value)
    if len(seen) > _MAX_STEPS:
        return None  # a load that was not reached may be a step of another update
    return list(steps.values())
