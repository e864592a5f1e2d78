"""`parallel` shares a loop out between threads, with the same bits and the same first fault."""

import numpy as np
import pytest

import hcl
from hcl.backends.cpu import compile_module, compiler
from hcl.backends.cpu.codegen.plan import THREADED
from hcl.backends.cpu.jit import Processor
from hcl.dialect import views
from hcl.dialect.directives import Parallel
from tests.backends.cpu.random_nests import RandomNest

SEEDS = 16
RNG = np.random.default_rng(0)


@pytest.fixture
def shared(monkeypatch):
    """The names of the loops that threads share in the latest build, which has four threads."""
    names, translate = [], compiler.translate

    def watch(module, *given):
        loops = views.walk(module.op, *views.FOR_OPS)
        names[:] = [views.name_of(op) for op in loops if THREADED in op.attributes]
        return translate(module, *given)

    monkeypatch.setattr(compiler, "translate", watch)
    monkeypatch.setattr(compiler, "usable_cores", lambda: 4)
    monkeypatch.setenv("HCL_TUNE", "1")
    return names


def build(s, **options):
    return compile_module(hcl.lower(s, integer=True), **options)


def schedule(kernel, *shapes):
    return hcl.create_schedule([hcl.placeholder(shape) for shape in shapes], kernel)


def product(A, B):
    k = hcl.reduce_axis(0, 9, "k")
    return hcl.compute((12, 70), lambda i, j: hcl.sum(A[i, k] * B[k, j], k), "C")


@pytest.mark.parametrize(
    ("choose", "name"),
    [
        (lambda stage: "i", "i"),
        (lambda stage: "j", "j"),
        (lambda stage: stage.split("j", 16)[0], "j.outer"),
        (lambda stage: stage.split("i", 5)[1], "i.inner"),
        (lambda stage: stage.fuse("i", "j"), "i_j_fused"),
    ],
)
def test_the_marked_loop_is_shared_however_small(shared, choose, name):
    s = schedule(product, (12, 9), (9, 70))
    loop = choose(s["C"])
    build(s)
    assert shared == []
    s["C"].parallel(loop)
    a, b = RNG.integers(-99, 99, (12, 9)), RNG.integers(-99, 99, (9, 70))
    assert (build(s)(a, b) == a @ b).all()
    assert shared == [name]
    build(s, threads=1)
    assert shared == []


@pytest.mark.parametrize("marked", [["j"], ["j", "i"]])
def test_no_shared_loop_lies_within_another(shared, eager, marked):
    s = schedule(product, (12, 9), (9, 70))
    for name in marked:
        s["C"].parallel(name)
    a, b = RNG.integers(-99, 99, (12, 9)), RNG.integers(-99, 99, (9, 70))
    assert (build(s, processor=Processor("generic", ""))(a, b) == a @ b).all()
    assert shared == marked[-1:]


def test_the_first_fault_is_reported_though_later_ones_come_sooner_or_never_end(shared):
    def kernel(table, keys, rounds):
        def element(i):
            left, noise = hcl.scalar(rounds[i]), hcl.scalar(1)
            with hcl.while_(left.v != 0):
                noise.v = noise.v * noise.v + 3
                left.v = hcl.select(left.v > 0, left.v - 1, left.v)
            return table[keys[i]] + noise.v

        return hcl.compute((64,), element, "out")

    s = schedule(kernel, (5,), (64,), (64,))
    s["out"].parallel(0)
    f, table = build(s), np.arange(5)
    assert shared == ["i", "i"]  # the copy for keys that are all in bounds, and the loop as it was
    keys, rounds = np.zeros((2, 64), int)
    for first in (0, 7, 30):
        keys[first:], rounds[first], rounds[first + 2] = 100 + np.arange(first, 64), 10**7, -1
        with pytest.raises(hcl.BoundsError, match=rf"\[{100 + first}\]"):
            f(table, keys, rounds)
        keys[:] = rounds[:] = 0
        assert (f(table, keys + 3, rounds) == 4).all()


def test_a_loop_that_may_fault_in_place_stays_on_one_thread_and_says_so(shared):
    def kernel(A, divisors):
        hcl.update(A, lambda i: A[i] // divisors[i], "divide")

    s = schedule(kernel, (64,), (64,))
    s["divide"].parallel(0)
    for _ in range(2):  # the second comes from the cache
        with pytest.warns(hcl.PassWarning, match="`i` runs on one thread: it may fault"):
            f = hcl.build(s)
    data = np.full(64, 8, np.int32)
    with pytest.raises(hcl.SimulationError):
        f(data, [2] * 10 + [0] + [2] * 53)
    assert data.tolist() == [4] * 10 + [8] * 54


def test_a_running_maximum_stays_on_one_thread_and_says_so(shared):
    def kernel(A):
        r = hcl.reduce_axis(0, 5, "r")
        return hcl.compute((1,), lambda _: hcl.max(A[r], r), "best")

    s = schedule(kernel, (5,))
    s["best"].parallel("r")
    with pytest.warns(hcl.PassWarning, match="`r` runs on one thread: its iterations must keep"):
        assert hcl.build(s)([1, 7, 3, 9, 2]) == 9


def test_random_nests_equal_their_model_whichever_loop_is_marked(shared, eager, monkeypatch):
    monkeypatch.setattr("hcl.backends.cpu.tuning.threads._CALL_WORK", 2**99)  # only marks share
    count = 0
    for seed in range(SEEDS):
        nest = RandomNest(seed)
        loops = views.walk(nest.module.top.op, *views.FOR_OPS)
        Parallel().put_on(loops[seed // 2 % len(loops) if seed % 2 else 0])
        f = compile_module(nest.module)
        assert nest.computed(f) == nest.expected(), seed
        assert shared or f._remarks, seed
        count += bool(shared)
    assert count > SEEDS // 2
