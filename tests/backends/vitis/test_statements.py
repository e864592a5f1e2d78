"""Each kernel here is compiled in one batch, and then run by the test that follows it."""

import gc
import math
import os
import signal
import threading

import pytest

from hcl.backends.vitis import emit
from hcl.backends.vitis.csim import compile_modules
from hcl.backends.vitis.emitter import translate
from hcl.dialect import ops, storage, views
from hcl.dialect.affine import Affine
from hcl.dialect.errors import AssertError, BoundsError, SimulationError
from hcl.dialect.modes import wrap
from hcl.dialect.ops import Predicate
from hcl.dialect.source import SourceLine
from hcl.dialect.types import INDEX, BufferType, Float, number
from tests.backends.vitis.programs import Program, run

I32, I33, I64, I200 = (number(True, bits) for bits in (32, 33, 64, 200))
KERNELS = {}


def kernel(write):
    def module():
        program = Program()
        write(program)
        program.module.verify("the test")
        return program.module

    KERNELS[write.__name__] = module
    return module


@pytest.fixture(scope="module")
def built():
    return dict(zip(KERNELS, compile_modules([make() for make in KERNELS.values()]), strict=True))


def add(build, lhs, rhs):
    rhs = build.constant(rhs, I32) if isinstance(rhs, int) else rhs
    return build.cast(build.apply(ops.ADD, [lhs, rhs], I33), I32)


def holds(build, value, predicate, constant):
    return build.compare(predicate, value, build.constant(constant, I32))


def table(build, op, name, raws, dtype, shape=None):
    shape = (len(raws),) if shape is None else shape
    data = storage.encode(raws, dtype) if isinstance(dtype, Float) else storage.pack(raws, dtype)
    return build.initialised(op, name, BufferType(shape, dtype), data)


def say(build, text, value=None, message=None):
    operands = [] if value is None else [value]
    build.create(ops.PRINT.name, operands, [], {"format": text, "message": message})


@kernel
def swap(program):
    with program.top(("A", (2,), I32), ("x", (), I32)) as (build, A, x):
        first, second, old = build.load(A, [0]), build.load(A, [1]), build.load(x, [])
        build.store(second, A, [0])
        build.store(first, A, [1])
        build.store(add(build, old, 1), x, [])
        build.store(add(build, old, old), x, [])


def test_a_load_is_never_moved_past_a_store(built):
    assert run(built["swap"], [1, 2], [7]) == [[2, 1], [14]]


WORDS = [number(signed, bits) for signed, bits in ((True, 7), (False, 64), (True, 130))]


@kernel
def updates(program):
    parameters = [(f"R{at}", (4,), dtype) for at, dtype in enumerate(WORDS)]
    with program.top(("x", (), I200), *parameters) as (build, x, *buffers):
        for R, dtype in zip(buffers, WORDS, strict=True):
            for at, op in enumerate((ops.ADD, ops.SUB, ops.MUL)):
                exact = build.apply(op, [build.load(R, [at]), build.load(x, [])], number(True, 331))
                build.store(build.cast(exact, dtype), R, [at])
            field = build.cast(build.load(x, []), number(False, dtype.bits - 3))
            operands = [build.load(R, [3]), build.constant(2, I32), field]
            build.store(build.apply(ops.SET_BITS, operands, dtype), R, [3])


@pytest.mark.parametrize("x", [-(3**120), 7**70])
def test_an_update_in_place_wraps_as_a_store_does(built, x):
    found = run(built["updates"], [x], *[[45] * 4] * 3)[1:]
    for row, dtype in zip(found, WORDS, strict=True):
        exact = [45 + x, 45 - x, 45 * x, x % 2 ** (dtype.bits - 3) * 4 + 1]
        assert row == [wrap(value, dtype.bits, dtype.signed) for value in exact]
    assert "R0[3].range(5, 2) = ap_uint<4>(x);" in emit(updates())


@kernel
def mixed_select(program):
    parameters = ("c", (), I32), ("a", (), number(False, 12)), ("b", (), number(True, 12))
    with program.top(*parameters, ("r", (), I32)) as (build, c, a, b, r):
        sides = [build.cast(build.load(side, []), number(True, 13)) for side in (a, b)]
        chosen = build.select(holds(build, build.load(c, []), Predicate.NE, 0), *sides)
        build.store(build.cast(chosen, I32), r, [])


def test_the_sides_of_a_select_may_differ_in_sign(built):
    assert [run(built["mixed_select"], [c], [4000], [-5])[3] for c in (1, 0)] == [[4000], [-5]]


