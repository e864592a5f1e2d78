"""Several terms of a sum of narrow products at once, for the CPU's dot-product instructions."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial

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
from hcl.backends.cpu.tuning.reductions import Reduction, reductions_in
from hcl.dialect import views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.rewrite import Copier, erase, remove_dead_code
from hcl.dialect.views import Loop

_MIN_ROUNDS = 300_000  # of a sum; fewer do not repay the time to compile


def pair_products(tuning: Tuning) -> None:
    """Take in groups the iterations of a loop that, in a vector, only adds up products."""
    chosen = []
    for vector in map(Loop, vectors_of(tuning)):
        for op in views.walk(vector.op, *views.FOR_OPS)[1:]:
            match reductions_in(Loop(op), tuning):
                case [dot] if dot.terms > 1 and (band := _band_to_group(dot, vector, tuning)):
                    chosen.append((dot, band))
    for dot, band in chosen:
        builder = Builder.before(band[0].op)
        in_groups(builder, band[0], dot.terms, partial(_write_group, builder, dot, band))
        erase(band[0].op)
    if chosen:
        remove_dead_code(tuning.module.op)
        tuning.rewritten(by="pair_products")


def _band_to_group(dot: Reduction, vector: Loop, tuning: Tuning) -> list[Loop]:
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
    builder: Builder, dot: Reduction, band: list[Loop], first: Affine, count: int
) -> None:
    """Write `count` iterations of the outermost loop, whose terms are added up first."""
    outer, *inner = band
    loops = Copier(builder)
    with ExitStack() as opened:
        copy_loops(loops, inner, opened)
        points = [{**loops.indices, outer.counter: first + n} for n in range(count)]
        dot.add_to_total(builder, dot.write_terms(builder, points))
