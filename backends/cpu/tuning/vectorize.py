"""Vectors across the iterations of a loop, however many loops lie within it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hcl.backends.cpu.codegen.plan import LANES
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.backends.cpu.tuning.loops import can_cut, copy_body, cut, is_free, loops_within
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.views import Access, Loop, Operation

_COSTLESS = (ops.CONSTANT.name, ops.INDEX.name, ops.CAST.name, *views.BUFFER_OPS)
_CACHED_BYTES = 256  # with more in each lane, several registers would overflow the first cache
_ASSUMED_TRIPS = 256  # of a loop whose bounds depend on data


def vectorize(tuning: Tuning) -> None:
    """Cut the free loop of each nest that gains most into groups, each a loop marked `LANES`.

    Each lane computes one output, so every sum keeps its order, be it saturating or of floats.
    """
    nests = loops_within(tuning.module.op)
    if chosen := [each for loop in nests for each in _Chooser(tuning).best(loop).vectors]:
        for loop, lanes in chosen:
            cut(loop, lanes, partial(_write_vector, loop))
        tuning.rewritten(by="vectorize")


def _write_vector(loop: Loop, builder: Builder, first: Affine, count: int) -> None:
    with builder.looping(f"{loop.name}.lane", 0, count, {LANES: True}) as lane:
        copy_body(builder, loop, first + lane)


@dataclass(frozen=True)
class _Choice:
    cost: float
    vectors: list[tuple[Loop, int]]


@dataclass(frozen=True)
class _Chooser:
    tuning: Tuning

    def best(self, loop: Loop) -> _Choice:
        """The cheaper of making `loop` the vector, and the best for the loops within it."""
        inner = {each.op: self.best(each) for each in loops_within(loop.op)}
        trips = self._trips(loop)
        one = _sum(loop.op, lambda op: 1, lambda each: inner[each.op].cost)
        plain = _Choice(trips * one, [each for choice in inner.values() for each in choice.vectors])
        view = LaneView(loop, self.tuning.plan)
        if trips < 2 or not can_cut(loop) or not view.is_possible():
            return plain
        per_register = self.tuning.processor.vector_bits // view.widest
        if not inner and self._is_plain_sum(view) and trips >= 2 * per_register:
            return _Choice(plain.cost / per_register, [])  # LLVM vectorises along it
        # Several registers at once hide the latency of a sum, and share the loads of scalars.
        registers = self.tuning.processor.vector_registers // 8 if inner else 2
        if loop.trip_count is None or view.private_bytes > _CACHED_BYTES:
            registers = 1
        lanes = min(registers * per_register, trips)
        cost = trips // lanes * self._vector_cost(view, lanes, per_register)
        cost += self._vector_cost(view, trips % lanes, per_register) if trips % lanes else 0
        if cost < plain.cost and is_free(loop, self.tuning):
            return _Choice(cost, [(loop, lanes)])
        return plain

    def _vector_cost(self, view: LaneView, lanes: int, per_register: int) -> float:
        own = partial(view.cost, lanes=lanes, registers=math.ceil(lanes / per_register))

        def nested(loop: Loop) -> float:
            return self._trips(loop) * _sum(loop.op, own, nested)

        return _sum(view.loop.op, own, nested)

    def _is_plain_sum(self, view: LaneView) -> bool:
        """Whether the loop only adds to accumulators that wrap, and reads consecutive elements."""
        accesses = [Access(op) for op in view.ops if op.name in (ops.LOAD.name, ops.STORE.name)]
        return all(
            view.stride(access) == 0 and access.buffer.value in self.tuning.plan.unwrapped
            if access.is_store
            else view.stride(access) in (-1, 0, 1)
            for access in accesses
        )

    def _trips(self, loop: Loop) -> int:
        trips = self.tuning.plan.ranges.trips(loop)
        return min(trips.high, max(trips.low, _ASSUMED_TRIPS))


def _sum(
    root: Operation, own: Callable[[Operation], float], nested: Callable[[Loop], float]
) -> float:
    """The cost of running the blocks of `root` once."""
    total = 1.0
    for block in views.blocks(root):
        for op in views.operations(block):
            if op.name in views.FOR_OPS:
                total += nested(Loop(op))
            elif len(op.regions):
                total += _sum(op, own, nested)
            elif op.name not in _COSTLESS:
                total += own(op)
    return total
