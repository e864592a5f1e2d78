"""Buffers, loads and stores."""

from __future__ import annotations

from functools import partial, reduce

from hcl.backends.cpu.codegen.code import POINTER, Form, Held, integer
from hcl.backends.cpu.codegen.context import Slot, slot
from hcl.backends.cpu.codegen.layout import STACK_BUFFER_BYTES, STACK_BYTES, size_of
from hcl.backends.cpu.codegen.scope import Scope
from hcl.dialect import storage
from hcl.dialect.affine import Affine
from hcl.dialect.ops import Predicate
from hcl.dialect.types import Float, Type
from hcl.dialect.views import Access, Buffer, BufferKind, Operation
from hcl.passes.analysis.faults import OutOfBounds

_LITERAL_BYTES = 4096  # LLVM sees the elements of a constant this small, and can fold them


def stored_form(dtype: Type) -> Form:
    if isinstance(dtype, Float):
        return Form.of(dtype)
    return integer(8 * storage.element_bytes(dtype), dtype.signed)


def declare(scope: Scope, op: Operation) -> None:
    buffer, layout = Buffer(op.result), scope.translation.layout
    size = size_of(buffer.type)
    if buffer.kind is BufferKind.STATE:
        address = _within(scope, Slot.STATE, layout.state.place(buffer))
    elif buffer.kind is BufferKind.CONSTANT and size <= _LITERAL_BYTES:
        address = _literal(scope, buffer)
    elif buffer.kind is BufferKind.CONSTANT:
        address = _within(scope, Slot.CONSTANTS, layout.constants.place(buffer))
    elif size <= 64 or (size <= STACK_BUFFER_BYTES and layout.stack.size < STACK_BYTES):
        layout.stack.reserve(size if size > 64 else 0)
        address = scope.code.stack(size)
    else:
        address = _within(scope, Slot.ARENA, layout.arena.reserve(size))
    scope.values[buffer.value] = address


def _within(scope: Scope, region: Slot, offset: int) -> Held:
    code = scope.code
    with code.at_entry():
        return code.offset(code.load(slot(code, region), POINTER), offset)


def _literal(scope: Scope, buffer: Buffer) -> Held:
    unit, data = scope.translation.unit, buffer.data.tobytes()
    name, text = f"@table.{len(unit.functions)}", "".join(f"\\{byte:02X}" for byte in data)
    unit.functions[name] = f'{name} = private constant [{len(data)} x i8] c"{text}", align 64'
    return Held(name, POINTER)


def load(scope: Scope, op: Operation) -> None:
    access = Access(op)
    element = scope.code.load(_address(scope, access), stored_form(access.buffer.element))
    scope.values[access.value] = scope.code.resize(element, scope.plan.form(access.value))


def store(scope: Scope, op: Operation) -> None:
    access = Access(op)
    element = scope.code.resize(scope.get(access.value), stored_form(access.buffer.element))
    scope.code.store(element, _address(scope, access))


def _address(scope: Scope, access: Access) -> Held:
    _check(scope, access)
    buffer, flat = access.buffer, Affine()
    for index, extent in zip(access.indices, buffer.shape, strict=True):
        flat = flat * extent + index
    size = storage.element_bytes(buffer.element)
    return scope.code.offset(scope.get(buffer.value), scope.index(flat), size)


def _check(scope: Scope, access: Access) -> None:
    if unproved := scope.plan.unproved(access):
        code, shape = scope.code, access.buffer.shape
        subscripts = [scope.exact(index) for index in access.indices]
        outside = [
            code.compare(Predicate.GE, subscripts[at].read_as(signed=False), shape[at])
            for at in unproved
        ]
        bad = reduce(partial(code.binary, "or"), outside)
        scope.stop_if(bad, OutOfBounds.of(access), access.op, subscripts)
