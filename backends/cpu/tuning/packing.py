"""Copies of the slices of a tensor that the lanes of a vector work on.

A local within a vector is interleaved, so in a copy each element of all the lanes is one aligned
load, however far apart the lanes lie in the tensor.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile

from hcl.backends.cpu.codegen.layout import size_of
from hcl.backends.cpu.codegen.plan import IN_BOUNDS, ROLLED, TRANSPOSES
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.dialect import views
from hcl.dialect.affine import Affine, Variable
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.module import TOP
from hcl.dialect.rewrite import Copier
from hcl.dialect.types import BufferType
from hcl.dialect.views import Access, Buffer, Function, Loop

_MAX_BYTES = 1 << 15  # of one slice


@dataclass(frozen=True)
class Slice:
    """A box within `buffer`. Each side is one subscript that is fixed in a lane, or a range."""

    buffer: Buffer
    sides: tuple[Affine | Interval, ...]
    accesses: tuple[Access, ...]
    is_overwritten: bool  # so that it need not be copied in

    @property
    def ranges(self) -> dict[int, Interval]:
        return {n: side for n, side in enumerate(self.sides) if isinstance(side, Interval)}

    @property
    def type(self) -> BufferType:
        shape = tuple(side.high - side.low + 1 for side in self.ranges.values())
        return BufferType(shape, self.buffer.element)

    @property
    def is_written(self) -> bool:
        return any(access.is_store for access in self.accesses)

    @property
    def run(self) -> tuple[int, ...]:
        """The last extents, which make up a run of consecutive elements."""
        count = 0
        for side, extent in zip(self.sides[::-1], self.buffer.shape[::-1], strict=True):
            count += isinstance(side, Interval)
            if side != Interval(0, extent - 1):
                break
        return self.type.shape[len(self.ranges) - count :]


def slices_of(view: LaneView) -> list[Slice]:
    """The slices that could be copied: of those tensors that each lane has its own part of."""
    found = (_slice(view, buffer, accesses) for buffer, accesses in view.shared.items())
    return [each for each in found if each is not None and size_of(each.type) <= _MAX_BYTES]


def _slice(view: LaneView, buffer: Buffer, accesses: list[Access]) -> Slice | None:
    ranges, counter = view.plan.ranges, view.loop.counter
    sides: list[Affine | Interval] = []
    columns = zip(*(access.indices for access in accesses), strict=True)
    for column, extent in zip(columns, buffer.shape, strict=True):
        whole, first = Interval(0, extent - 1), column[0]
        is_fixed = len(set(column)) == 1 and not any(map(view.defines, first.variables()))
        if is_fixed and extent > 1 and ranges.span(first).within(whole):
            sides.append(first)
        elif extent == 0 or any(counter in index.variables() for index in column):
            return None
        else:
            spans = list(map(ranges.span, column))
            hull = Interval(min(span.low for span in spans), max(span.high for span in spans))
            sides.append(hull.clamped(whole))
    own = [side for side in sides if isinstance(side, Affine) and counter in side.variables()]
    if not own or not all(_is_linear(side, counter) for side in own):
        return None
    found = Slice(buffer, tuple(sides), tuple(accesses), _is_overwritten(view, sides, accesses))
    return found if not found.is_written or _is_alone(view.loop) else None


def _is_overwritten(view: LaneView, sides: list[Affine | Interval], accesses: list[Access]) -> bool:
    """Whether the only access is a store, each of whose loops runs over one side of the box."""
    store, loops = accesses[0], view.loops_around(accesses[0].op)
    between = takewhile(lambda op: op != view.loop.op, views.ancestors(store.op))
    if len(accesses) > 1 or not store.is_store or any(op.name == views.IF_OP for op in between):
        return False
    swept = {Affine.variable(loop.counter): loop.trip_count for loop in loops}
    pairs = zip(store.indices, sides, strict=True)
    lengths = [(i, side.high - side.low + 1) for i, side in pairs if isinstance(side, Interval)]
    lengths = [(index, length) for index, length in lengths if length > 1]
    return len(lengths) == len(swept) and dict(lengths) == swept


def _is_linear(index: Affine, counter: Variable) -> bool:
    return (
        counter not in (index - Affine.variable(counter) * index.terms.get(counter, 0)).variables()
    )


def _is_alone(loop: Loop) -> bool:
    """Whether no thread can write elsewhere in a slice, which is copied back as a whole."""
    *around, function = views.ancestors(loop.op)
    return Function(function).name == TOP and all(op.name not in views.FOR_OPS for op in around)


class Packer(Copier):
    """Copies the body of a vector, with the accesses to some slices sent to copies of them."""

    def __init__(self, builder: Builder, indices: dict[Value, Affine], slices: Sequence[Slice]):
        super().__init__(builder, indices)
        self._copies: dict[Buffer, tuple[Slice, Value]] = {}
        for each in slices:
            copy = builder.alloc(f"{each.buffer.name}.packed", each.type)
            self._copies[each.buffer] = each, copy
            if not each.is_overwritten:
                self._transfer(each, copy, inward=True)

    def write_back(self) -> None:
        for each, copy in self._copies.values():
            if each.is_written:
                self._transfer(each, copy, inward=False)

    def copy_access(self, access: Access, indices: list[Affine]) -> None:
        if access.buffer not in self._copies:
            return super().copy_access(access, indices)
        each, copy = self._copies[access.buffer]
        return self.redirect(access, copy, [indices[n] - at.low for n, at in each.ranges.items()])

    def _transfer(self, each: Slice, copy: Value, *, inward: bool) -> None:
        builder, shape, name = self.builder, each.type.shape, f"{each.buffer.name}.copy"
        outer, run = shape[: len(shape) - len(each.run)], each.run
        with ExitStack() as loops:
            within = [
                loops.enter_context(builder.looping(name, 0, n, {ROLLED: True})) for n in outer
            ]
            if run:
                whole = builder.looping(name, 0, math.prod(run), {TRANSPOSES: True})
                within += _unravelled(loops.enter_context(whole), run)
            offsets = dict(zip(each.ranges, within, strict=True))
            subscripts = [
                offsets[n] + side.low if isinstance(side, Interval) else self.affine(side)
                for n, side in enumerate(each.sides)
            ]
            ends = [(each.buffer.value, subscripts), (copy, within)]
            source, target = ends if inward else ends[::-1]
            builder.store(builder.load(*source, {IN_BOUNDS: True}), *target, {IN_BOUNDS: True})


def _unravelled(position: Affine, shape: Sequence[int]) -> list[Affine]:
    if len(shape) == 1:
        return [position]
    return [*_unravelled(position // shape[-1], shape[:-1]), position % shape[-1]]
