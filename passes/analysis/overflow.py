"""Which tensors provably never overflow, whatever the data."""

from __future__ import annotations

import math

from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.types import Float
from hcl.dialect.views import Access, Buffer, Loop
from hcl.passes.analysis.ranges import Ranges


def may_overflow(store: Access, ranges: Ranges) -> bool:
    """Whether the conversion before a store can wrap, given the types of what it is computed from.

    Expects the integer form. A sum is bounded by its start, its terms and its trip count.
    """
    cast = views.definition(store.value)
    if cast is None or cast.name != ops.CAST.name or not views.attribute(cast, views.SERVES):
        return False
    source = cast.operands[0]
    if isinstance(views.type_of(source), Float):
        return True
    values = _total(source, store, ranges) or ranges.of(source)
    return not values.within(Interval.of(store.buffer.element))


def _total(source: Value, store: Access, ranges: Ranges) -> Interval | None:
    """Every partial sum, if `store` is the one step of a reduction that adds to its accumulator."""
    accumulator, step = store.buffer, views.definition(source)
    if step is None or step.name != ops.ADD.name:
        return None
    terms = [each for each in step.operands if not _is_load_of(each, accumulator)]
    others = [
        Access(op)
        for op in views.users(accumulator.value)
        if op.name != ops.LOAD.name and op != store.op
    ]
    is_sum = views.attribute(accumulator.value, views.REDUCTION) and len(terms) == 1
    if not is_sum or len(others) != 1 or not others[0].is_store:
        return None
    around = set(views.ancestors(others[0].op))
    between = [op for op in views.ancestors(store.op) if op not in around]
    if any(op.name == views.WHILE_OP for op in between):
        return None
    trips = math.prod(ranges.trips(Loop(op)).high for op in between if op.name in views.FOR_OPS)
    return ranges.of(others[0].value) + ranges.of(terms[0]) * Interval(0, trips)


def _is_load_of(value: Value, buffer: Buffer) -> bool:
    load = views.definition(value)
    return load is not None and load.name == ops.LOAD.name and Access(load).buffer == buffer
