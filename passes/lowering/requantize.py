"""Rounding and overflow between integers, spelled out as shifts, sums and comparisons."""

from __future__ import annotations

from dataclasses import dataclass

from hcl.dialect import ops, views
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow, Rounding, round_shift
from hcl.dialect.ops import Op, Predicate
from hcl.dialect.types import Type


@dataclass(frozen=True)
class Integer:
    """An integer of the IR on which Python's operators build exact ops, each sized by its range.

    So `modes.round_shift`, which defines rounding for the host, builds it for the hardware too.
    A constant has no value until one is needed.
    """

    builder: Builder
    span: Interval
    built: Value | None = None

    @staticmethod
    def of(builder: Builder, value: Value) -> Integer:
        constant = views.constant_of(value)
        if constant is not None:
            return Integer(builder, Interval.point(int(constant)))
        return Integer(builder, Interval.of(views.type_of(value)), value)

    @property
    def value(self) -> Value:
        return self.in_type(self.span.narrowest()) if self.built is None else self.built

    def in_type(self, dtype: Type) -> Value:
        """The value wrapped into `dtype`."""
        if self.span.is_point:
            return self.builder.constant(self.span.wrapped(dtype).low, dtype)
        return self.builder.cast(self.value, dtype)

    def _other(self, other: Integer | int) -> Integer:
        return other if isinstance(other, Integer) else Integer(self.builder, Interval.point(other))

    def _exact(self, op: Op, span: Interval, *operands: Integer) -> Integer:
        if span.is_point:
            return Integer(self.builder, span)
        values = [operand.value for operand in operands]
        return Integer(self.builder, span, self.builder.apply(op, values, span.narrowest()))

    def __add__(self, other: Integer | int) -> Integer:
        other = self._other(other)
        if other.span == Interval.point(0):
            return self
        return self._exact(ops.ADD, self.span + other.span, self, other)

    __radd__ = __add__

    def __sub__(self, other: Integer | int) -> Integer:
        other = self._other(other)
        return self._exact(ops.SUB, self.span - other.span, self, other)

    def __rsub__(self, other: int) -> Integer:
        return self._other(other) - self

    def __neg__(self) -> Integer:
        return self._exact(ops.NEG, -self.span, self)

    def __mul__(self, factor: int) -> Integer:
        return self._exact(ops.MUL, self.span * Interval.point(factor), self, self._other(factor))

    def __and__(self, mask: int) -> Integer:
        return self._exact(ops.AND, self.span & Interval.point(mask), self, self._other(mask))

    def __lshift__(self, amount: int) -> Integer:
        return self._shifted(ops.SHL, self.span << amount, amount)

    def __rshift__(self, amount: int) -> Integer:
        return self._shifted(ops.SHR, self.span >> amount, amount)

    def _shifted(self, op: Op, span: Interval, amount: int) -> Integer:
        if amount == 0 or span.is_point:
            return self if amount == 0 else Integer(self.builder, span)
        value = self.in_type(span.narrowest()) if op is ops.SHL else self.value
        shifted = self.builder.apply(op, [value, self._other(amount).value], views.type_of(value))
        return Integer(self.builder, span, shifted)

    def __lt__(self, bound: int) -> Integer:
        """1 or 0."""
        span = Interval(int(self.span.high < bound), int(self.span.low < bound))
        if span.is_point:
            return Integer(self.builder, span)
        holds = self.compare(Predicate.LT, bound)
        return Integer(self.builder, span, self.builder.cast(holds, span.narrowest()))

    def compare(self, predicate: Predicate, other: Integer | int) -> Value:
        return self.builder.compare(predicate, self.value, self._other(other).value)

    def rounded(self, shift: int, rounding: Rounding) -> Integer:
        """`self / 2**shift`, rounded."""
        return round_shift(self, shift, rounding)


def requantize(
    source: Integer, shift: int, dtype: Type, rounding: Rounding, overflow: Overflow
) -> Value:
    """`source / 2**shift` in the integer type `dtype`, as `modes.requantize` defines it."""
    rounded = source.rounded(shift, rounding)
    kept = Interval.of(dtype, overflow)
    if overflow is not Overflow.WRAP_SM or rounded.span.within(kept):
        return fit(rounded, dtype, overflow)
    builder, low = source.builder, rounded.in_type(dtype)
    sign = source.rounded(shift + dtype.bits, Rounding.TRN) & 1
    agrees = (Integer.of(builder, low) < 0).compare(Predicate.EQ, sign)
    unchanged = builder.apply(ops.OR, [_is_within(rounded, kept), agrees], views.type_of(agrees))
    return builder.select(unchanged, low, builder.apply(ops.NOT, [low], dtype))


def fit(rounded: Integer, dtype: Type, overflow: Overflow) -> Value:
    """A rounded value in `dtype`, under any mode but `WRAP_SM`, which looks behind the rounding."""
    builder, kept = rounded.builder, Interval.of(dtype, overflow)
    if overflow is Overflow.WRAP or rounded.span.within(kept):
        return rounded.in_type(dtype)
    if overflow is Overflow.SAT_ZERO:
        within = _is_within(rounded, kept)
        return builder.select(within, rounded.in_type(dtype), builder.constant(0, dtype))
    clamped = rounded.span.clamped(kept)
    if clamped.is_point:
        return builder.constant(clamped.low, dtype)
    wide = rounded.span.narrowest()
    value = rounded.in_type(wide)
    if rounded.span.high > kept.high:
        value = builder.apply(ops.MIN, [value, builder.constant(kept.high, wide)], wide)
    if rounded.span.low < kept.low:
        value = builder.apply(ops.MAX, [value, builder.constant(kept.low, wide)], wide)
    return builder.cast(value, dtype)


def _is_within(value: Integer, kept: Interval) -> Value:
    tests = [value.compare(Predicate.GE, kept.low)] if value.span.low < kept.low else []
    tests += [value.compare(Predicate.LE, kept.high)] if value.span.high > kept.high else []
    return value.builder.all_of(tests)
