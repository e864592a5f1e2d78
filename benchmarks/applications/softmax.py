"""Networks: the softmax of each row of bytes, from a table of exponentials."""

import numpy as np

import hcl
from benchmarks.kernels.common import noise, zeros

Score = hcl.Int(8)
Share = hcl.UInt(16)
Sum = hcl.UInt(32)
SIZES = {"rows": 591, "columns": 197}
SMALL = {"rows": 5, "columns": 37}


def arguments(rng, rows, columns):
    table = np.rint(65535 * np.exp(-np.arange(256) / 32)).astype(int)
    return [
        noise(rng, (rows, columns), Score),
        hcl.asarray(table, Share),
        zeros((rows, columns), Share),
    ]


def design(rows, columns):
    @hcl.kernel
    def normalise(scores: Score[rows, columns], table: Share[256], out: Share[rows, columns]):
        for r in range(rows):
            peak: Score = -128
            for c in range(columns):
                peak = max(peak, scores[r, c])
            powers: Share[columns] = 0
            total: Sum = 0
            for c in range(columns):
                powers[c] = table[peak - scores[r, c]]
                total += powers[c]
            reciprocal: Sum = 2**31 // total
            for c in range(columns):
                out[r, c] = (powers[c] * reciprocal) >> 15

    return hcl.create_schedule(normalise)
