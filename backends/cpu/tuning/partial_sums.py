"""A reduction in vectors along its own loop, each of whose lanes keeps a part of it.

Its terms may be taken in any order. A part has few of them, so it is often narrower than the
total: a row of bytes is added up in 16-bit lanes.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass

from hcl.backends.cpu.codegen.code import holding, native_bits
from hcl.backends.cpu.codegen.plan import FOLDS, LANES, PROVED
from hcl.backends.cpu.tuning.loops import copy_loops
from hcl.backends.cpu.tuning.reductions import DOT_BITS, Reduction
from hcl.backends.cpu.tuning.sums import combine
from hcl.dialect import ops
from hcl.dialect.builder import Builder
from hcl.dialect.interval import Interval
from hcl.dialect.rewrite import Copier, erase
from hcl.dialect.types import BufferType, Type, number
from hcl.dialect.views import Loop

NEED_A_TERM = (ops.MAX, ops.MIN, ops.AND)
"""A narrow part of these starts from a value that would change the total, until it takes a term."""

_LEAST_LANES = 4  # that a dot-product instruction takes


@dataclass(frozen=True, eq=False)
class PartialSums:
    """`reduction` in vectors of `lanes` lanes.

    The loops `around` it belong to the same one, and run it at most `repeats` times. They move
    within the vectors, so that the parts are added up only once.
    """

    reduction: Reduction
    around: list[Loop]
    repeats: int
    lanes: int

    @property
    def stretches(self) -> list[tuple[int, int]]:
        """The lanes and the steps of each vector. Narrower ones take what the wider ones leave."""
        found = []
        lanes = self.lanes
        left = (self.reduction.loop.trip_count or 0) // self.reduction.terms
        while lanes >= _LEAST_LANES:
            steps, left = divmod(left, lanes)
            if steps:
                found.append((lanes, steps))
            lanes //= 2
        return found

    @property
    def rest(self) -> int:
        """The iterations that fill no vector."""
        return (self.reduction.loop.trip_count or 0) % (_LEAST_LANES * self.reduction.terms)

    def type_for(self, steps: int) -> Type:
        """The type that holds what `steps` steps add up, in each of the repeats."""
        if self.reduction.terms > 1:
            return number(True, DOT_BITS)
        span = self.reduction.span
        if self.reduction.update.operator is ops.ADD:
            span *= Interval(0, steps * self.repeats)
        form = holding(span)
        total = self.reduction.update.store.buffer.element
        return number(form.signed, min(form.bits, native_bits(total.bits)))

    def _identity(self, dtype: Type) -> int:
        """What a part starts from, so that it then holds its first term."""
        whole = Interval.of(dtype)
        ones = -1 if dtype.signed else whole.high
        identities = {ops.MAX: whole.low, ops.MIN: whole.high, ops.AND: ones}
        return identities.get(self.reduction.update.operator, 0)

    def write(self, builder: Builder) -> None:
        reduction = self.reduction
        first = 0
        for lanes, steps in self.stretches:
            self._write_vector(builder, first, lanes, steps)
            first += lanes * steps * reduction.terms
        if self.rest:
            loops = Copier(builder)
            with ExitStack() as opened:
                copy_loops(loops, self.around, opened)
                counter = opened.enter_context(builder.looping(reduction.loop.name, 0, self.rest))
                point = {**loops.indices, reduction.loop.counter: counter + first}
                reduction.add_to_total(builder, reduction.write_terms(builder, [point]))

    def _write_vector(self, builder: Builder, first: int, lanes: int, steps: int) -> None:
        loop = self.reduction.loop
        terms = self.reduction.terms
        name = self.reduction.update.store.buffer.name
        operator = self.reduction.update.operator
        narrow = self.type_for(steps)
        wide = self.type_for(steps * lanes)  # the parts are added up in this
        parts = builder.alloc(f"{name}.parts", BufferType((lanes,), wide))
        with builder.looping(f"{loop.name}.lane", 0, lanes, {LANES: True}) as lane:
            part = builder.alloc(f"{name}.part", BufferType((), narrow))
            builder.store(builder.constant(self._identity(narrow), narrow), part, [], PROVED)
            loops = Copier(builder)
            with ExitStack() as opened:
                copy_loops(loops, self.around, opened)
                step = opened.enter_context(builder.looping(loop.name, 0, steps))
                start = (step * lanes + lane) * terms + first
                points = [{**loops.indices, loop.counter: start + n} for n in range(terms)]
                combine(builder, self.reduction.write_terms(builder, points), part, [], operator)
            widened = builder.cast(builder.load(part, [], PROVED), wide)
            builder.store(widened, parts, [lane], PROVED)
        with builder.looping(f"{name}.part", 0, lanes, {FOLDS: operator.name}) as lane:
            self.reduction.add_to_total(builder, builder.load(parts, [lane], PROVED))


@dataclass(frozen=True)
class Along:
    """All the reductions of one loop, one after another, with the same loops around them."""

    sums: list[PartialSums]

    def write(self) -> None:
        first = self.sums[0]
        root = [*first.around, first.reduction.loop][0].op
        for sums in self.sums:
            sums.write(Builder.before(root))
        erase(root)
