import numpy as np
import pytest

import hcl
from tests.cases import Cases, refused, values

case = Cases()
GRID = [[3, -1, 4], [-1, 5, -9]]


@case([1, 2, 3, 4], gives=[1, 3, 6, 10])
def an_update_sees_its_earlier_writes(A):
    hcl.update(A, lambda i: A[i] + hcl.select(i > 0, A[i - 1], 0))


@case([3], [0, 0, 0, 0, 0], gives=([3], [1, 2, 3, 0, 0]))
def a_mutate_takes_a_traced_extent(n, A):
    def body(i):
        A[i] = i + 1

    hcl.mutate((n,), body)


@case(GRID, gives=([6, -5], [4, 5], [-1, -9], [7, 5]))
def the_built_in_reducers(A):
    r = hcl.reduce_axis(0, 3)
    results = [
        hcl.compute((2,), lambda i: reduce(A[i, r], axis=r))
        for reduce in (hcl.sum, hcl.max, hcl.min)
    ]
    return *results, hcl.compute((2,), lambda i: hcl.sum(A[i, r], r, where=A[i, r] > 0))


@case(([-1.5, -2.25], "fixed8_4"), ([-3e30, -2e30], "float64"), gives=[-1.5, -3.75, -2e30])
def reducers_keep_fractions_and_start_from_the_true_extremes(A, B):
    r = hcl.reduce_axis(0, 2)
    return values(hcl.max(A[r], r), hcl.sum(A[r], r), hcl.max(B[r], r), dtype="float64")


@case([100, 100, -100], gives=[100, 27])
def an_accumulator_is_converted_at_every_step(A):
    r = hcl.reduce_axis(0, 3)
    saturating = hcl.Fixed(8, 0, overflow="sat")
    return values(hcl.sum(A[r], r, dtype="int8"), hcl.sum(A[r], r, dtype=saturating))


@case([1, 2, 3, 4], gives=[1, 3, 6, 10])
def a_reduction_axis_may_end_at_an_outer_index(A):
    def prefix(i):
        r = hcl.reduce_axis(0, i + 1)
        return hcl.sum(A[r], r)

    return hcl.compute((4,), prefix)


@case([1, 5, 3], gives=[6])
def one_axis_serves_a_reduction_within_another(A):
    r = hcl.reduce_axis(0, 3)
    return values(hcl.sum(hcl.max(A[r], r) - A[r], r))


@case([2, -3, 4], gives=[-24, 2])
def a_reducer_of_ones_own_may_hold_statements(A):
    def count_positive(x, count):
        with hcl.if_(x > 0):
            hcl.return_(count + 1)
        return count

    r = hcl.reduce_axis(0, 3)
    product = hcl.reducer(1, lambda x, total: x * total)
    return values(product(A[r], axis=r), hcl.reducer(0, count_positive)(A[r], axis=[r]))


@case([[5, 0], [1, 9], [3, 4]], gives=[[1, 0], [3, 4]])
def a_tensor_valued_reducer_fills_the_underscored_dimensions(A):
    def insert(x, least):
        with hcl.if_(x < least[0]):
            least[1] = least[0]
            least[0] = x
        with hcl.elif_(x < least[1]):
            least[1] = x

    two_least = hcl.reducer(hcl.compute((2,), lambda k: 99), insert)
    r = hcl.reduce_axis(0, 3)
    return hcl.compute((2, 2), lambda _k, c: two_least(A[r, c], axis=r))


@case(([[1, -2, 3, -4]], "int4"), gives=([[-31, -61]], [[1, -2, 3, -4]]))
def pack_puts_the_first_element_lowest_and_unpack_undoes_it(A):
    packed = hcl.pack(A, axis=1, dtype=hcl.UInt(8))
    assert packed.dtype == hcl.Int(8)
    return packed, hcl.unpack(packed, axis=1, factor=2)


@case(([1.0], "float32"), gives=([0x3F800000], [2.0]))
def bitcast_takes_a_tensor_or_a_value(A):
    bits = hcl.bitcast(A, "uint32")
    assert bits.name == "in0_uint32"
    doubled = hcl.bitcast(hcl.cast("uint32", bits[0] + 0x800000), "float32")
    return bits, values(doubled, dtype="float32")


@case(GRID, gives=[12, -10])
def a_stage_nests_in_another(A):
    def row(i):
        doubled = hcl.compute((3,), lambda j: 2 * A[i][j], "doubled")
        return doubled[0] + doubled[1] + doubled[2]

    return hcl.compute((2,), row)


