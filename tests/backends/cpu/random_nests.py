"""Random loop nests of the kinds that tuning rewrites, each with a model in Python's integers."""

import math
import operator
import random
from collections import defaultdict
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from hcl.dialect import ops, storage, views
from hcl.dialect.affine import Affine
from hcl.dialect.interval import Interval
from hcl.dialect.modes import wrap
from hcl.dialect.ops import Predicate
from hcl.dialect.types import INDEX, BufferType, number
from tests.backends.cpu.kernels import edge_values, kernel

SIZE = 400  # of each input
_WIDTHS = [1, 3, 7, 8, 9, 12, 16, 17, 26, 31, 32, 33, 40, 64]
_EXACT = {
    **{ops.ADD: operator.add, ops.SUB: operator.sub, ops.MUL: operator.mul},
    **{ops.AND: operator.and_, ops.OR: operator.or_, ops.XOR: operator.xor},
}


class Term(NamedTuple):
    value: Any
    model: Any  # from the loop counters to an integer

    @property
    def dtype(self):
        return views.type_of(self.value)

    @property
    def span(self):
        return Interval.of(self.dtype)


def at(index, point):
    return index.substitute(point).constant


class RandomNest:
    """`out[i, j] = expression`, where the expression may hold sums, branches and look-ups."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.shape = rng.randint(1, 7), rng.choice([2, 5, 16, 19, 33, 70])
        types, self.result = [self.any_type() for _ in range(3)], self.any_type()
        self.raws = [rng.choices(edge_values(dtype, rng, 30), k=SIZE) for dtype in types]
        self.inputs = [storage.pack(*each) for each in zip(self.raws, types, strict=True)]
        parameters = [*(((SIZE,), dtype) for dtype in types), (self.shape, self.result)]
        self.module, self.b, (*self.buffers, out) = kernel(*parameters)
        self.spans, self.names = {}, defaultdict(int)
        slant = rng.choice([0, 0, 0, 9])  # makes the inner loop's length vary
        with self.b.looping("i", 0, self.shape[0]) as i:
            with self.b.looping("j", i * slant, self.shape[1]) as j:
                self.counters = [index.as_variable() for index in (i, j)]
                for counter, extent in zip(self.counters, self.shape, strict=True):
                    self.spans[counter] = Interval(0, extent - 1)
                self.term = self.cast(rng.choice([self.total, self.expression])(3), self.result)
                self.b.store(self.term.value, out, [i, j])
        self.slant = slant

    def expected(self):
        table = np.zeros(self.shape, object)
        for i, j in np.ndindex(self.shape):
            if j >= i * self.slant:
                table[i, j] = self.term.model(dict(zip(self.counters, (i, j), strict=True)))
        return table.tolist()

    def computed(self, function):
        out = storage.zeros(self.shape, self.result)
        function._run([*self.inputs, out])
        return out.tolist()

    def any_type(self):
        return number(self.rng.random() < 0.6, self.rng.choice(_WIDTHS))

    def name(self, stem):
        self.names[stem] += 1
        return f"{stem}{self.names[stem]}"

    def index(self):
        steps = [0, 0, 0, 1, 1, 1, 1, 1, -1, 2, 5]
        index = Affine(0, {counter: self.rng.choice(steps) for counter in self.spans})
        if self.rng.random() < 0.1:
            index = (index - 4) // 3 + index % 5
        span = index.span(self.spans.get)
        return index - span.low if span.high - span.low < SIZE else index % SIZE

    def expression(self, depth):
        if depth == 0:
            return self.rng.choice([self.load] * 5 + [self.constant, self.counter])()
        makers = [self.exact] * 4 + [self.narrowed, self.shift, self.shift, self.choice]
        makers += [self.padded, self.lookup, self.extreme, self.division, self.unary]
        return self.rng.choice(makers + [self.total] * (len(self.spans) < 4))(depth - 1)

    def constant(self, raw=None):
        raw = self.rng.choice(edge_values(self.any_type(), self.rng, 2)) if raw is None else raw
        return Term(self.b.constant(raw, Interval.point(raw).narrowest()), lambda _: raw)

    def counter(self):
        index = self.index() - 3
        return Term(self.b.cast(self.b.index(index), number(True, 12)), lambda p: at(index, p))

    def load(self, index=None):
        which, index = self.rng.randrange(3), self.index() if index is None else index
        value = self.b.load(self.buffers[which], [index])
        return Term(value, lambda p: self.raws[which][at(index, p)])

    def apply(self, op, dtype, model, *terms):
        value = self.b.apply(op, [term.value for term in terms], dtype)
        return Term(value, lambda p: wrap(model(*(t.model(p) for t in terms)), *_layout(dtype)))

    def cast(self, term, dtype):
        return Term(self.b.cast(term.value, dtype), lambda p: wrap(term.model(p), *_layout(dtype)))

    def narrowed(self, depth):
        return self.cast(self.expression(depth), self.any_type())

    def exact(self, depth):
        op, model = self.rng.choice(list(_EXACT.items()))
        a, b = self.expression(depth), self.expression(depth)
        return self.apply(op, model(a.span, b.span).narrowest(), model, a, b)

    def unary(self, depth):
        a = self.expression(depth)
        if self.rng.random() < 0.3:
            return self.apply(ops.NEG, (-a.span).narrowest(), operator.neg, a)
        if self.rng.random() < 0.5:
            return self.apply(ops.NOT, a.dtype, operator.invert, a)
        low = self.rng.randrange(a.dtype.bits)
        field = number(False, self.rng.randint(1, a.dtype.bits - low))
        return self.apply(ops.GET_BITS, field, operator.rshift, a, self.constant(low))

    def shift(self, depth):
        a = self.expression(depth)
        amount = self.constant(self.rng.randrange(a.dtype.bits + 2))
        if self.rng.random() < 0.3:
            amount = self.cast(self.load(), number(False, self.rng.choice([2, 6])))
        op, model = self.rng.choice([(ops.SHL, operator.lshift), (ops.SHR, operator.rshift)])
        return self.apply(op, a.dtype, model, a, amount)

    def division(self, depth):
        a, b = self.expression(depth), self.constant(self.rng.choice([-1, -7, 3, 1000]))
        if self.rng.random() < 0.3:
            small = self.cast(self.load(), number(False, 3))
            b = self.apply(ops.ADD, number(False, 4), operator.add, small, self.constant(1))
        op, model = self.rng.choice(
            [(ops.FLOORDIV, operator.floordiv), (ops.DIV, lambda x, y: math.trunc(Fraction(x, y)))]
        )
        return self.apply(op, number(True, a.dtype.bits + 1), model, a, b)

    def extreme(self, depth):
        a = self.expression(depth)
        op, model = self.rng.choice([(ops.MIN, min), (ops.MAX, max)])
        return self.apply(op, a.dtype, model, a, self.cast(self.expression(depth), a.dtype))

    def lookup(self, depth):
        key, table = self.cast(self.expression(depth), number(False, 3)), self.rng.randrange(3)
        index = Affine.variable(self.b.cast(key.value, INDEX))
        value = self.b.load(self.buffers[table], [index])
        return Term(value, lambda p: self.raws[table][key.model(p)])

    def test(self, depth):
        a, b = self.expression(depth), self.load()
        return Term(
            self.b.compare(Predicate.LT, a.value, b.value), lambda p: a.model(p) < b.model(p)
        )

    def choice(self, depth):
        if self.rng.random() < 0.5:
            return self.branch(self.test(depth), lambda: self.expression(depth), depth)
        test, a = self.test(depth), self.expression(depth)
        b = self.cast(self.expression(depth), a.dtype)
        return self.apply(ops.SELECT, a.dtype, lambda c, x, y: x if c else y, test, a, b)

    def padded(self, depth):
        index = self.index() - 2
        test = Term(self.b.compare_indices(Predicate.GE, index, 0), lambda p: at(index, p) >= 0)
        return self.branch(test, lambda: self.load(index), depth)

    def branch(self, test, first, depth):
        dtype, sides = self.any_type(), []
        op = self.b.branch(test.value, [dtype])
        for block, make in zip(
            views.blocks(op), (first, lambda: self.expression(depth)), strict=True
        ):
            with self.b.inside(block):
                sides.append(self.cast(make(), dtype))
            self.b.finish(block, [sides[-1].value])
        return Term(op.result, lambda p: sides[not test.model(p)].model(p))

    def total(self, depth):
        b, dtype, trips = self.b, self.any_type(), self.rng.choice([1, 3, 9])
        start = self.cast(self.expression(0), dtype)
        total = b.alloc(self.name("total"), BufferType((), dtype))
        b.store(start.value, total, [])
        with b.looping(self.name("r"), 0, trips) as index:
            self.spans[counter := index.as_variable()] = Interval(0, trips - 1)
            test = self.test(0) if self.rng.random() < 0.3 else None
            with b.inside(views.blocks(b.branch(test.value))[0] if test else b.point.block):
                term = self.expression(min(depth, 2))
                wide = (term.span + Interval.of(dtype)).narrowest()
                step = b.apply(ops.ADD, [b.load(total, []), term.value], wide)
                b.store(b.cast(step, dtype), total, [])
            del self.spans[counter]

        def model(point):
            points = [{**point, counter: r} for r in range(trips)]
            terms = [term.model(p) for p in points if test is None or test.model(p)]
            return wrap(start.model(point) + sum(terms), *_layout(dtype))

        return Term(b.load(total, []), model)


def _layout(dtype):
    return dtype.bits, dtype.signed
