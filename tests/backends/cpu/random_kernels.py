"""Random kernels of the shapes that particular steps of tuning look for, and of near misses.

Each is held to the bits of the untuned simulator. `python -m tests.backends.cpu.random_kernels`
runs many, on every processor that this one can imitate.
"""

import argparse
import math
import random

import numpy as np
import pytest

import hcl
from hcl.backends.cpu import compile_module, compiler
from hcl.backends.cpu.jit import Processor
from tests.backends.cpu.conftest import EAGER
from tests.backends.cpu.imitation import ARM, AVX512, compile_or_imitate
from tests.backends.cpu.kernels import edge_values
from tests.backends.cpu.random_nests import RandomNest
from tests.backends.cpu.random_statements import branches, clamped_windows, lookups, short_sums

BYTES = [hcl.Int(8), hcl.UInt(8), hcl.Int(8), hcl.UInt(8), hcl.Int(3), hcl.UInt(7)]
NARROW = [*BYTES, hcl.Int(16), hcl.Int(16), hcl.Int(16), hcl.UInt(16), hcl.Int(11), hcl.UInt(15)]
ANY = [*NARROW, hcl.Int(20), hcl.Int(32), hcl.UInt(32), hcl.Int(64)]


def tensor(name, shape, dtype):
    return hcl.placeholder(shape, name, dtype)


def filled(shape, dtype, name="out"):
    """A tensor whose elements differ, so that a store to the wrong one shows."""
    return hcl.compute(shape, lambda *at: sum(at) * 5 + 1, name, dtype)


def dot_products(rng, plain):
    """Sums of narrow products, whose factors lie along the sum or across the outputs."""
    rows, columns = rng.choice([1, 3, 10]), rng.choice([1, 4, 19, 64])
    taps, depth = rng.choice([1, 1, 3]), rng.choice([5, 16, 64, 147, 300])
    types = rng.choice([BYTES, NARROW])
    total = hcl.Int(rng.choice([32, 32, 24, 17, 16, 40]))
    step, is_along = rng.choice([1, 2, 8]), rng.random() < 0.6
    if plain is not None:
        rows, columns, depth, total, types = 3, 4 if plain else 64, 147, hcl.Int(32), BYTES
        step, is_along = 8, plain
    a = tensor("a", (taps, step * rows + depth), rng.choice(types))
    shape = (columns, taps, depth + 1) if is_along else (taps, depth, columns)
    b = tensor("b", shape, rng.choice(types))

    def kernel(a, b):
        r, k = hcl.reduce_axis(0, taps), hcl.reduce_axis(0, depth)

        def element(i, j):
            other = b[j, r, k + 1] if is_along else b[r, k, j]
            return hcl.sum(a[r, step * i + k] * other, [r, k], dtype=total)

        return hcl.compute((rows, columns), element, "out", total)

    return hcl.create_schedule([a, b], kernel)


def channels(rng, plain):
    """Interleaved channels, of which any may be read, and all or only some are written."""
    rows, count = rng.choice([1, 3]), rng.choice([7, 24, 64, 150, 257])
    given, made = rng.choice([2, 2, 3, 4, 5, 8, 9]), rng.choice([1, 2, 3, 4, 8])
    reach = rng.choice([0, 0, 1, given])
    written = made if rng.random() < 0.7 else rng.randint(1, made)
    if plain is not None:
        count, given, made, written, reach = 150, 3, 4, 4 if plain else 1, int(not plain)
    dtype = rng.choice([*ANY, hcl.Float(32)] if plain is None else BYTES)
    x = tensor("x", (rows, given * count + reach), dtype)
    result = dtype if isinstance(dtype, hcl.Float) else rng.choice(ANY)
    picks = [rng.randrange(given + reach) for _ in range(4)]
    is_reversed, is_guarded, is_updated = (plain is None and rng.random() < 0.2 for _ in range(3))
    mix = rng.choice(MIXES[:1] if isinstance(dtype, hcl.Float) else MIXES)

    def kernel(x):
        out = filled((rows, count, made), result)
        with hcl.for_(0, rows) as y, hcl.for_(0, count) as n:
            first = given * (count - 1 - n if is_reversed else n)
            a, b, c, d = (x[y, first + pick] for pick in picks)
            with hcl.for_(0, written) as k:
                value = mix(a, b, c, out[y, n, k] if is_updated else x[y, first + k % given])
                with hcl.if_(d > 3 if is_guarded else True):
                    out[y, n, k] = value
        return out

    return hcl.create_schedule([x], kernel)