@case([1], GRID, gives=([1], [[3, -1, 4], [0, 6, -8]]))
def a_view_can_be_kept_and_written(k, A):
    row = A[k[0]]
    assert (row.shape, row.dtype) == ((3,), A.dtype)
    hcl.update(row, lambda j: row[j] + 1)


@case(GRID, gives=(GRID, GRID, [-1, 5, -9], [7]))
def inputs_views_and_constants_can_be_results(A):
    return A, A, A[1], hcl.const_tensor([7])


@case(7, gives=(21, [[], []], 0))
def rank_zero_and_zero_extents_work_everywhere(x):
    assert x.shape == ()
    three, nothing = hcl.const_tensor(3), hcl.const_tensor(np.zeros((2, 0)))
    r = hcl.reduce_axis(0, 0)
    return (
        hcl.compute((), lambda: x[()] * three.v + x[0] - x),
        hcl.compute((2, 0), lambda i, j: nothing[i, j]),
        hcl.compute((), lambda: hcl.sum(nothing[0, r], r)),
    )


@case(gives=([255, 1], [-1.25, 0.0]))
def constants_convert_toward_zero_and_wrap():
    return hcl.const_tensor([-1.5, 257], dtype="uint8"), hcl.copy([-1.4, 0.1], dtype="fixed8_2")


@case(gives=[11, 11])
def a_constant_that_is_written_is_a_fresh_copy_each_time():
    def body(_):
        table = hcl.copy([10])
        table[0] += 1
        return table[0]

    return hcl.compute((2,), body)


PAIR = hcl.Struct({"lo": hcl.UInt(4), "hi": "int4"})


@case(([0x9C], "uint8"), gives=[12, -7, 0x3C, 1.5, -2, 12])
def structs_are_built_read_and_written_by_field(A):
    pair = hcl.scalar(A[0], "pair", PAIR)
    before = hcl.scalar(pair.v.hi)
    pair.v.hi = 3
    mixed = hcl.Struct({"x": hcl.Float(32), "y": hcl.Fixed(6, 1), "pair": PAIR})
    S = hcl.compute((1,), lambda i: (1.5, -2, pair.v), "S", mixed)
    whole = hcl.cast("uint8", pair.v)
    return values(pair.v.lo, before, whole, S[0].x, S[0].y, S[0].pair.lo, dtype="float64")


@case(([0xB4, 0, 0], "uint8"), [2, 6], gives=[13, 13, 0x2D, 1, 0xF1, 0x3C])
def bits_and_slices_are_read_and_written(A, at):
    A[1][0] = 1
    A[1][4:8] = -1
    A[2][at[0] : at[1]] = 0xFF
    (A[0] + 1)[0] = 1
    return values(A[0][2:6], A[0][at[0] : at[1]], A[0].reverse(), A[0][at[0]], A[1], A[2])


@case(([0b110110], "uint8"), gives=[3, 27])
def a_slice_width_follows_a_definition_until_it_is_overwritten(x):
    R = hcl.compute((8,), lambda i: i)
    early = x[0][R[1] : R[4]]
    assert early.dtype == hcl.UInt(3)
    first = hcl.scalar(early)
    R[4] = 6
    late = x[0][R[1] : R[4]]
    assert late.dtype == hcl.UInt(8)
    return values(first, late)


@case(([-1.25, 3.5], "fixed16_8"), gives=[[-0.5, 1.5], [0, 3.5]])
def a_float_literal_rounds_as_a_float_would(A):
    halves = lambda k, i: hcl.select(k == 0, A[i] * 0.5, hcl.select(A[i] > 0.1, A[i], 0.0))  # noqa: E731
    return hcl.compute((2, 2), halves, "B", hcl.Fixed(8, 1))


test_simulator, test_cpp = case.tests()


def test_a_float_literal_costs_no_float_hardware_unless_it_warns():
    def emit(factor):
        A = hcl.placeholder((4,), "A", hcl.Fixed(16, 8))
        B = hcl.compute((4,), lambda i: A[i] * factor, "B", hcl.Fixed(16, 8))
        return hcl.build(hcl.create_schedule([A, B]), target="vhls")

    assert "double" not in emit(0.375)
    with pytest.warns(hcl.DTypeWarning) as caught:
        assert "double" in emit(0.1)
    assert ["A[i] * factor" in each.message.line.text for each in caught] == [True]


