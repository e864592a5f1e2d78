"""Video: where a YUYV frame is near a key colour, a background takes its place."""

import hcl
from benchmarks.kernels.common import noise, zeros

Byte = hcl.UInt(8)
KEY_U, KEY_V = 54, 34
TOLERANCE = 80
SIZES = {"height": 360, "pairs": 320}
SMALL = {"height": 3, "pairs": 37}


def arguments(rng, height, pairs):
    shape = (height, 4 * pairs)
    return [noise(rng, shape, Byte), noise(rng, shape, Byte), zeros(shape, Byte)]


def design(height, pairs):
    @hcl.kernel
    def key(
        front: Byte[height, 4 * pairs], back: Byte[height, 4 * pairs], out: Byte[height, 4 * pairs]
    ):
        for y in range(height):
            for x in range(pairs):
                distance = abs(front[y, 4 * x + 1] - KEY_U) + abs(front[y, 4 * x + 3] - KEY_V)
                for c in range(4):
                    if distance < TOLERANCE:
                        out[y, 4 * x + c] = back[y, 4 * x + c]
                    else:
                        out[y, 4 * x + c] = front[y, 4 * x + c]

    return hcl.create_schedule(key)
