"""Ranges that are tighter than those of the types, for choices and for tables."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Sequence
from functools import reduce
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

CONTENTS = "hcl.cpu.contents"
"""On a local: the least and the greatest value that a load from it can give."""

_MAX_CHOICES = 3  # within one another, whose conditions are read together


def set_contents(local: Value, span: Interval | None) -> None:
    """The ends are kept as text, for an attribute's integer is one of 64 bits with a sign."""
    views.set_attributes(local, {CONTENTS: span and [str(span.low), str(span.high)]})


class TightRanges(Ranges):
    """A `select` is bounded by its condition, so a clamp is seen as one. Locals have `CONTENTS`."""

    def supposing(self, loaded: Interval, steps: Sequence[Operation]) -> TightRanges:
        """The ranges if each load among `steps` gave `loaded`, and the others followed from it."""
        other = copy.copy(self)
        other._known = cast(dict[Value, Interval], ChainMap({}, self._known))
        for op in steps:
            if (found := loaded if op.name == ops.LOAD.name else other._derive(op)) is not None:
                other._known[op.result] = found.wrapped(views.type_of(op.result))
        return other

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
        found = super()._derive(op)
        if found is None or op.name != ops.SELECT.name or not is_integer(views.type_of(op.result)):
            return found
        return self._chosen(op, []).clamped(found)

    def _chosen(self, select: Operation, given: list[Condition]) -> Interval:
        test, *sides = select.operands
        holds = self._condition(test)
        cases = zip(sides, ([*given, holds], [*given, negation(holds)]), strict=True)
        return reduce(Interval.union, (self._where(side, known) for side, known in cases))

    def _where(self, value: Value, given: list[Condition]) -> Interval:
        """The range of `value` in the cases in which all of `given` hold."""
        expression, found = self.linear(value), self.of(value)
        variable = expression.as_variable()
        source = None if variable is None else views.definition(variable)
        if source is not None and source.name == ops.SELECT.name and len(given) < _MAX_CHOICES:
            found = self._chosen(source, given).clamped(found)
        for each in given:
            if isinstance(each, Constraint):
                low = self.span(expression - each.expression).low
                high = self.span(expression + each.expression).high
                found = found.clamped(Interval(low, high)) if low <= high else found
        return found.clamped(self.of(value))

    def _condition(self, test: Value) -> Condition:
        op = views.definition(test)
        if op is not None and op.name == ops.INDEX_CMP.name:
            sides = views.indices_of(op)
        elif op is not None and op.name == ops.CMP.name:
            if not all(is_integer(views.type_of(each)) for each in op.operands):
                return UNKNOWN
            sides = tuple(map(self.linear, op.operands))
        else:
            return UNKNOWN
        return compare(Predicate(views.attribute(op, "predicate")), *sides)

    def _contents(self, buffer: Buffer) -> Interval | None:
        ends = views.attribute(buffer.value, CONTENTS)
        return Interval(*map(int, ends)) if ends else super()._contents(buffer)
