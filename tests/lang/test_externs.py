"""`hcl.extern`: the simulator runs the model, and C++ calls the user's own function."""

import subprocess

import numpy as np
import pytest

import hcl
from hcl.backends.vitis import csim
from hcl.dialect.errors import APIError, ScheduleError, TargetError, ToolError

N, Q = 6, hcl.Fixed(12, 4)
A = np.array([1.5, -2.25, 3, 0.0625, -100, 7])
SOURCE = """
#include <hls_stream.h>
#include "sizes.h"
void scale(const Q x[N], ap_int<32> by, Q total[1], Q y[N]) {
  for (int i = 0; i < N; ++i) total[0] += y[i] = x[i] * by;
}
Q larger(Q a, Q b) { return a > b ? a : b; }
void flawed(const Q x[N], Q y[N]) {
  for (int i = 0; i < N; ++i) y[i] = x[i < 4 ? i : 0];
}
void running(hls::stream<Q> &x, hls::stream<Q> &y) {
  Q sum = 0;
  for (int i = 0; i < N; ++i) y.write(sum += x.read());
}
"""


@pytest.fixture
def sources(tmp_path):
    header = f"#include <ap_fixed.h>\nconst int N = {N};\ntypedef ap_fixed<12, 8> Q;\n"
    (tmp_path / "sizes.h").write_text(header)
    (tmp_path / "cores.cpp").write_text(SOURCE)
    return [tmp_path / "cores.cpp", tmp_path / "sizes.h"]


def mapped(x, function, name):
    return hcl.compute(x.shape, lambda i: function(x[i]), name, dtype=Q)


def same(x):
    return mapped(x, lambda value: value, "y")


def scheduled(kernel):
    return hcl.create_schedule([hcl.placeholder((N,), "A", Q)], kernel)


def with_arrays(sources):
    def scale_model(x, by, total):
        y = mapped(x, lambda value: value * by, "y")
        with hcl.for_(0, N) as i:
            total[0] += y[i]
        return y

    scale = hcl.extern("scale", sources, model=scale_model)
    larger = hcl.extern("larger", sources, model=lambda a, b: hcl.cast(Q, hcl.select(a > b, a, b)))

    def kernel(A):
        total = hcl.scalar(1, "total", Q)
        B = scale(A, -1, total)
        return hcl.compute(
            (N,), lambda i: larger(B[i], A[i]) + total.v, "C", dtype=hcl.Fixed(16, 4)
        )

    return scheduled(kernel), np.abs(A) + 1 - A.sum()


def with_streams(sources, *, joined):
    def model(x):
        k = hcl.reduce_axis(0, N)
        return hcl.compute((N,), lambda i: hcl.sum(x[k], k, where=k <= i, dtype=Q), "y", dtype=Q)

    running = hcl.extern("running", sources, model=model, streams=["x", "y"])
    s = scheduled(lambda A: mapped(running(mapped(A, lambda a: a + 1, "B")), lambda a: -a, "C"))
    if joined:
        s.to("B", s["running"], fifo_depth=2)
        s.to("running", s["C"], fifo_depth=2)
    return s, -np.cumsum(A + 1)


def test_the_model_and_the_cpp_give_the_same_results(sources):
    made = [with_arrays(sources), *(with_streams(sources, joined=each) for each in (False, True))]
    modules = [*(hcl.lower(s) for s, _ in made), hcl.lower(made[0][0], integer=True)]
    compiled = csim.compile_modules(modules)
    for (s, expected), function in zip([*made, made[0]], compiled, strict=True):
        assert np.array_equal(hcl.build(s)(A).asnumpy(), expected)
        assert np.array_equal(function(A).asnumpy(), expected)


@pytest.mark.parametrize("integer", [False, True])
def test_the_cpp_declares_the_function_and_holds_nothing_of_the_model(sources, integer):
    text = hcl.build(with_arrays(sources)[0], "vhls", integer=integer)
    q = "ap_fixed<12, 8>"
    assert f"void scale(const {q} x[6], ap_int<32> by, {q} total[1], {q} y[6]);" in text
    assert f"{q} larger({q} a, {q} b);" in text
    assert "* by" not in text


def test_in_a_region_the_function_is_a_process_between_fifos(sources):
    s, _ = with_streams(sources, joined=True)
    s.set_depths({"running_x": 5})
    text = hcl.build(s, "vhls")
    assert "Stage_running(running_x, running_y);" in text
    assert "variable=running_x depth=5" in text
    assert "pipo" not in text
    assert set(hcl.check_fifos(s, A).depths.values()) == {1}
    with pytest.raises(TargetError, match="takes the stream `x` in fixed point"):
        hcl.build(s, "vhls", integer=True)


def test_verify_finds_where_the_cpp_departs_from_its_model(sources):
    verdict = hcl.verify(scheduled(hcl.extern("flawed", sources, model=same)), A, target="csim")
    assert (bool(verdict), verdict.index, verdict.expected, verdict.actual) == (
        False,
        (4,),
        -100,
        1.5,
    )


