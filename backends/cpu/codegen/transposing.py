"""A loop that copies a run of elements for each lane, written as whole rows and shuffles."""

from __future__ import annotations

from hcl.backends.cpu.codegen import memory, shuffles
from hcl.backends.cpu.codegen.code import I64, Code, Form, LLVMValue, constant
from hcl.backends.cpu.codegen.plan import padded
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect import ops, views
from hcl.dialect.views import Access, Buffer, Loop

_ROW_BITS = 128  # shuffles within so many bits are the cheapest
_LEAST_TILED_STRIDE = 5  # lanes that lie closer are copied faster by strided loads and stores
_LINE_BITS = 512  # rows far apart evict each other, so a line of the cache is visited only once


def tile_side(element: Form, lanes: int, run: int, step: int | None) -> int:
    """The side of the square tiles in which `lanes` runs, `step` apart, are transposed, or 1."""
    if step is None or abs(step) < _LEAST_TILED_STRIDE:
        return 1
    return min(_ROW_BITS // element.bits, padded(lanes), _floor_power_of_two(run))


def is_dense(step: int | None, run: int) -> bool:
    """Whether the runs of the lanes lie end to end, and are short enough to be shuffled as one."""
    return step == run and run <= memory.MAX_SHUFFLED_STRIDE


def copy_rows(scope: FunctionScope, loop: Loop) -> bool:
    """Write a loop marked `TRANSPOSES` by shuffles, unless it is better left as it is."""
    code = scope.code
    lanes = scope.lanes
    trips = loop.trip_count
    assert lanes is not None and trips is not None
    load, store = map(Access, views.walk(loop.op, ops.LOAD.name, ops.STORE.name))
    is_inward = store.buffer.value in lanes.private
    shared, own = (load, store) if is_inward else (store, load)
    form = scope.plan.element(shared.buffer)
    step = memory.stride(memory.flat_index(shared), lanes.counter, scope.varies)
    is_alike = own.buffer.value in lanes.private and form == scope.plan.element(own.buffer)
    must_wrap = load.buffer.value in scope.plan.unwrapped
    if must_wrap or step is None or step == 1 or not is_alike:
        return False
    if is_dense(step, trips):
        scope.values[loop.counter] = constant(0, I64)
        first, start = (memory.address_of(scope, access)[0] for access in (shared, own))
        _copy_dense(scope, shared.buffer, first, start, trips, inward=is_inward)
        return True
    if (side := tile_side(form, lanes.used, trips, step)) < 2:
        return False
    width = min(_LINE_BITS // form.bits, _floor_power_of_two(trips))
    size = form.bits // 8
    zero = constant(0, I64)
    last = lanes.used - 1
    # Idle lanes may keep their zeros only if those are in range, for later ops rely on that.
    fills_idle = is_inward and form.kind == "int" and 0 not in scope.plan.ranges.of(load.value)
    filled = constant(lanes.count if fills_idle else lanes.used, I64)
    with code.counting(zero, constant(trips, I64), width, rolled=True) as counter:
        scope.values[loop.counter] = code.extreme("min", counter, trips - width)  # may overlap
        first, start = (memory.address_of(scope, access)[0] for access in (shared, own))
        with code.counting(zero, filled, side, rolled=True) as lane:
            numbers = (code.extreme("min", code.binary("add", lane, n), last) for n in range(side))
            rows = [code.offset(first, code.binary("mul", n, step), size) for n in numbers]
            corner = code.offset(start, lane, size)
            columns = [code.offset(corner, n * lanes.count, size) for n in range(width)]
            transfer = _read_rows if is_inward else _write_rows
            transfer(code, form, rows, columns)
    return True


def _copy_dense(
    scope: FunctionScope,
    buffer: Buffer,
    rows: LLVMValue,
    copy: LLVMValue,
    run: int,
    *,
    inward: bool,
) -> None:
    """Copy the runs of all lanes, which lie end to end at `rows`, by one load or store."""
    assert scope.lanes is not None
    code = scope.code
    used = scope.lanes.used
    form = scope.plan.element(buffer)
    columns = [code.offset(copy, n * scope.width, form.bits // 8) for n in range(run)]
    if inward:
        whole = memory.load_run(scope, buffer, rows, form.across(run * used))
        for n, column in enumerate(columns):
            code.store(shuffles.widened_field_of(code, whole, n, run, used), column)
    else:
        fields = [code.load(column, form.across(scope.width)) for column in columns]
        memory.store_run(scope, buffer, rows, shuffles.interleaved(code, fields, used))


def _floor_power_of_two(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _read_rows(code: Code, form: Form, rows: list[LLVMValue], columns: list[LLVMValue]) -> None:
    side = len(rows)
    tiles = _transposed(code, [code.load(row, form.across(len(columns))) for row in rows])
    for n, column in enumerate(columns):
        tile = n // side * side
        code.store(code.shuffle(tiles[n % side], range(tile, tile + side)), column)


def _write_rows(code: Code, form: Form, rows: list[LLVMValue], columns: list[LLVMValue]) -> None:
    side = len(rows)
    pieces = [code.load(column, form.across(side)) for column in columns]
    tiles = _transposed(code, [code.joined(pieces[n::side]) for n in range(side)])
    # Idle lanes have the row of the last one in use, which must be written after them.
    for row, values in zip(rows[::-1], tiles[::-1], strict=True):
        code.store(values, row)


def _transposed(code: Code, rows: list[LLVMValue]) -> list[LLVMValue]:
    """Transpose each of the square tiles that lie side by side in `rows`."""
    side = len(rows)
    count = rows[0].form.lanes
    half = side // 2
    # Each round interleaves two rows within each tile: first their low halves, then their high.
    low = [n - n % side + n % side // 2 + n % 2 * count for n in range(count)]
    orders = low, [lane + half for lane in low]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [code.shuffle(one, order, other) for one, other in pairs for order in orders]
    return rows
