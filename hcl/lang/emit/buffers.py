"""The buffer of each variable within one function."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from hcl.dialect import extents, ops, storage, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.errors import DSLError, HCLError, Note
from hcl.dialect.extents import Shape, capacity
from hcl.dialect.limits import MAX_BITS, MAX_FRACS
from hcl.dialect.types import BufferType, Type, ir_type, spelling
from hcl.lang.nodes import Item, Kind, Variable

if TYPE_CHECKING:
    from hcl.lang.emit.statements import FunctionEmitter


def describe(name: str, dtype: Type, key: str | None = None) -> dict[str, object]:
    """The attributes of a buffer. One whose type the compiler derived has no declared type."""
    attributes: dict[str, object] = {views.NAME: name}
    if dtype.bits <= MAX_BITS and dtype.fracs <= MAX_FRACS:
        attributes[views.DTYPE] = spelling(dtype)
    if key not in (None, name):
        attributes[views.SCHEME_KEY] = key
    return attributes


class Buffers:
    """A tensor is allocated where it is made. Constants and state go to the function's start.

    So does a tensor that is used after the block that made it: it starts as zeros, in case that
    block never ran.
    """

    def __init__(self, function: FunctionEmitter, parameters: dict[Variable, Value]) -> None:
        self._function, self._program = function, function.program
        self._parameters = parameters
        self._values = dict(parameters)
        self._open: list[list[Variable]] = [[]]  # what each open block has declared
        self._ended: set[Variable] = set()

    def enter_block(self) -> None:
        self._open.append([])

    def leave_block(self) -> None:
        self._ended.update(self._open.pop())

    def declare(self, variable: Variable) -> None:
        builder = self._function.builder
        if variable.kind is Kind.STATE or self._is_read_only(variable):
            return  # made when it is first used
        if variable in self._parameters:  # a result, computed in place
            if len(self._open) > 1:
                self._fill(self._prologue(), self._values[variable], variable.shape)
            return
        self._ended.discard(variable)
        self._open[-1].append(variable)
        self._values[variable] = self._allocate(builder, variable)

    def find(self, variable: Variable, user: Item) -> Value:
        if variable in self._ended:
            self._ended.remove(variable)
            views.owner(self._values[variable]).move_before(self._function.start)
            self._fill(self._prologue(), self._values[variable], variable.shape)
        if variable not in self._values:
            if variable.data is None:
                raise _unavailable(variable, user)
            self._values[variable] = self._allocate(self._prologue(), variable)
        return self._values[variable]

    def _is_read_only(self, variable: Variable) -> bool:
        return variable.kind is Kind.CONSTANT and not self._program.trace.stores.get(variable)

    def _allocate(self, builder: Builder, variable: Variable) -> Value:
        dtype = self._function.types.tensor(variable).stored
        name = self._program.buffer_name(variable)
        buffer, attributes = (
            BufferType(capacity(variable.shape), ir_type(dtype)),
            describe(name, dtype, variable.key),
        )
        builder.move_to_line(variable.line)
        if variable.data is None:
            attributes[views.REDUCTION] = variable.kind is Kind.ACCUMULATOR or None
            return builder.alloc(name, buffer, attributes)
        data = _quantised(variable, variable.data, dtype)
        if variable.kind is Kind.STATE or self._is_read_only(variable):
            op = ops.STATE if variable.kind is Kind.STATE else ops.ROM
            return builder.initialised(op, name, buffer, data, attributes)
        source = self._program.unique("buffer", f"{name}_init", own=False)
        rom = builder.initialised(
            ops.ROM, source, buffer, data, describe(source, dtype, variable.key)
        )
        copy = builder.alloc(name, buffer, attributes)
        self._fill(builder, copy, variable.shape, rom)
        return copy

    def _prologue(self) -> Builder:
        """A builder that appends to the ops with which the function starts."""
        return Builder.before(self._function.start)

    def _fill(
        self, builder: Builder, buffer: Value, shape: Shape, source: Value | None = None
    ) -> None:
        """Copy `source`, or zeros, to all of `buffer`."""
        target = views.Buffer(buffer)
        indices: list[Affine] = []
        with ExitStack() as loops:
            for extent in shape:
                name = self._program.unique("loop", f"{target.name}_fill", own=False)
                end = extents.affine(extent, self._function.sizes)
                indices.append(loops.enter_context(builder.looping(name, 0, end)))
            zero = source is None
            value = builder.constant(0, target.element) if zero else builder.load(source, indices)
            builder.store(value, buffer, indices)


def _quantised(variable: Variable, data: storage.Data, dtype: Type) -> storage.Data:
    try:
        if data.size and not any(data.strides):  # one value throughout
            one = storage.encode(data[(0,) * data.ndim + (...,)], dtype, f"`{variable.name}`")
            return np.broadcast_to(one, storage.storage_shape(data.shape, dtype))
        return storage.encode(data, dtype, f"`{variable.name}`")
    except HCLError as error:
        raise type(error)(error.message, variable.line, hint=error.hint) from None


def _unavailable(variable: Variable, user: Item) -> DSLError:
    if variable.kind is Kind.PARAMETER:
        problem, hint = "is not an input of this kernel", "list it among the inputs"
    else:
        problem = "is not computed in this kernel before it is used"
        hint = "compute it within the kernel, or make it a placeholder and list it as an input"
    notes = [Note("it was made here", variable.line)]
    return DSLError(f"`{variable.name}` {problem}", user.line, hint=hint, notes=notes)
