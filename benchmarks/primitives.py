"""What each primitive costs if it is applied all along a chain, of 30 convolutions and of 300."""

import statistics
import time

import numpy as np

import hcl
from hcl.passes.analysis import solver

FIXED = hcl.Fixed(26, 20)

# Each acts on a schedule and two of its stages, of which the second reads the first.
PRIMITIVES = {
    "split": lambda s, first, second: first.split(2, 3),
    "split by name": lambda s, first, second: s.split(second.axis[2].name, 3),
    "tile": lambda s, first, second: first.tile(2, 3, 3, 3),
    "reorder": lambda s, first, second: first.reorder(5, 0),
    "reorder by handle": lambda s, first, second: s.reorder(first.axis[3], first.axis[2]),
    "fuse": lambda s, first, second: first.fuse(2, 3, 4),
    "split_sum": lambda s, first, second: first.split_sum(4, 2),
    "pad a loop": lambda s, first, second: first.pad(3, 4),
    "unroll": lambda s, first, second: first.unroll(5),
    "pipeline": lambda s, first, second: first.pipeline(3),
    "parallel": lambda s, first, second: first.parallel(0),
    "vectorize": lambda s, first, second: first.vectorize(3, 2),
    "bind_op": lambda s, first, second: first.bind_op("mul", "dsp"),
    "reuse_at": lambda s, first, second: s.reuse_at(first.name, second, 2),
    "buffer_at": lambda s, first, second: s.buffer_at(first.name, first, 2),
    "partition": lambda s, first, second: s.partition(first.name, dim=2),
    "store_in": lambda s, first, second: s.store_in(f"{first.name}_weights", "rom"),
    "reform": lambda s, first, second: s.reform(first.name, "nhwc"),
    "pad a tensor": lambda s, first, second: s.pad(first.name, 16),
    "replace": lambda s, first, second: s.replace(
        f"{second.name}_weights", f"{first.name}_weights"
    ),
    "to": lambda s, first, second: s.to(first.name, second, kind="pingpong"),
    "compute_at": lambda s, first, second: first.compute_at(second, 3),
    "inline": lambda s, first, second: first.inline(),
    "outline": lambda s, first, second: first.outline(),
    "outline of two": lambda s, first, second: s.outline([first, second]),
}


def layers(count):
    """A chain of convolutions named `layer0` and so on."""

    def layer(image, name):
        weights = hcl.const_tensor(np.full((6, 6, 3, 3), 0.25), f"{name}_weights", FIXED)
        c, dy, dx = (hcl.reduce_axis(0, extent) for extent in weights.shape[1:])

        def pixel(n, f, y, x):
            product = image[n, c, y + dy, x + dx] * weights[f, c, dy, dx]
            return hcl.sum(product, axis=[c, dy, dx], dtype=FIXED)

        side = image.shape[2] - 2
        return hcl.compute((4, 6, side, side), pixel, name, FIXED)

    def kernel(image):
        for number in range(count):
            image = layer(image, f"layer{number}")
        return image

    side = 2 * count + 8
    return hcl.create_schedule([hcl.placeholder((4, 6, side, side), "image", FIXED)], kernel)


def time_along(s, apply):
    """The CPU seconds of `apply` on every other layer of a copy of `s`, and of the new module."""
    twin = s.copy()
    stages = twin.stages
    solver.forget()
    start = time.process_time()
    for first, second in zip(stages[::2], stages[1::2], strict=True):
        apply(twin, first, second)
    twin.module.op  # noqa: B018
    return time.process_time() - start


def primitives(_rounds):
    few = layers(30)
    many = layers(300)
    for name, apply in PRIMITIVES.items():
        short = statistics.median(time_along(few, apply) for _ in range(3))
        long = statistics.median(time_along(many, apply) for _ in range(3))
        yield (
            f"{name}, on every other layer: {short:.3f} s for 30 and {long:.2f} s for 300, "
            f"{long / short:.1f} times"
        )
