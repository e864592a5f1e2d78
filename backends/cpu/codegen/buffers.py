"""Where each buffer lies: in a region, in LLVM's text, or on the stack."""

from __future__ import annotations

import math

from hcl.backends.cpu.codegen.code import (
    POINTER,
    LLVMValue,
)
from hcl.backends.cpu.codegen.context import Slot, slot
from hcl.backends.cpu.codegen.layout import REGISTER_BYTES, STACK_BUFFER_BYTES, STACK_BYTES
from hcl.backends.cpu.codegen.linking import Base, load_base
from hcl.backends.cpu.codegen.plan import UNIFORM
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.ops import Predicate
from hcl.dialect.views import Access, Buffer, BufferKind, Operation

_UNROLLED_ELEMENTS = 64  # loops over so few may be unrolled
_REGIONS = {
    Base.LENT: Slot.ARENA,
    Base.ARENA: Slot.ARENA,
    Base.STATE: Slot.STATE,
    Base.CONSTANTS: Slot.CONSTANTS,
}

LITERAL_BYTES = 4096
"""The most of a constant whose elements LLVM sees."""


def declare(scope: FunctionScope, op: Operation) -> None:
    """Give a buffer its address: in a region, in LLVM's text, or on the stack."""
    buffer = Buffer(op.result)
    layout = scope.translation.layout
    count = math.prod(buffer.shape)
    size = scope.plan.size(buffer)
    if buffer.kind is BufferKind.LOCAL and scope.lanes and UNIFORM not in op.attributes:
        scope.lanes.private[buffer.value] = scope.lanes.mask
        size *= scope.lanes.count
    if buffer.kind is BufferKind.STATE:
        address = _region_address(scope, Base.STATE, layout.place_state(buffer))
    elif buffer.kind is BufferKind.CONSTANT and _may_fold(buffer, size):
        address = _literal(scope, buffer)
    elif buffer.kind is BufferKind.CONSTANT:
        address = _region_address(scope, Base.CONSTANTS, layout.constants.place(buffer))
    elif (offset := scope.translation.arena.offsets.get(buffer.value)) is not None:
        address = _region_address(scope, Base.LENT, offset)
    elif count == 1 and size <= REGISTER_BYTES:
        address = scope.code.stack(size)
    elif size <= STACK_BUFFER_BYTES and layout.stack.size < STACK_BYTES:
        layout.stack.reserve(size)
        address = scope.code.stack(size)
    else:
        address = _region_address(scope, Base.ARENA, layout.arena.reserve(size))
    scope.values[buffer.value] = address


def _may_fold(table: Buffer, size: int) -> bool:
    """Whether LLVM gains by seeing a constant. If not, stages that differ only in it share code."""
    if size > LITERAL_BYTES:
        return False
    loads = (Access(op) for op in views.users(table.value) if op.name == ops.LOAD.name)
    is_picked = any(index.is_constant for load in loads for index in load.indices)
    return is_picked or math.prod(table.shape) <= _UNROLLED_ELEMENTS


def _region_address(scope: FunctionScope, base: Base, offset: int) -> LLVMValue:
    code = scope.code
    with code.at_entry():
        start = code.load(slot(code, _REGIONS[base]), POINTER)
        if scope.translation.is_fragment:
            start = code.offset(start, load_base(code, base), 1)
        return code.offset(start, offset)


def clear_if_inherited(scope: FunctionScope, local: Value, size: int) -> None:
    """Clear a large local if its bytes may hold the elements of another."""
    code = scope.code
    if local in scope.translation.arena.sharing:
        code.clear(scope.get(local), size)
    elif scope.translation.is_fragment:
        with code.when(code.compare(Predicate.NE, load_base(code, Base.IS_INHERITED), 0)):
            code.clear(scope.get(local), size)


def _literal(scope: FunctionScope, buffer: Buffer) -> LLVMValue:
    unit = scope.translation.unit
    data = buffer.data.tobytes()
    name = unit.name_for("@table", data)
    text = "".join(f"\\{byte:02X}" for byte in data)
    unit.functions[name] = f'{name} = private constant [{len(data)} x i8] c"{text}", align 64'
    return LLVMValue(name, POINTER)
