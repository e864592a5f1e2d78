"""Tuning changes no bit, and does take place."""

import re

import numpy as np
import pytest

import hcl
from benchmarks.steps import watched
from hcl.backends.cpu import compile_module, compiler
from hcl.backends.cpu.codegen.plan import FOLDS, TRANSPOSES, UNIFORM
from hcl.backends.cpu.compiler import tuned_program
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning import STEPS, pairing
from hcl.backends.cpu.tuning.ranges import VALUE_RANGE
from tests.backends.cpu import random_kernels
from tests.backends.cpu.imitation import ARM, AVX512, compile_or_imitate
from tests.backends.cpu.kernels import compiled
from tests.backends.cpu.random_nests import RandomNest

HOST = Processor.host()
PROCESSORS = [HOST, Processor("generic", "+avx2" * HOST.has("avx2")), Processor("generic", "")]
WIDE = Processor("", "+avx512bw")  # only for reading the text


SEEDS = range(84)
TRACES = ("masked.load", "masked.gather", ".packed", UNIFORM, TRANSPOSES, VALUE_RANGE, "sub.sat")
TRACES += ("load volatile", ".extreme", FOLDS)
X86_TRACES = ("pmulh.w", "pmadd", "pshuf.b")


@pytest.mark.parametrize(
    "processor", [*PROCESSORS, AVX512, ARM], ids=["host", "avx2", "baseline", "avx512", "arm"]
)
def test_random_kernels_keep_their_bits_and_meet_every_step(processor, eager, monkeypatch):
    met, translate = set(), compiler.translate

    def watch_text(module, *given):
        program = translate(module, *given)
        text = module.plain_text() + program.text
        met.update(trace for trace in (*TRACES, *X86_TRACES, "vpdpbusd") if trace in text)
        return program

    monkeypatch.setattr(compiler, "STEPS", [watched(step, met) for step in STEPS])
    monkeypatch.setattr(compiler, "translate", watch_text)
    monkeypatch.setattr(compiler, "usable_cores", lambda: 2)
    monkeypatch.setattr(compiler, "compile_object", compile_or_imitate)
    turn = PROCESSORS.index(processor) if processor in PROCESSORS else 0
    for seed in SEEDS[turn::3]:
        nest = RandomNest(seed)
        options = {"processor": processor, "threads": 1 + seed % 2, "tune": seed % 10 != 0}
        assert nest.computed(compiled(nest.module, **options)) == nest.expected(), seed
    for family in random_kernels.FAMILIES[:6]:  # these have two kinds
        random_kernels.check(family, turn, plain=False, processor=processor, threads=1)
    for family in random_kernels.FAMILIES:
        random_kernels.check(family, turn, plain=True, processor=processor, threads=2)
    if HOST.has("avx512bw" if processor is HOST else "avx2"):  # other CPUs make other choices
        steps = set(STEPS)
        if not (processor.is_x86 or processor.has("dotprod")):
            steps.remove(pairing.pair_products)  # it has no instruction for them
        assert met >= {*steps, *TRACES, *X86_TRACES * processor.is_x86}
        assert ("vpdpbusd" in met) == processor.has("avx512vnni")


def product(dtype, rows, depth, columns):
    def kernel(A, B):
        k = hcl.reduce_axis(0, depth)
        return hcl.compute(
            (rows, columns), lambda i, j: hcl.sum(A[i, k] * B[k, j], k, dtype=dtype), "C", dtype
        )

    shapes = (rows, depth), (depth, columns)
    inputs = [hcl.placeholder(shape, dtype=dtype) for shape in shapes]
    return hcl.lower(hcl.create_schedule(inputs, kernel), integer=True)


def text_of(module, threads=1):
    return tuned_program(module, WIDE, threads).text.partition("@stage.")[2]


@pytest.mark.parametrize(
    "dtype", [hcl.Float(32), hcl.Fixed(12, 6, rounding="rnd_conv", overflow="sat")], ids=str
)
def test_a_sum_whose_order_matters_keeps_it_in_vectors(dtype, eager):
    rng, module = np.random.default_rng(0), product(dtype, 11, 23, 71)
    inputs = [hcl.asarray(rng.normal(size=shape) * 4, dtype) for shape in ((11, 23), (23, 71))]
    assert re.search(r"add <\d+ x", text_of(module))
    literal, tuned = (compile_module(module, tune=tune)(*inputs) for tune in (False, True))
    assert (tuned.asnumpy() == literal.asnumpy()).all()


