"""Copies of the slices of a tensor that the lanes of a vector work on.

A local within a vector is interleaved, so in a copy each element of all the lanes is one aligned
load, however far apart the lanes lie in the tensor.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from itertools import product, takewhile

from hcl.backends.cpu.codegen.layout import size_of
from hcl.backends.cpu.codegen.plan import PROVED, ROLLED, TRANSPOSES
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.backends.cpu.tuning.loops import is_counted
from hcl.backends.cpu.tuning.ranges import SAME_FORM, element_range, set_element_range
from hcl.dialect import views
from hcl.dialect.affine import Affine, Variable
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.module import TOP
from hcl.dialect.ops import Predicate
from hcl.dialect.rewrite import Copier
from hcl.dialect.types import BufferType, is_integer
from hcl.dialect.views import Access, Buffer, BufferKind, Function, Loop
from hcl.passes.transform.extents import guarded

_MAX_BYTES = 1 << 15  # of one slice
_FEW_ELEMENTS = 16  # of a slice whose copy can stay in registers


@dataclass(frozen=True)
class Side:
    """The `length` subscripts from `start` on. Unless `is_in_bounds`, some may lie outside."""

    start: Affine
    length: int
    is_in_bounds: bool = True


@dataclass(frozen=True)
class Slice:
    """The box within `buffer` that holds all that one lane touches of it."""

    buffer: Buffer
    sides: tuple[Side, ...]
    accesses: tuple[Access, ...]
    is_overwritten: bool  # so that it need not be copied in
    element_range: Interval | None  # what is known of them, which the copy must not lose

    @property
    def type(self) -> BufferType:
        return BufferType(tuple(side.length for side in self.sides), self.buffer.element)

    @property
    def is_written(self) -> bool:
        return any(access.is_store for access in self.accesses)

    @property
    def is_of_bounded_local(self) -> bool:
        return self.buffer.kind is BufferKind.LOCAL and bool(element_range(self.buffer.value))

    @property
    def is_small(self) -> bool:
        return math.prod(self.type.shape) <= _FEW_ELEMENTS

    @property
    def run(self) -> tuple[int, ...]:
        """The last lengths, which make up a run of consecutive elements."""
        run: list[int] = []
        if all(side.is_in_bounds for side in self.sides):
            for side, extent in zip(self.sides[::-1], self.buffer.shape[::-1], strict=True):
                run.insert(0, side.length)
                if side.length < extent:
                    break
        return tuple(run)


def slices_of(view: LaneView) -> list[Slice]:
    """The slices that could be copied: of those tensors that each lane has its own part of."""
    found = (_slice(view, buffer, accesses) for buffer, accesses in view.shared.items())
    return [part for part in found if part is not None and size_of(part.type) <= _MAX_BYTES]


def _slice(view: LaneView, buffer: Buffer, accesses: list[Access]) -> Slice | None:
    """The slice that holds `accesses`, if the lanes have different ones and may copy them."""
    counter = view.loop.counter
    sides = []
    columns = zip(*(access.indices for access in accesses), strict=True)
    for column, extent in zip(columns, buffer.shape, strict=True):
        if (side := _side(view, column, extent)) is None:
            return None
        sides.append(side)
    own = [side for side in sides if counter in side.start.terms]
    loaded = (
        access.value for access in accesses if not access.is_store and is_integer(buffer.element)
    )
    known = element_range(buffer.value) or next(map(view.plan.ranges.of, loaded), None)
    if known and 0 not in known and not all(side.is_in_bounds for side in sides):
        return None  # a lane that is masked off would load a zero, and might divide by it
    is_covered = _is_covered(view, sides, [access for access in accesses if access.is_store])
    is_overwritten = is_covered and all(access.is_store for access in accesses)
    found = Slice(buffer, tuple(sides), tuple(accesses), is_overwritten, known)
    if not found.is_written:
        return found if own else None
    are_apart = any(abs(side.start.terms[counter]) >= side.length for side in own)
    is_its_own = is_covered or _runs_on_one_thread(view.loop)
    return found if are_apart and found.run and is_its_own else None


def _side(view: LaneView, column: Sequence[Affine], extent: int) -> Side | None:
    """The side that holds the subscripts `column`."""
    ranges = view.plan.ranges
    counter = view.loop.counter
    whole = Interval(0, extent - 1)
    if extent == 0 or not all(_is_linear(index, counter) for index in column):
        return None

    def hull(indices: Iterable[Affine]) -> Interval:
        return reduce(Interval.union, map(ranges.span, indices))

    def is_outer(term: Hashable) -> bool:
        return not any(map(view.defines, Affine.variable(term).variables()))

    def outer_part(index: Affine) -> Affine:
        return Affine(0, {term: scale for term, scale in index.terms.items() if is_outer(term)})

    # If all subscripts share the part that is fixed within a lane, the side moves with that part.
    base, *others = map(outer_part, column)
    if all(other == base for other in others):
        offsets = hull(index - base for index in column)
        is_in_bounds = (ranges.span(base) + offsets).within(whole)
        if is_in_bounds or counter in base.terms:
            return Side(base + offsets.low, offsets.high - offsets.low + 1, is_in_bounds)
    if any(counter in index.terms for index in column):
        return None
    span = hull(column).clamped(whole)
    return Side(Affine(span.low), span.high - span.low + 1)


def _is_covered(view: LaneView, sides: list[Side], stores: list[Access]) -> bool:
    """Whether `stores` are sure to write every element of the box."""
    shape = [side.length for side in sides]
    written: set[tuple[Affine, ...]] = set()
    for store in stores:
        between = takewhile(lambda op: op != view.loop.op, views.ancestors(store.op))
        loops = view.loops_around(store.op)
        if any(op.name == views.IF_OP for op in between) or not all(map(is_counted, loops)):
            continue
        offsets = [index - side.start for index, side in zip(store.indices, sides, strict=True)]
        trips = {loop.counter: loop.trip_count or 0 for loop in loops}
        swept = {Affine.variable(counter): count for counter, count in trips.items()}
        lengths = [pair for pair in zip(offsets, shape, strict=True) if pair[1] > 1]
        if len(lengths) == len(swept) and dict(lengths) == swept:
            return True  # each of its loops runs over one side
        if math.prod(trips.values()) <= _FEW_ELEMENTS:
            for point in product(*map(range, trips.values())):
                counters = dict(zip(trips, point, strict=True))
                written.add(tuple(offset.substitute(counters) for offset in offsets))
    return sum(all(offset.is_constant for offset in at) for at in written) == math.prod(shape) > 0


def _is_linear(index: Affine, counter: Variable) -> bool:
    """Whether `counter` occurs in no quotient or remainder within `index`."""
    rest = index - Affine.variable(counter) * index.terms.get(counter, 0)
    return counter not in rest.variables()


def _runs_on_one_thread(loop: Loop) -> bool:
    """Whether no thread can write elsewhere in a slice, which is copied back as a whole."""
    *around, function = views.ancestors(loop.op)
    return Function(function).name == TOP and all(op.name not in views.FOR_OPS for op in around)


class PackingCopier(Copier):
    """Copies the body of a vector, with the accesses to some slices sent to copies of them."""

    def __init__(self, builder: Builder, indices: dict[Value, Affine], slices: Sequence[Slice]):
        super().__init__(builder, indices)
        self._copies: dict[Buffer, tuple[Slice, Value]] = {}
        for part in slices:
            marks = {} if part.is_of_bounded_local else {SAME_FORM: True}
            copy = builder.alloc(f"{part.buffer.name}.packed", part.type, marks)
            set_element_range(copy, part.element_range)
            self._copies[part.buffer] = part, copy
            if not part.is_overwritten:
                self._transfer(part, copy, inward=True)

    def write_back(self) -> None:
        for part, copy in self._copies.values():
            if part.is_written:
                self._transfer(part, copy, inward=False)

    def copy_access(self, access: Access, indices: list[Affine]) -> None:
        if access.buffer not in self._copies:
            return super().copy_access(access, indices)
        part, copy = self._copies[access.buffer]
        pairs = zip(indices, part.sides, strict=True)
        return self.redirect(access, copy, [i - self.affine(side.start) for i, side in pairs])

    def _transfer(self, part: Slice, copy: Value, *, inward: bool) -> None:
        """Write the loops that copy a slice into `copy`, or back out of it."""
        builder = self.builder
        shape = part.type.shape
        name = f"{part.buffer.name}.copy"
        with ExitStack() as opened:

            def counting(length: int, marks: dict[str, bool]) -> Affine:
                loop = builder.looping(name, 0, length, marks)
                return opened.enter_context(loop) if length > 1 else Affine(0)

            rolled = {} if part.is_small else {ROLLED: True}
            within = [counting(length, rolled) for length in shape[: len(shape) - len(part.run)]]
            if part.run:
                within += _unravelled(counting(math.prod(part.run), {TRANSPOSES: True}), part.run)
            subscripts = []
            tests = []
            for side, offset, extent in zip(part.sides, within, part.buffer.shape, strict=True):
                subscripts.append(index := self.affine(side.start) + offset)
                if not side.is_in_bounds:
                    tests.append(builder.compare_indices(Predicate.GE, index, 0))
                    tests.append(builder.compare_indices(Predicate.LT, index, extent))
            opened.enter_context(guarded(builder, tests))
            ends = [(part.buffer.value, subscripts), (copy, within)]
            source, target = ends if inward else ends[::-1]
            builder.store(builder.load(*source, PROVED), *target, PROVED)


def _unravelled(position: Affine, shape: Sequence[int]) -> list[Affine]:
    """The subscripts of the element at `position`, in row-major order."""
    if math.prod(shape[:-1]) == 1:
        zeros = [Affine(0) for _ in shape[:-1]]
        return [*zeros, position]
    return [*_unravelled(position // shape[-1], shape[:-1]), position % shape[-1]]
