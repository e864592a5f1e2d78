"""Networks: leaky neurons that integrate a current, fire, and then rest for a few steps."""

import hcl
from benchmarks.kernels.common import noise, zeros

Current = hcl.Int(8)
Potential = hcl.Int(16)
Rest = hcl.UInt(3)
Bit = hcl.UInt(1)
THRESHOLD = 200
REST = 4
SIZES = {"steps": 256, "neurons": 1024}
SMALL = {"steps": 23, "neurons": 37}


def arguments(rng, steps, neurons):
    return [noise(rng, (steps, neurons), Current), zeros((steps, neurons), Bit)]


def design(steps, neurons):
    @hcl.kernel
    def fire(currents: Current[steps, neurons], spikes: Bit[steps, neurons]):
        potentials: Potential[neurons] = 0
        resting: Rest[neurons] = 0
        for t in range(steps):
            for n in range(neurons):
                spikes[t, n] = 0
                if resting[n] > 0:
                    resting[n] -= 1
                else:
                    potentials[n] += currents[t, n] - (potentials[n] >> 4)
                    if potentials[n] >= THRESHOLD:
                        spikes[t, n] = 1
                        potentials[n] = 0
                        resting[n] = REST

    return hcl.create_schedule(fire)
