import numpy as np
import pytest

import hcl
from tests.cases import refused

RNG = np.random.default_rng(0)


def dense(x, W):
    r = hcl.reduce_axis(0, x.shape[0])
    return hcl.compute((2,), lambda i: hcl.sum(W[i, r] * x[r], r) // x[0], "y")


def build(target=None, n=3):
    inputs = hcl.placeholder((n,), "x"), hcl.placeholder((2, n), "W")
    return hcl.build(hcl.create_schedule(inputs, dense), target)


@pytest.mark.parametrize(
    ("target", "n"), [(None, 3), ("csim", 3), (None, hcl.Dim("n", min=1, max=5))]
)
def test_items_lie_along_a_new_axis_and_an_input_without_one_is_shared(target, n):
    f, x, w = build(target, n), RNG.integers(1, 99, (500, 3)), RNG.integers(-9, 9, (2, 3))
    assert (f.batch(x, w).asnumpy() == x @ w.T // x[:, :1]).all()
    assert f.batch(x[:0], w).shape == (0, 2)


def test_state_and_prints_take_the_items_in_order_and_writes_come_back(capsys):
    def kernel(x):
        total = hcl.state(())
        total.v += x.v
        x.v = total.v
        hcl.print(x.v, "%d ")

    x = np.arange(300)
    assert hcl.build(hcl.create_schedule([hcl.placeholder(())], kernel)).batch(x) is None
    assert (x == np.cumsum(np.arange(300))).all()
    assert capsys.readouterr().out.split() == list(map(str, x))


def test_assertions_that_only_print_do_so_in_order(capsys):
    hcl.init(raise_assert_exception=False)
    s = hcl.create_schedule([hcl.placeholder(())], lambda x: hcl.assert_(x.v < 0, "%d ", x.v))
    hcl.build(s).batch(np.arange(2000), progress=False)
    assert capsys.readouterr().out.split() == list(map(str, range(2000)))


def test_the_first_item_that_fails_is_named():
    x = np.ones((5000, 3), int)
    x[[1234, 1300, 4000], 0] = 0
    with refused(hcl.SimulationError, "division by zero", "// x[0]") as caught:
        build().batch(x, np.ones((2, 3)))
    assert "in item 1234 of the batch" in str(caught.value)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3,), (2, 3)], "one more axis"),
        ([(4, 3), (5, 2, 3)], "`W` has shape (4, 2, 3)"),
        ([(4, 3)], "was given 1"),
    ],
)
def test_a_wrong_data_set_is_refused(shapes, message):
    with refused(hcl.APIError, message, "batch"):
        build().batch(*map(np.ones, shapes))


def test_ctrl_c_stops_every_thread(run_python):
    script = """
import signal, threading, hcl
def forever(x):
    with hcl.while_(x.v):
        x.v = x.v | 1
f = hcl.build(hcl.create_schedule([hcl.placeholder(())], forever))
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 1)
try:
    f.batch([1, 1, 1, 1], progress=False)
except KeyboardInterrupt:
    print([each.name for each in threading.enumerate()].count("hcl"), f.batch([0, 0]))
"""
    assert run_python("-c", script) == "0 None\n"


def test_one_value_of_a_bounded_argument_serves_every_item():
    inputs = [hcl.placeholder((4,), "A"), hcl.placeholder((), "n", bounds=(0, 4))]
    f = hcl.build(hcl.create_schedule(inputs, lambda A, n: hcl.compute((n,), lambda i: A[i] + 1)))
    data = np.arange(8).reshape(2, 4)
    assert f.batch(data, 3).asnumpy().tolist() == [[1, 2, 3], [5, 6, 7]]
    with pytest.raises(hcl.HCLError, match="sizes depend on their values"):
        f.batch(data, [3, 2])
    with pytest.raises(hcl.HCLError, match="has the bounds"):
        f.batch(data, 5)


def test_a_long_run_shows_a_progress_bar_unless_told_not_to(monkeypatch, capsys):
    f, data = build(), (np.ones((7, 3), int), np.ones((2, 3), int))
    monkeypatch.setattr("hcl.backends.host.batch._PROGRESS_AFTER", 0)
    f.batch(*data, progress=False)
    assert capsys.readouterr().err == ""
    f.batch(*data)
    assert "7/7" in capsys.readouterr().err