def test_only_the_bits_that_are_read_are_computed():
    # The product has 80 bits, of which the sum keeps those from 20 to 59.
    text = text_of(product(hcl.Fixed(40, 20), 1, 8, 32))
    assert "mul <32 x i64>" in text
    assert "i128" not in text


def test_rows_share_the_registers_and_threads_wait_for_large_loops():
    large, small = (product(hcl.Fixed(16, 8), size, size, size) for size in (256, 16))
    assert text_of(large).count("pmulh.w.512") == 16
    assert [tuned_program(each, WIDE, 2).is_threaded for each in (large, small)] == [True, False]
    assert not tuned_program(large, WIDE, 1).is_threaded


def test_an_access_that_its_guard_keeps_in_bounds_is_not_checked():
    def kernel(A):
        return hcl.compute((66,), lambda i: hcl.select(hcl.and_(i > 0, i < 65), A[i - 1], 0))

    schedule = hcl.create_schedule([hcl.placeholder((64,), dtype=hcl.Int(32))], kernel)
    assert tuned_program(hcl.lower(schedule, integer=True), HOST, 1).sites == ()
    data = np.arange(1, 65, dtype=np.int32)
    assert (hcl.build(schedule)(data).asnumpy() == np.pad(data, 1)).all()


def test_a_loop_that_carries_a_dependence_keeps_its_order(eager):
    def kernel(A):
        with hcl.for_(1, 40) as i, hcl.for_(1, 50) as j:
            A[i, j] += A[i - 1, j] + A[i, j - 1]

    data = np.ones((40, 50), np.uint32)
    expected = data.astype(object)
    for i, j in np.ndindex(39, 49):
        expected[i + 1, j + 1] += expected[i, j + 1] + expected[i + 1, j]
    hcl.build(hcl.create_schedule([hcl.placeholder((40, 50), dtype=hcl.UInt(32))], kernel))(data)
    assert (data == expected % 2**32).all()


def test_the_first_fault_in_program_order_is_the_one_reported(eager):
    def kernel(table, keys):
        return hcl.compute((999,), lambda i: table[keys[i]])

    inputs = [hcl.placeholder(shape, dtype=hcl.Int(32)) for shape in ((5,), (999,))]
    f = hcl.build(hcl.create_schedule(inputs, kernel))
    with pytest.raises(hcl.BoundsError, match=r"\[5\]"):
        f(np.zeros(5, np.int32), np.arange(999, dtype=np.int32))


@pytest.mark.parametrize("processor", PROCESSORS, ids=["host", "avx2", "baseline"])
def test_each_lane_has_its_own_locals_and_stores_only_where_its_branch_goes(processor):
    def kernel(keys, out):
        with hcl.for_(0, 45) as i:
            counts = hcl.compute((4,), lambda k: k, "counts", hcl.Int(11))
            with hcl.for_(0, 30) as r:
                with hcl.if_(keys[r, i] != 1):
                    counts[keys[r, i]] += 300
                with hcl.for_(0, 4) as k:
                    counts[k] = (counts[k] * 3 + counts[3 - k] * 5 + r) ^ (counts[k] >> 2)
            with hcl.if_(counts[0] > 0):
                out[0, i] = counts[1]
            with hcl.else_():
                out[1, 89 - 2 * i] = counts[2]

    inputs = [hcl.placeholder((30, 45), dtype="uint2"), hcl.placeholder((2, 90), dtype="int16")]
    module = hcl.lower(hcl.create_schedule(inputs, kernel), integer=True)
    assert "llvm.masked.scatter" in text_of(module)
    keys = np.random.default_rng(1).integers(4, size=(30, 45), dtype=np.uint8)
    literal, tuned = np.full((2, 2, 90), 5000, np.int16)
    compile_module(module, tune=False)(keys, literal)
    compile_module(module, processor=processor)(keys, tuned)
    assert (literal != 5000).sum() == 45
    assert (tuned == literal).all()


def schedule_of(kernel, *inputs):
    return hcl.create_schedule(
        [hcl.placeholder(x.shape, dtype=str(x.dtype)) for x in inputs], kernel
    )


