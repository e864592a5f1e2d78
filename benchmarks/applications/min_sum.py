"""Coding: the check nodes of an LDPC decoder, by the offset min-sum rule on 6-bit messages."""

import numpy as np

import hcl
from benchmarks.kernels.common import zeros

Message = hcl.Int(6)
Size = hcl.UInt(6)
Edge = hcl.UInt(8)
Bit = hcl.UInt(1)
SIZES = {"checks": 16200, "degree": 14}
SMALL = {"checks": 37, "degree": 7}


def arguments(rng, checks, degree):
    sizes = np.clip(np.rint(rng.normal(18, 7, (checks, degree))), 0, 31).astype(int)
    signs = rng.choice([-1, 1], (checks, degree))
    return [hcl.asarray(signs * sizes, Message), zeros((checks, degree), Message)]


def design(checks, degree):
    @hcl.kernel
    def update(messages: Message[checks, degree], out: Message[checks, degree]):
        for c in range(checks):
            least: Size = 31
            second: Size = 31
            weakest: Edge = 0
            parity: Bit = 0
            for e in range(degree):
                size = abs(messages[c, e])
                parity ^= messages[c, e] < 0
                if size < least:
                    second = least
                    least = size
                    weakest = e
                elif size < second:
                    second = size
            for e in range(degree):
                reply = max((second if e == weakest else least) - 1, 0)
                out[c, e] = -reply if parity ^ (messages[c, e] < 0) else reply

    return hcl.create_schedule(update)
