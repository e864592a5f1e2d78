"""Value ranges that also read the conditions of selects, and the bounds found for tables."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Sequence
from itertools import permutations
from typing import cast

from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Predicate
from hcl.dialect.types import INDEX, is_integer
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis.conditions import UNKNOWN, Condition, Constraint, compare, negation
from hcl.passes.analysis.ranges import Ranges

ELEMENT_RANGE = "hcl.cpu.element_range"
"""On a local: the least and the greatest value that a load from it can give."""

SAME_FORM = "hcl.cpu.same_form"
"""On a copy of a buffer that is held as its type says, whatever the range of its elements."""

VALUE_RANGE = "hcl.cpu.value_range"
"""On an op: the least and the greatest value of its result."""

_MAX_NESTED_SELECTS = 3  # whose conditions are read together


def set_element_range(local: Value, span: Interval | None) -> None:
    """Record the values that a load from `local` can give. None removes the record."""
    views.set_attributes(local, {ELEMENT_RANGE: None if span is None else _ends(span)})


def element_range(local: Value) -> Interval | None:
    ends = views.attribute(local, ELEMENT_RANGE)
    return Interval(*map(int, ends)) if ends else None


def set_value_range(op: Operation, span: Interval) -> None:
    views.set_attributes(op, {VALUE_RANGE: _ends(span)})


def _ends(span: Interval) -> list[str]:
    """The ends as text, because an attribute's integer has only 64 bits with a sign."""
    return [str(span.low), str(span.high)]


def _gives_integer(op: Operation) -> bool:
    return op.name in ops.OPS and len(op.results) == 1 and is_integer(views.type_of(op.result))


class TightRanges(Ranges):
    """`Ranges` in which a clamp is seen as one, and recorded ranges are read.

    In `select(x > 255, 255, x)`, the last `x` is bounded by the condition that chooses it.
    """

    def supposing(self, loaded: Interval, steps: Sequence[Operation]) -> TightRanges:
        """The ranges if each load among `steps` gave `loaded`, and the others followed from it."""
        other = self.scratch()
        for op in steps:
            if op.name == ops.LOAD.name:
                other.assume(op.result, loaded)
            else:
                other.derive_again(op)
        return other

    def scratch(self) -> TightRanges:
        """A copy in which ranges may be changed."""
        other = copy.copy(self)
        other._known = cast(dict[Value, Interval], ChainMap({}, self._known))
        return other

    def assume(self, value: Value, span: Interval) -> None:
        self._known[value] = span.wrapped(views.type_of(value))

    def derive_again(self, op: Operation) -> None:
        """Have the result of `op` follow from the ranges that its operands have now."""
        if (found := self._derive(op)) is not None:
            self.assume(op.result, found)

    def follow(self, local: Value) -> None:
        """Tighten what is computed from the elements of `local`, whose range is now recorded."""
        pending = [op for op in views.users(local) if op.name == ops.LOAD.name]
        for op in pending:  # the list grows as it is read
            before = self.of(op.result)
            self.derive_again(op)
            if self.of(op.result) != before:
                pending += filter(_gives_integer, views.users(op.result))

    def linear(self, value: Value) -> Affine:
        """The index, constant or other integer that `value` is, past casts that keep it."""
        while (op := views.definition(value)) is not None and op.name == ops.CAST.name:
            source = op.operands[0]
            is_whole = is_integer(views.type_of(source)) or views.type_of(source) == INDEX
            if not is_whole or not self.of(source).within(Interval.of(views.type_of(value))):
                break
            value = source
        number = views.constant_of(value)
        return views.affine_of(value) if number is None else Affine(int(number))

    def _derive(self, op: Operation) -> Interval | None:
        if VALUE_RANGE in op.attributes:
            return Interval(*map(int, views.attribute(op, VALUE_RANGE)))
        found = super()._derive(op)
        if found is None or not is_integer(views.type_of(op.result)):
            return found
        if op.name == ops.SELECT.name:
            return self._chosen(op, []).clamped(found)
        if op.name == ops.MAX.name and self._are_opposite(*op.operands):
            return found.maximum(Interval.point(0))
        return found

    def _are_opposite(self, one: Value, other: Value) -> bool:
        """Whether one is the negation of the other, as in `abs`."""
        for negated, rest in permutations(map(self.linear, (one, other))):
            variable = negated.as_variable()
            op = None if variable is None else views.definition(variable)
            if op is not None and op.name == ops.NEG.name and self.linear(op.operands[0]) == rest:
                return True
        return False

    def _chosen(self, select: Operation, given: list[Condition]) -> Interval:
        """The range of a select in the cases in which all of `given` hold."""
        test, on_true, on_false = select.operands
        holds = self._condition(test)
        if_true = self._where(on_true, [*given, holds])
        if_false = self._where(on_false, [*given, negation(holds)])
        return if_true.union(if_false)

    def _where(self, value: Value, given: list[Condition]) -> Interval:
        """The range of `value` in the cases in which all of `given` hold."""
        expression = self.linear(value)
        found = self.of(value)
        variable = expression.as_variable()
        source = None if variable is None else views.definition(variable)
        may_go_deeper = len(given) < _MAX_NESTED_SELECTS
        if may_go_deeper and source is not None and source.name == ops.SELECT.name:
            found = self._chosen(source, given).clamped(found)
        for condition in given:
            if isinstance(condition, Constraint):
                # Since `slack >= 0`, the value lies from `value - slack` to `value + slack`. Those
                # bounds are tight where the value cancels out of them.
                slack = condition.expression
                low = self.span(expression - slack).low
                high = self.span(expression + slack).high
                if low <= high:
                    found = found.clamped(Interval(low, high))
        return found.clamped(self.of(value))

    def _condition(self, test: Value) -> Condition:
        """A comparison of integers as a formula, in which each integer is a variable."""
        op = views.definition(test)
        if op is not None and op.name == ops.INDEX_CMP.name:
            sides = views.indices_of(op)
        elif op is not None and op.name == ops.CMP.name:
            if not all(is_integer(views.type_of(side)) for side in op.operands):
                return UNKNOWN
            sides = tuple(map(self.linear, op.operands))
        else:
            return UNKNOWN
        return compare(Predicate(views.attribute(op, "predicate")), *sides)

    def _elements(self, buffer: Buffer) -> Interval | None:
        return element_range(buffer.value) or super()._elements(buffer)
