"""Loads and stores.

A local that is declared within a vector has a copy for each lane. The copies are interleaved.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

from hcl.backends.cpu.codegen import gathers, shuffles
from hcl.backends.cpu.codegen.code import (
    BIT,
    I64,
    Form,
    LLVMValue,
    alignment,
    constant,
    vector,
)
from hcl.backends.cpu.codegen.layout import REGISTER_BYTES
from hcl.backends.cpu.codegen.plan import UNIFORM, is_on_data, needs_check, padded
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect import views
from hcl.dialect.affine import Affine, Variable
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Predicate
from hcl.dialect.types import BOOL
from hcl.dialect.views import Access, Buffer, BufferKind, Operation
from hcl.passes.analysis.faults import OutOfBounds

_GATHERED_BITS = 32  # the narrowest elements that a CPU gathers by one instruction

MAX_SHUFFLED_STRIDE = 8
"""Up to this, a strided load or store is a longer plain one and a shuffle."""


def flat_index(access: Access) -> Affine:
    """The position of the element in row-major order."""
    shape = access.buffer.shape
    return Affine().plus((i, math.prod(shape[n + 1 :])) for n, i in enumerate(access.indices))


def stride(flat: Affine, counter: Variable, varies: Callable[[Variable], bool]) -> int | None:
    """By how much `flat` grows from one lane to the next, if that is a constant."""
    step = flat.terms.get(counter, 0)
    rest = flat.plus([(Affine.variable(counter), -step)])
    return None if any(map(varies, rest.variables())) else step


def load(scope: FunctionScope, op: Operation) -> None:
    access = Access(op)
    plan = scope.plan
    address, step = address_of(scope, access)
    form = plan.element(access.buffer)
    if step == 0:
        value = scope.code.load(address, form)
    else:
        value = _load_lanes(scope, access, address, step, form)
    if access.buffer.value in plan.unwrapped and access.value not in plan.demanded:
        value = scope.code.wrap(value, access.buffer.element)
    is_condition = access.buffer.element == BOOL  # which takes a byte in memory
    scope.values[access.value] = scope.code.resize(value, BIT) if is_condition else value


def _load_lanes(
    scope: FunctionScope, access: Access, address: LLVMValue, step: int | None, form: Form
) -> LLVMValue:
    """Load a vector: whole, as a longer run that is shuffled, or else under a mask."""
    lanes = scope.lanes
    code = scope.code
    assert lanes is not None
    is_private = access.buffer.value in lanes.private
    count = lanes.count
    is_safe = lanes.mask is None or scope.plan.can_speculate(access)
    if step == 1 and (is_private or (is_safe and lanes.used == count)):
        return load_run(scope, access.buffer, address, form.across(count))
    if step == 1 and is_safe and _is_cheap_in_pieces(scope, form):
        return shuffles.field_of(
            code, code.load(address, form.across(lanes.used)), 0, 1, lanes.used
        )
    if step not in (1, None) and abs(step) <= MAX_SHUFFLED_STRIDE and is_safe:
        return _load_strided(scope, access, address, step, form)
    if step is None and not is_private:
        flat = flat_index(access)
        if gathers.is_table(access.buffer, scope.plan):
            return gathers.look_up(scope, access.buffer, flat)
        if form.bits < _GATHERED_BITS and scope.plan.can_speculate(access):
            start = scope.get(access.buffer.value)
            positions = scope.exact(flat)
            if lanes.mask is not None:  # the other lanes may have loaded what is not yet written
                positions = code.select(lanes.mask, positions, 0)
            return gathers.lane_by_lane(code, start, positions, form)
    form = form.across(count)
    place, suffix, where = _masked(scope, address, step, form)
    name = f"llvm.masked.{'load' if step == 1 else 'gather'}.{suffix}"
    return code.call(name, form, [place, where, scope.idle(access.value, form)])


def load_run(scope: FunctionScope, buffer: Buffer, address: LLVMValue, form: Form) -> LLVMValue:
    """Load consecutive elements."""
    code = scope.code
    piece = form.across(_lanes_at_once(scope, buffer, form))
    places = (code.offset(address, at, form.bits // 8) for at in range(0, form.lanes, piece.lanes))
    return code.joined([code.load(place, piece) for place in places])


def store_run(scope: FunctionScope, buffer: Buffer, address: LLVMValue, value: LLVMValue) -> None:
    code = scope.code
    lanes = _lanes_at_once(scope, buffer, value.form)
    for at in range(0, value.form.lanes, lanes):
        piece = code.shuffle(value, range(at, at + lanes))
        code.store(piece, code.offset(address, at, value.form.bits // 8))


def _lanes_at_once(scope: FunctionScope, buffer: Buffer, form: Form) -> int:
    """All the lanes of `form`, or a register's if LLVM may keep a shared local in registers.

    It would take a load from the middle of a longer store bit by bit.
    """
    is_private = scope.lanes is not None and buffer.value in scope.lanes.private
    is_small = buffer.kind is BufferKind.LOCAL and scope.plan.size(buffer) <= 2 * REGISTER_BYTES
    if is_private or not is_small or form.lanes == 1 or form.lanes != padded(form.lanes):
        return form.lanes
    return min(form.lanes, scope.plan.register_bits // form.bits)


def _is_cheap_in_pieces(scope: FunctionScope, form: Form) -> bool:
    """Whether the lanes in use are better moved by a few plain loads or stores than under a mask.

    A load waits long for a masked store, and only AVX-512 has masks for narrow elements.
    """
    assert scope.lanes is not None
    used = scope.lanes.used
    return used > 1 and (used.bit_count() <= 2 or not scope.plan.has_masks(form.bits))


def _load_strided(
    scope: FunctionScope, access: Access, address: LLVMValue, step: int, form: Form
) -> LLVMValue:
    """Load the run in which the lanes lie, and pick them from it.

    LLVM splits a run of an odd length into many small loads, so whole registers are preferred.
    """
    assert scope.lanes is not None
    code = scope.code
    used = scope.lanes.used
    size = form.bits // 8
    length = abs(step) * used
    if (field := _field_within_group(scope, access, step)) is not None:
        run = code.load(code.offset(address, -field, size), form.across(length))
        return shuffles.field_of(code, run, field, step, used)
    # Nothing past the outermost lanes may be read, so the two halves of the run overlap.
    extent = length - abs(step) + 1
    half = min(padded(length) // 2, extent) if abs(step) > 1 else extent
    lowest = min(step * (used - 1), 0)
    if half < 2 or 2 * half < extent:
        half = extent
    starts = (lowest, lowest + extent - half)
    low, high = (code.load(code.offset(address, at, size), form.across(half)) for at in starts)
    places = (step * min(lane, used - 1) - lowest for lane in range(scope.width))
    return code.shuffle(low, [at if at < half else at + 2 * half - extent for at in places], high)


def _field_within_group(scope: FunctionScope, access: Access, step: int) -> int | None:
    """The place of each lane's element in a group of `step`, if the buffer holds whole groups.

    The loads of the other fields of those groups then read the same run, which LLVM loads once.
    """
    assert scope.lanes is not None
    buffer = access.buffer
    if step < 0 or buffer.value in scope.lanes.private or scope.plan.may_be_short(buffer):
        return None
    flat = flat_index(access)
    field = flat.constant % step
    touched = scope.plan.ranges.span(flat - field) + Interval(0, step - 1)
    return field if touched.within(Interval(0, math.prod(buffer.shape) - 1)) else None


def store(scope: FunctionScope, op: Operation) -> None:
    code = scope.code
    access = Access(op)
    lanes = scope.lanes
    value = code.resize(scope.get(access.value), scope.plan.element(access.buffer))
    if math.prod(access.buffer.shape) > 1 and scope.plan.is_x86:
        value = shuffles.narrowed(code, value, scope.plan.register_bits)
    address, step = address_of(scope, access)
    if lanes and step == 0 and UNIFORM in views.owner(access.buffer.value).attributes:
        lanes = None  # all lanes share this local, so it takes one scalar store
    value = code.spread(value, lanes.count if lanes else 1)
    if lanes and step == 1 and access.buffer.value in lanes.private:
        # Unlike a masked store, this lets the buffer live in registers.
        if lanes.mask and lanes.mask != lanes.private[access.buffer.value]:
            value = code.select(lanes.mask, value, code.load(address, value.form))
        code.store(value, address)
    elif lanes is None or (step == 1 and lanes.mask is None and lanes.used == lanes.count):
        store_run(scope, access.buffer, address, value)
    elif step == 1 and lanes.mask is not None and _may_blend(scope, access):
        code.store(code.select(lanes.mask, value, code.load(address, value.form)), address)
    elif step == 1 and lanes.mask is None and _is_cheap_in_pieces(scope, value.form):
        code.store(code.shuffle(value, range(lanes.used)), address)
    elif step is not None and 1 < step <= MAX_SHUFFLED_STRIDE:
        _store_strided(scope, value, address, step)
    else:
        place, suffix, where = _masked(scope, address, step, value.form)
        name = f"llvm.masked.{'store' if step == 1 else 'scatter'}.{suffix}"
        code.do(f"call void @{name}({value}, {place}, {where})")


def _may_blend(scope: FunctionScope, store: Access) -> bool:
    """Whether the lanes that are masked off may store what they find, which is often far quicker.

    Data decides which they are, so no other thread was allowed to touch their elements.
    """
    lanes = scope.lanes
    assert lanes is not None
    return (
        scope.plan.register_bits < 512
        and lanes.used == lanes.count
        and scope.plan.can_speculate(store)
        and all(is_on_data(op) for op in views.ancestors(store.op) if _masks(scope, op))
    )


def _masks(scope: FunctionScope, op: Operation) -> bool:
    return op.name == views.IF_OP and scope.varies(op.operands[0])


def _store_strided(scope: FunctionScope, value: LLVMValue, address: LLVMValue, step: int) -> None:
    """Store the run in which the lanes lie, with the elements between them masked off."""
    assert scope.lanes is not None
    code = scope.code
    count = scope.width
    places = range(step * count)
    run = code.shuffle(value, [at // step for at in places])
    place, suffix, taken = _masked(scope, address, 1, run.form)
    off = code.spread(constant(0, BIT), count)
    where = code.shuffle(taken, [count if at % step else at // step for at in places], off)
    code.do(f"call void @llvm.masked.store.{suffix}({run}, {place}, {where})")


def _masked(
    scope: FunctionScope, address: LLVMValue, step: int | None, form: Form
) -> tuple[str, str, LLVMValue]:
    """The address operand of a masked intrinsic, the end of its name, and its mask."""
    assert scope.lanes is not None
    if step not in (1, None):
        steps = vector([step * lane for lane in range(form.lanes)], I64)
        address = scope.code.offset(address, steps, form.bits // 8)
    place = f"{address.form} align {alignment(form)} {address.text}"
    return place, f"{form.suffix}.{address.form.suffix}", scope.lanes.mask or scope.lanes.live


def address_of(scope: FunctionScope, access: Access) -> tuple[LLVMValue, int | None]:
    """The address in the first lane and the stride; or the address in each lane, and None."""
    code = scope.code
    lanes = scope.lanes
    flat = flat_index(access)
    base = scope.get(access.buffer.value)
    size = scope.plan.element(access.buffer).bits // 8
    if lanes is None:
        _check(scope, access)
        return code.offset(base, scope.index(flat), size), 0
    if access.buffer.value in lanes.private:
        flat = flat * lanes.count + Affine.variable(lanes.counter)
    step = stride(flat, lanes.counter, scope.varies)
    if step is None:
        return code.offset(base, scope.exact(flat), size), None
    return code.offset(base, scope.index(flat.substitute({lanes.counter: 0})), size), step


def _check(scope: FunctionScope, access: Access) -> None:
    """Stop if a subscript is out of bounds. Read as unsigned, a negative one is too large."""
    if unproved := needs_check(access, scope.plan.ranges):
        code = scope.code
        shape = access.buffer.shape
        subscripts = [scope.exact(index) for index in access.indices]
        outside = [
            code.compare(Predicate.GE, subscripts[at].read_as(signed=False), shape[at])
            for at in unproved
        ]
        bad = reduce(partial(code.binary, "or"), outside)
        scope.stop_if(bad, OutOfBounds.of(access), access.op, subscripts)