def test_a_tensor_made_in_a_loop_takes_no_new_memory():
    def kernel():
        total = hcl.scalar(0, dtype="int64")
        with hcl.for_(0, 100_000) as i:
            row = hcl.compute((1000,), lambda j: i + j)
            total.v += row[i % 1000]
        return total

    expected = sum(i + i % 1000 for i in range(100_000))
    assert hcl.build(hcl.create_schedule([], kernel))().asnumpy() == [expected]


def test_a_load_is_lazy_and_warns_when_a_store_intervenes():
    def kernel(A):
        t = A[0]
        A[1] = 5  # another element, so no warning
        A[1] = t
        A[0] = 9
        with pytest.warns(hcl.APIWarning, match="snapshot"):
            A[2] = t

    a = np.array([1, 2, 3])
    hcl.build(hcl.create_schedule([hcl.placeholder((3,))], kernel))(a)
    assert a.tolist() == [9, 1, 9]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda A: hcl.compute([2], lambda i: 0), hcl.APIError, "must be a tuple"),
        (lambda A: hcl.compute((2, 2), lambda i: 0), hcl.APIError, "takes 1 indices"),
        (lambda A: hcl.compute((-1,), lambda i: 0), hcl.TensorError, "zero or more"),
        (lambda A: hcl.compute((2,), lambda i: None), hcl.APIError, "gives no value"),
        (lambda A: hcl.compute((2,), lambda i: A[i]), hcl.APIError, "not a single value"),
        (lambda A: hcl.compute((2**20, 2**20), max), hcl.MLIRLimitationError, "elements"),
        (lambda A: hcl.compute((1,) * 33, max), hcl.MLIRLimitationError, "dimensions"),
        (lambda A: hcl.mutate((2,), lambda i: i), hcl.APIError, "cannot give a value"),
        (lambda A: A[0, 0, 0], hcl.TensorError, "too many"),
        (lambda A: A[hcl.power(2, 1)], hcl.DTypeError, "subscript must be an integer"),
        (lambda A: A[0:1], hcl.TensorError, "cannot be sliced"),
        (lambda A: A.v, hcl.TensorError, "no `.v`"),
        (lambda A: A.__setitem__(0, 1), hcl.HCLNotImplementedError, "whole view"),
        (lambda A: A[0, 0][3:3], hcl.APIError, "empty"),
        (lambda A: A[0, 0][30:34], hcl.BoundsError, "outside a value of 32 bits"),
        (lambda A: A[0, 0][0.5:2], hcl.DTypeError, "slice bound"),
        (lambda A: (A[0, 0] * 0.5)[0], hcl.APIError, "need integers"),
        (lambda A: hcl.cast("int8", A), hcl.APIError, "not a single value"),
        (lambda A: hcl.bitcast(A, "int8"), hcl.APIError, "32 bits against 8"),
        (lambda A: hcl.pack(A), hcl.APIError, "either `factor`"),
        (lambda A: hcl.pack(A, factor=3), hcl.APIError, "groups of 3"),
        (lambda A: hcl.scalar(A[0, 0], dtype=PAIR), hcl.DTypeError, "cannot convert"),
        (lambda A: hcl.scalar(0, dtype=PAIR).v.mid, hcl.HCLValueError, "no field `mid`"),
        (lambda A: hcl.sum(A[0, 0], axis=0), hcl.APIError, "reduction axis"),
        (lambda A: hcl.scalar(A[0, hcl.reduce_axis(0, 2)]), hcl.DSLError, "outside the loop"),
        (lambda A: hcl.const_tensor([float("nan")]), hcl.HCLValueError, "nan"),
        (lambda A: hcl.state((2,), init=[1, 2, 3]), hcl.TensorError, "does not fit"),
        (lambda A: A[0, 0] and 1, hcl.APIError, "Python's `if`"),
        (lambda A: range(A[0, 0]), hcl.APIError, "cannot count"),
        (lambda A: np.arange(3)[A[0, 0]], hcl.APIError, "NumPy cannot use"),
    ],
)
def test_a_mistake_is_refused_at_its_line(mistake, error, message):
    with refused(error, message, "lambda A"):
        hcl.create_schedule([hcl.placeholder((2, 2), "A", "int32")], mistake)


def test_a_slice_width_is_found_through_fields_and_other_slices():
    word, pair = hcl.placeholder((1,))[0], hcl.scalar(0, dtype=PAIR)
    assert (
        word[pair.v.lo : pair.v.lo + 14].dtype == word[word[0:4] : word[0:4] + 14].dtype == "uint14"
    )
    assert (
        word[pair.v.lo : pair.v.hi + 14].dtype == word[word[0:4] : word[1:5] + 14].dtype == "uint32"
    )
