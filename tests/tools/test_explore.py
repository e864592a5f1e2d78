from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hcl
from tests.cases import refused

BOARD = hcl.Platform.pynq_z2
SPACE = {"lanes": [1, 4, 0, 512], "pipelined": [False, True]}


def maker():
    """A local function, which Dask sends by value as it does one from a notebook."""

    def design(lanes, pipelined):
        A = hcl.placeholder((1024,), "A", "int16")
        s = hcl.create_schedule([A], lambda A: hcl.compute(A.shape, lambda i: A[i] * A[i], "B"))
        outer, inner = s["B"].split(0, factor=lanes)
        s["B"].unroll(inner)
        if pipelined:
            s["B"].pipeline(outer)
        for name in "AB" if lanes > 1 else "":
            s.partition(name, hcl.Partition.Cyclic, dim=1, factor=lanes)
        return s

    return design


@pytest.fixture(scope="module")
def sweep():
    hcl.init(hcl.Float(32))
    return hcl.explore(maker(), SPACE, BOARD, progress=False)


def test_every_point_is_a_row_and_the_front_holds_those_that_nothing_beats(sweep):
    assert [each.parameters["lanes"] for each in sweep] == [1, 1, 4, 4, 0, 0, 512, 512]
    hcl.init(hcl.Float(32))
    assert sweep[3].latency == hcl.estimate(maker()(4, True), BOARD).latency.worst
    assert sweep[4].error.startswith("ScheduleError")
    assert not sweep[7].estimate.fits
    fitting = [each for each in sweep if each.estimate and each.estimate.fits]
    unbeaten = [
        each
        for each in fitting
        if not any(o.latency < each.latency and o.share <= each.share for o in fitting)
    ]
    assert sweep.pareto == sorted(unbeaten, key=lambda each: each.latency)
    assert all(text in repr(sweep) for text in ("Estimates", "does not fit", "ScheduleError"))
    assert repr(sweep[3]).startswith("<Point lanes=4, pipelined=True: an estimated ")


def test_the_plot_draws_the_front(sweep):
    pytest.importorskip("matplotlib").use("Agg")
    assert list(sweep.plot().lines[-1].get_ydata()) == [each.latency for each in sweep.pareto]


def test_threads_and_a_dask_cluster_give_the_same_rows(sweep):
    distributed = pytest.importorskip("distributed")
    hcl.init(hcl.Float(32))  # which the workers must hear of
    some = [each.parameters for each in sweep[1:5]]
    options = {"n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, cluster.get_client() as client:
        with ThreadPoolExecutor(2) as pool:
            for executor in (pool, client.get_executor()):
                result = hcl.explore(maker(), some, BOARD, executor, progress=False)
                assert [each.latency for each in result] == [each.latency for each in sweep[1:5]]


def test_an_executor_that_takes_no_more_gives_rows_that_say_so():
    with ThreadPoolExecutor(1) as pool:
        pass
    [point] = hcl.explore(maker(), [{}], BOARD, pool, progress=False)
    assert "after shutdown" in point.error


def test_an_interrupted_sweep_keeps_what_finished():
    def design(lanes):
        if lanes == 4:
            raise KeyboardInterrupt
        return maker()(lanes, True)

    with pytest.warns(hcl.APIWarning, match="after 2 of 4"):
        result = hcl.explore(design, {"lanes": [1, 2, 4, 8]}, BOARD, progress=False)
    assert (len(result), result.interrupted) == (2, True)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"lanes": 4}, "list of values"),
        ({"lanes": np.array(4)}, "list of values"),
        ({1: [4]}, "must be a string"),
        ([], "not empty"),
        ({"lanes": range(10**12)}, "more than"),
    ],
)
def test_a_bad_space_is_refused(space, message):
    with refused(hcl.HCLError, message, "hcl.explore"):
        hcl.explore(maker(), space, BOARD)


def test_a_bad_clock_executor_or_axes_is_refused():
    with refused(hcl.HCLError, "`clock_mhz`", "hcl.explore"):
        hcl.explore(maker(), SPACE, BOARD, clock_mhz=0)
    with refused(hcl.APIError, "is a class", "hcl.explore"):
        hcl.explore(maker(), SPACE, BOARD, ThreadPoolExecutor)
    with refused(hcl.APIError, "Axes, not int", "plot"):
        hcl.explore(maker(), [{}], BOARD).plot(3)
