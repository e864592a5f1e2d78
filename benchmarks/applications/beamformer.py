"""Radio: a few beams, each a complex weighted sum of the antennas' 12-bit samples."""

import numpy as np

import hcl
from benchmarks.kernels.common import noise, zeros

Sample = hcl.Int(12)
Weight = hcl.Int(16)
Sum = hcl.Int(32)
Beam = hcl.Int(16)
SIZES = {"samples": 1024, "antennas": 32, "beams": 4}
SMALL = {"samples": 11, "antennas": 19, "beams": 3}


def arguments(rng, samples, antennas, beams):
    phases = rng.uniform(0, 2 * np.pi, (beams, antennas))
    return [
        noise(rng, (samples, antennas), Sample),
        noise(rng, (samples, antennas), Sample),
        hcl.asarray(np.rint(2**14 * np.cos(phases)).astype(int), Weight),
        hcl.asarray(np.rint(2**14 * np.sin(phases)).astype(int), Weight),
        zeros((samples, beams, 2), Beam),
    ]


def design(samples, antennas, beams):
    @hcl.kernel
    def steer(
        xi: Sample[samples, antennas],
        xq: Sample[samples, antennas],
        wi: Weight[beams, antennas],
        wq: Weight[beams, antennas],
        out: Beam[samples, beams, 2],
    ):
        for t in range(samples):
            for b in range(beams):
                real: Sum = 0
                imag: Sum = 0
                for a in range(antennas):
                    real += xi[t, a] * wi[b, a] + xq[t, a] * wq[b, a]
                    imag += xq[t, a] * wi[b, a] - xi[t, a] * wq[b, a]
                out[t, b, 0] = real >> 16
                out[t, b, 1] = imag >> 16

    return hcl.create_schedule(steer)
