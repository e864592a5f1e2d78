"""Tuning changes no bit, and does take place."""

import re

import numpy as np
import pytest

import hcl
from hcl.backends.cpu import compile_module, tuned_program
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning import blocking, threads
from tests.backends.cpu.kernels import compiled
from tests.backends.cpu.random_nests import RandomNest

HOST = Processor.host()
PROCESSORS = [HOST, Processor("generic", "+avx2" * HOST.has("avx2")), Processor("generic", "")]
WIDE = Processor("", "+avx512bw")  # only for reading the text


@pytest.fixture
def eager(monkeypatch):
    """Block and share even the smallest loops."""
    monkeypatch.setattr(blocking, "_MIN_ROUNDS", 0)
    monkeypatch.setattr(threads, "_CALL_WORK", 0)
    monkeypatch.setattr(threads, "_LOOP_WORK", 0)


@pytest.mark.parametrize("seed", range(60))
def test_random_nests_equal_their_model(seed, eager):
    nest = RandomNest(seed)
    options = {"processor": PROCESSORS[seed % 3], "threads": 1 + seed % 2, "tune": seed % 10 != 0}
    assert nest.computed(compiled(nest.module, **options)) == nest.expected()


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
    assert text_of(large).count("llvm.fshr.v64i16") == 8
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
