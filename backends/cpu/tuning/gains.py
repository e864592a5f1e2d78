"""How far a variable can grow whose updates are linear, as those of a sum or a running mean are.

Intervals cannot see that `mean + ((x - mean) >> 6)` is no larger than `mean` and `x` are, because
`mean` stands in it twice. So each value of an update is written as a linear form of the loads of
its variable. If the gain of that form is under 1, there is a bound that no update passes. If it is
1, each update adds a bounded term.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow
from hcl.dialect.views import Access, Buffer, Operation
from hcl.passes.analysis.ranges import Ranges

_MAX_SHIFT = 64


@dataclass(frozen=True)
class _Form:
    """The sum of some loads times their slopes, and of a number from `low` to `high`."""

    slopes: Mapping[Value, Fraction]
    low: Fraction = Fraction()
    high: Fraction = Fraction()

    @property
    def gain(self) -> Fraction:
        return sum(map(abs, self.slopes.values()), Fraction())

    @property
    def is_sum(self) -> bool:
        return list(self.slopes.values()) == [1]

    def span(self, loaded: Interval) -> Interval:
        """Its values, which are integers, if each load gives one of `loaded`."""
        ends = [(slope * loaded.low, slope * loaded.high) for slope in self.slopes.values()]
        low = sum(map(min, ends), self.low)
        high = sum(map(max, ends), self.high)
        return Interval.hull(math.ceil(low), math.floor(high))

    def times(self, factor: Fraction | int) -> _Form:
        slopes = {load: slope * factor for load, slope in self.slopes.items()}
        return _Form(slopes, *sorted((self.low * factor, self.high * factor)))

    def __add__(self, other: _Form) -> _Form:
        slopes = dict(self.slopes)
        for load, slope in other.slopes.items():
            slopes[load] = slopes.get(load, 0) + slope
        return _Form(slopes, self.low + other.low, self.high + other.high)


def linear_range(
    variable: Buffer,
    stores: Sequence[Access],
    steps: Sequence[Operation],
    runs: Mapping[Access, int] | None,
    ranges: Ranges,
) -> Interval | None:
    """The values of a local, if all its `stores` keep it within half of its type.

    `steps` are the ops from the local's own loads to those stores, each after its operands.
    `runs` says how often each store with steps can update one element, if that is known.
    """
    forms: dict[Value, _Form] = {}

    def form_of(value: Value) -> _Form:
        span = ranges.of(value)
        return forms.get(value) or _Form({}, Fraction(span.low), Fraction(span.high))

    for op in steps:
        if form := _linear(op, form_of, ranges):
            forms[op.result] = form
    stored = {store: form_of(store.value) for store in stores}
    if all(form.gain < 1 for form in stored.values()):
        found = _range_of_decay(stored.values())
    elif runs is not None and all(form.is_sum or not form.slopes for form in stored.values()):
        found = _range_of_sum(stored, runs)
    else:
        return None
    found = found.clamped(Interval.of(variable.element))
    if found.bits >= variable.element.bits:
        return None
    # The forms hold only if no step wraps or saturates.
    for value, form in forms.items():
        if not form.span(found).within(Interval.of(views.type_of(value), Overflow.SAT_SYM)):
            return None
    return found


def _range_of_decay(stored: Iterable[_Form]) -> Interval:
    bound = max(math.ceil(max(-form.low, form.high) / (1 - form.gain)) for form in stored)
    return Interval(-bound, bound)


def _range_of_sum(stored: Mapping[Access, _Form], runs: Mapping[Access, int]) -> Interval:
    """The range holds for the sum of any of the terms, so they may be added in any order."""
    zero = Interval.point(0)
    start = growth = zero
    for store, form in stored.items():
        span = form.span(zero).union(zero)
        if form.is_sum:
            growth += span * Interval.point(runs[store])
        else:
            start = start.union(span)
    return start + growth


def _linear(op: Operation, form_of: Callable[[Value], _Form], ranges: Ranges) -> _Form | None:
    """The form of the result of `op` before it wraps, or None if it is not linear."""
    row = ops.OPS[op.name]
    if row is ops.LOAD:
        return _Form({op.result: Fraction(1)})
    if row in (ops.CAST, ops.NEG):
        return form_of(op.operands[0]).times(-1 if row is ops.NEG else 1)
    if row not in (ops.ADD, ops.SUB, ops.MUL, ops.SHL, ops.SHR):
        return None
    left, right = map(form_of, op.operands)
    if row in (ops.ADD, ops.SUB):
        return left + right.times(-1 if row is ops.SUB else 1)
    first, second = map(ranges.of, op.operands)
    if row is ops.MUL:
        if first.is_point:
            return right.times(first.low)
        return left.times(second.low) if second.is_point else None
    if not second.is_point or not 0 <= second.low <= _MAX_SHIFT:
        return None
    if row is ops.SHL:
        return left.times(1 << second.low)
    scale = Fraction(1, 1 << second.low)
    return left.times(scale) + _Form({}, low=scale - 1)  # the shift rounds down
