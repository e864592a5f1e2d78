"""A sum in vectors along its own loop, each of whose lanes keeps a part of it.

The sum wraps or never overflows, so its terms may be added in any order. A part has few terms, so
it is often narrower than the total: a row of bytes is added up in 16-bit lanes.
"""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass

from hcl.backends.cpu.codegen.code import holding, native_bits
from hcl.backends.cpu.codegen.plan import ADDS_UP, IN_BOUNDS, LANES
from hcl.backends.cpu.tuning.loops import copy_loops
from hcl.backends.cpu.tuning.pairing import DOT_BITS, SumLoop
from hcl.backends.cpu.tuning.sums import add
from hcl.dialect import views
from hcl.dialect.builder import Builder
from hcl.dialect.interval import Interval
from hcl.dialect.rewrite import Copier, erase
from hcl.dialect.types import BufferType, Type, number
from hcl.dialect.views import Loop

_LEAST_LANES = 4  # that a dot-product instruction takes
_PROVED = {IN_BOUNDS: True}


@dataclass(frozen=True)
class PartialSums:
    """`sum` in vectors of `lanes` lanes.

    The loops `around` it belong to the same sum, and run it at most `repeats` times. They move
    within the vectors, so that the parts are added up only once.
    """

    sum: SumLoop
    around: list[Loop]
    repeats: int
    lanes: int

    @property
    def stretches(self) -> list[tuple[int, int]]:
        """The lanes and the steps of each vector. Narrower ones take what the wider ones leave."""
        found = []
        lanes = self.lanes
        left = (self.sum.loop.trip_count or 0) // self.sum.terms
        while lanes >= _LEAST_LANES:
            steps, left = divmod(left, lanes)
            if steps:
                found.append((lanes, steps))
            lanes //= 2
        return found

    @property
    def rest(self) -> int:
        """The iterations that fill no vector."""
        return (self.sum.loop.trip_count or 0) % (_LEAST_LANES * self.sum.terms)

    def type_for(self, steps: int) -> Type:
        """The type that holds what `steps` steps add up, in each of the repeats."""
        if self.sum.terms > 1:
            return number(True, DOT_BITS)
        form = holding(self.sum.span * Interval(0, steps * self.repeats))
        total = self.sum.update.store.buffer.element
        return number(form.signed, min(form.bits, native_bits(total.bits)))

    def write(self) -> None:
        loop = self.sum.loop
        root = [*self.around, loop][0].op
        builder = Builder.before(root)
        first = 0
        for lanes, steps in self.stretches:
            self._write_vector(builder, first, lanes, steps)
            first += lanes * steps * self.sum.terms
        if self.rest:
            copier = Copier(builder)
            with ExitStack() as opened:
                copy_loops(copier, self.around, opened)
                counter = opened.enter_context(builder.looping(loop.name, 0, self.rest))
                copier.indices[loop.counter] = counter + first
                copier.copy_all(views.operations(loop.body))
        erase(root)

    def _write_vector(self, builder: Builder, first: int, lanes: int, steps: int) -> None:
        loop = self.sum.loop
        terms = self.sum.terms
        name = self.sum.update.store.buffer.name
        narrow = self.type_for(steps)
        wide = self.type_for(steps * lanes)  # the parts are added up in this
        parts = builder.alloc(f"{name}.parts", BufferType((lanes,), wide))
        with builder.looping(f"{loop.name}.lane", 0, lanes, {LANES: True}) as lane:
            part = builder.alloc(f"{name}.part", BufferType((), narrow))
            builder.store(builder.constant(0, narrow), part, [], _PROVED)
            loops = Copier(builder)
            with ExitStack() as opened:
                copy_loops(loops, self.around, opened)
                step = opened.enter_context(builder.looping(loop.name, 0, steps))
                start = (step * lanes + lane) * terms + first
                points = [{**loops.indices, loop.counter: start + n} for n in range(terms)]
                add(builder, self.sum.write_terms(builder, points), part, [])
            widened = builder.cast(builder.load(part, [], _PROVED), wide)
            builder.store(widened, parts, [lane], _PROVED)
        with builder.looping(f"{name}.part", 0, lanes, {ADDS_UP: True}) as lane:
            self.sum.add_to_total(builder, builder.load(parts, [lane], _PROVED))
