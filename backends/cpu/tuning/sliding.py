"""Shift registers as windows that slide along a longer buffer, so that no element moves.

    for n:                              for n: line[n + 2] = x[n]
        for k in range(2):              for n: use(line[n], line[n + 1], line[n + 2])
            w[k] = w[k + 1]     ->
        w[2] = x[n]
        use(w[0], w[1], w[2])

The shift made each iteration wait for the last. Both new loops can be vectors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

from hcl.backends.cpu.codegen.layout import aligned, size_of
from hcl.backends.cpu.codegen.plan import PROVED
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import (
    accesses_in,
    are_nested,
    can_fault_or_print,
    in_groups,
    is_counted,
)
from hcl.dialect import ops, storage, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.rewrite import Copier, erase
from hcl.dialect.types import BufferType
from hcl.dialect.views import Access, Buffer, Loop, Operation

_LINE_BYTES = 1 << 14  # a longer loop goes in stretches, which stay in the first cache
_MIN_STRETCH = 128


def slide_windows(tuning: Tuning) -> None:
    loops = map(Loop, views.walk(tuning.module.op, *views.FOR_OPS))
    windows: list[_Window] = []
    for window in filter(None, map(_window_shifted_by, loops)):
        is_apart = not any(are_nested(window.loop, other.loop) for other in windows)
        if is_apart and window.can_slide() and not can_fault_or_print(window.loop.op, tuning):
            windows.append(window)
    for window in windows:
        window.slide()
    if windows:
        tuning.rewritten(by="slide_windows")


@dataclass(frozen=True)
class _Window:
    """Each iteration of `loop` shifts all of `buffer`, by the loop `shift` within it."""

    buffer: Buffer
    dimension: int
    shift: Loop
    loop: Loop
    is_rising: bool  # elements move to higher subscripts, so the newest is the first

    @property
    def parts(self) -> tuple[list[Operation], list[Operation]]:
        """The statements that fill the window, and those that read it."""
        body = views.operations(self.loop.body)
        stores = (n for n, op in enumerate(body) if any(map(self._is_store, accesses_in(op))))
        cut = max(stores) + 1
        return body[:cut], body[cut:]

    def _is_store(self, access: Access) -> bool:
        return access.is_store and access.buffer == self.buffer

    def can_slide(self) -> bool:
        return (
            size_of(self.buffer.type) <= _LINE_BYTES
            and self._is_shifted_and_fed()
            and self._can_be_distributed()
        )

    def _is_shifted_and_fed(self) -> bool:
        """Whether the window is written only by the shift, and by one store of the new element."""
        filling, _ = self.parts
        own = [access for access in _accesses(filling) if access.buffer == self.buffer]
        if len(own) != 3 or own[:2] != accesses_in(self.shift.op):
            return False
        _, shifting, feeding = own
        newest = {self.shift.counter: self.buffer.shape[self.dimension] - 1}
        return (
            feeding.is_store
            and feeding.op.block == self.shift.op.block
            and list(feeding.indices) == [index.substitute(newest) for index in shifting.indices]
        )

    def _can_be_distributed(self) -> bool:
        """Whether the two parts may become two loops, because only the window passes between."""
        filling, reading = self.parts
        early = _accesses(filling)
        late = _accesses(reading)
        common = {access.buffer for access in early} & {access.buffer for access in late}
        common.discard(self.buffer)
        made = {r for op in _ops(filling) if op.name != ops.CONSTANT.name for r in op.results}
        return (
            not any(access.is_store and access.buffer in common for access in early + late)
            and all(made.isdisjoint(op.operands) for op in _ops(reading))
            and all(op.name != views.CALL_OP for op in _ops(filling + reading))
        )

    def slide(self) -> None:
        builder = Builder.before(self.loop.op)
        step_bytes = size_of(self.buffer.type) // self.buffer.shape[self.dimension]
        stretch = max(_LINE_BYTES // step_bytes // _MIN_STRETCH, 1) * _MIN_STRETCH
        in_groups(builder, self.loop, stretch, partial(self._write_stretch, builder))
        erase(self.loop.op)

    def _write_stretch(self, builder: Builder, first: Affine, count: int) -> None:
        """Write `count` iterations on a line, into which the window is copied and out again."""
        shape = list(self.buffer.shape)
        shape[self.dimension] = self._aligned(shape[self.dimension]) + self._aligned(count)
        name = f"{self.buffer.name}.line"
        element = self.buffer.element
        line = builder.alloc(name, BufferType(tuple(shape), element))
        self._copy(builder, line, 0, inward=True)
        filling, reading = self.parts
        constants = [op for op in filling if op.name == ops.CONSTANT.name]
        for part in (filling, constants + reading):
            with builder.looping(self.loop.name, 0, count) as step:
                _SlidingCopier(builder, self, line, first, step).copy_all(part)
        self._copy(builder, line, count, inward=False)

    def _aligned(self, steps: int) -> int:
        """`steps`, rounded up to whole cache lines if they are consecutive elements.

        A vector that is stored across two cache lines takes twice as long.
        """
        if self.dimension < len(self.buffer.shape) - 1:
            return steps
        size = storage.element_bytes(self.buffer.element)
        return aligned(steps * size) // size

    def _copy(self, builder: Builder, line: Value, steps: int, *, inward: bool) -> None:
        with builder.sweeping(f"{self.buffer.name}.copy", self.buffer.shape) as indices:
            ends = [(self.buffer.value, indices), (line, self.moved(indices, steps))]
            source, target = ends if inward else ends[::-1]
            builder.store(builder.load(*source, PROVED), *target, PROVED)

    def moved(self, indices: list[Affine], steps: Affine | int) -> list[Affine]:
        """Where an element of the window lies after `steps`. The line is in order of arrival."""
        moved = list(indices)
        extent = self.buffer.shape[self.dimension]
        own = indices[self.dimension]
        place = extent - 1 - own if self.is_rising else own
        moved[self.dimension] = place + steps + (self._aligned(extent) - extent)
        return moved


def _ops(statements: list[Operation]) -> list[Operation]:
    return [op for statement in statements for op in views.walk(statement)]


def _accesses(statements: list[Operation]) -> list[Access]:
    return [access for statement in statements for access in accesses_in(statement)]


def _window_shifted_by(shift: Loop) -> _Window | None:
    """The window that `shift` and the loops around it move as a whole, if that is what they do."""
    body = views.operations(shift.body)
    if [op.name for op in body] != [ops.LOAD.name, ops.STORE.name] or not is_counted(shift):
        return None
    load, store = map(Access, body)
    if load.buffer != store.buffer or load.value != store.value:
        return None
    if (dimension := _shifted_dimension(shift, load, store)) is None:
        return None
    loop = _loop_around_sweep(shift, store, dimension)
    if loop is None or loop.op in views.ancestors(views.owner(store.buffer.value)):
        return None
    is_rising = store.indices[dimension] != Affine.variable(shift.counter)
    return _Window(store.buffer, dimension, shift, loop, is_rising)


def _shifted_dimension(shift: Loop, load: Access, store: Access) -> int | None:
    """The dimension along which `shift` moves every element by one place, if there is one."""
    counter = Affine.variable(shift.counter)
    for dimension, extent in enumerate(store.buffer.shape):
        if store.indices[dimension] in (counter, extent - 1 - counter):
            source = list(store.indices)
            source[dimension] = source[dimension].substitute({shift.counter: counter + 1})
            is_shift = list(load.indices) == source and shift.trip_count == extent - 1
            return dimension if is_shift else None
    return None


def _loop_around_sweep(shift: Loop, store: Access, dimension: int) -> Loop | None:
    """The loop around those that run `shift` over all of the window's other dimensions."""
    shape = store.buffer.shape
    pairs = enumerate(zip(store.indices, shape, strict=True))
    unswept = [(index, extent) for n, (index, extent) in pairs if n != dimension and index != 0]
    if math.prod(extent for _, extent in unswept) * shape[dimension] < math.prod(shape):
        return None  # a subscript of 0 leaves out the rest of its dimension
    parent = shift.op.parent.operation
    while parent.name in views.FOR_OPS and is_counted(loop := Loop(parent)):
        if not unswept:
            return loop
        swept = (Affine.variable(loop.counter), loop.trip_count)
        if swept not in unswept:
            return None
        unswept.remove(swept)
        parent = parent.parent.operation
    return None


class _SlidingCopier(Copier):
    """Copies one iteration without its shift, and with the window's accesses sent to the line."""

    def __init__(self, builder: Builder, window: _Window, line: Value, first: Affine, step: Affine):
        super().__init__(builder, {window.loop.counter: first + step})
        self._window = window
        self._line = line
        self._step = step

    def copy_loop(self, loop: Loop) -> None:
        if loop != self._window.shift:
            super().copy_loop(loop)

    def copy_access(self, access: Access, indices: list[Affine]) -> None:
        if access.buffer != self._window.buffer:
            return super().copy_access(access, indices)
        return self.redirect(access, self._line, self._window.moved(indices, self._step + 1))
