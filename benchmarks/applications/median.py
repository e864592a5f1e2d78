"""Video: the median of each 3 by 3 window of a grey frame."""

import hcl
from benchmarks.kernels.common import noise, zeros

Pixel = hcl.UInt(8)
SIZES = {"height": 240, "width": 320}
SMALL = {"height": 3, "width": 71}


def arguments(rng, height, width):
    return [noise(rng, (height + 2, width + 2), Pixel), zeros((height, width), Pixel)]


def middle(a, b, c):
    return hcl.maximum(hcl.minimum(a, b), hcl.minimum(hcl.maximum(a, b), c))


def design(height, width):
    @hcl.kernel
    def despeckle(frame: Pixel[height + 2, width + 2], out: Pixel[height, width]):
        for y in range(height):
            for x in range(width):
                low: Pixel[3] = 0
                mid: Pixel[3] = 0
                high: Pixel[3] = 0
                for k in range(3):
                    a, b, c = frame[y, x + k], frame[y + 1, x + k], frame[y + 2, x + k]
                    low[k] = min(a, b, c)
                    mid[k] = middle(a, b, c)
                    high[k] = max(a, b, c)
                out[y, x] = middle(
                    max(low[0], low[1], low[2]),
                    middle(mid[0], mid[1], mid[2]),
                    min(high[0], high[1], high[2]),
                )

    return hcl.create_schedule(despeckle)
