"""Radio: three integrators and three combs on each channel, which keep one sample in 16."""

import hcl
from benchmarks.kernels.common import noise, zeros

Sample = hcl.Int(16)
Sum = hcl.Int(32)
RATE = 16
SIZES = {"outputs": 1024, "channels": 16}
SMALL = {"outputs": 7, "channels": 11}


def arguments(rng, outputs, channels):
    return [noise(rng, (RATE * outputs, channels), Sample), zeros((outputs, channels), Sample)]


def design(outputs, channels):
    @hcl.kernel
    def decimate(x: Sample[RATE * outputs, channels], out: Sample[outputs, channels]):
        sums: Sum[3, channels] = 0
        delays: Sum[3, channels] = 0
        for n in range(outputs):
            for r in range(RATE):
                for c in range(channels):
                    sums[0, c] += x[RATE * n + r, c]
                    sums[1, c] += sums[0, c]
                    sums[2, c] += sums[1, c]
            for c in range(channels):
                value: Sum = sums[2, c]
                for stage in range(3):
                    delayed = delays[stage, c]
                    delays[stage, c] = value
                    value -= delayed
                out[n, c] = value >> 12

    return hcl.create_schedule(decimate)
