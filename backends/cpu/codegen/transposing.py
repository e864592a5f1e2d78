"""A loop that copies a run of elements for each lane, written as whole rows and shuffles."""

from __future__ import annotations

from hcl.backends.cpu.codegen import memory
from hcl.backends.cpu.codegen.code import I64, Code, Form, Held, constant
from hcl.backends.cpu.codegen.plan import padded
from hcl.backends.cpu.codegen.scope import Scope
from hcl.dialect import ops, views
from hcl.dialect.views import Access, Loop

_ROW_BITS = 128  # shuffles within so many bits are the cheapest


def tile_side(element: Form, lanes: int, run: int) -> int:
    return min(_ROW_BITS // element.bits, padded(lanes), 1 << run.bit_length() - 1)


def copy_rows(scope: Scope, loop: Loop) -> bool:
    """Write a loop marked `TRANSPOSES` in square tiles, unless it is better left as it is."""
    code, lanes, trips = scope.code, scope.lanes, loop.trip_count
    assert lanes is not None and trips is not None
    load, store = map(Access, views.walk(loop.op, ops.LOAD.name, ops.STORE.name))
    is_inward = store.buffer.value in lanes.private
    shared, own = (load, store) if is_inward else (store, load)
    form = scope.plan.element(shared.buffer)
    side = tile_side(form, lanes.used, trips)
    step = memory.stride(memory.flat_index(shared), lanes.counter, scope.varies)
    is_alike = own.buffer.value in lanes.private and form == scope.plan.element(own.buffer)
    if step is None or step == 1 or side < 2 or not is_alike:
        return False
    with code.counting(constant(0, I64), constant(trips, I64), side, rolled=True) as counter:
        scope.values[loop.counter] = code.extreme("min", counter, trips - side)  # tiles may overlap
        first, start = (memory.address_of(scope, access)[0] for access in (shared, own))
        rows = [code.offset(first, step * lane, form.bits // 8) for lane in range(lanes.used)]
        columns = [code.offset(start, n * lanes.count, form.bits // 8) for n in range(side)]
        if is_inward:
            runs = [code.load(row, form.across(side)) for row in rows]
            runs += runs[-1:] * (lanes.count - lanes.used)
            tiles = _transposed(code, [code.joined(runs[n::side]) for n in range(side)])
            for column, values in zip(columns, tiles, strict=True):
                code.store(values, column)
        else:
            tiles = _transposed(code, [code.load(at, form.across(lanes.count)) for at in columns])
            for lane, row in enumerate(rows):
                tile = lane // side * side
                code.store(code.shuffle(tiles[lane % side], range(tile, tile + side)), row)
    return True


def _transposed(code: Code, rows: list[Held]) -> list[Held]:
    """Transpose each of the square tiles that lie side by side in `rows`."""
    side, count = len(rows), rows[0].form.lanes
    half = side // 2
    low = [n - n % side + n % side // 2 + n % 2 * count for n in range(count)]
    orders = low, [lane + half for lane in low]
    for _ in range(side.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [code.shuffle(one, order, other) for one, other in pairs for order in orders]
    return rows