@pytest.mark.filterwarnings("ignore:the schedule pipelines no loop")
def test_a_project_holds_the_sources_and_its_test_bench_runs_them(sources, tmp_path):
    folder = tmp_path / "project"
    hcl.build(with_arrays(sources)[0], hcl.Platform.pynq_z2, project=folder, vectors=[[A]])
    assert (folder / "extern/cores.cpp").read_text() == SOURCE
    assert "syn.file=extern/cores.cpp\n" in (folder / "hls_config.cfg").read_text()
    assert "add_files extern/cores.cpp\n" in (folder / "run.tcl").read_text()
    done = subprocess.run(["make", "csim", "CXXFLAGS=-O0"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_schedule_cannot_reach_into_the_model(sources):
    s, _ = with_arrays(sources)
    before = str(s.module)
    for attempt in (lambda: s["y"], lambda: s.to("y", s["C"])):
        with pytest.raises(ScheduleError, match="`y`"):
            attempt()
    with pytest.raises(ScheduleError, match="it is in the model of `scale`"):
        s["y"].pipeline(0)
    with pytest.raises(ScheduleError, match="would change what `scale` takes"):
        s.reshape("scale", (2, 3))
    assert str(s.module) == before
    s.partition("scale")
    s["C"].pipeline(0)
    assert hcl.verify(s, A)


def test_bad_declarations_are_refused(sources, tmp_path):
    for name in ("top", "for", "hls::fft", "two words", "sqrt", "", 3):
        with pytest.raises(APIError, match="cannot be the name of an extern function"):
            hcl.extern(name, sources, model=same)
    (tmp_path / "notes.txt").touch()
    for given, complaint in [
        (tmp_path / "absent.cpp", "there is no file"),
        (tmp_path / "notes.txt", "is not named as C"),
        (sources[1:], "no file to compile"),
        (None, "a path or a list"),
    ]:
        with pytest.raises(APIError, match=complaint):
            hcl.extern("flawed", given, model=same)
    with pytest.raises(APIError, match="the model must be a function"):
        hcl.extern("flawed", sources, model=None)


def test_calls_that_cpp_cannot_make_are_refused(sources):
    def made(model, **options):
        return hcl.extern("flawed", sources, model=model, **options)

    def clear(x):
        x[0] = 0

    for kernel, complaint in [
        (lambda A: made(lambda x, y: same(x))(A, A), "passed once"),
        (lambda A: made(lambda x, mode: same(x))(A, "fast"), "only tensors and numbers"),
        (lambda A: made(lambda: same(A))(), "its model uses `A`"),
        (lambda A: made(same, streams=["z"])(A), "`streams` names `z`"),
        (lambda A: made(clear, streams="x")(A), "its model writes the stream `x`"),
    ]:
        with pytest.raises(APIError, match=complaint) as caught:
            scheduled(kernel)
        assert caught.value.line.file == __file__


def test_sources_that_do_not_fit_are_errors_that_show_the_signature(sources):
    s = scheduled(hcl.extern("flawed", sources, model=same))
    sources[0].write_text('#include "sizes.h"\nvoid flawed(Q x[N]) {}\n')
    with pytest.raises(ToolError, match=r"(?s)ndefined.*void flawed\(const ap_fixed<12, 8> x\[6\]"):
        hcl.build(s, "csim")
    sources[0].write_text('#include "sizes.h"\nint flawed(const Q x[N], Q y[N]) { return 0; }\n')
    with pytest.raises(ToolError, match=r"cores\.cpp:2"):
        hcl.build(s, "csim")
    sources[0].unlink()
    with pytest.raises(TargetError, match="a source of `flawed`"):
        hcl.build(s, "csim")


def between_stages(sources):
    core = hcl.extern("flawed", sources, model=lambda x: mapped(x, lambda v: v, "y"))

    def kernel(A):
        return mapped(core(mapped(A, lambda v: v + 1, "B")), lambda v: v + 2, "C")

    return [hcl.placeholder((N,), "A", Q)], kernel


def test_autoschedule_takes_the_stages_around_a_model(sources):
    found = hcl.autoschedule(hcl.create_schedule(*between_stages(sources)), hcl.Platform.pynq_z2)
    assert {step.stage for step in found.history if step.primitive == "pipeline"} == {"B", "C"}
    assert hcl.build(found)(A).asnumpy().tolist() == (A + 3).tolist()


def test_fit_types_keeps_the_types_that_the_cpp_takes(sources):
    scheme = hcl.fit_types(*between_stages(sources), [(A,)], sqnr_db=20)
    code = hcl.build(hcl.create_schedule_from_scheme(scheme), "vhls")
    assert "flawed(const ap_fixed<12, 8> x[6], ap_fixed<12, 8> y[6]);" in code
    assert scheme.types["A"].bits < Q.bits