NAMES = [
    "row sum",
    "row_sum",
    "2nd",
    "größe",
    "int",
    "EOF",
    "a-b",
    "x]; exit",
    "",
    "_",
    "中",
    "t_0",
]
NAMES += ["ap_int", "hcl_min", "half", "std", "out", "M_PI", "top", "a\\", "errno", "printf", "exp"]


@kernel
def names(program):
    with program.top(*((name, (1,), I32) for name in NAMES), ("r", (), I32)) as (
        build,
        *buffers,
        r,
    ):
        for name, buffer in zip(NAMES, buffers, strict=True):
            with build.inside(views.blocks(build.stage(name))[0]), build.looping(name, 0, 1) as i:
                build.store(add(build, build.load(r, []), build.load(buffer, [i])), r, [])


def test_any_name_becomes_a_distinct_identifier(built):
    values = [[2**at] for at in range(len(NAMES))]
    assert run(built["names"], *values)[-1] == [2 ** len(NAMES) - 1]
    ports = [port.name for port in translate(names()).ports]
    assert ports[1:5] == ["row_sum", "v_2nd", "grosse", "int_0"]
    assert "out" not in ports


@kernel
def functions(program):
    with program.function("gamma", [("x", I32)]) as (build, x):
        square = build.cast(build.apply(ops.MUL, [x, x], I64), I32)
        build.finish(program.last.body, [add(build, square, 1)])
    gamma = program.last
    with program.function("bump", [("T", (1,), I32), ("n", INDEX)]) as (build, T, n):
        old = build.load(T, [0])
        build.store(add(build, old, build.cast(n, I32)), T, [0])
        build.finish(program.last.body, [old, build.call(gamma, [old]).result])
    bump = program.last
    with program.top(("R", (4,), I32)) as (build, R):
        values = [build.call(gamma, [build.constant(x, I32)]).result for x in (3, 4)]
        build.store(add(build, *values), R, [0])
        T = build.alloc("T", BufferType((1,), I32))
        build.store(build.constant(5, I32), T, [0])
        before = build.load(T, [0])
        old, squared = build.call(bump, [T, build.index(2)]).results
        for at, value in enumerate([add(build, before, old), squared, build.load(T, [0])], 1):
            build.store(value, R, [at])
    gamma.op.move_after(program.last.op)


def test_functions_take_numbers_and_buffers_and_may_be_defined_after_their_callers(built):
    assert run(built["functions"]) == [[27, 10, 26, 7]]


