"""The values that each integer of a module can take."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

from hcl.dialect import ops, storage, views
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.extents import Profile
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow
from hcl.dialect.types import FixedPoint, Float
from hcl.dialect.views import Buffer, BufferKind, Loop, Operation

_RULES: dict[str, Callable[..., Interval]] = {
    ops.ADD.name: operator.add,
    ops.SUB.name: operator.sub,
    ops.MUL.name: operator.mul,
    ops.NEG.name: operator.neg,
    ops.DIV.name: Interval.quotient,
    ops.FLOORDIV.name: operator.floordiv,
    ops.REM.name: Interval.remainder,
    ops.AND.name: operator.and_,
    ops.OR.name: operator.or_,
    ops.XOR.name: operator.xor,
    ops.NOT.name: operator.invert,
    ops.BITCAST.name: lambda same: same,
    ops.SELECT.name: lambda _, on_true, on_false: on_true.union(on_false),
    ops.MIN.name: lambda a, b: Interval(min(a.low, b.low), min(a.high, b.high)),
    ops.MAX.name: lambda a, b: Interval(max(a.low, b.low), max(a.high, b.high)),
    ops.POPCOUNT.name: lambda bits: Interval(0, bits.bits),
    ops.SHR.name: lambda value, amount: _shifted(operator.rshift, value, amount, value.bits),
}


class Ranges:
    """An interval for each integer, condition and index within `root`, wherever it is defined.

    Guards are not read, so an interval holds on every path. A fixed-point value has the raw range
    of its type, unless it is a constant. The module must not change while this is in use.
    """

    def __init__(self, root: Operation) -> None:
        self._known: dict[Value, Interval] = {}
        self._tables: dict[Value, Interval] = {}
        self._trips: dict[Value, Interval] = {}
        for op in views.walk(root):
            if op.name in views.FOR_OPS:
                self._known[Loop(op).counter] = self._counter(Loop(op))
            elif op.name == views.FUNCTION_OP:
                for parameter in filter(views.is_number, views.Function(op).parameters):
                    if profile := Profile.on(parameter):
                        self._known[parameter] = profile.span
            elif op.name == "scf.yield":
                self._join(op)
            elif op.name in ops.OPS and len(op.results) == 1 and views.is_number(op.result):
                dtype = views.type_of(op.result)
                if not isinstance(dtype, Float) and (found := self._derive(op)) is not None:
                    self._known[op.result] = found.wrapped(dtype)

    def of(self, value: Value) -> Interval:
        return self._known.get(value) or Interval.of(views.type_of(value))

    def span(self, expression: Affine) -> Interval:
        return expression.span(self.of)

    def trips(self, loop: Loop) -> Interval:
        """How often the body of `loop` can run, if nothing leaves it early."""
        if loop.counter not in self._trips:
            lengths = [self.span(end - start) for end in loop.upper for start in loop.lower]
            least, most = min(each.low for each in lengths), min(each.high for each in lengths)
            self._trips[loop.counter] = Interval(max(least, 0), max(most, 0))
        return self._trips[loop.counter]

    def _counter(self, loop: Loop) -> Interval:
        low = max(self.span(start).low for start in loop.lower)
        high = min(self.span(end).high for end in loop.upper) - 1
        return Interval(low, max(low, high)).clamped(Interval.of(views.type_of(loop.counter)))

    def _join(self, terminator: Operation) -> None:
        for result, value in zip(terminator.parent.results, terminator.operands, strict=True):
            if not isinstance(views.type_of(value), Float):
                self._known[result] = self.of(value).union(self._known.get(result, self.of(value)))

    def _derive(self, op: Operation) -> Interval | None:
        """The values of the result before they wrap into its type, if anything is known."""
        name = op.name
        if name == ops.CONSTANT.name:
            return Interval.point(int(views.constant_of(op.result) or 0))
        if name == ops.INDEX.name:
            return reduce(Interval.union, map(self.span, views.indices_of(op)))
        if name == ops.LOAD.name:
            return self._contents(Buffer(op.operands[0]))
        if name == ops.POP.name:
            return None
        values = [*op.operands, op.result]
        if any(isinstance(views.type_of(each), Float | FixedPoint) for each in values):
            return None
        spans = [self.of(operand) for operand in op.operands]
        if name == ops.CAST.name:
            return spans[0] if views.modes_of(op)[1] is Overflow.WRAP else None
        if name == ops.SHL.name:
            return _shifted(operator.lshift, spans[0], spans[1], views.type_of(op.result).bits)
        return _RULES[name](*spans) if name in _RULES else None

    def _contents(self, buffer: Buffer) -> Interval | None:
        if profile := Profile.on(buffer.value):
            return profile.span
        if buffer.kind is not BufferKind.CONSTANT or 0 in buffer.shape:
            return None
        if buffer.value not in self._tables:
            raws = storage.unpack(buffer.data, buffer.element)
            self._tables[buffer.value] = Interval(int(raws.min()), int(raws.max()))
        return self._tables[buffer.value]


def _shifted(
    shift: Callable[[Interval, int], Interval], value: Interval, amount: Interval, most: int
) -> Interval:
    """The values after a shift, where an amount past `most` does the same as `most`."""
    amount = amount.clamped(Interval(0, most))
    return shift(value, amount.low).union(shift(value, amount.high))
