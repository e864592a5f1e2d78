"""Variables, branches and tables keep their exact values, however the simulator holds them."""

import operator

import numpy as np
import pytest

import hcl
from hcl.backends.cpu.compiler import tuned_program
from hcl.backends.cpu.jit import Processor
from tests.backends.cpu.test_rewrites import noise

AVX2 = Processor("", "+avx2")  # only for reading the text


def text_of(kernel, *inputs):
    ports = [hcl.placeholder(x.shape, dtype=str(x.dtype)) for x in inputs]
    return tuned_program(hcl.lower(hcl.create_schedule(ports, kernel), integer=True), AVX2, 1).text


def test_a_clamp_by_branches_runs_in_the_lanes_that_its_values_need(run):
    def kernel(x):
        out = hcl.compute(x.shape, lambda i: 0, dtype="uint8")
        value = hcl.scalar(0, dtype="int32")
        with hcl.for_(0, 256) as i:
            value.v = x[i] * 3 - 100
            with hcl.if_(value.v < 0):
                value.v = 0
            with hcl.elif_(value.v > 255):
                value.v = 255
            out[i] = value.v
        return out

    x = np.arange(256, dtype="uint8")
    assert (run(kernel, x) == np.clip(x.astype(int) * 3 - 100, 0, 255)).all()
    assert {"forward_scalars", "convert_branches", "vectorize"} <= run.steps
    assert "mul <32 x i16>" in text_of(kernel, x)


def test_counts_on_both_sides_of_a_branch_are_plain_sums(run):
    def kernel(x):
        above, below = (hcl.scalar(0, dtype="int32") for _ in range(2))
        with hcl.for_(0, 999) as i:
            with hcl.if_(x[i] > 9):
                above.v += 1
            with hcl.else_():
                below.v += x[i]
        return hcl.compute((2,), lambda n: hcl.select(n == 0, above.v, below.v), dtype="int32")

    x = noise("int8", 999)
    assert run(kernel, x).tolist() == [(x > 9).sum(), x[x <= 9].sum()]
    assert "vectorize" in run.steps