@kernel
def floors(program):
    with program.top(("R", (4, 9), I64)) as (build, R), build.looping("i", -4, 5) as i:
        for row, value in enumerate([i // 3, i % 3, 7 - 2 * ((i + 4) // 3), i * 2**40 + i * 2**30]):
            build.store(build.cast(build.index(value), I64), R, [row, i + 4])


def test_indices_floor_and_have_64_bits(built):
    rows = [[i // 3, i % 3, 7 - 2 * ((i + 4) // 3), i * 2**40 + i * 2**30] for i in range(-4, 5)]
    assert run(built["floors"])[0] == [row[at] for at in range(4) for row in rows]


@kernel
def control(program):
    with program.top(("n", (), I32), ("R", (3,), I32)) as (build, n, R):
        bound = Affine.variable(build.cast(build.load(n, []), INDEX))
        with build.looping("i", 0, [bound, 100]):
            build.store(add(build, build.load(n, []), 1), n, [])
        test, body = views.blocks(build.while_loop("w"))
        with build.inside(test):
            build.store(add(build, build.load(R, [1]), 1), R, [1])
            more = holds(build, build.load(R, [0]), Predicate.LT, 5)
        build.finish(test, [more])
        with build.inside(body):
            build.store(add(build, build.load(R, [0]), 1), R, [0])
            with build.when(build.compare(Predicate.EQ, build.load(R, [0]), build.load(n, []))):
                build.create(ops.BREAK.name)


def test_a_bound_is_read_once_and_a_while_ends_by_its_test_or_a_break(built):
    assert run(built["control"], [2]) == [[4], [4, 4, 0]]
    assert run(built["control"], [200]) == [[300], [5, 6, 0]]


@kernel
def padding(program):
    with program.top(("A", (2,), I32), ("R", (3,), I32)) as (build, A, R):
        with build.looping("i", 0, 3) as i:
            choice = build.branch(build.compare_indices(Predicate.GT, i, 0), [I32])
            makers = (lambda: build.load(A, [i - 1]), lambda: build.constant(-1, I32))
            for block, make in zip(views.blocks(choice), makers, strict=True):
                with build.inside(block):
                    value = make()
                build.finish(block, [value])
            build.store(choice.result, R, [i])


def test_only_the_chosen_side_is_evaluated(built):
    assert run(built["padding"], [4, 5])[1] == [-1, 4, 5]
    assert "R[i] = i > 0 ? A[i - 1] : ap_int<32>(-1);" in emit(padding())


TABLES = [
    (I64, [-(2**63), 2**63 - 1, -(2**31), 0]),
    (number(False, 64), [2**64 - 1, 2**63, 2**31, 1]),
    (I200, [-(2**199), 2**199 - 1, 0xB11 << 70, -(2**64)]),
    (number(True, 64, 30), [2**53 + 1, -(2**63), -1, 3 << 30]),
    (number(False, 200, 255), [1, 2**199 + 1, 0, 3 << 100]),
    (Float(16), [0.0999755859375, -0.0, math.inf, 2**-24]),
    (Float(64), [0.1, -math.inf, math.nan, 5e-324]),
]


@kernel
def constants(program):
    with program.top(*((f"R{n}", (2, 4), t) for n, (t, _) in enumerate(TABLES))) as (
        build,
        *buffers,
    ):
        for n, (R, (dtype, raws)) in enumerate(zip(buffers, TABLES, strict=True)):
            rom = table(build, ops.ROM, f"T{n}", raws, dtype, (2, 2))
            for at, raw in enumerate(raws):
                build.store(build.load(rom, divmod(at, 2)), R, [0, at])
                build.store(build.constant(raw, dtype), R, [1, at])


def test_tables_and_literals_are_exact(built):
    assert repr(run(built["constants"])) == repr([raws * 2 for _, raws in TABLES])


@kernel
def empty(program):
    with program.top(("A", (0, 3), I200), ("R", (2, 0), I32)) as (build, _, R):
        rom = table(build, ops.ROM, "T", [], I32)
        build.alloc("L", BufferType((0,), I32))
        with build.looping("i", 0, 0) as i:
            build.store(build.load(rom, [i]), R, [1, i])


def test_arrays_may_be_empty(built):
    assert run(built["empty"]) == [[], []]


def counter(program):
    with program.top(("R", (2,), I32)) as (build, R):
        states = (
            table(build, ops.STATE, "n", [10], I32, ()),
            table(build, ops.STATE, "z", [0, 0], I32),
        )
        for at, (state, index) in enumerate(zip(states, ([], [1]), strict=True)):
            build.store(add(build, build.load(state, index), 1), state, index)
            build.store(build.load(state, index), R, [at])


KERNELS["twin"] = kernel(counter)


def test_each_function_keeps_its_own_state_until_a_reset(built):
    first, second = built["counter"], built["twin"]
    assert [run(f)[0] for f in (first, first, second)] == [[11, 1], [12, 2], [11, 1]]
    first.reset()
    assert [run(f)[0] for f in (first, second)] == [[11, 1], [12, 2]]


FORMATS = ["%d", "%+070d", "%-70d", "% .65d", "%5i"]
UNSIGNED_FORMATS = ["%u", "%#x", "%060X"]


@kernel
def prints(program):
    parameters = ("a", (), I200), ("b", (), I64), ("c", (), number(False, 64)), ("d", (), Float(64))
    with program.top(*parameters) as (build, a, b, c, d):
        say(build, '100% "größe"??/\\\0\n')
        for buffer, formats in ((a, FORMATS), (b, FORMATS), (c, FORMATS + UNSIGNED_FORMATS)):
            for conversion in formats:
                say(build, conversion, build.load(buffer, []))
                say(build, "|")
        say(build, "%.3f", build.load(d, []))
        say(build, "%c", build.constant(33, I32))


@pytest.mark.parametrize(("a", "b", "c"), [(-(2**199), -(2**63), 2**64 - 1), (0, 7, 255)])
def test_prints_have_exact_digits_at_any_width(built, capsys, a, b, c):
    run(built["prints"], [a], [b], [c], [0.25])
    rows = ((a, FORMATS), (b, FORMATS), (c, FORMATS + UNSIGNED_FORMATS))
    numbers = "".join(f"{each % value}|" for value, formats in rows for each in formats)
    assert capsys.readouterr().out == f'100% "größe"??/\\\0\n{numbers}0.250!'


@kernel
def faults(program):
    with program.top(("A", (6,), I32), ("x", (), Float(32))) as (build, A, x):
        steps = [
            lambda value: build.load(A, [Affine.variable(build.cast(value, INDEX))]),
            lambda value: build.apply(ops.DIV, [value, add(build, value, 1)], I33),
            lambda value: build.apply(ops.SHL, [value, value], I32),
            lambda value: build.apply(ops.GET_BITS, [value, value], number(False, 4)),
            lambda value: build.cast(build.load(x, []), I32),
        ]
        for at, step in enumerate(steps):
            build.move_to_line(SourceLine("user.py", at + 1))
            step(build.load(A, [at]))
        build.move_to_line(SourceLine("user.py", 6))
        for code, kind in enumerate(ops.Failure, 1):
            with build.when(holds(build, build.load(A, [5]), Predicate.EQ, code)):
                say(build, "code ", message=True)
                say(build, "%d", build.load(A, [5]), message=True)
                build.create(ops.FAIL.name, [], [], {"kind": kind.value})
            build.store(build.constant(code, I32), A, [0])


@pytest.mark.parametrize(
    ("values", "x", "error", "text", "line"),
    [
        ([6, 0, 0, 0, 0, 0], 0, BoundsError, "6 is outside axis 0 of `A`", 1),
        ([-1, 0, 0, 0, 0, 0], 0, BoundsError, "-1 is outside axis 0 of `A`", 1),
        ([0, -1, 0, 0, 0, 0], 0, SimulationError, "division by zero", 2),
        ([0, 0, -1, 0, 0, 0], 0, SimulationError, "negative", 3),
        ([0, 0, 0, 29, 0, 0], 0, BoundsError, "32-bit", 4),
        ([0, 0, 0, 28, 0, 0], math.inf, SimulationError, "infinity", 5),
        ([0, 0, 0, 0, 0, 1], 0, AssertError, "code 1", 6),
        ([0, 0, 0, 0, 0, 3], 0, BoundsError, "code 3", 6),
        ([0, 0, 0, 0, 0, 4], 0, SimulationError, "code 4", 6),
    ],
)
def test_a_fault_raises_at_the_users_line(built, values, x, error, text, line):
    with pytest.raises(error, match=text) as raised:
        run(built["faults"], values, [x])
    assert raised.value.line == SourceLine("user.py", line)


def test_a_report_prints_and_returns_what_was_written(built, capsys):
    assert run(built["faults"], [0, 0, 0, 0, 0, 2])[0][0] == 1
    assert capsys.readouterr().out == "code 2"


@kernel
def endless(program):
    with program.top(("A", (), I32)) as (build, A):
        table(build, ops.STATE, "own_process", [0], I32)
        test, _ = views.blocks(build.while_loop("w"))
        with build.inside(test):
            more = holds(build, build.load(A, []), Predicate.NE, 0)
        build.finish(test, [more])


def child_of(function):
    run(function)
    return function._runner._child._process


def test_ctrl_c_ends_an_endless_loop(built):
    child = child_of(built["endless"])
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        run(built["endless"], [1])
    assert child.poll() is not None
    assert run(built["endless"], [0]) == [[0]]


def test_a_crash_is_an_error_and_the_function_lives_on(built):
    threading.Timer(0.1, child_of(built["endless"]).send_signal, [signal.SIGSEGV]).start()
    with pytest.raises(SimulationError, match="died: Segmentation fault"):
        run(built["endless"], [1])
    assert run(built["endless"], [0]) == [[0]]


KERNELS["doomed"] = endless


def test_the_child_dies_with_its_function(built):
    child = child_of(built.pop("doomed"))
    gc.collect()
    assert child.poll() is not None


@kernel
def large(program):
    with program.top(("x", (), Float(64))) as (build, x):
        local = build.alloc("L", BufferType((2**27,), Float(64)))
        build.store(build.load(x, []), local, [0])
        build.store(build.constant(1.5, Float(64)), local, [2**27 - 1])
        ends = [build.load(local, [at]) for at in (0, 2**27 - 1)]
        build.store(build.apply(ops.ADD, ends, Float(64)), x, [])


def test_a_local_array_may_take_a_gibibyte(built):
    assert run(built["large"], [2.0]) == [[3.5]]


def test_guards_are_all_that_the_simulated_text_adds():
    plain, guarded = (translate(padding(), guarded=each).functions[0] for each in (False, True))
    assert guarded == plain.replace("A[i - 1]", "A[hcl_csim::within(i - 1, 1, 0)]")