MIXES = [
    lambda a, b, c, d: a * b - c * d,
    lambda a, b, c, d: (a * b - c * d) >> 7,
    lambda a, b, c, d: (a * b + c * d) + (a * c + b * d),
    lambda a, b, c, d: ((a - b) >> 1) ^ ((c - d) >> 5),
    lambda a, b, c, d: hcl.minimum(a + b, d) ^ hcl.maximum(a - c, d),
    lambda a, b, c, d: hcl.maximum(a + b, c + d) + hcl.minimum(a - b, c),
]


def narrow_arithmetic(rng, plain):
    """Arithmetic that needs just a bit more than its operands have."""
    count = rng.choice([5, 12, 70])
    types = [rng.choice(NARROW)] * 4 if rng.random() < 0.6 else rng.choices(NARROW, k=4)
    if plain is not None:
        types = [hcl.Int(16) if plain else hcl.UInt(8)] * 4
    inputs = [tensor(f"x{n}", (count,), dtype) for n, dtype in enumerate(types)]
    results = [rng.choice([types[0], *ANY] if plain is None else [hcl.Int(32)]) for _ in MIXES]

    def kernel(*inputs):
        outputs = [filled((count,), dtype, f"out{n}") for n, dtype in enumerate(results)]
        with hcl.for_(0, count) as i:
            for out, mix in zip(outputs, MIXES, strict=True):
                out[i] = mix(*(x[i] for x in inputs))
        return tuple(outputs)

    return hcl.create_schedule(inputs, kernel)


def tiled_sums(rng, plain):
    """A matrix product whose loops a schedule has split and shuffled."""
    rows, depth, columns = rng.choice([4, 7]), rng.choice([3, 8]), rng.choice([6, 37])
    total = rng.choice([hcl.Int(32), hcl.Fixed(12, 2, overflow="sat"), hcl.Float(32)])
    a, b = tensor("a", (rows, depth), hcl.Int(8)), tensor("b", (depth, columns), hcl.UInt(5))

    def kernel(a, b):
        k = hcl.reduce_axis(0, depth)
        term = lambda i, j: hcl.sum(a[i, k] * b[k, j], k, dtype=total) + i  # noqa: E731
        return hcl.compute((rows, columns), term, "out", total)

    s = hcl.create_schedule([a, b], kernel)
    i, j, k = kernel.out.axis
    stage = s[kernel.out]
    loops = [*stage.split(i, rng.choice([2, 3])), *stage.split(j, rng.choice([2, 5]))]
    if plain is None:
        rng.shuffle(loops)
    loops.insert(rng.randrange(4) if plain is None else 2, k)
    stage.reorder(*loops)
    if plain is not None:
        stage.parallel(loops[0])
    return s


