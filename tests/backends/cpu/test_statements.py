"""Control flow, memory, faults and printing."""

import ctypes
import itertools
import math

import numpy as np
import pytest

from hcl.backends.cpu.printing import convert
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.errors import AssertError, BoundsError, SimulationError
from hcl.dialect.ops import Predicate
from hcl.dialect.types import INDEX, BufferType, Float, Int, UInt, number
from tests.backends.cpu.kernels import LINE, compiled, kernel, tabulate

I32 = Int(32)


def add(builder, lhs, rhs):
    return builder.cast(builder.apply(ops.ADD, [lhs, rhs], Int(65)), views.type_of(lhs))


def bump(builder, buffer, indices=(), by=1):
    total = add(builder, builder.load(buffer, indices), builder.constant(by, I32))
    builder.store(total, buffer, indices)


def say(builder, text, *values, **attributes):
    builder.create(ops.PRINT.name, values, [], {"format": text, **attributes})


def test_break_leaves_only_the_innermost_loop():
    module, b, (count,) = kernel(((), I32))
    test, body = views.blocks(b.while_loop("w"))
    with b.inside(test):
        going = b.compare(Predicate.LT, b.load(count, []), b.constant(10, I32))
    b.finish(test, [going])
    with b.inside(body), b.looping("i", 0, 10**9) as i:
        with b.when(b.compare_indices(Predicate.EQ, i, 4)):
            b.create(ops.BREAK.name)
        bump(b, count)
    result = np.zeros((), np.int32)
    compiled(module)(result)
    assert result == 12


def test_functions_take_numbers_and_buffers_and_return_several_results():
    module, b, (data,) = kernel(((2,), I32))
    outer = Builder.at_start(module.body)
    callee = outer.function("exp", [(BufferType((2,), I32), {}), (Int(5), {})])
    with outer.inside(callee.body):
        bump(outer, callee.parameters[0], [1], 100)
        results = [callee.parameters[1], outer.constant(1.5, Float(32))]
    outer.finish(callee.body, results)
    for _ in range(2):
        small, real = b.call(callee, [data, b.constant(-7, Int(5))]).results
    b.store(add(b, b.cast(real, I32), small), data, [0])
    result = np.zeros(2, np.int32)
    compiled(module)(result)
    assert result.tolist() == [-6, 200]


def test_a_branch_evaluates_only_the_chosen_side():
    def body(b, x):
        branch = b.branch(b.compare(Predicate.NE, x, b.constant(0, I32)), [I32])
        yes, no = views.blocks(branch)
        with b.inside(yes):
            quotient = b.apply(ops.DIV, [b.constant(12, I32), x], I32)
        b.finish(yes, [quotient])
        b.finish(no, [x])
        return [branch.result]

    assert tabulate([(I32, [5, 0, -4] * 11)], body) == [[2, 0, -3] * 11]


