"""Networks: a convolution of bytes along time, at a stride of 2, with a bias and a ReLU."""

import hcl
from benchmarks.kernels.common import noise, zeros

Byte = hcl.Int(8)
Bias = hcl.Int(16)
Sum = hcl.Int(32)
SIZES = {"frames": 250, "features": 40, "filters": 8, "taps": 9}
SMALL = {"frames": 7, "features": 37, "filters": 3, "taps": 5}


def arguments(rng, frames, features, filters, taps):
    return [
        noise(rng, (2 * frames + taps, features), Byte),
        noise(rng, (filters, taps, features), Byte),
        noise(rng, (filters,), Bias),
        zeros((frames, filters), Byte),
    ]


def design(frames, features, filters, taps):
    @hcl.kernel
    def convolve(
        x: Byte[2 * frames + taps, features],
        weights: Byte[filters, taps, features],
        bias: Bias[filters],
        out: Byte[frames, filters],
    ):
        for t in range(frames):
            for f in range(filters):
                total: Sum = bias[f]
                for k in range(taps):
                    for c in range(features):
                        total += x[2 * t + k, c] * weights[f, k, c]
                out[t, f] = min(max((total + 1024) >> 11, 0), 127)

    return hcl.create_schedule(convolve)
