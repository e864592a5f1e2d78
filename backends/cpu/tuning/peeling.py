"""Peeling the borders off a long loop, so that the rest of it needs no test for them.

    for n in range(999):                    for n in range(2): y[n] = 0
        y[n] = x[n - 2] if n >= 2 else 0 -> for n in range(2, 999): y[n] = x[n - 2]

In a vector such a test costs a mask, and an index that it clamps costs a gather.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from hcl.backends.cpu.codegen.work import Work
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import accesses_in, is_counted, loops_within, thread_mark
from hcl.backends.cpu.tuning.ranges import TightRanges
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.integers import ceil_div
from hcl.dialect.interval import Interval
from hcl.dialect.rewrite import Copier, erase, remove_dead_code
from hcl.dialect.types import BOOL, INDEX, is_integer
from hcl.dialect.views import Loop, Operation
from hcl.passes.analysis.conditions import Constraint, condition_of

_MIN_TRIPS = 128
_MIN_WORK = 1 << 19  # less does not repay the time to compile the borders
_MAX_OPS = 400
_BORDER = 8  # a border is at most one part in so many of its loop
_EXTREMES = {ops.MAX.name: 1, ops.MIN.name: -1}


class _Interior(NamedTuple):
    """The iterations of a loop that lie between its borders."""

    iterations: Interval
    outcomes: dict[Value, bool]  # of the tests that are the same in all of them
    sides: dict[Value, Value]  # the same, of the minima and maxima that clamp an index


def peel_borders(tuning: Tuning) -> None:
    """Peel the innermost loop of each nest that has borders. The order stays as it is."""
    ranges = tuning.ranges
    chosen = _choose(tuning.module.op, 1, ranges, Work(tuning.module, ranges))
    for loop, interior in chosen:
        _write_pieces(loop, interior, ranges)
    for loop, _ in chosen:  # only now, because the ranges are those of the old ops
        erase(loop.op)
    if chosen:
        remove_dead_code(tuning.module.op)
        tuning.rewritten(by="peel_borders")


def _choose(
    root: Operation, runs: int, ranges: TightRanges, work: Work
) -> list[tuple[Loop, _Interior]]:
    """The loops to peel within `root`, whose body runs `runs` times."""
    found = []
    for loop in loops_within(root):
        if inner := _choose(loop.op, runs * ranges.trips(loop).high, ranges, work):
            found += inner
        elif (interior := _interior(loop, ranges)) and runs * work.total(loop.op) >= _MIN_WORK:
            found.append((loop, interior))
    return found


def _write_pieces(loop: Loop, interior: _Interior, ranges: TightRanges) -> None:
    """Write the first border, the interior and the last border before `loop`."""
    builder = Builder.before(loop.op)
    inside = interior.iterations
    for start, end in pairwise([0, inside.low, inside.high + 1, ranges.trips(loop).high]):
        if start < end:
            with builder.looping(loop.name, 0, end - start, thread_mark(loop)) as counter:
                known = interior if start == inside.low else _Interior(inside, {}, {})
                copier = _FoldingCopier(builder, {loop.counter: counter + start}, known, ranges)
                copier.copy_all(views.operations(loop.body))


def _interior(loop: Loop, ranges: TightRanges) -> _Interior | None:
    trips = ranges.trips(loop).high
    if trips < _MIN_TRIPS or not (tests := views.walk(loop.op, ops.INDEX_CMP.name, *_EXTREMES)):
        return None
    if not is_counted(loop) or len(views.walk(loop.op)) > _MAX_OPS:
        return None
    if views.walk(loop.op, ops.STATE.name):
        return None  # each copy would have state of its own
    rows = (access.indices[-1] for access in accesses_in(loop.op) if access.indices)
    if loop.counter not in variables_of(rows):
        return None  # it is unlikely to be a vector
    core = Interval(trips // _BORDER, trips - trips // _BORDER)
    inside = Interval(0, trips - 1)
    outcomes: dict[Value, bool] = {}
    sides: dict[Value, Value] = {}
    for test in tests:
        if (slack := _slack_of(test, sides, ranges)) is None:
            continue
        for outcome in (True, False):
            held = _where_it_holds(slack if outcome else -1 - slack, loop, ranges)
            if held and core.within(held):
                inside = inside.clamped(held)
                if test.name in _EXTREMES:
                    sides[test.result] = test.operands[0 if outcome else 1]
                else:
                    outcomes[test.result] = outcome
    return _Interior(inside, outcomes, sides) if outcomes or sides else None


def _slack_of(test: Operation, sides: Mapping[Value, Value], ranges: TightRanges) -> Affine | None:
    """What is not negative just if a comparison holds, or an extreme may give its first operand."""
    if test.name not in _EXTREMES:
        condition = condition_of(test.result)
        if isinstance(condition, Constraint) and not condition.is_equality:
            return condition.expression
        return None
    if not is_integer(views.type_of(test.result)):
        return None
    first, second = (_as_index(operand, sides, ranges) for operand in test.operands)
    return None if first is None or second is None else (first - second) * _EXTREMES[test.name]


def _as_index(value: Value, sides: Mapping[Value, Value], ranges: TightRanges) -> Affine | None:
    """The affine expression that `value` is, if each of some choices gives one of its `sides`."""
    found = ranges.linear(value)
    while (side := sides.get(found.as_variable())) is not None:
        found = ranges.linear(side)
    is_data = any(is_integer(views.type_of(variable)) for variable in found.variables())
    return None if is_data else found


def _where_it_holds(slack: Affine, loop: Loop, ranges: TightRanges) -> Interval | None:
    """The iterations in which `slack` cannot be negative, if it follows the counter."""
    scale = slack.terms.get(loop.counter, 0)
    whole = ranges.of(loop.counter)
    if not scale:
        return None
    least = ranges.span(slack - Affine.variable(loop.counter) * scale).low
    low = ceil_div(-least, scale) if scale > 0 else whole.low
    high = whole.high if scale > 0 else least // -scale
    return Interval(low, high) if low <= high else None


class _FoldingCopier(Copier):
    """Copies only the sides that the `known` conditions choose."""

    def __init__(
        self,
        builder: Builder,
        indices: dict[Value, Affine],
        known: _Interior,
        ranges: TightRanges,
    ) -> None:
        super().__init__(builder, indices)
        self._known = dict(known.outcomes)
        self._sides = known.sides
        self._ranges = ranges
        self._chosen: dict[Value, Value] = {}  # the side that each decided `select` gives

    def copy(self, op: Operation) -> None:
        known = [self._known.get(operand) for operand in op.operands]
        if op.name in (ops.AND.name, ops.OR.name) and views.type_of(op.result) == BOOL:
            absorbing = op.name == ops.OR.name  # the operand that decides the result by itself
            if absorbing in known:
                self._known[op.result] = absorbing
            elif None not in known:
                self._known[op.result] = not absorbing
        if len(op.results) == 1 and op.result in self._known:
            self.bind(op.result, self.builder.constant(int(self._known[op.result]), BOOL))
        elif op.name in _EXTREMES and op.result in self._sides:
            self._choose(op.result, self._sides[op.result])
        elif op.name == ops.SELECT.name and known[0] is not None:
            self._choose(op.result, op.operands[1 if known[0] else 2])
        elif op.name == views.IF_OP and known[0] is not None:
            self._copy_side(op, 0 if known[0] else 1)
        elif op.name == ops.CAST.name and (index := self._index(op.result)) is not None:
            self.indices[op.result] = self.affine(index)
        else:
            super().copy(op)

    def _copy_side(self, branch: Operation, number: int) -> None:
        sides = views.blocks(branch)
        if number < len(sides):  # there may be no `else`
            self.copy_all(views.operations(sides[number]))
            yielded = views.terminator(sides[number]).operands
            for result, value in zip(branch.results, yielded, strict=True):
                self._choose(result, value)

    def _choose(self, result: Value, side: Value) -> None:
        self._chosen[result] = side
        self.bind(result, self.builder.cast(self.value(side), views.type_of(result)))

    def _index(self, cast: Value) -> Affine | None:
        """The affine expression that a subscript has become, now that nothing clamps it."""
        if views.type_of(cast) != INDEX:
            return None
        found = _as_index(cast, self._chosen, self._ranges)
        return None if found is None or cast in found.variables() else found