def test_subscripts_floor_their_quotients():
    def body(b, x):
        i = Affine.variable(b.cast(x, INDEX))
        return [b.cast(b.index(each), I32) for each in (i // 3, i % 3, (i - 1) // 4)]

    values = range(-9, 9)
    expected = [[v // 3 for v in values], [v % 3 for v in values], [(v - 1) // 4 for v in values]]
    assert tabulate([(I32, values)], body) == expected


@pytest.mark.parametrize("size", [3, 5000])
def test_state_lasts_until_reset_and_constants_outlive_the_module(size):
    module, b, (out,) = kernel(((size,), I32))
    table = np.arange(size, dtype=np.int32)
    rom, state = (
        b.initialised(op, op.name, BufferType((size,), I32), table) for op in (ops.ROM, ops.STATE)
    )
    with b.looping("i", 0, size) as i:
        b.store(add(b, b.load(state, [i]), b.load(rom, [i])), state, [i])
        b.store(b.load(state, [i]), out, [i])
    f, result = compiled(module), np.zeros(size, np.int32)
    for factor in (2, 3, 2):
        f(result)
        assert (result == factor * table).all()
        if factor == 3:
            f.reset()


@pytest.mark.parametrize("subscript", [-1, 1, 2**62])
def test_an_access_out_of_bounds_names_the_element_and_leaves_the_function_usable(subscript):
    module, b, (where, data) = kernel(((), Int(64)), ((2, 4), I32))
    bump(b, data, [1, Affine.variable(b.cast(b.load(where, []), INDEX)) * 4])
    f, result = compiled(module), np.zeros((2, 4), np.int32)
    with pytest.raises(BoundsError, match=rf"A1\[1, {4 * subscript}\].*\(2, 4\)") as caught:
        f(np.array(subscript), result)
    assert caught.value.line == LINE
    f(np.array(0), result)
    assert result.sum() == result[1, 0] == 1


@pytest.mark.parametrize(
    ("op", "operand", "error", "message"),
    [
        (ops.DIV, 0, SimulationError, "division by zero"),
        (ops.FLOORDIV, 0, SimulationError, "division by zero"),
        (ops.REM, 0, SimulationError, "division by zero"),
        (ops.SHL, -2, SimulationError, "negative amount -2"),
        (ops.SHR, -2, SimulationError, "negative amount -2"),
        (ops.GET_BITS, 1, BoundsError, r"\[1:9\] is out of bounds for a value of 8 bits"),
        (ops.GET_BITS, -1, BoundsError, r"\[-1:7\]"),
    ],
)
def test_an_op_without_a_result_raises_at_its_line(op, operand, error, message):
    def body(b, x, y):
        b.apply(op, [x, y], Int(9) if op in (ops.DIV, ops.FLOORDIV) else UInt(8))  # even if unused
        return [x]

    with pytest.raises(error, match=message) as caught:
        tabulate([(UInt(8), [9] * 40), (I32, [operand] * 40)], body)
    assert caught.value.line == LINE


@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_nan_and_infinity_do_not_become_integers(value):
    with pytest.raises(SimulationError, match=f"cannot convert {value}"):
        tabulate([(Float(32), [1.0] * 21 + [value] * 20)], lambda b, x: [b.cast(x, I32)])


def test_tensors_without_elements_are_accepted():
    module, b, (empty,) = kernel(((3, 0), I32))
    local = b.alloc("local", BufferType((0,), I32))
    rom = b.initialised(ops.ROM, "rom", BufferType((0,), I32), np.zeros(0, np.int32))
    with b.looping("i", 0, 3) as i, b.looping("j", 0, 0) as j:
        b.store(add(b, b.load(local, [j]), b.load(rom, [j])), empty, [i, j])
    assert compiled(module)(np.zeros((3, 0), np.int32)) is None


def test_prints_arrive_in_order_with_every_digit(capsys):
    module, b, _ = kernel()
    with b.looping("i", 0, 5000) as i:
        say(b, "%d", b.index(i))
        say(b, "%\n")
    say(b, "%d", b.constant(-(10**4500), number(True, 16000)))
    say(b, "%6.2f", b.constant(2.5, Float(64)))
    compiled(module)()
    lines = "".join(f"{i}%\n" for i in range(5000))
    assert capsys.readouterr().out == lines + "-1" + "0" * 4500 + "  2.50"


def test_conversions_equal_those_of_printf():
    text, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
    flags = ["", "-", "+", " ", "#", "0", "-0", "+0", "#0"]
    for parts in itertools.product("%", flags, ["", "7"], ["", ".0", ".3"], "diuxXofeEgG"):
        conversion, real = "".join(parts), parts[-1] in "feEgG"
        values = [0.0, -2.5, 1e-7, math.inf] if real else [0, 42, -9 if parts[-1] in "di" else 9]
        for value in values:
            libc.snprintf(text, 64, conversion.encode(), ctypes.c_double(value) if real else value)
            assert convert(conversion, value) == text.value.decode(), conversion


@pytest.mark.parametrize(
    ("kind", "error"), [("assert", AssertError), ("error", SimulationError), ("report", None)]
)
def test_a_failure_carries_its_message(kind, error, capsys):
    module, b, _ = kernel()
    say(b, "before ")
    say(b, "%03d", b.constant(7, I32), message=True)
    b.create(ops.FAIL.name, attributes={"kind": kind})
    say(b, "after")
    f = compiled(module)
    for _ in range(2):
        if error is None:
            f()
        else:
            with pytest.raises(error) as caught:
                f()
            assert (caught.value.message, caught.value.line) == ("007", LINE)
        assert capsys.readouterr().out == ("before " if error else "before 007")