@pytest.mark.parametrize("side", ["division", "load"])
def test_a_branch_that_guards_against_a_fault_stays(run, side):
    def kernel(x):
        out = hcl.compute(x.shape, lambda i: 7, dtype="int32")
        with hcl.for_(0, 70) as i, hcl.if_(hcl.and_(x[i] > 0, x[i] < 70)):
            out[i] = 999 // x[i] if side == "division" else x[x[i]]
        return out

    x = noise("int8", 70)
    value = (lambda v: 999 // v) if side == "division" else (lambda v: x[v])
    assert run(kernel, x).tolist() == [value(v) if 0 < v < 70 else 7 for v in x.tolist()]
    assert "convert_branches" not in run.steps


@pytest.mark.parametrize("is_along", [True, False], ids=["along", "across"])
@pytest.mark.parametrize("terms", [256, 257, 258])
@pytest.mark.parametrize("element", [np.uint8(255), np.int8(-128)], ids=str)
def test_a_sum_at_the_edge_of_sixteen_bits_is_exact(run, element, terms, is_along):
    def kernel(x):
        k = hcl.reduce_axis(0, terms)
        total = lambda n: hcl.sum(x[n, k] if is_along else x[k, n], k, dtype="int32")  # noqa: E731
        return hcl.compute((40,), total, dtype="int32")

    x = np.full((40, terms) if is_along else (terms, 40), element)
    assert (run(kernel, x) == int(element) * terms).all()
    assert "bound_locals" in run.steps


def test_a_sum_that_no_iteration_starts_afresh_has_the_bound_of_all_of_them(run):
    def kernel(x):
        total = hcl.scalar(0, dtype="int32")
        out = hcl.compute((300,), lambda n: 0, dtype="int32")
        with hcl.for_(0, 300) as n:
            with hcl.for_(0, 9) as k:
                total.v += x[n, k]
            out[n] = total.v
        return out

    assert (run(kernel, np.full((300, 9), 255, "uint8")) == 255 * 9 * np.arange(1, 301)).all()


@pytest.mark.parametrize(
    ("combine", "start", "reference"),
    [
        (hcl.maximum, -999, np.maximum),
        (hcl.minimum, 999, np.minimum),
        (lambda total, term: hcl.select(term < total, term, total), 999, np.minimum),
        (lambda total, term: total ^ term, 5, np.bitwise_xor),
        (lambda total, term: total & term, -1, np.bitwise_and),
        (lambda total, term: total | term, 0, np.bitwise_or),
    ],
)
def test_a_reduction_runs_along_its_row(run, combine, start, reference):
    def kernel(x):
        def element(n):
            total = hcl.scalar(start, dtype="int32")
            with hcl.for_(0, 1003) as k:
                total.v = combine(total.v, hcl.cast("int32", x[n, k]))
            return total.v

        return hcl.compute((3,), element, dtype="int32")

    x = np.array([[-3], [64], [21]], "int8").repeat(1003, axis=1)
    x[:, [17, 998, 1002]] = [[-100, -1, -4], [96, 70, 127], [-7, 1, 0]]
    assert (run(kernel, x) == reference.reduce(x.astype(int), axis=1, initial=start)).all()
    assert "<32 x i8>" in text_of(kernel, x) or "<16 x i32>" in text_of(kernel, x)


@pytest.mark.parametrize(
    ("combine", "start"), [(hcl.maximum, -999), (hcl.minimum, 999), (operator.and_, -1)]
)
def test_a_reduction_over_no_rows_keeps_its_first_value(run, combine, start):
    def kernel(x):
        def element(n):
            total = hcl.scalar(start, dtype="int32")
            with hcl.for_(0, n) as row, hcl.for_(0, 64) as k:
                total.v = combine(total.v, x[row, k])
            return total.v

        return hcl.compute((3,), element, dtype="int32")

    assert run(kernel, np.full((3, 64), 7, "uint8")).tolist() == [start, 7, 7]


@pytest.mark.parametrize(
    ("entries", "dtype"),
    [(2, "int8"), (37, "int16"), (256, "uint8"), (64, "int64"), (999, "int16")],
)
def test_every_entry_of_a_table_is_found(run, entries, dtype):
    def kernel(table, keys):
        return hcl.compute(keys.shape, lambda n: table[keys[n] % entries] + n, dtype="int64")

    table, keys = noise(dtype, entries) >> 1, np.arange(1111, dtype="uint16")
    assert (run(kernel, table, keys) == table[keys % entries] + np.arange(1111)).all()


@pytest.mark.parametrize("bad", [None, -1, 50])
def test_a_table_of_subscripts_is_checked_before_the_nest(run, bad):
    def kernel(links):
        degrees = hcl.compute((50,), lambda n: 0, "degrees", "int32")
        with hcl.for_(0, 300) as n:
            degrees[links[n]] += n
        return degrees

    links = (np.arange(300) * 7 % 50).astype("int16")
    if bad is None:
        assert (run(kernel, links) == np.bincount(links, np.arange(300))).all()
    else:
        links[297] = bad
        with pytest.raises(hcl.BoundsError, match=rf"degrees.*{bad}|{bad}.*degrees"):
            run(kernel, links)
    assert "speculate_nests" in run.steps


@pytest.mark.parametrize("bits", [8, 23, 24, 25, 31, 32])
def test_a_quotient_just_below_an_integer_is_not_rounded_up(run, bits):
    def kernel(a, b):
        narrow = lambda x: hcl.cast(hcl.UInt(bits), x)  # noqa: E731
        return hcl.compute(
            a.shape, lambda n: (0 - narrow(a[n])) // (narrow(b[n]) | 1), dtype="int64"
        )

    b = np.random.default_rng(bits).integers(0, 1 << bits, 999) >> np.arange(999) % bits | 1
    a = ((1 << bits) - 1) // b * b - np.arange(999) % 2
    assert (run(kernel, a, b) == -a // b).all()


def test_a_window_that_repeats_the_edges_is_peeled(run):
    def kernel(x):
        k = hcl.reduce_axis(0, 5)
        tap = lambda n: x[hcl.minimum(hcl.maximum(n + k - 2, 0), 199)]  # noqa: E731
        return hcl.compute((200,), lambda n: hcl.sum(tap(n), k, dtype="int32"), dtype="int32")

    x = noise("int16", 200)
    assert (run(kernel, x) == np.convolve(np.pad(x, 2, "edge"), np.ones(5, int), "valid")).all()
    assert "peel_borders" in run.steps


@pytest.mark.parametrize(("ahead", "is_trimmed"), [(0, True), (1, False)])
def test_a_fill_is_trimmed_only_if_no_load_sees_its_interior(run, ahead, is_trimmed):
    def kernel(x):
        table = hcl.compute((8, 8), lambda i, j: 10 * i + j, dtype="int32")
        with hcl.for_(1, 7) as i, hcl.for_(1, 7) as j:
            table[i, j] = table[i - 1, j] + table[i, j - 1 + 2 * ahead] + x[i, j]
        return hcl.compute((8, 8), lambda i, j: table[i, j], dtype="int32")

    x, table = noise("int8", 8, 8), np.add.outer(10 * np.arange(8), np.arange(8))
    for i, j in np.ndindex(6, 6):
        table[i + 1, j + 1] = table[i, j + 1] + table[i + 1, j + 2 * ahead] + x[i + 1, j + 1]
    assert (run(kernel, x) == table).all()
    assert ("trim_fills" in run.steps) == is_trimmed
