"""Loops that only reduce terms to some variables, and how many terms the CPU takes at once.

x86 adds two products of 16 bits in each lane. With VNNI, and on Arm, a lane adds four of bytes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hcl.backends.cpu.codegen.products import I16, fits
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import (
    accesses_in,
    loops_within,
)
from hcl.backends.cpu.tuning.sums import Update, combine, plus, updates_in
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.rewrite import Copier
from hcl.dialect.views import Loop, Operation

DOT_BITS = 32
"""Of each lane that a dot-product instruction gives."""


@dataclass(frozen=True)
class Reduction:
    """An `update` of a variable in each iteration of `loop`, by a term within `span`.

    One instruction takes as many as `terms` of those in each lane.
    """

    loop: Loop
    update: Update
    span: Interval
    terms: int

    @cached_property
    def sources(self) -> list[Operation]:
        """The statements of the loop that compute the term."""
        needed = {self.update.term}
        found = []
        for op in reversed(views.operations(self.loop.body)):
            if not needed.isdisjoint(op.results):
                found.append(op)
                needed.update(operand for inner in views.walk(op) for operand in inner.operands)
        return found[::-1]

    def write_terms(self, builder: Builder, points: Sequence[dict[Value, Affine]]) -> Value:
        """Write the term at one of `points`, or the sum of those at several as a balanced tree."""
        if len(points) > 1:
            halves = points[: len(points) // 2], points[len(points) // 2 :]
            return plus(builder, *(self.write_terms(builder, half) for half in halves))
        copier = Copier(builder, points[0])
        copier.copy_all(self.sources)
        return copier.value(self.update.term)

    def add_to_total(self, builder: Builder, term: Value) -> None:
        total = self.update.store
        combine(builder, term, total.buffer.value, total.indices, self.update.operator)


def reductions_in(loop: Loop, tuning: Tuning) -> list[Reduction]:
    """The reductions that are all that `loop` does, or else none."""
    if any(loops_within(loop.op)):
        return []
    stores = [access for access in accesses_in(loop.op) if access.is_store]
    if not all(store.op.block == loop.body and not variables_of(store.indices) for store in stores):
        return []
    return [
        Reduction(loop, update, tuning.ranges.of(update.term), _terms_to_a_lane(update, tuning))
        for update in updates_in(loop, tuning.ranges)
    ]


def _terms_to_a_lane(update: Update, tuning: Tuning) -> int:
    product = views.owner(update.term)
    if update.operator is not ops.ADD or product.name != ops.MUL.name:
        return 1
    if tuning.plan.element(update.store.buffer).bits != DOT_BITS:
        return 1
    spans = list(map(tuning.ranges.of, product.operands))
    if tuning.plan.byte_dots and all(span.bits <= 8 for span in spans):
        return 4
    return 2 if tuning.plan.is_x86 and all(fits(span, I16) for span in spans) else 1
