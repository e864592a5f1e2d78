"""Products of narrow integers in vectors, by the instructions that the CPU has for them.

LLVM finds these by itself only if it sees both operands widened in the same block.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from hcl.backends.cpu.codegen import shuffles
from hcl.backends.cpu.codegen.code import I32, I64, Code, Form, LLVMValue, constant, integer
from hcl.backends.cpu.codegen.plan import ROLLED
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect import ops, views
from hcl.dialect.affine import variables_of
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.views import Access, Loop, Operation

I16 = integer(16, signed=True)

_LEAST_BITS = 128  # of a vector that these instructions take
_SIGN_BIT = 0x80

# By the bits of a register.
_HIGH_HALVES = {128: "x86.sse2.pmulh.w", 256: "x86.avx2.pmulh.w", 512: "x86.avx512.pmulh.w.512"}
_SUMS_OF_PAIRS = {
    128: "x86.sse2.pmadd.wd",
    256: "x86.avx2.pmadd.wd",
    512: "x86.avx512.pmaddw.d.512",
}


def fits(span: Interval, form: Form) -> bool:
    """Whether a signed integer of the width of `form` holds all of `span`."""
    return span.signed_bits <= form.bits


def _factors(scope: FunctionScope, product: Operation) -> list[LLVMValue]:
    """The two factors of a product. The first has no more lanes than the second."""
    return sorted(map(scope.get, product.operands), key=lambda factor: factor.form.lanes)


def narrow_product(scope: FunctionScope, op: Operation) -> LLVMValue | None:
    """The product `op`, if it is a vector whose operands have half the bits of its form."""
    code = scope.code
    plan = scope.plan
    form = scope.plan.form(op.result)
    few, many = _factors(scope, op)
    lanes = many.form.lanes
    half = integer(form.bits // 2, signed=True)
    if (
        form.bits not in (32, 64)
        or not plan.is_x86
        or lanes * form.bits < _LEAST_BITS
        or not all(fits(plan.ranges.of(operand), half) for operand in op.operands)
        or few.is_constant
    ):
        return None
    few, many = (code.resize(factor, half) for factor in (few, many))
    if form.bits == 32:  # of each pair of 16-bit products, the second is by zero
        padded = code.spread(code.resize(few.read_as(signed=False), I32), lanes)
        pairs = [code.bitcast(factor, I16) for factor in (code.resize(many, I32), padded)]
        return by_registers(scope, _SUMS_OF_PAIRS, I32, *pairs).read_as(form.signed)
    if few.form.lanes > 1:
        return None
    # This is loaded straight into every lane, and the multiplier ignores the upper halves.
    doubled = code.bitcast(code.spread(few, 2 * lanes), I64)
    extended = code.shift_right(code.binary("shl", doubled, 32), 32)
    return code.binary("mul", code.resize(many, I64), extended).read_as(form.signed)


def sum_of_products(scope: FunctionScope, op: Operation) -> LLVMValue | None:
    """The sum or difference `op`, if it is a vector that one dot product gives."""
    if scope.width * I32.bits < _LEAST_BITS:
        return None
    terms = list(map(views.owner, op.operands))
    if all(term.name == ops.ADD.name for term in [op, *terms]):
        quarters = [views.owner(operand) for term in terms for operand in term.operands]
        return _dot_of_bytes(scope, quarters)
    form = scope.plan.form(op.result)
    if form.bits != I32.bits or not scope.plan.is_x86:
        return None
    spans = _factor_spans(scope, terms, I16.bits)
    if spans is None or not all(fits(span, I16) for span in spans):
        return None
    rows = [_factors(scope, term) for term in terms]
    if any(few.is_constant for few, _ in rows):
        return None  # such products are often shifts, or fit 16 bits
    code = scope.code
    few, many = (_pairs(code, even, odd, scope.width) for even, odd in zip(*rows, strict=True))
    if op.name == ops.ADD.name:
        return by_registers(scope, _SUMS_OF_PAIRS, I32, few, many).read_as(form.signed)
    # The least factor has no negation, so `a * b - c * d` is taken as `a * b + c * ~d + c`.
    inverted = code.bitcast(code.binary("xor", code.bitcast(many, I32), -1 << I16.bits), I16)
    total = by_registers(scope, _SUMS_OF_PAIRS, I32, few, inverted)
    excess = code.shift_right(code.bitcast(few, I32), I16.bits)
    return code.binary("add", total, excess).read_as(form.signed)


def _factor_spans(
    scope: FunctionScope, terms: Sequence[Operation], bits: int
) -> list[Interval] | None:
    """The ranges of the first factors and of the second, if `terms` are products in vectors.

    None too if a factor may be wrong within its low `bits` bits, because no user reads them.
    """
    plan = scope.plan
    if not all(term.name == ops.MUL.name and scope.varies(term.result) for term in terms):
        return None
    sides = list(zip(*(term.operands for term in terms), strict=True))
    if any(plan.demanded.get(factor, bits) < bits for side in sides for factor in side):
        return None
    return [reduce(Interval.union, map(plan.ranges.of, side)) for side in sides]


def _dot_of_bytes(scope: FunctionScope, terms: Sequence[Operation]) -> LLVMValue | None:
    """The sum of four products of bytes, if the CPU has an instruction for it."""
    code = scope.code
    dots = scope.plan.byte_dots
    spans = _factor_spans(scope, terms, 8) if dots else None
    if spans is None or any(span.bits > 8 for span in spans):
        return None
    sides = []
    for position, span in enumerate(spans):
        byte = integer(8, signed=span.low < 0)
        sides.append([code.resize(scope.get(term.operands[position]), byte) for term in terms])
    sides.sort(key=lambda side: max(factor.form.lanes for factor in side))
    few, many = (_side_by_side(code, side, scope.width) for side in sides)
    if (total := _dot(scope, few, many)) is not None:
        return total
    # Without its sign bit's old meaning, a byte is off by the value that the bit now has.
    other = integer(8, not few.form.signed)
    offset = code.spread(constant(_SIGN_BIT, other), few.form.lanes)
    shifted = _dot(scope, code.binary("xor", offset, few), many)
    excess = _dot(scope, offset, many)
    return code.binary("sub", shifted, excess) if shifted and excess else None


def _dot(scope: FunctionScope, one: LLVMValue, other: LLVMValue) -> LLVMValue | None:
    """The dot products of two vectors of bytes, unless no instruction takes their signs."""
    unsigned_first = sorted([one, other], key=lambda factor: factor.form.signed)
    lhs, rhs = unsigned_first
    if (names := scope.plan.byte_dots.get((lhs.form.signed, rhs.form.signed))) is None:
        return None
    zeros = scope.code.spread(constant(0, I32), scope.width)
    return by_registers(scope, names, I32, zeros, lhs, rhs)


def _pairs(code: Code, even: LLVMValue, odd: LLVMValue, lanes: int) -> LLVMValue:
    """Twice `lanes` 16-bit values, from `even` and `odd` in turn."""
    if even.form != odd.form or even.form.bits != 8:
        even = code.resize(even, I16)
        odd = code.resize(odd, I16)
    return code.resize(_side_by_side(code, [even, odd], lanes), I16)


def _side_by_side(code: Code, fields: Sequence[LLVMValue], lanes: int) -> LLVMValue:
    """For each of `lanes` lanes, its value of each of `fields` in turn."""
    form = fields[0].form
    if any(field.form.lanes > 1 for field in fields):
        return shuffles.interleaved(code, code.alike(*fields), lanes)
    # As one number, neighbours in memory are loaded straight into every lane.
    word = integer(len(fields) * form.bits)
    placed = (
        code.binary("shl", code.resize(field.read_as(signed=False), word), n * form.bits)
        for n, field in enumerate(fields)
    )
    return code.bitcast(code.spread(reduce(partial(code.binary, "or"), placed), lanes), form)


def shifted_product(scope: FunctionScope, product: Operation, amount: int) -> LLVMValue | None:
    """The 16 bits from `amount` on of a product of two 16-bit values, without wider lanes."""
    code = scope.code
    few, many = _factors(scope, product)
    if not _fills_a_register(scope, product):
        return None
    # Unrolled rows share the vector, and so the work of taking it apart.
    # So do the iterations of a loop in which it stays the same.
    is_shared = ROLLED in product.parent.attributes or any(
        scope.varies(factor) and _is_invariant(factor) for factor in product.operands
    )
    parted, whole = (many, few) if is_shared else (few, many)
    parted = code.resize(parted, I16)
    whole = code.resize(whole, I16)
    # `parted` is `high * 2**amount` and a signed rest, which `low` holds in its top bits.
    low = code.binary("shl", parted, I16.bits - amount)
    upper_half = by_registers(scope, _HIGH_HALVES, I16, *code.alike(whole, low))
    if amount == I16.bits:
        return upper_half
    high = code.binary("sub", code.shift_right(parted, amount), code.shift_right(low, I16.bits - 1))
    return code.binary("add", code.binary("mul", whole, high), upper_half)


def is_unread(scope: FunctionScope, product: Operation) -> bool:
    """Whether all that use `product` are `shifted_product`s, which read only its factors."""
    users = views.users(product.result)
    are_halved = all(
        op.name == ops.SHR.name
        and op.result in scope.plan.halved
        and op.operands[1] != product.result
        for op in users
    )
    return are_halved and _fills_a_register(scope, product)


def _fills_a_register(scope: FunctionScope, product: Operation) -> bool:
    return (
        max(scope.get(factor).form.lanes for factor in product.operands) * I16.bits >= _LEAST_BITS
    )


def _is_invariant(value: Value) -> bool:
    """Whether `value` is loaded from the same place in each iteration of the loop around it."""
    load = views.owner(value)
    loop = next((op for op in views.ancestors(load) if op.name in views.FOR_OPS), None)
    if load.name != ops.LOAD.name or loop is None:
        return False
    return Loop(loop).counter not in variables_of(Access(load).indices)


def by_registers(
    scope: FunctionScope, names: Mapping[int, str], result: Form, *operands: LLVMValue
) -> LLVMValue:
    """Apply an intrinsic to each register's worth of `operands`, and join the results."""
    code = scope.code
    whole = operands[0].form.lanes * operands[0].form.bits
    bits = min(scope.plan.register_bits, max(names), whole)
    parts = []
    for first in range(0, whole, bits):
        pieces = []
        for operand in operands:
            size = operand.form.bits
            pieces.append(code.shuffle(operand, range(first // size, (first + bits) // size)))
        parts.append(code.call(f"llvm.{names[bits]}", result.across(bits // result.bits), pieces))
    return code.joined(parts)