@pytest.mark.parametrize(
    ("term", "dtype", "culprits", "message"),
    [
        (lambda x: hcl.cast(hcl.Int(32), x), np.float32, (np.inf, np.nan), "convert inf"),
        (lambda x: 1000 // x, np.int32, (0, 0), "division by zero"),
        (lambda x: hcl.cast(hcl.Int(32), 4096) >> x, np.int32, (-3, -4), "amount -3"),
        (lambda x: hcl.cast(hcl.UInt(32), 0xA5)[x], np.int32, (32, -1), "bit 32"),
        (lambda x: hcl.const_tensor(np.arange(9) ** 2)[x], np.int32, (9, -(2**31)), r"\[9\]"),
    ],
)
def test_a_loop_that_could_fault_runs_on_threads_and_reports_its_first_fault(
    term, dtype, culprits, message, eager
):
    data = np.random.default_rng(0).uniform(1, 8, 999).astype(dtype)
    schedule = schedule_of(
        lambda x: hcl.compute(x.shape, lambda i: term(x[i]), dtype="int32"), data
    )
    module = hcl.lower(schedule, integer=True)
    assert tuned_program(module, WIDE, 2).is_threaded
    literal, tuned = (compile_module(module, tune=tune) for tune in (False, True))
    faulty = data.copy()
    faulty[[500, 501]] = culprits
    with pytest.raises(hcl.HCLError, match=message):
        tuned(faulty)
    assert (tuned(data).asnumpy() == literal(data).asnumpy()).all()


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_lanes_that_work_on_rows_of_their_own_copy_them_in_and_out(dtype):
    def kernel(A):
        with hcl.for_(0, 21) as row, hcl.for_(0, 3), hcl.for_(1, 75) as j:
            A[row, j] += A[row, j - 1]

    data = np.random.default_rng(0).integers(100, size=(21, 75)).astype(dtype)
    expected = data
    for _ in range(3):
        expected = expected.cumsum(axis=1, dtype=dtype)
    schedule = schedule_of(kernel, data)
    assert "shufflevector" in text_of(hcl.lower(schedule, integer=True))
    hcl.build(schedule)(data)
    assert (data == expected).all()


def test_threads_share_a_loop_within_the_only_vector(eager):
    rng, module = np.random.default_rng(0), product(hcl.Int(32), 200, 40, 16)
    a, b = (rng.integers(-99, 99, shape, np.int32) for shape in ((200, 40), (40, 16)))
    assert tuned_program(module, WIDE, 2).is_threaded
    assert (compile_module(module, threads=2)(a, b).asnumpy() == a @ b).all()


def test_a_fault_in_an_inlined_function_names_the_tensor_as_that_function_does():
    def kernel(A, keys):
        @hcl.def_([(5,), ()])
        def fetch(table, key):
            hcl.return_(table[key])

        return hcl.compute((9,), lambda i: fetch(A, keys[i]))

    inputs = np.zeros(5, np.int32), np.arange(9, dtype=np.int32)
    module, messages = hcl.lower(schedule_of(kernel, *inputs), integer=True), []
    for tune in (False, True):
        with pytest.raises(hcl.BoundsError) as raised:
            compile_module(module, tune=tune)(*inputs)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_stages_that_differ_only_in_their_weights_are_compiled_once():
    weights = np.random.default_rng(0).integers(-3, 4, (3, 9, 9))

    def kernel(A):
        for each in weights:
            W, k = hcl.const_tensor(each, dtype="int8"), hcl.reduce_axis(0, 9)
            A = hcl.compute(A.shape, lambda i, j: hcl.sum(W[i, k] * A[k, j], k), dtype="int32")
        return A

    data = np.arange(9 * 64, dtype=np.int32).reshape(9, 64)
    schedule = schedule_of(kernel, data)
    text = tuned_program(hcl.lower(schedule, integer=True), HOST, 1).text
    assert text.count("define internal i32 @stage.") == 1
    assert (
        hcl.build(schedule)(data).asnumpy() == weights[2] @ weights[1] @ weights[0] @ data
    ).all()


@pytest.mark.parametrize("count", [1, 2])
def test_stages_that_are_alike_are_compiled_once_and_others_apart(count, eager):
    steps = [1, 1, 2, 1, 2]

    def kernel(A):
        for step in steps:
            A = hcl.compute(A.shape, lambda i: A[4095 - i] * 3 + step)
        return A

    module = hcl.lower(hcl.create_schedule([hcl.placeholder((4096,))], kernel), integer=True)
    text = tuned_program(module, HOST, count).text
    assert text.count("define internal i32 @stage.") == len(set(steps))
    expected = data = np.arange(4096)
    for step in steps:
        expected = expected[::-1] * 3 + step
    assert (compile_module(module, threads=count, tune=True)(data).asnumpy() == expected).all()
