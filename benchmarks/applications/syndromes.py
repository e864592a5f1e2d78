"""Coding: the syndromes of Reed-Solomon blocks, by Horner's rule and tables of logarithms."""

import hcl
from benchmarks.kernels.common import noise, zeros

Byte = hcl.UInt(8)
SIZES = {"blocks": 64, "length": 204, "roots": 16}
SMALL = {"blocks": 3, "length": 29, "roots": 6}


def arguments(rng, blocks, length, roots):
    powers = [1]
    for _ in range(511):
        powers.append((powers[-1] << 1) ^ (0x11D if powers[-1] & 0x80 else 0))
    logs = [0, *(powers.index(element) for element in range(1, 256))]
    return [
        noise(rng, (blocks, length), Byte),
        hcl.asarray(logs, Byte),
        hcl.asarray(powers, Byte),
        zeros((blocks, roots), Byte),
    ]


def design(blocks, length, roots):
    @hcl.kernel
    def evaluate(
        data: Byte[blocks, length], logs: Byte[256], powers: Byte[512], out: Byte[blocks, roots]
    ):
        for b in range(blocks):
            for r in range(roots):
                out[b, r] = 0
            for n in range(length):
                for r in range(roots):
                    value = out[b, r]
                    out[b, r] = data[b, n] ^ (powers[logs[value] + r] if value != 0 else 0)

    return hcl.create_schedule(evaluate)
