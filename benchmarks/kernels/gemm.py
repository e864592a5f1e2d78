"""A matrix product in Fixed(16, 8)."""

import numpy as np

import hcl
from benchmarks.kernels.common import extent, noise, zeros

T = hcl.Fixed(16, 8)
SIZES = {"rows": 256, "depth": 256, "columns": 256}
SMALL = {"rows": 7, "depth": 13, "columns": 67}


def draw(rng):
    return {
        "rows": extent(rng, 130, 300, prime=True),
        "depth": extent(rng, 130, 400),
        "columns": extent(rng, 180, 400, prime=True),
    }


def arguments(rng, rows, depth, columns):
    return [
        noise(rng, (rows, depth), T),
        noise(rng, (depth, columns), T),
        zeros((rows, columns), T),
    ]


def design(rows, depth, columns):
    def gemm(a, b):
        k = hcl.reduce_axis(0, depth)
        return hcl.compute(
            (rows, columns), lambda i, j: hcl.sum(a[i, k] * b[k, j], axis=k, dtype=T), "out", T
        )

    a, b = hcl.placeholder((rows, depth), "a", T), hcl.placeholder((depth, columns), "b", T)
    return hcl.create_schedule([a, b], gemm)


def loops(a, b, out):
    for i, j in np.ndindex(out.shape):
        total = 0
        for k in range(len(b)):
            total += np.int64(a[i, k]) * b[k, j] >> 8
        out[i, j] = total
