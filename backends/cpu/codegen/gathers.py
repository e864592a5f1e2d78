"""Loads whose lanes lie anywhere in a buffer. No CPU has an instruction for narrow elements."""

from __future__ import annotations

import math

from hcl.backends.cpu.codegen import shuffles
from hcl.backends.cpu.codegen.code import Code, Form, LLVMValue, alignment, integer
from hcl.backends.cpu.codegen.plan import Plan, padded
from hcl.backends.cpu.codegen.products import by_registers
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect.affine import Affine
from hcl.dialect.ops import Predicate
from hcl.dialect.views import Buffer

PIECE = 16
"""The bytes among which one shuffle chooses."""

_MAX_ENTRIES = 256
_MAX_TABLE_BYTES = 512
_BYTE = integer(8)


def is_table(buffer: Buffer, plan: Plan) -> bool:
    """Whether `buffer` is so small that shuffles of all of it beat a load for each lane."""
    return (
        bool(plan.byte_shuffles)
        and plan.element(buffer).kind == "int"
        and 1 < math.prod(buffer.shape) <= _MAX_ENTRIES
        and plan.size(buffer) <= _MAX_TABLE_BYTES
        and not plan.may_be_short(buffer)
    )


def look_up(scope: FunctionScope, table: Buffer, position: Affine) -> LLVMValue:
    """The entry at `position` in each lane. Any position gives some entry, so no mask is needed."""
    code = scope.code
    form = scope.plan.element(table)
    size = form.bits // 8
    count = math.prod(table.shape)
    whole = code.load(scope.get(table.value), _BYTE.across(count * size))
    places = code.resize(scope.exact(position), _BYTE)
    places = code.shuffle(places, [n % scope.width for n in range(max(scope.width, PIECE))])
    planes = [_byte_of_entries(scope, whole, places, byte, size) for byte in range(size)]
    return code.bitcast(shuffles.interleaved(code, planes, scope.width), form)


def _byte_of_entries(
    scope: FunctionScope, whole: LLVMValue, places: LLVMValue, byte: int, size: int
) -> LLVMValue:
    """Shuffle each piece of the table by the low bits of `places`, and choose by the high bits."""
    code = scope.code
    count = whole.form.lanes // size
    within = code.binary("and", places, PIECE - 1)

    def among(first: int, entries: int) -> LLVMValue:
        if entries > PIECE:
            half = entries // 2
            low = among(first, half)
            if first + half >= count:
                return low
            is_high = code.compare(Predicate.NE, code.binary("and", places, half), 0)
            return code.select(is_high, among(first + half, half), low)
        piece = (min(first + n % PIECE, count - 1) for n in range(places.form.lanes))
        repeated = code.shuffle(whole, [entry * size + byte for entry in piece])
        return by_registers(scope, scope.plan.byte_shuffles, _BYTE, repeated, within)

    return among(0, padded(count))


def lane_by_lane(code: Code, start: LLVMValue, positions: LLVMValue, form: Form) -> LLVMValue:
    """The elements at `positions` from `start`, all of which must be in bounds.

    The positions pass through memory. LLVM would make 64-bit addresses of them in the vector, and
    take those out one by one.
    """
    lanes = positions.form.lanes
    position = positions.form.across(1)
    size = position.bits // 8
    spilled = code.scratch(f"positions.{lanes * size}", padded(lanes) * size)
    code.store(positions, spilled)
    gathered = LLVMValue("poison", form.across(lanes))
    for lane in range(lanes):
        place = code.offset(spilled, lane, size)
        at = code.let(position, f"load volatile {position}, {place}, align {alignment(position)}")
        element = code.load(code.offset(start, code.resize(at, integer(64)), form.bits // 8), form)
        gathered = code.let(gathered.form, f"insertelement {gathered}, {element}, i64 {lane}")
    return gathered
