"""Stages are compiled one by one, and still make one program."""

import contextlib
import pickle

import numpy as np
import pytest

import hcl
from hcl.backends.cpu import compiler
from hcl.backends.support import helpers

N = 1 << 13


@pytest.fixture(autouse=True)
def compiled(tmp_path, monkeypatch):
    """For each module that is tuned, whether it is a stage. The cache starts empty."""
    found = []
    translate = compiler.translate

    def watch(*given):
        program = translate(*given)
        found.append(program.symbol.startswith("fragment"))
        return program

    monkeypatch.setattr(compiler, "translate", watch)
    monkeypatch.setenv("HCL_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HCL_TUNE", "1")
    return found


def chain(shifts, table_size=8):
    """Unnamed stages, each with a table of its own, so a new one renumbers those after it."""

    def kernel(X):
        for shift in shifts:
            table = hcl.const_tensor(np.arange(table_size) * shift, dtype="int32")
            X = hcl.compute((16,), lambda i: (X[i] >> shift) + table[i % 8])
        return X

    return hcl.create_schedule([hcl.placeholder((16,))], kernel)


def check_chain(s, shifts):
    given = expected = np.arange(16) * 99_991
    for shift in shifts:
        expected = (expected >> shift) + np.arange(16) % 8 * shift
    assert hcl.build(s)(given).asnumpy().tolist() == expected.tolist()


@pytest.mark.parametrize("table_size", [8, 2000])
@pytest.mark.parametrize("changed", [(1, 5, 3, 4), (1, 5, 2, 3, 4)])
def test_a_changed_or_added_stage_alone_is_compiled(compiled, changed, table_size):
    check_chain(chain((1, 2, 3, 4), table_size), (1, 2, 3, 4))
    assert compiled == [True] * 4 + [False]
    compiled.clear()
    check_chain(chain(changed, table_size), changed)
    assert compiled == [True, False]  # the last only calls the stages


@pytest.mark.parametrize("shape", [(1,), (3,)])
def test_stages_between_a_sum_and_its_reader_are_compiled_alone(compiled, shape):
    def check(shift):
        def kernel(X):
            total = hcl.compute(shape, lambda n: n, "total")
            with hcl.for_(0, 16) as i:
                total[0] += X[i]
            Y = hcl.compute((16,), lambda i: X[i] + 1, "Y")
            Z = hcl.compute((16,), lambda i: Y[i] >> shift, "Z")
            return hcl.compute((16,), lambda i: Z[i] - total[i % shape[0]], "out")

        given = np.arange(16) * 991
        totals = np.resize([given.sum(), 1, 2][: shape[0]], 16)
        result = hcl.build(hcl.create_schedule([hcl.placeholder((16,))], kernel))(given)
        assert (result.asnumpy() == (given + 1 >> shift) - totals).all()

    check(1)
    assert compiled == [True] * 4 + [False]
    compiled.clear()
    check(2)
    assert compiled == [True, False]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_rescheduled_stage_alone_is_compiled(compiled, is_streamed):
    s = chain((1, 2, 3, 4))
    for producer, consumer in zip(s.stages, s.stages[1:] if is_streamed else (), strict=False):
        s.to(producer.name, consumer, fifo_depth=2)
    hcl.build(s)
    compiled.clear()
    s.stages[1].split(0, 4)
    check_chain(s, (1, 2, 3, 4))
    assert compiled == [True, False]


@pytest.fixture
def helped(monkeypatch):
    """Any four stages get one helper."""
    monkeypatch.setattr(compiler, "usable_cores", lambda: 2)
    monkeypatch.setattr(compiler, "_FRAGMENTS_PER_HELPER", 4)


def test_a_helper_leaves_its_stages_where_the_build_finds_them(compiled, helped, monkeypatch):
    def wait_for_helpers(jobs):
        assert [helpers._start(job).wait() for job in jobs] == [0]
        return contextlib.nullcontext()

    monkeypatch.setattr(compiler, "helped_by", wait_for_helpers)
    check_chain(chain((1, 2, 3, 4)), (1, 2, 3, 4))
    assert compiled == [False]