def sums_in_place(rng, plain):
    """Sums in a tensor or in a row of partial results, which their outermost loop passes over."""
    rows, depth, columns = rng.choice([2, 5]), rng.choice([2, 7]), rng.choice([9, 40])
    total = rng.choice([hcl.Int(20), hcl.Fixed(12, 0, overflow="sat")])
    a, b = tensor("a", (rows, depth), hcl.Int(8)), tensor("b", (depth, columns), hcl.Int(8))
    skew, is_read, is_cut = (plain is None and rng.random() < 0.25 for _ in range(3))
    in_row = rng.random() < 0.6 if plain is None else not plain

    def kernel(a, b):
        out = filled((rows, columns + depth), total)
        if not in_row:
            with hcl.for_(0, depth) as k, hcl.for_(0, rows) as i, hcl.for_(0, columns) as j:
                out[i, j + skew * k] += a[i, k] * b[k, j]
            return out
        with hcl.for_(0, rows) as i:
            row = hcl.compute((columns,), lambda j: out[i, j] if is_read else j, "row", total)
            with hcl.for_(0, depth) as k, hcl.for_(0, columns) as j:
                with hcl.if_(j + skew * k < columns - 2 if is_cut else True):
                    row[j] += a[i, k] * b[k, j]
            with hcl.for_(0, columns) as j:
                out[i, j // 2 if skew else j + 1] = row[j]
        return out

    return hcl.create_schedule([a, b], kernel)


def histograms(rng, plain):
    count, shift = rng.choice([8, 61, 203]), rng.choice([3, 5])
    overflow = "wrap" if plain is not None else rng.choice(["wrap", "wrap", "sat"])
    dtype = hcl.Fixed(rng.choice([5, 10, 32, 40]), 0, overflow=overflow)
    keys, weights = tensor("keys", (2, count), hcl.UInt(8)), tensor("w", (count,), rng.choice(ANY))

    def kernel(keys, weights):
        bins = filled((2, 256 >> shift), dtype)
        with hcl.for_(0, 2) as c, hcl.for_(0, count) as i:
            bins[c, keys[c, i] >> shift] += weights[i]
        return bins

    return hcl.create_schedule([keys, weights], kernel)


def tables(rng, plain):
    """Dynamic programming, in a table that may or may not overflow."""
    count, side = rng.choice([3, 37]), rng.choice([3, 6])
    gain, back = (0, 1) if plain is not None else (rng.choice([0, 900, 4000]), rng.randint(0, 1))
    choose = rng.choice([hcl.minimum, hcl.maximum])
    passes, end = (1, side) if plain is not None else (rng.choice([1, 9]), side - rng.randint(0, 1))
    slope = rng.choice([0, 0, 3])
    x = tensor("x", (count, side, side), rng.choice(BYTES))

    def kernel(x):
        def best(p):
            table = hcl.compute(
                (side, side), lambda i, j: slope * (i - 2 * j), "table", hcl.Int(16)
            )
            with hcl.for_(0, passes), hcl.for_(1, side) as i, hcl.for_(1, end) as j:
                table[i, j] = choose(table[i - back, j], table[i, j - 1]) + x[p, i, j] + gain
            return table[side - 1, side - 1] + table[side - 1, side - 2]

        return hcl.compute((count,), best, "out", hcl.Int(16))

    return hcl.create_schedule([x], kernel)


def iterations(rng, plain):
    """A few variables that feed each other through both sides of a branch, and may overflow."""
    count, steps = rng.choice([3, 45]), rng.choice([2, 5, 12])
    dtype = hcl.Int(20 if plain is not None else rng.choice([9, 10, 11, 13, 16, 20]))
    x = tensor("x", (count, 3), rng.choice(BYTES))
    has_else, is_nested = plain is not None or rng.random() < 0.8, rng.random() < 0.3

    def kernel(x):
        def element(n):
            u, v, w = (hcl.scalar(x[n, k], name, dtype) for k, name in enumerate("uvw"))
            with hcl.for_(0, steps) as k:
                du, dv = hcl.scalar(v.v >> k, "du", dtype), hcl.scalar(u.v >> k, "dv", dtype)
                with hcl.if_(u.v != 3 - k if is_nested else True):
                    with hcl.if_(w.v >= 0):
                        u.v -= du.v
                        v.v += dv.v
                        w.v -= u.v >> 2
                    if has_else:
                        with hcl.else_():
                            w.v += (u.v >> 3) + 9
                            u.v += du.v
            return u.v * 3 + (v.v >> 1) + w.v

        return hcl.compute((count,), element, "out", hcl.Int(32))

    return hcl.create_schedule([x], kernel)


def recurrences(rng, plain):
    """A filter along one axis, with independent channels inside it."""
    count, width = rng.choice([4, 30]), rng.choice([2, 3, 12, 40, 67])
    x = tensor("x", (count, width), rng.choice(ANY))

    def kernel(x):
        out = filled(x.shape, x.dtype)
        with hcl.for_(1, count) as n, hcl.for_(0, width) as c:
            out[n, c] = (3 * out[n - 1, c] - x[n, c]) >> 2
        return out

    return hcl.create_schedule([x], kernel)


def running_means(rng, plain):
    """Variables that lose a part of themselves at each step, or gain one."""
    count, width = rng.choice([30, 400]), rng.choice([1, 3, 40])
    x = tensor("x", (count, width), rng.choice(NARROW))
    dtype = rng.choice([hcl.Int(32), hcl.UInt(32), hcl.Int(16), hcl.Int(24), hcl.UInt(12)])
    scale, shift = rng.choice([1, 3, 16, 256]), rng.randrange(7)
    feedback = rng.choice([-2, -1, 1, 2, 3])

    def kernel(x):
        mean = filled((width,), dtype, "mean")
        out = filled(x.shape, hcl.Int(64))
        with hcl.for_(0, count) as n, hcl.for_(0, width) as c:
            before = mean[c]
            mean[c] = before + ((x[n, c] * scale - before * feedback) >> shift)
            out[n, c] = mean[c] * 5 - x[n, c]
        return out

    return hcl.create_schedule([x], kernel)


FAMILIES = [
    *(dot_products, channels, narrow_arithmetic, tiled_sums, sums_in_place, lookups),
    *(histograms, tables, iterations, recurrences, running_means),
    *(branches, short_sums, clamped_windows),
]


def noise(rng, argument):
    """Half of the values are at the edges of the type. Now and then all are at one end."""
    dtype, size = argument.dtype, math.prod(argument.shape)
    if isinstance(dtype, hcl.Float):
        return hcl.asarray(
            np.reshape([rng.gauss(0, 9) for _ in range(size)], argument.shape), dtype
        )
    edges = edge_values(dtype, rng, 2)
    raws = [rng.choice([rng.choice(edges), rng.getrandbits(dtype.bits)]) for _ in range(size)]
    if rng.random() < 0.25:
        raws = [rng.choice([min(edges), max(edges), max(edges)])] * size
    return hcl.Array.from_raw(np.array(raws, object).reshape(argument.shape), dtype)


def check(family, seed, plain=None, **options):
    """`plain` is None for any kernel of the family. True and False give two that suit its steps."""
    rng = random.Random(seed)
    module = hcl.lower(family(rng, plain), integer=True)
    literal = compile_module(module, tune=False)
    inputs = [noise(rng, port) for port in literal.signature if port.direction == "in"]
    tuned = compile_module(module, tune=True, **options)
    assert outcome(literal, inputs) == outcome(tuned, inputs), (family.__name__, seed, options)


def outcome(function, inputs):
    """The bits of the results, or the message of a subscript that is out of bounds."""
    try:
        results = function(*inputs)
    except hcl.BoundsError as error:
        return str(error)
    results = results if isinstance(results, tuple) else [results]
    return [result.storage.tobytes() for result in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="their names, or nests (default: all)")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300, help="the seeds of each family")
    options = parser.parse_args()
    patch = pytest.MonkeyPatch()
    for setting in EAGER:
        patch.setattr(*setting)
    patch.setattr(compiler, "compile_object", compile_or_imitate)
    host, *lesser = [*Processor.choices().values(), AVX512, ARM]
    if host.has("avxvnni"):
        lesser.append(Processor("generic", "+avx2,+avxvnni"))
    for seed in range(options.first, options.first + options.count):
        processor = lesser[seed // 2 % len(lesser)] if seed % 2 else host
        settings = {"processor": processor, "threads": 1 + (seed % 5 == 0)}
        for family in FAMILIES:
            if not options.families or family.__name__ in options.families:
                check(family, seed, **settings)
        if not options.families or "nests" in options.families:
            nest = RandomNest(seed)
            assert nest.computed(compile_module(nest.module, **settings)) == nest.expected(), seed
    print(f"The tuned bits were right for {options.count} seeds.")


if __name__ == "__main__":
    main()
