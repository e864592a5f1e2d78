"""Video: a Bayer mosaic to interleaved RGB, by bilinear interpolation."""

import hcl
from benchmarks.kernels.common import noise, zeros

Pixel = hcl.UInt(8)
SIZES = {"height": 360, "width": 640}
SMALL = {"height": 6, "width": 74}


def arguments(rng, height, width):
    return [noise(rng, (height + 2, width + 2), Pixel), zeros((height, width, 3), Pixel)]


def design(height, width):
    @hcl.kernel
    def interpolate(raw: Pixel[height + 2, width + 2], out: Pixel[height, width, 3]):
        for row in range(height // 2):
            for column in range(width // 2):
                y, x = 2 * row, 2 * column
                # The red site, which is raw[y + 1, x + 1].
                out[y, x, 0] = raw[y + 1, x + 1]
                out[y, x, 1] = (
                    raw[y, x + 1] + raw[y + 1, x] + raw[y + 1, x + 2] + raw[y + 2, x + 1]
                ) >> 2
                out[y, x, 2] = (raw[y, x] + raw[y, x + 2] + raw[y + 2, x] + raw[y + 2, x + 2]) >> 2
                # The green one beside it.
                out[y, x + 1, 0] = (raw[y + 1, x + 1] + raw[y + 1, x + 3]) >> 1
                out[y, x + 1, 1] = raw[y + 1, x + 2]
                out[y, x + 1, 2] = (raw[y, x + 2] + raw[y + 2, x + 2]) >> 1
                # The green one below it.
                out[y + 1, x, 0] = (raw[y + 1, x + 1] + raw[y + 3, x + 1]) >> 1
                out[y + 1, x, 1] = raw[y + 2, x + 1]
                out[y + 1, x, 2] = (raw[y + 2, x] + raw[y + 2, x + 2]) >> 1
                # The blue one.
                out[y + 1, x + 1, 0] = (
                    raw[y + 1, x + 1] + raw[y + 1, x + 3] + raw[y + 3, x + 1] + raw[y + 3, x + 3]
                ) >> 2
                out[y + 1, x + 1, 1] = (
                    raw[y + 1, x + 2] + raw[y + 2, x + 1] + raw[y + 2, x + 3] + raw[y + 3, x + 2]
                ) >> 2
                out[y + 1, x + 1, 2] = raw[y + 2, x + 2]

    return hcl.create_schedule(interpolate)
