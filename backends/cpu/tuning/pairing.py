"""Several terms of a sum of narrow products at once, for the CPU's dot-product instructions.

x86 adds two products of 16 bits in each lane. With VNNI, and on Arm, a lane adds four of bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from hcl.backends.cpu.codegen.products import I16, fits
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.backends.cpu.tuning.loops import (
    band_around,
    copy_loops,
    in_groups,
    is_counted,
    rounds_of,
    vectors_of,
)
from hcl.backends.cpu.tuning.sums import Update, add, plus, update_by
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.rewrite import Copier, erase, remove_dead_code
from hcl.dialect.views import Access, Loop

DOT_BITS = 32
"""Of each lane that such an instruction gives."""

_MIN_ROUNDS = 300_000  # of a sum; fewer do not repay the time to compile


def pair_products(tuning: Tuning) -> None:
    """Take in groups the iterations of a loop that, in a vector, only adds up products."""
    chosen = []
    for vector in map(Loop, vectors_of(tuning)):
        for op in views.walk(vector.op, *views.FOR_OPS)[1:]:
            dot = sum_loop(Loop(op), tuning)
            if dot is not None and dot.terms > 1 and (band := _band_to_group(dot, vector, tuning)):
                chosen.append((dot, band))
    for dot, band in chosen:
        builder = Builder.before(band[0].op)
        in_groups(builder, band[0], dot.terms, partial(_write_group, builder, dot, band))
        erase(band[0].op)
    if chosen:
        remove_dead_code(tuning.module.op)
        tuning.rewritten(by="pair_products")


@dataclass(frozen=True)
class SumLoop:
    """A `loop` that does nothing but `update` a variable with terms within `span`.

    One instruction takes as many as `terms` of them in each lane.
    """

    loop: Loop
    update: Update
    span: Interval
    terms: int

    def write_terms(self, builder: Builder, points: Sequence[dict[Value, Affine]]) -> Value:
        """Write the sum of the terms at `points`, as a balanced tree."""
        if len(points) > 1:
            halves = points[: len(points) // 2], points[len(points) // 2 :]
            return plus(builder, *(self.write_terms(builder, half) for half in halves))
        skipped = [*self.update.steps, self.update.store.op]
        copier = Copier(builder, points[0])
        copier.copy_all(op for op in views.operations(self.loop.body) if op not in skipped)
        return copier.value(self.update.term)

    def add_to_total(self, builder: Builder, term: Value) -> None:
        add(builder, term, self.update.store.buffer.value, self.update.store.indices)


def sum_loop(loop: Loop, tuning: Tuning) -> SumLoop | None:
    stores = [Access(op) for op in views.operations(loop.body) if op.name == ops.STORE.name]
    if len(stores) != 1:
        return None
    (store,) = stores
    if not all(index.is_constant for index in store.indices):
        return None
    if (update := update_by(store, loop)) is None:
        return None
    return SumLoop(loop, update, tuning.ranges.of(update.term), _terms_to_a_lane(update, tuning))


def _terms_to_a_lane(update: Update, tuning: Tuning) -> int:
    product = views.owner(update.term)
    if product.name != ops.MUL.name or tuning.plan.element(update.store.buffer).bits != DOT_BITS:
        return 1
    spans = list(map(tuning.ranges.of, product.operands))
    if tuning.plan.byte_dots and all(span.bits <= 8 for span in spans):
        return 4
    return 2 if tuning.plan.is_x86 and all(fits(span, I16) for span in spans) else 1


def _band_to_group(dot: SumLoop, vector: Loop, tuning: Tuning) -> list[Loop]:
    """The loops of the sum within `vector`, from the one to take in groups, if that is worth it."""
    view = LaneView(vector, tuning.plan)
    store = dot.update.store
    within = view.loops_around(store.op)
    band = [level for level in [*band_around(dot.loop), dot.loop] if level in within]
    long = [level for level in band if is_counted(level) and level.trip_count != 1]
    if not long or rounds_of(store.op, tuning) < _MIN_ROUNDS:
        return []
    if not view.varies(views.owner(dot.update.term)):
        return []

    def ungrouped_share(loop: Loop) -> float:
        trips = loop.trip_count or 1
        return trips % dot.terms / trips

    return band[band.index(min(reversed(long), key=ungrouped_share)) :]


def _write_group(
    builder: Builder, dot: SumLoop, band: list[Loop], first: Affine, count: int
) -> None:
    """Write `count` iterations of the outermost loop, whose terms are added up first."""
    outer, *inner = band
    loops = Copier(builder)
    with ExitStack() as opened:
        copy_loops(loops, inner, opened)
        points = [{**loops.indices, outer.counter: first + n} for n in range(count)]
        dot.add_to_total(builder, dot.write_terms(builder, points))
