"""A bank of FIR filters whose sums round to even and saturate at every step."""

import numpy as np

import hcl
from benchmarks.kernels.common import noise, zeros

SAMPLE = hcl.Fixed(16, 14)
SUM = hcl.Fixed(16, 14, rounding="rnd_conv", overflow="sat")
SIZES = {"bands": 16, "samples": 8192, "taps": 32}
SMALL = {"bands": 3, "samples": 149, "taps": 11}


def arguments(rng, bands, samples, taps):
    h = hcl.asarray(rng.normal(0, 1.5 / taps**0.5, (bands, taps)), SAMPLE)  # some sums saturate
    return [noise(rng, (samples + taps - 1,), SAMPLE), h, zeros((bands, samples), SUM)]


def design(bands, samples, taps):
    def bank(x, h):
        k = hcl.reduce_axis(0, taps)
        return hcl.compute(
            (bands, samples), lambda b, n: hcl.sum(x[n + k] * h[b, k], axis=k, dtype=SUM), "y", SUM
        )

    x = hcl.placeholder((samples + taps - 1,), "x", SAMPLE)
    return hcl.create_schedule([x, hcl.placeholder((bands, taps), "h", SAMPLE)], bank)


def loops(x, h, y):
    for b, n in np.ndindex(y.shape):
        total = 0
        for k in range(h.shape[1]):
            exact = (total << 14) + np.int64(x[n + k]) * h[b, k]
            total = min(max((exact + 8191 + (exact >> 14 & 1)) >> 14, -32768), 32767)
        y[b, n] = total
