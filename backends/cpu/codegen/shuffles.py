"""Moving numbers between the lanes of vectors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from hcl.backends.cpu.codegen.code import Code, LLVMValue, integer
from hcl.backends.cpu.codegen.plan import padded
from hcl.dialect import ops
from hcl.dialect.ops import Op


def interleaved(code: Code, fields: Sequence[LLVMValue], lanes: int) -> LLVMValue:
    """The first lane of each of `fields`, then the second of each, and so on for `lanes` lanes."""
    count = len(fields)
    width = fields[0].form.lanes
    unused = [LLVMValue("poison", fields[0].form)] * (padded(count) - count)
    whole = code.joined([*fields, *unused])
    return code.shuffle(whole, [n // count + n % count * width for n in range(count * lanes)])


def narrowed(code: Code, value: LLVMValue, register_bits: int) -> LLVMValue:
    """`value`, picked from the halves of its source if it is a truncation of several registers.

    LLVM would truncate each register by itself, and then join them, in three shuffles for one.
    """
    source = code.truncated.get(value.text)
    if source is None or source.form.bits not in (16, 32, 64) or source.form.lanes < 4:
        return value
    if source.form.lanes * source.form.bits <= register_bits:
        return value
    lanes = source.form.lanes
    halves = (code.shuffle(source, range(first, first + lanes // 2)) for first in (0, lanes // 2))
    low, high = (code.bitcast(half, value.form) for half in halves)
    step = source.form.bits // value.form.bits
    return code.shuffle(low, range(0, step * lanes, step), high)


def widened_field_of(code: Code, run: LLVMValue, first: int, step: int, lanes: int) -> LLVMValue:
    """`field_of`, in the way that is cheapest if bytes are then computed with in 16 bits."""
    byte = run.form
    if byte.bits != 8 or lanes < 2:
        return field_of(code, run, first, step, lanes)
    if step % 2:
        places = [first + step * min(n // 2, lanes - 1) for n in range(2 * padded(lanes))]
        return code.resize(code.bitcast(code.shuffle(run, places), integer(16)), byte)
    words = field_of(code, code.bitcast(run, integer(16)), first // 2, step // 2, lanes)
    return code.resize(code.shift_right(words, first % 2 * byte.bits), byte)


def field_of(code: Code, run: LLVMValue, first: int, step: int, lanes: int) -> LLVMValue:
    """`lanes` elements of `run`, `step` apart. Any idle lanes after them repeat the last."""
    return code.shuffle(run, [first + step * min(n, lanes - 1) for n in range(padded(lanes))])


def totals(
    code: Code, rows: Sequence[LLVMValue], operator: Op, register_bits: int
) -> list[LLVMValue]:
    """The lanes of each of `rows`, which have one form, reduced by `operator`.

    Two rows are folded into one register at each step, so many rows take few more shuffles each.
    """
    form = rows[0].form
    name = operator.name.removeprefix("hcl.")
    is_extreme = operator in (ops.MIN, ops.MAX)
    if is_extreme:
        name = ("s" if form.signed else "u") + name
    combined = partial(code.intrinsic if is_extreme else code.binary, name)
    if len(rows) == 1:
        return [code.call(f"llvm.vector.reduce.{name}.{form.suffix}", form.across(1), rows)]
    width = form.lanes  # the lanes that each row still has
    vectors = [*rows, *[rows[-1]] * (padded(len(rows)) - len(rows))]
    while width > 1:
        if len(vectors) > 1 and vectors[0].form.lanes * form.bits <= register_bits:
            vectors = [code.joined(vectors[n : n + 2]) for n in range(0, len(vectors), 2)]
        width //= 2
        lower = [n for n in range(vectors[0].form.lanes) if n // width % 2 == 0]
        upper = [n + width for n in lower]
        vectors = [
            combined(code.shuffle(both, lower), code.shuffle(both, upper)) for both in vectors
        ]
    whole = code.joined(vectors)
    return [code.let(form.across(1), f"extractelement {whole}, i64 {n}") for n in range(len(rows))]
