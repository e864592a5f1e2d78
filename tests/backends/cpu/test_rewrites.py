"""Each rewrite of loops takes place where it may, and the results are those of exact integers."""

from functools import reduce

import numpy as np
import pytest

import hcl
from hcl.backends.cpu.compiler import tuned_program
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.sums import plus
from hcl.dialect import ops
from hcl.dialect.types import BufferType
from tests.backends.cpu import kernels


def noise(dtype, *shape):
    """Half of the values are the ends of the type."""
    rng, ends = np.random.default_rng(len(shape)), np.iinfo(dtype)
    values = rng.integers(ends.min, ends.max, shape, dtype, endpoint=True)
    return np.where(
        rng.random(shape) < 0.5, values, rng.choice(np.array([ends.min, ends.max], dtype), shape)
    )


def wrapped(values, bits):
    return (values + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


@pytest.mark.parametrize(
    ("left", "right", "bits", "pairs"),
    [
        ("int16", "int16", 32, True),
        ("int8", "int8", 32, True),
        ("uint8", "int8", 19, True),
        ("int16", "uint8", 24, True),
        ("uint16", "int8", 32, False),
        ("int16", "int16", 33, False),
        ("uint16", "int16", 40, False),
    ],
)
def test_narrow_products_are_summed_in_pairs(run, left, right, bits, pairs):
    def kernel(a, b):
        k, dtype = hcl.reduce_axis(0, 7), hcl.Int(bits)
        term = lambda i, j: hcl.sum(a[i, k] * b[k, j], k, dtype=dtype)  # noqa: E731
        return hcl.compute((5, 45), term, dtype=dtype)

    a, b = noise(left, 5, 7), noise(right, 7, 45)
    assert (run(kernel, a, b) == wrapped(a.astype(np.int64) @ b, bits)).all()
    assert ("pair_products" in run.steps) == (pairs and Processor.host().is_x86)


@pytest.mark.parametrize("updates", [False, True])
def test_the_last_vector_steps_back_only_if_its_iterations_may_run_twice(run, updates):
    def kernel(x):
        y, r = hcl.compute((251,), lambda i: i, dtype="int16"), hcl.reduce_axis(0, 5)
        with hcl.for_(0, 251) as i:
            y[i] = hcl.sum(x[i + r], r, dtype="int16") + (y[i] if updates else 0)
        return y

    x = noise("int8", 255)
    expected = np.convolve(x, np.ones(5, int), "valid") + np.arange(251) * updates
    assert (run(kernel, x) == expected).all()


def test_products_whose_factors_wrap_are_added_exactly(run):
    def kernel(a, b):
        def element(i):
            low, bit = hcl.cast(hcl.UInt(8), a[i] + 1), b[i] & 1
            return low * bit + a[i] * b[i]

        return hcl.compute(a.shape, element, dtype="int32")

    a, b = noise("int16", 70), noise("int16", 70)[::-1].copy()
    wide = a.astype(np.int64)
    assert (run(kernel, a, b) == (wide + 1) % 256 * (b & 1) + wide * b).all()


def test_a_clamped_index_is_plain_away_from_the_borders(run):
    def kernel(x):
        r = hcl.reduce_axis(-2, 4)
        clamp = lambda i: hcl.select(i < 0, 0, hcl.select(i > 99, 99, i))  # noqa: E731
        return hcl.compute((100,), lambda i: hcl.sum(x[clamp(i + r)] * r, r, dtype="int32"))

    x = noise("int8", 100)
    expected = np.correlate(np.pad(x.astype(int), (2, 3), "edge"), np.arange(-2, 4))
    assert (run(kernel, x) == expected).all()
    assert "peel_borders" in run.steps
    assert "speculate_nests" not in run.steps


def test_both_sides_of_a_border_keep_their_branches(run):
    def kernel(x):
        y = hcl.compute(x.shape, lambda i: 7, dtype="int32")
        with hcl.for_(0, 90) as i:
            with hcl.if_(hcl.or_(2 * i < 5, i >= 86, x[i] < 0)):
                y[i] = i
            with hcl.elif_(hcl.and_(i > 4, 3 * i <= 250)):
                y[i] = x[i - 5]
        return y

    x, i = noise("int8", 90), np.arange(90)
    cases = [(2 * i < 5) | (i >= 86) | (x < 0), (i > 4) & (3 * i <= 250)]
    assert (run(kernel, x) == np.select(cases, [i, np.roll(x, 5)], 7)).all()
    assert "peel_borders" in run.steps


@pytest.mark.parametrize("skew", [0, 1])
def test_a_sum_moves_inside_its_outputs_and_keeps_its_order(run, skew):
    def kernel(a, b):
        out = hcl.compute((5, 40), lambda i, j: 0, dtype=hcl.Fixed(12, 0, overflow="sat"))
        with hcl.for_(0, 6) as k, hcl.for_(0, 5) as i, hcl.for_(0, 33) as j:
            out[i, j + skew * k] += a[i, k] * b[k, j]
        return out

    a, b, expected = noise("int8", 5, 6), noise("int8", 6, 33), np.zeros((5, 40), int)
    for k in range(6):
        part = expected[:, skew * k :][:, :33]
        part[:] = np.clip(part + np.outer(a[:, k].astype(int), b[k]), -2048, 2047)
    assert (run(kernel, a, b) == expected).all()
    assert ("sink_sums" in run.steps) == (not skew)


@pytest.mark.parametrize("overflow", ["wrap", "sat"])
def test_counts_that_wrap_are_kept_in_several_tables(run, overflow):
    def kernel(keys, weights):
        bins = hcl.compute((3, 16), lambda c, n: n - c, dtype=hcl.Fixed(10, 0, overflow=overflow))
        with hcl.for_(0, 3) as c, hcl.for_(0, 203) as i:
            bins[c, keys[c, i] >> 4] += weights[i]
        return bins

    keys, weights = noise("uint8", 3, 203), noise("int8", 203)
    expected = np.arange(16) - np.arange(3)[:, None]
    for c, i in np.ndindex(keys.shape):
        total = expected[c, keys[c, i] >> 4] + weights[i]
        kept = wrapped(total, 10) if overflow == "wrap" else np.clip(total, -512, 511)
        expected[c, keys[c, i] >> 4] = kept
    assert (run(kernel, keys, weights) == expected).all()
    assert ("privatise_histograms" in run.steps) == (overflow == "wrap")


def test_a_shift_register_slides_if_its_newest_element_is_the_first(run):
    def kernel(x):
        y, taps = (hcl.compute(shape, lambda i: i, dtype="int32") for shape in (x.shape, (4,)))
        with hcl.for_(0, 75) as n:
            with hcl.for_(3, 0, -1) as k:
                taps[k] = taps[k - 1]
            taps[0] = x[n]
            y[n] = taps[0] + 3 * taps[1] - 7 * taps[3]
        y[0] += taps[2]
        return y

    x = noise("int8", 75)
    expected = np.convolve(np.r_[2, 1, 0, x], [1, 3, 0, -7], "valid")
    expected[0] += x[-3]
    assert (run(kernel, x) == expected).all()
    assert "slide_windows" in run.steps


@pytest.mark.parametrize(
    ("gain", "back", "is_bounded"), [(0, 1, True), (4000, 1, False), (1500, 0, False)]
)
def test_a_table_is_bounded_by_its_longest_chain_of_updates(run, gain, back, is_bounded):
    def kernel(x):
        def best(p):
            table = hcl.compute((6, 6), lambda i, j: 0, dtype="int16")
            with hcl.for_(0, 30), hcl.for_(1, 6) as i, hcl.for_(1, 6) as j:
                above, left = table[i - back, j], table[i, j - 1]
                total = hcl.select(above > left, above, left) + x[p, i, j] + gain
                table[i, j] = hcl.select(total > 0, total, 0)
            return table[5, 5]

        return hcl.compute((37,), best, dtype="int16")

    x, table = noise("uint8", 37, 6, 6), np.zeros((37, 6, 6), int)
    for _, i, j in np.ndindex(30, 6, 6):
        if i and j:
            total = np.maximum(table[:, i - back, j], table[:, i, j - 1]) + x[:, i, j] + gain
            table[:, i, j] = wrapped(np.maximum(total, 0), 16)
    assert (run(kernel, x) == table[:, 5, 5]).all()
    assert ("bound_locals" in run.steps) == is_bounded


@pytest.mark.parametrize(
    ("samples", "dtype", "update", "is_bounded"),
    [
        ("int16", "int32", lambda mean, x: mean + ((x * 256 - mean) >> 6), True),
        ("uint8", "uint32", lambda mean, x: mean + (((x << 8) - mean) >> 3), True),
        ("int16", "int32", lambda mean, x: ((-7 * mean) >> 3) + x, True),
        ("int16", "int32", lambda mean, x: ((9 * mean) >> 3) + x, False),  # it grows
        ("int16", "int32", lambda mean, x: mean - (mean >> 12) + x * 4096, False),  # it wraps
        ("int8", "uint32", lambda mean, x: (mean >> 1) + x, False),  # it wraps below zero
    ],
)
def test_a_variable_that_decays_is_bounded(run, samples, dtype, update, is_bounded):
    limits = np.iinfo(samples)
    x = noise(samples, 900, 19)
    x[:, 0] = limits.min
    x[:, 1] = limits.max
    x[:, 2] = np.resize([limits.min, limits.max], 900)

    def kernel(x):
        mean = hcl.compute((19,), lambda c: 0, dtype=dtype)
        out = hcl.compute(x.shape, lambda n, c: 0, dtype="int64")
        with hcl.for_(0, 900) as n, hcl.for_(0, 19) as c:
            mean[c] = update(hcl.cast("int40", mean[c]), hcl.cast("int32", x[n, c]))
            out[n, c] = mean[c] * 3
        return out

    means = [np.zeros(19, int)]
    for row in x.astype(int):
        means.append(update(means[-1], row).astype(dtype).astype(int))
    assert (run(kernel, x) == np.array(means[1:]) * 3).all()
    assert ("bound_locals" in run.steps) == is_bounded


def test_a_long_update_cannot_hide_a_load_that_it_shares_with_a_short_one():
    word = hcl.Int(32)
    module, builder, (out,) = kernels.kernel(((), word))
    table, zero = builder.alloc("table", BufferType((3,), word)), builder.constant(0, word)

    def add(lhs, rhs):
        return builder.cast(plus(builder, lhs, rhs), word)

    for n in range(3):
        builder.store(zero, table, [n])
    with builder.looping("round", 0, 999):
        following = add(builder.load(table, [1]), builder.constant(100, word))
        long = add(builder.load(table, [0]), reduce(add, [zero] * 40))
        builder.store(add(long, following), table, [1])
        builder.store(following, table, [2])
    last = [builder.load(table, [1]), builder.constant(7, word)]
    builder.store(builder.apply(ops.REM, last, word), out, [])
    result = np.zeros((), np.int32)
    kernels.compiled(module, tune=True)._run([result])
    assert result == 99900 % 7


def mixed(rows, step):
    """For each row, `step(total, row, q, k)` in loops that pass over that row 40 times."""

    def element(i):
        total = hcl.scalar(0, dtype="int32")
        with hcl.for_(0, 40) as q, hcl.for_(0, 16) as k:
            step(total, i, q, k)
        return total.v

    return hcl.compute((rows,), element, dtype="int32")


def test_a_copy_of_a_table_keeps_its_range_so_that_products_stay_narrow(run):
    table, x = np.arange(13 * 16).reshape(13, 16) + 1, noise("uint8", 40)

    def kernel(x):
        t = hcl.const_tensor(table, dtype="int64")

        def step(total, i, q, k):
            total.v += t[i, k] * t[i, 15 - k] * x[q] // 7

        return mixed(13, step)

    expected = ((table * table[:, ::-1])[..., None] * x // 7).sum(axis=(1, 2))
    assert (run(kernel, x) == expected).all()
    schedule = hcl.create_schedule([hcl.placeholder(x.shape, dtype="uint8")], kernel)
    program = tuned_program(hcl.lower(schedule, integer=True), Processor("", "+avx2"), 1)
    assert "x i128>" not in program.text


@pytest.mark.parametrize(("rows", "skipped"), [(45, 1), (9, 0)])
def test_an_idle_lane_finds_no_zero_in_a_copy_of_divisors(run, rows, skipped):
    table, x = np.arange(rows * 16).reshape(rows, 16) + 1, noise("uint8", 40)

    def kernel(x):
        t = hcl.const_tensor(table, dtype="int32")

        def step(total, i, q, k):
            with hcl.if_(i != skipped - 1):
                n = i - skipped
                total.v ^= x[q] * 999 // t[n, k] + t[n, 15 - k] * t[n, k // 2]

        return mixed(rows, step)

    products = table[:, ::-1] * table[:, np.arange(16) // 2]
    terms = x.astype(int) * 999 // table[..., None] + products[..., None]
    expected = np.bitwise_xor.reduce(terms, axis=(1, 2))
    assert (run(kernel, x) == np.r_[[0] * skipped, expected][:rows]).all()


def test_a_lane_that_is_masked_off_gets_no_zero_from_a_side_that_was_skipped(run):
    def kernel(x):
        def step(total, i, q, k):
            with hcl.if_(x[i] == 0):
                window = sum(x[i - 1 + n] for n in range(20))
                divisor = hcl.select(hcl.and_(i != 0, x[i] != 0), window + 1, 1)
                total.v += 1000 // (divisor + x[i + 1])
            with hcl.for_(0, 99):
                total.v ^= x[i] * k

        return mixed(64, step)

    x, expected = noise("uint8", 84), np.zeros(64, int)
    for _, k in np.ndindex(40, 16):
        expected = (expected + 1000 // (x[1:65].astype(int) + 1) * (x[:64] == 0)) ^ (
            x[:64].astype(int) * k
        )
    assert (run(kernel, x) == expected).all()
