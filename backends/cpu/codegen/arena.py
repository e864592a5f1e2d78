"""The plan of the arena: large locals share bytes if they are never alive together."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from mlir import ir

from hcl.backends.cpu.codegen.layout import aligned, size_of
from hcl.backends.cpu.codegen.plan import LANES, Plan
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.module import Module
from hcl.dialect.types import Float
from hcl.dialect.views import Access, Buffer, Direction, Loop, Operation
from hcl.passes.analysis.calls import CallGraph, callee_of
from hcl.passes.transform.base import Pass

WRITTEN_FIRST = "hcl.cpu.written_first"
"""On a local of which no element is read before it is written."""

_MIN_SHARED_BYTES = 1 << 14  # smaller buffers are not worth clearing


@dataclass
class Arena:
    """Where each large local lies.

    Range proofs take every element to be a valid one of its type, even an unwritten one. So a
    buffer that inherits another's bytes is cleared, unless it is `WRITTEN_FIRST` or holds floats.
    """

    size: int = 0
    offsets: dict[Value, int] = field(default_factory=dict)
    sharing: set[Value] = field(default_factory=set)
    """The buffers that have bytes in common with another."""
    cleared: dict[Operation, list[tuple[Value, int]]] = field(default_factory=dict)
    """The buffers, with their bytes, to clear before each op if they have inherited those."""


@dataclass(frozen=True, eq=False)
class _Lifetime:
    """A local, and the times of its first and last use on the `_Timeline`."""

    buffer: Buffer
    size: int
    first_user: Operation
    start: int
    end: int


def plan_arena(module: Module, plan: Plan) -> Arena:
    """Place the largest buffers first, each at the lowest offset that is unused all its life."""
    lifetimes = _Timeline(module, plan).lifetimes
    alive_with = _alive_together(lifetimes)
    places: dict[_Lifetime, tuple[int, int]] = {}
    for life in sorted(lifetimes, key=lambda life: -life.size):
        taken = [places[other] for other in alive_with[life] if other in places]
        offset = _first_fit(life.size, taken)
        places[life] = offset, offset + life.size
    arena = Arena(sharing={life.buffer.value for life in _sharing_bytes(places)})
    for life, (offset, end) in places.items():
        local = life.buffer.value
        arena.offsets[local] = offset
        arena.size = max(arena.size, end)
        is_safe = isinstance(life.buffer.element, Float) or views.attribute(local, WRITTEN_FIRST)
        if not is_safe and views.users(local):
            arena.cleared.setdefault(life.first_user, []).append((local, life.size))
    return arena


def _alive_together(lifetimes: list[_Lifetime]) -> dict[_Lifetime, list[_Lifetime]]:
    """For each lifetime, the others that overlap it."""
    overlaps: dict[_Lifetime, list[_Lifetime]] = {}
    alive: list[_Lifetime] = []
    for life in sorted(lifetimes, key=lambda life: life.start):
        alive = [other for other in alive if other.end >= life.start]
        overlaps[life] = alive.copy()
        for other in alive:
            overlaps[other].append(life)
        alive.append(life)
    return overlaps


def _first_fit(size: int, taken: list[tuple[int, int]]) -> int:
    """The lowest offset of `size` bytes that lie in none of the ranges `taken`."""
    offset = 0
    for start, end in sorted(taken):
        if start < offset + size:
            offset = max(offset, end)
    return offset


def _sharing_bytes(places: dict[_Lifetime, tuple[int, int]]) -> Iterator[_Lifetime]:
    """Those whose range of bytes overlaps another. Some come more than once."""
    furthest = None  # of those so far, the one that ends last
    for life in sorted(places, key=places.__getitem__):
        start, end = places[life]
        if furthest is not None and start < places[furthest][1]:
            yield from (furthest, life)
        if furthest is None or end > places[furthest][1]:
            furthest = life


class _Timeline:
    """Numbers the ops in the order that they run, through each function that is called once."""

    def __init__(self, module: Module, plan: Plan) -> None:
        self.lifetimes: list[_Lifetime] = []
        self._calls = CallGraph(module)
        self._sizes = {
            op.result: aligned(size)
            for op in views.walk(module.op, ops.ALLOC.name)
            if (size := plan.size(Buffer(op.result))) >= _MIN_SHARED_BYTES
        }
        self._clock = itertools.count()
        if self._sizes:
            self._visit(module.top.body)

    def _visit(self, block: ir.Block) -> None:
        spans: dict[Operation, tuple[int, int]] = {}
        for op in views.operations(block):
            start = next(self._clock)
            for inner in self._entered(op):
                self._visit(inner)
            spans[op] = start, next(self._clock)
        for op in spans:
            if op.name == ops.ALLOC.name and op.result in self._sizes:
                users = sorted(users_in_block(op.result), key=spans.__getitem__) or [op]
                start = spans[users[0]][0]
                end = spans[users[-1]][1]
                self.lifetimes.append(
                    _Lifetime(Buffer(op.result), self._sizes[op.result], users[0], start, end)
                )

    def _entered(self, op: Operation) -> list[ir.Block]:
        """The blocks that `op` runs, if their locals can be placed on the timeline."""
        if op.name != views.CALL_OP:
            return [] if LANES in op.attributes else views.blocks(op)
        callee = self._calls.callee(op)
        return [callee.body] if len(self._calls.calls_to(callee.name)) == 1 else []


def users_in_block(local: Value) -> dict[Operation, list[Operation]]:
    """The ops beside a local's declaration that hold uses of it, and those uses."""
    home = views.owner(local).block
    found = defaultdict(list)
    for use in views.users(local):
        found[views.holder_in(home, use)].append(use)
    return found


class MarkWrittenFirst(Pass):
    """Mark each large local that its first user plainly fills. It runs before loops are tuned."""

    name: ClassVar[str] = "mark-written-first"

    def apply(self, module: Module) -> None:
        for op in views.walk(module.op, ops.ALLOC.name):
            is_large = size_of(Buffer(op.result).type) >= _MIN_SHARED_BYTES
            if is_large and is_filled_first(op.result):
                views.set_attributes(op, {WRITTEN_FIRST: True})


def is_filled_first(local: Value) -> bool:
    """Whether the first statement that uses `local` plainly writes all of it, and reads none."""
    users = users_in_block(local)
    first = users[views.in_program_order(users)[0]] if users else []
    return len(first) == 1 and _fills(first[0], views.owner(local))


def _fills(use: Operation, local: Operation) -> bool:
    """Whether `use` writes all of a local: as an output of a call, or a loop for each dimension."""
    around = set(views.ancestors(local))
    between = [op for op in views.ancestors(use) if op not in around and op.name != views.STAGE_OP]
    if use.name == views.CALL_OP:
        parameter = callee_of(use).parameters[list(use.operands).index(local.result)]
        return not between and Buffer(parameter).direction is Direction.OUT
    if use.name != ops.STORE.name or any(op.name not in views.FOR_OPS for op in between):
        return False
    store = Access(use)
    loops = [Loop(op) for op in between]
    sweeps = {Affine.variable(loop.counter): loop.trip_count for loop in loops}
    pairs = zip(store.indices, store.buffer.shape, strict=True)
    sides = [(index, extent) for index, extent in pairs if index != 0 or extent != 1]
    return (
        len(sides) == len(loops)
        and dict(sides) == sweeps
        and all(loop.lower == (Affine(0),) for loop in loops)
        and not any(views.walk(op, ops.BREAK.name) for op in between)
    )
