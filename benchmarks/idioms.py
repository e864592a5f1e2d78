"""Common ways to write a loop that the other benchmarks lack, for `steps.py` to measure on."""

from dataclasses import dataclass

import numpy as np

import hcl
from benchmarks.kernels.common import noise, zeros

Pixel = hcl.UInt(8)
Sample = hcl.Int(16)
Word = hcl.Int(32)
SIDE = 256
Frame = Pixel[SIDE, SIDE]


@hcl.kernel
def count(frame: Frame, out: Word[1]):
    bright: Word = 0
    for y in range(SIDE):
        for x in range(SIDE):
            if frame[y, x] > 128:
                bright += 1
    out[0] = bright


@hcl.kernel
def shared_total(frame: Frame, out: Frame):
    total: Word = 0
    for y in range(SIDE - 15):
        for x in range(SIDE):
            total = 0
            for k in range(16):
                total += frame[y + k, x]
            out[y, x] = total // 16


@hcl.kernel
def clamped_blur(frame: Frame, out: Frame):
    for y in range(SIDE):
        for x in range(SIDE):
            total: Word = 0
            for i in range(3):
                for j in range(3):
                    row = min(max(y + i - 1, 0), SIDE - 1)
                    total += frame[row, min(max(x + j - 1, 0), SIDE - 1)]
            out[y, x] = total // 9


@hcl.kernel
def product_in_place(a: Sample[SIDE, SIDE], b: Sample[SIDE, SIDE], out: Word[SIDE, SIDE]):
    for k in range(SIDE):
        for i in range(SIDE):
            for j in range(SIDE):
                out[i, j] += a[i, k] * b[k, j]


@hcl.kernel
def dark_histogram(frame: Pixel[4 * SIDE, SIDE], out: Word[256]):
    for y in range(4 * SIDE):
        for x in range(SIDE):
            out[frame[y, x] >> 7] += 1


@dataclass(frozen=True)
class Idiom:
    """A case whose last argument is its result."""

    kernel: object

    @property
    def name(self):
        return self.kernel.__name__

    def design(self):
        return hcl.create_schedule(self.kernel)

    def arguments(self):
        rng = np.random.default_rng(0)
        *inputs, result = hcl.build(self.design()).signature
        given = [noise(rng, port.shape, port.dtype) for port in inputs]
        return [*given, zeros(result.shape, result.dtype)]


CASES = list(map(Idiom, (count, shared_total, clamped_blur, product_in_place, dark_histogram)))
