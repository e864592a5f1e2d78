"""Streaming a tensor whose stage works on one small block of it after another.

    for n in range(64):                     for n in range(64):
        y[n] = x[n, 0] * x[n, 1]     ->         x_block = the next two elements of the port
                                                y[n] = x_block[0] * x_block[1]

Within a block, the stage may use the elements in any order, several times, under any condition, or
not at all. The elements of an input that lie between blocks are dropped, as a crop needs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from hcl.dialect import views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.directives import Pipeline, Unroll
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.views import Access, Function, Operation
from hcl.passes.analysis.conditions import TRUE, less
from hcl.passes.analysis.nest import Reference
from hcl.passes.analysis.scope import Level, Scope
from hcl.passes.analysis.sequences import numbering
from hcl.passes.ports import words
from hcl.passes.ports.gearbox import Gearbox, Run, element_registers
from hcl.passes.ports.layout import MAX_STREAM_WORD, Port
from hcl.passes.transform.tensors import redirect

# A block is registers. Where no pipeline unrolls its accesses, each needs a multiplexer over them.
_MAX_ELEMENTS = 16
_MAX_ELEMENTS_IN_PIPELINE = MAX_STREAM_WORD


@dataclass(frozen=True)
class _Gap:
    """`count` elements that nothing reads. They pass just before `op`, or just after it."""

    op: Operation
    is_before: bool
    first: Affine
    count: int


@dataclass(frozen=True)
class Blocks:
    """Each time that the ops from `first` to `last` run, they use the next `run` of a tensor."""

    first: Operation
    last: Operation
    run: Run
    accesses: Sequence[Reference]
    gaps: Sequence[_Gap]

    @staticmethod
    def of(port: Port, accesses: Sequence[Reference], tries: int | None = None) -> Blocks | None:
        """The smallest blocks that hold all the `accesses` to a tensor, if there are any.

        A block is never part of an unrolled loop. With `tries`, only so many loops around the
        accesses are tried, from the inside out.
        """
        if not accesses or any(access.is_in_call for access in accesses):
            return None
        if port.extents or not port.count:
            return None
        innermost = None
        for first, last in enclosing_statements([access.op for access in accesses]):
            scope = Scope.around(first)
            if any(loop.is_unrolled for loop in scope.loops):
                continue
            innermost = len(scope.loops) if innermost is None else innermost
            if tries is not None and len(scope.loops) <= innermost - tries:
                break
            if (blocks := _blocks_at(first, last, port, accesses)) is not None:
                return blocks
        return None

    def stream(self, function: Function, port: Port, wire: Value) -> None:
        """Have the accesses use registers, which are filled from `wire` or emptied to it."""
        gearbox = Gearbox(function.body, port, wire)
        builder = Builder.before(self.first)
        block = element_registers(builder, port, "block", self.run.size)
        if port.is_read:
            for offset, run in _by_words(builder, self.run, port.lanes):
                gearbox.take(builder, run, partial(_store, builder, block, offset))
        else:
            builder = Builder.after(self.last)
            for offset, run in _by_words(builder, self.run, port.lanes):
                gearbox.give(builder, run, partial(_load, builder, block, offset))
            gearbox.finish(Builder.at_end(function.body))
        for gap in self.gaps:
            beside = Builder.before(gap.op) if gap.is_before else Builder.after(gap.op)
            gearbox.skip(beside, gap.first, gap.count)
        for access in self.accesses:
            place = words.position(access.indices, port.shape) - self.run.first
            redirect(Access(access.op), block, [place if self.run.size > 1 else Affine()])


def _store(builder: Builder, block: Value, offset: Affine, place: Affine, element: Value) -> None:
    builder.store(element, block, [offset + place])


def _load(builder: Builder, block: Value, offset: Affine, place: Affine) -> Value:
    return builder.load(block, [offset + place])


def _by_words(builder: Builder, whole: Run, lanes: int) -> Iterator[tuple[Affine, Run]]:
    """Build for each part of `whole` that is at most a word long. Yields its offset, and it."""

    def part(offset: Affine, size: int) -> tuple[Affine, Run]:
        room = None if whole.room is None else whole.room - offset
        return offset, Run(whole.first + offset, size, room)

    full, rest = divmod(whole.size, lanes)
    if full:
        with words.counting(builder, "beat", full, Unroll()) as beat:
            yield part(beat * lanes, lanes)
    if rest:
        yield part(Affine(full * lanes), rest)


def enclosing_statements(ops: Sequence[Operation]) -> Iterator[tuple[Operation, Operation]]:
    """The first and the last op that hold `ops`, for each block around them all, inside out."""
    for first in [ops[0], *views.ancestors(ops[0])][:-1]:
        holders = [views.holder_in(first.block, op) for op in ops]
        if all(holder is not None for holder in holders):
            yield first, holders[-1]


def _blocks_at(
    first: Operation, last: Operation, port: Port, accesses: Sequence[Reference]
) -> Blocks | None:
    """The blocks that the ops from `first` to `last` use, if they follow each other."""
    scope = Scope.around(first)
    if numbering(scope) is None:
        return None
    lead = words.position(accesses[0].indices, port.shape)
    steps = list(_steps(scope, lead))
    size = steps[-1].stride if steps else port.count
    is_pipelined = any(Pipeline.on(loop.op) for loop in scope.loops)
    most = _MAX_ELEMENTS_IN_PIPELINE if is_pipelined else max(_MAX_ELEMENTS, port.lanes)
    if size > most or any(step.stride < 1 for step in steps):
        return None
    if not steps and size > port.lanes:
        return None  # that is a copy of it all
    moved = sum((step.offset for step in steps), Affine())
    places = [words.position(access.indices, port.shape) - moved for access in accesses]
    spans = [access.scope.extremes(place) for access, place in zip(accesses, places, strict=True)]
    if not any(spans):
        return None
    used = reduce(Interval.union, filter(None, spans))
    start = used.low // size * size
    if used.high >= start + size:
        start = used.low
    if start < 0 or used.high >= start + size:
        return None
    if (laid := _lay_out(steps, start, size, port)) is None:
        return None
    gaps, room = laid
    if gaps and (port.is_written or scope.guard != TRUE):
        return None
    for access, place in zip(accesses, places, strict=True):
        if room is not None and not access.scope.implies(less(place - start, room)):
            return None
    return Blocks(first, last, Run(moved + start, size, room), accesses, gaps)


@dataclass(frozen=True)
class _Step:
    """A loop that moves the block by `stride` elements, `count` times, from its `low` counter."""

    loop: Level
    low: int
    count: int
    stride: int

    @property
    def offset(self) -> Affine:
        return (self.loop.index - self.low) * self.stride


def _steps(scope: Scope, position: Affine) -> Iterator[_Step]:
    """The loops of `scope` that run more than once, each with its stride in `position`."""
    for loop in scope.loops:
        span = scope.extremes(loop.index)
        if span is not None and not span.is_point:
            count = span.high - span.low + 1
            yield _Step(loop, span.low, count, position.terms.get(loop.counter, 0))


def _lay_out(
    steps: Sequence[_Step], start: int, size: int, port: Port
) -> tuple[list[_Gap], Affine | None] | None:
    """The gaps around each loop, and the room for a block if the last of a row is cut short.

    Each run of a loop must lie within one stride of the loop around it. Otherwise this is None.
    """
    gaps = []
    room = None
    origin = Affine()
    extent = port.count
    for step in steps:
        is_innermost = step is steps[-1]
        before = start if is_innermost else start // step.stride * step.stride
        after = extent - before - step.count * step.stride
        if after <= (-size if is_innermost else -1):
            return None
        if after < 0:
            room = extent - before - step.offset
        for is_before, offset, count in ((True, 0, before), (False, extent - after, after)):
            if count > 0:
                gaps.append(_Gap(step.loop.op, is_before, origin + offset, count))
        origin += step.offset + before
        extent = step.stride
        start -= before
    if not all((gap.first % port.lanes).is_constant for gap in gaps):
        return None
    return gaps, room