@pytest.mark.parametrize("program", ["#!/bin/sh\nexec sleep 600", "#!/bin/sh\nexit 1", ""])
def test_a_helper_that_hangs_or_fails_is_not_waited_for(helped, monkeypatch, tmp_path, program):
    python = tmp_path / "python"
    python.write_text(program)
    python.chmod(0o700)
    monkeypatch.setattr("sys.executable", str(python))
    started = []
    start = helpers._start
    monkeypatch.setattr(helpers, "_start", lambda job: started.append(start(job)) or started[-1])
    check_chain(chain((1, 2, 3, 4)), (1, 2, 3, 4))
    assert [process.returncode is not None for process in started] == [True] * bool(program)


def test_stages_that_share_code_report_their_own_tensor_and_line(compiled):
    def kernel(A, B, C):
        first = hcl.compute((4,), lambda i: A[B[i]], "first")
        second = hcl.compute((4,), lambda i: first[C[i]], "second")
        return hcl.compute((4,), lambda i: second[i] + 1)

    f = hcl.build(hcl.create_schedule([hcl.placeholder((4,), name) for name in "ABC"], kernel))
    good = [3, 2, 1, 0]
    assert f([5, 6, 7, 8], good, good).asnumpy().tolist() == [6, 7, 8, 9]
    with pytest.raises(hcl.BoundsError, match=r"(?s)A\[9\].*first = hcl"):
        f(good, [0, 9, 0, 0], good)
    with pytest.raises(hcl.BoundsError, match=r"(?s)first\[7\].*second = hcl"):
        f(good, good, [0, 0, 7, 0])


def test_stages_that_share_code_keep_their_own_state_through_a_pickle():
    def accumulate(X):
        total = hcl.state((100,), dtype="int32")
        hcl.update(total, lambda i: total[i] + X[i])
        return total

    s = hcl.create_schedule(
        [hcl.placeholder((100,))], lambda X: hcl.copy(accumulate(accumulate(X)))
    )
    f = hcl.build(s)
    given = np.arange(100)
    assert (f(given).asnumpy() == given).all()
    assert (f(given).asnumpy() == 3 * given).all()
    assert (pickle.loads(pickle.dumps(f))(given).asnumpy() == 6 * given).all()


def test_a_local_within_a_stage_borrows_bytes_and_never_sees_what_they_held():
    def kernel(A):
        wide = hcl.compute((N,), lambda i: A[i] * 1000, "wide")
        index = hcl.compute((N,), lambda i: wide[N - 1 - i] // 1000, "index")
        result = hcl.compute((N,), lambda i: 0, "result")
        with hcl.for_(0, 2, tag="scatter"):
            sparse = hcl.compute((N,), lambda i: 0, "sparse", hcl.UInt(17))
            with hcl.for_(0, N // 2) as i:
                sparse[2 * i] = index[i]
            hcl.update(result, lambda i: result[i] + sparse[i])
        return result

    f = hcl.build(hcl.create_schedule([hcl.placeholder((N,))], kernel))
    expected = np.zeros(N, int)
    expected[::2] = 2 * np.arange(N)[::-1][: N // 2]
    assert (f(np.arange(N)).asnumpy() == expected).all()
    assert f.memory.arena == 2 * 4 * N


@pytest.mark.parametrize("call_work", [0, 1 << 62])
def test_stages_share_their_loops_with_or_without_helpers(eager, monkeypatch, capsys, call_work):
    def kernel(A):
        B = hcl.compute((N,), lambda i: A[i] * 3)
        with hcl.for_(0, 2) as k:
            hcl.print(B[k])
        return hcl.compute((N,), lambda i: B[N - 1 - i] + 1)

    monkeypatch.setattr(compiler, "usable_cores", lambda: 4)
    monkeypatch.setattr("hcl.backends.cpu.tuning.threads._CALL_WORK", call_work)
    f = hcl.build(hcl.create_schedule([hcl.placeholder((N,))], kernel))
    assert (f(np.arange(N)).asnumpy() == np.arange(N)[::-1] * 3 + 1).all()
    assert capsys.readouterr().out.split() == ["0", "3"]
