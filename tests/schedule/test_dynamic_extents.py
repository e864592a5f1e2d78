"""Primitives, `verify` and projects on kernels with dynamic extents, against NumPy."""

import subprocess

import numpy as np
import pytest

import hcl

ROWS, COLUMNS = hcl.Dim("rows", min=3, opt=4, max=7), hcl.Dim("columns", min=1, opt=5, max=9)
SIZES = [(3, 1), (4, 9), (6, 5), (7, 9)]


def kernel(A):
    r, (rows, columns) = hcl.reduce_axis(0, 3, "r"), A.shape
    B = hcl.compute(A.shape, lambda y, x: A[y, x] + 1, "B")
    C = hcl.compute((rows - 2, columns), lambda i, j: hcl.sum(B[i + r, j], axis=r), "C")
    return hcl.compute(C.shape, lambda u, v: 2 * C[u, v], "D")


def schedule():
    return hcl.create_schedule([hcl.placeholder((ROWS, COLUMNS), "A")], kernel)


def check(f, sizes=SIZES):
    for size in sizes:
        a = np.random.default_rng(size).integers(-99, 99, size).astype(np.int32)
        assert f(a).asnumpy().tolist() == (2 * (a[:-2] + a[1:-1] + a[2:] + 3)).tolist()


def in_tiles(s):
    outer, _ = s["D"].split("u", factor=2)
    s["C"].compute_at(s["D"], outer)
    return outer


PRIMITIVES = {
    "split": lambda s: s["C"].split("i", factor=2),
    "split_in_parts": lambda s: s["C"].split("j", nparts=2),
    "tile": lambda s: s["C"].tile("i", "j", 2, 4),
    "reorder": lambda s: s["C"].reorder("j", "i"),
    "fuse": lambda s: s["B"].fuse("y", "x"),
    "unroll": lambda s: s["C"].unroll("j", 2),
    "unroll_fully": lambda s: s["C"].unroll("j"),
    "pipeline": lambda s: s["C"].pipeline("j"),
    "parallel": lambda s: s["C"].parallel("i"),
    "reuse_at": lambda s: s.reuse_at(kernel.B, s["C"], "i"),
    "compute_at": lambda s: s["B"].compute_at(s["C"], "i"),
    "compute_at_tiles": in_tiles,
    "inline": lambda s: s["B"].inline(),
    "outline": lambda s: s["C"].outline(),
    "outline_group": lambda s: s.outline([s["B"], s["C"]]),
    "fifo": lambda s: s.to(kernel.C, s["D"], fifo_depth=2),
    "fifo_from_input": lambda s: s.to("A", s["B"]),
    "pingpong": lambda s: s.to(kernel.B, s["C"], kind="pingpong"),
}


@pytest.mark.parametrize("name", PRIMITIVES)
def test_a_primitive_keeps_the_results_at_every_size(name):
    s = schedule()
    PRIMITIVES[name](s)
    check(hcl.build(s))
    assert "ap_int<32> rows, ap_int<32> columns)" in hcl.build(s, "vhls")


def test_verify_tries_several_sizes_or_those_given():
    s = schedule()
    s["C"].tile("i", "j", 2, 4)
    assert hcl.verify(s).calls == 8
    assert hcl.verify(s, np.ones((4, 2)))


def test_a_project_serves_every_size(tmp_path):
    project = hcl.build(schedule(), hcl.Platform.kv260, project=tmp_path)
    assert "s_axilite port=rows" in project.src
    assert "loop_tripcount min=3 max=7 avg=4" in project.src
    check(project)
    subprocess.run(["make", "-s", "csim"], cwd=tmp_path, check=True)
