"""Families of `random_kernels` that are written as C is, with variables, branches and tables."""

import operator

import numpy as np

import hcl

NARROW = [hcl.UInt(8), hcl.UInt(8), hcl.Int(8), hcl.UInt(1), hcl.Int(5), hcl.Int(16), hcl.UInt(12)]
ROOMY = [hcl.Int(32), hcl.Int(32), hcl.UInt(32), hcl.Int(16), hcl.UInt(8), hcl.Int(20), hcl.Int(64)]


class Statements:
    """Random statements on `variables`, each of which is a tensor and the subscripts in it."""

    def __init__(self, rng, sources, variables):
        self.rng = rng
        self.sources = sources
        self.variables = variables

    def operand(self):
        rng = self.rng
        if rng.random() < 0.2:
            return hcl.cast(hcl.Int(10), rng.choice([0, 1, 3, -2, 100, 255]))
        tensor, at = rng.choice(rng.choice([self.sources, self.variables]))
        return tensor[at]

    def expression(self):
        a, b = self.operand(), self.operand()
        forms = [
            *(lambda: a, lambda: a + b, lambda: a - b, lambda: a * 3 - b, lambda: a ^ b),
            *(lambda: abs(a - b), lambda: hcl.maximum(a, b), lambda: (a + b) >> 1),
            *(lambda: a - (a >> 2) + (b & 15), lambda: a // hcl.select(b == 0, 1, b)),
        ]
        return self.rng.choice(forms)()

    def write(self, count, depth=0):
        rng = self.rng
        for _ in range(count):
            tensor, at = rng.choice(self.variables)
            kind = rng.choice(["set", "set", "add", "subtract", "clamp", "if", "if", "for"])
            if kind == "add":
                tensor[at] += self.operand()
            elif kind == "subtract":
                tensor[at] -= self.expression()
            elif kind == "clamp":
                for limit, is_upper in ((rng.choice([100, 127]), True), (0, False)):
                    with hcl.if_(tensor[at] > limit if is_upper else tensor[at] < limit):
                        tensor[at] = hcl.cast(hcl.Int(8), limit)
            elif kind == "if" and depth < 2:
                with hcl.if_(self.operand() > self.expression()):
                    self.write(rng.choice([1, 1, 2, 5]), depth + 1)
                if rng.random() < 0.5:
                    with hcl.else_():
                        self.write(rng.choice([1, 2]), depth + 1)
            elif kind == "for" and depth < 2:
                with hcl.for_(0, rng.choice([2, 3, 9])):
                    self.write(rng.choice([1, 2]), depth + 1)
                    if rng.random() < 0.15:
                        with hcl.if_(self.operand() > 5):
                            hcl.break_()
            else:
                tensor[at] = self.expression()


def branches(rng, plain):
    """Variables of a pixel, of a row and of a column, and the statements that update them."""
    rows, columns = rng.choice([1, 3, 40]), rng.choice([5, 32, 70])
    if plain is not None:
        rows, columns = 1, 70
    inputs = [hcl.placeholder((rows, columns + 1), name, rng.choice(NARROW)) for name in "ab"]
    count = rng.choice([2, 4, 7]) if plain is None else 0
    has_row, has_column, has_spare = (plain is None and rng.random() < 0.35 for _ in range(3))

    def kernel(a, b):
        out = hcl.compute((rows, columns, 2), lambda y, x, c: y + x, "out", rng.choice(ROOMY))
        flat = hcl.compute((rows, columns), lambda y, x: x, "flat", rng.choice(NARROW))
        down = hcl.compute((columns,), lambda x: 0, "down", rng.choice(ROOMY))
        spare = hcl.scalar(9, "spare", rng.choice(ROOMY))
        with hcl.for_(0, rows) as y:
            along = hcl.scalar(0, "along", rng.choice(ROOMY))
            with hcl.for_(0, columns) as x:
                u, v = (hcl.scalar(a[y, x], name, rng.choice(ROOMY)) for name in "uv")
                variables = [(u, 0), (v, 0), (flat, (y, x)), (out, (y, x, 0))]
                variables += [(along, 0)] * has_row + [(down, x)] * has_column
                if has_spare:
                    variables += [(spare, 0)] * 2
                    with hcl.if_(x < 2 if rng.random() < 0.2 else True):
                        spare.v = b[y, x]
                sources = [(a, (y, x)), (b, (y, x)), (b, (y, x + 1))]
                Statements(rng, sources, variables).write(count)
                if plain is not None:  # too long for selects, and with a local that lanes share
                    taps = hcl.compute((3,), lambda k: k * y, "taps", hcl.Int(16))
                    with hcl.if_(a[y, x] > b[y, x]), hcl.for_(0, 3) as k:
                        flat[y, x] += b[y, x + 1] * taps[k]
                    with hcl.if_(x % 7 != 0):
                        u.v += b[y, x - 1]
                    with hcl.if_(b[y, x] > 0):
                        v.v = u.v
                out[y, x, 1] = u.v * 3 + v.v + (down[x] if has_column else 0)
            out[y, 0, 1] += along.v + (spare.v if rng.random() < 0.2 else 0)
        return out, flat

    return hcl.create_schedule(inputs, kernel)


TERMS = [
    lambda a, b: a,
    lambda a, b: abs(a - b),
    lambda a, b: a & b,
    lambda a, b: a * b,
    lambda a, b: -a,
    lambda a, b: hcl.select(a > b, 1, 0),
]


def add_to(total, term):
    total.v += term


def keep_greater(total, term):
    with hcl.if_(term > total.v):
        total.v = term


def by(function):
    def update(total, term):
        total.v = function(total.v, term)

    return update


OPERATORS = (hcl.minimum, hcl.maximum, operator.and_, operator.or_, operator.xor, operator.sub)
UPDATES = [add_to, keep_greater, *map(by, OPERATORS)]


def short_sums(rng, plain):
    """Sums of about as many terms as fit 8 or 16 bits, and other reductions, of rows or columns."""
    count, rows = rng.choice([1, 3, 37]), rng.choice([1, 1, 2, 9])
    length = rng.choice([3, 16, 29, 127, 128, 129, 255, 256, 257, 258, 1031, 8224])
    count = 1 if length > 2000 else count
    dtype, total, start = rng.choice(NARROW), rng.choice(ROOMY), rng.choice([0, 0, 1, 7, 250])
    term, is_guarded, is_along = rng.choice(TERMS), rng.random() < 0.3, rng.random() < 0.7
    is_ragged = plain is None and rng.random() < 0.25
    update, second = rng.choice([add_to] * 5 + UPDATES), rng.choice([None] * 9 + UPDATES)
    if plain is not None:
        count, length, dtype, total, is_along = 3, 257, hcl.UInt(8), hcl.Int(32), True
        term = TERMS[1]
    shape = (count, rows, length) if is_along else (rows, length, count)
    inputs = [hcl.placeholder(shape, name, dtype) for name in "ab"]

    def kernel(a, b):
        def element(n):
            t = hcl.scalar(-start if total.signed and start < 9 else start, "t", total)
            other = hcl.scalar(1, "other", total)
            end = n % (rows + 1) if is_ragged else rows
            with hcl.for_(0, end) as r, hcl.for_(0, length) as k:
                at = (n, r, k) if is_along else (r, k, n)
                with hcl.if_(a[at] >= b[at] if is_guarded else True):
                    update(t, term(a[at], b[at]))
                    if second:
                        second(other, b[at])
            return t.v * 5 // 3 + other.v

        return hcl.compute((count,), element, "out", hcl.Int(64))

    return hcl.create_schedule(inputs, kernel)


def lookups(rng, plain):
    """Subscripts from data, in tables of any size. Some can be out of bounds, and some are."""
    count, bits = rng.choice([3, 8, 50, 200]), rng.choice([1, 3, 4, 5, 6, 7, 8, 9])
    entries = (1 << bits) + rng.choice([0, 0, 0, 5, -1])
    dtype, is_signed = rng.choice([*NARROW, *ROOMY]), rng.random() < 0.15
    is_constant, is_guarded, is_updated, is_filtered = (rng.random() < 0.35 for _ in range(4))
    if plain is not None:
        count, bits, entries, dtype, is_signed = 200, 9 if plain else 6, 0, hcl.Int(16), False
        entries, is_filtered = (1 << bits) - plain, plain
    keys = hcl.placeholder((count,), "keys", hcl.Int(bits + 1) if is_signed else hcl.UInt(bits))
    given = hcl.placeholder((entries,), "given", dtype)

    def kernel(keys, given):
        table = given
        if is_constant:
            table = hcl.const_tensor(
                np.arange(entries) * 37 % 2 ** min(dtype.bits - 1, 20), dtype=dtype
            )
        if is_filtered:  # so the keys are in bounds, though their type does not say so
            inside = lambda n: hcl.select(keys[n] < entries, abs(keys[n]), 0) % entries  # noqa: E731
            keys = hcl.compute((count,), inside, "inside", keys.dtype)
        out = hcl.compute((count,), lambda n: n, "out", hcl.Int(32))
        with hcl.for_(0, count) as n, hcl.if_(keys[n] != 3 if is_guarded else True):
            other = given[(n * 5 + keys[n] // 2) % entries]
            out[n] = table[keys[n]] - other + (out[n] if is_updated else 0)
        return out

    return hcl.create_schedule([keys, given], kernel)


def clamped_windows(rng, plain):
    """Windows that repeat the elements at the edges."""
    length, taps = rng.choice([9, 40, 133]), rng.choice([1, 3, 4])
    step, back = rng.choice([1, 1, 2, -1]), rng.randrange(4)
    x = hcl.placeholder((2, abs(step) * length), "x", rng.choice(NARROW))
    low, high = rng.choice([0, 0, 2]), x.shape[1] - rng.choice([1, 1, 3])
    clamps = [
        lambda at: hcl.minimum(hcl.maximum(at, low), high),
        lambda at: hcl.maximum(low, hcl.minimum(high, at)),
    ]
    clamp = rng.choice(clamps)

    def kernel(x):
        k = hcl.reduce_axis(0, taps)

        def element(y, n):
            at = clamp((step * n if step > 0 else length - 1 - n) + k - back)
            return hcl.sum(x[y, at] + at, k, dtype=hcl.Int(32))

        return hcl.compute((2, length), element, "out", hcl.Int(32))

    return hcl.create_schedule([x], kernel)
