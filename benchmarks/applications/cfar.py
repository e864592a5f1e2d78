"""Radio: the cells of a radar map that stand above the greater of the means on either side."""

import hcl
from benchmarks.kernels.common import zeros

Power = hcl.UInt(16)
Sum = hcl.UInt(32)
Bit = hcl.UInt(1)
GUARD = 2
SIZES = {"dopplers": 64, "cells": 1024, "training": 16}
SMALL = {"dopplers": 5, "cells": 71, "training": 5}


def arguments(rng, dopplers, cells, training):
    power = rng.exponential(1000, (dopplers, cells + 2 * (training + GUARD)))
    power[rng.random(power.shape) < 0.02] += 20000  # targets
    return [hcl.asarray(power.astype(int), Power), zeros((dopplers, cells), Bit)]


def design(dopplers, cells, training):
    margin = training + GUARD

    @hcl.kernel
    def detect(power: Power[dopplers, cells + 2 * margin], hits: Bit[dopplers, cells]):
        for d in range(dopplers):
            for n in range(cells):
                before: Sum = 0
                after: Sum = 0
                for k in range(training):
                    before += power[d, n + k]
                    after += power[d, n + margin + GUARD + 1 + k]
                hits[d, n] = power[d, n + margin] * training > 5 * max(before, after)

    return hcl.create_schedule(detect)
