import math

import numpy as np
import pytest

import hcl
from tests.cases import refused

TAPS = np.array([0.3, -0.55, 0.8])
X = np.random.default_rng(0).uniform(-1, 1, 202)


def decibels(got, wanted):
    return 10 * np.log10(np.sum(wanted**2) / np.sum((got - wanted) ** 2))


def fir(X):
    taps, r = hcl.const_tensor(TAPS, "taps", "fixed8_7"), hcl.reduce_axis(0, 3)
    total = lambda i: hcl.sum(X[i + r] * taps[r], r, name="acc", dtype="fixed20_14")  # noqa: E731
    Y = hcl.compute((200,), total, "Y", hcl.Fixed(8, 7, overflow="sat"))
    return hcl.compute((200,), lambda i: hcl.cast("fixed6_5", Y[i] * 2) >> 1, "<Z>", "fixed16_7")


@pytest.fixture
def s():
    return hcl.create_schedule([hcl.placeholder((202,), "X", "fixed8_7")], fir)


def test_ranges_overflows_and_errors_match_numpy(s):
    result = hcl.profile(s, X)
    x, taps = np.trunc(X * 128) / 128, np.trunc(TAPS * 128) / 128
    exact = np.floor(np.correlate(x, taps) * 128) / 128
    y = np.clip(exact, -1, 127 / 128)
    assert (result["X"].min, result["taps"].max) == (x.min(), taps.max())
    assert result["X"].sqnr_db == pytest.approx(decibels(x, X))
    assert result[fir.Y].overflows == np.count_nonzero(exact != y) > 0
    assert result["Y"].sqnr_db == pytest.approx(decibels(y, np.correlate(X, TAPS)))
    assert (result["acc"].kind, result["acc"].count, result["acc"].overflows) == (
        "accumulator",
        600,
        0,
    )
    assert "hcl.sum" in result["acc"].line.text
    (cast,) = (each for each in result.values() if each.kind == "cast")
    assert "hcl.cast" in cast.line.text
    assert cast.overflows == np.count_nonzero((y >= 0.5) | (y < -0.5))
    assert result["<Z>"].used_bits == range(-5, 0)
    assert "&lt;Z&gt;" in result._repr_html_()
    assert "5 of 16" in repr(result)


def test_a_reference_replaces_the_float_run(s):
    z = hcl.build(s)(X).asnumpy()
    assert hcl.profile(s, X, reference=z)["<Z>"].sqnr_db == math.inf
    assert hcl.profile(s, X, reference=lambda x: z * 1.1)["<Z>"].sqnr_db == pytest.approx(
        20.83, 0.01
    )
    with refused(hcl.TensorError, "has shape (3,)", "hcl.profile"):
        hcl.profile(s, X, reference=np.zeros(3))
    assert hcl.profile(s, X, reference=z * np.nan)["<Z>"].sqnr_db is None


def test_wrapping_that_is_declared_is_no_error():
    def differences(A):
        @hcl.def_()
        def add(total, x):
            total.v += x

        def step(i):
            before = hcl.scalar(phase.v, "before", "fixed8_4")
            add(phase, A[i])
            return hcl.cast("fixed8_4", phase.v - before.v)

        phase = hcl.state((), "phase", "fixed8_4")
        return hcl.compute((50,), step, "D", "fixed8_4")

    s = hcl.create_schedule([hcl.placeholder((50,), "A", "fixed8_4")], differences)
    a = np.full(50, 1.5)
    assert hcl.profile(s, a)["phase"].overflows == 5  # at 8, 24, 40, 56 and 72
    meant = hcl.profile(s, a, modular=["phase", "D"])
    assert (meant["phase"].overflows, meant["phase"].wraps, meant.overflows) == (0, 5, 0)
    assert meant["D"].sqnr_db == math.inf
    with refused(hcl.APIError, "names 'phaze'", "hcl.profile"):
        hcl.profile(s, a, modular=["phaze"])
    with refused(hcl.APIError, "tensors or their names, not list", "hcl.profile"):
        hcl.profile(s, a, modular=[["phase"]])


def test_an_integer_that_overflows_has_an_error_and_the_input_is_left_alone():
    def double(A):
        hcl.update(A, lambda i: A[i] * 2)

    a = np.array([1, 100, 300])
    entry = hcl.profile(hcl.create_schedule([hcl.placeholder((3,), "A", "int8")], double), a)["A"]
    assert entry.overflows == 2  # 300 on the way in, and 200
    assert entry.sqnr_db == pytest.approx(decibels(np.array([2, -56, 88]), a * 2))
    assert a.tolist() == [1, 100, 300]


def test_the_plot_has_a_bar_for_the_declared_and_the_used_bits(s):
    pytest.importorskip("matplotlib").use("Agg")
    result = hcl.profile(s, X)
    declared, used, _ = result.plot().containers
    assert [bar.get_width() for bar in declared] == [each.dtype.bits for each in result.values()]
    assert [bar.get_width() for bar in used] == [len(each.used_bits) for each in result.values()]


@pytest.mark.parametrize(
    ("arrange", "layout"),
    [
        (lambda s, name: s.reshape(name, (4, 2)), lambda a: a.reshape(4, 2)),
        (lambda s, name: s.reform(name, "nhwc"), lambda a: a.transpose(0, 2, 3, 1)),
    ],
)
def test_arguments_are_laid_out_as_the_schedule_takes_them(arrange, layout):
    def by_channel(A):
        return hcl.compute(A.shape, lambda n, c, y, x: A[n, c, y, x] * c, "B")

    s = hcl.create_schedule([hcl.placeholder((1, 2, 2, 2), "A")], by_channel)
    arrange(s, "A")
    arrange(s, "B")
    a = np.arange(8, 0, -1).reshape(1, 2, 2, 2)
    result = hcl.profile(s, layout(a), reference=layout(a * np.arange(2)[:, None, None]))
    assert (result["B"].max, result["B"].sqnr_db) == (4, math.inf)
    with pytest.raises(hcl.HCLError, match="this schedule gives `A` the shape"):
        hcl.profile(s, a.ravel())


def test_integers_past_the_range_of_a_float_are_refused():
    def same(A):
        return hcl.compute((1,), lambda i: A[i], "B", A.dtype)

    s = hcl.create_schedule([hcl.placeholder((1,), "A", hcl.Int(2000))], same)
    assert hcl.profile(s, [2**900])["B"].max == 2.0**900
    with pytest.raises(hcl.HCLError, match="`A` holds values of over 1,024 bits"):
        hcl.profile(s, [2**1900])


def test_a_result_past_the_range_of_a_float_is_refused_too():
    def widened(A):
        return hcl.compute((1,), lambda i: A[i] * 2**1900, "B", hcl.Int(2000))

    s = hcl.create_schedule([hcl.placeholder((1,), "A", hcl.Int(8))], widened)
    with pytest.raises(hcl.HCLError, match="`B` holds values of over 1,024 bits"):
        hcl.profile(s, [3])
