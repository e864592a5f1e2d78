"""Building the operators that evaluate only what they need: `select`, `and_` and `or_`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from hcl.dialect import views
from hcl.dialect.encoding import Value
from hcl.dialect.types import BOOL, Type
from hcl.lang import nodes, operators
from hcl.lang.emit import facts
from hcl.lang.nodes import Apply, Node

if TYPE_CHECKING:
    from hcl.lang.emit.expressions import Expressions, Steps

_MOST_OPTIONAL_BRANCHES = 8  # nested ones that only make the analysis more exact
_SEARCHED_FOR_SHARING = 64  # nodes on each side of a choice
_LAZY = (operators.SELECT, operators.BOTH, operators.EITHER)


class Choices:
    """A choice is one op if its sides are harmless, and otherwise a branch."""

    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self.builder, self.facts = expressions.builder, expressions.facts
        self._branches = 0

    def select(
        self, node: Apply, dtype: Type, side: Callable[[Node], Steps[Value]]
    ) -> Steps[Value]:
        test, on_true, on_false = node.operands
        outcome = facts.truth(self.facts[test])
        if outcome.is_point:
            if not self.facts[test].safe:
                yield from self.expressions.condition(test)
            return (yield from side(on_true if outcome.low else on_false))
        condition = yield from self.expressions.condition(test)
        if self._needs_a_branch(test, on_true, on_false):
            for shared in self._needed_by_both(on_true, on_false):
                yield from self.expressions.natural(shared)
        if self._needs_a_branch(test, on_true, on_false):
            return (yield from self._branch(node, condition, dtype, side(on_true), side(on_false)))
        return self.builder.select(
            condition, (yield from side(on_true)), (yield from side(on_false))
        )

    def short_circuit(self, node: Apply) -> Steps[Value]:
        first, second = node.operands
        decisive = int(node.operator is operators.EITHER)
        outcome = facts.truth(self.facts[first])
        if outcome.is_point and self.facts[first].safe:
            return (
                yield from self.expressions.condition(first if outcome.low == decisive else second)
            )
        condition = yield from self.expressions.condition(first)
        if not self._needs_a_branch(first, second):
            return self.builder.apply(
                node.operator.op, [condition, (yield from self.expressions.condition(second))], BOOL
            )
        sides = [self.expressions.condition(second), self._decided(decisive)]
        return (yield from self._branch(node, condition, BOOL, *sides[:: -1 if decisive else 1]))

    def _decided(self, outcome: int) -> Steps[Value]:
        yield from ()
        return self.builder.constant(outcome, BOOL)

    def _needs_a_branch(self, test: Node, *sides: Node) -> bool:
        """Whether a side must not be evaluated unless it is chosen.

        Under a test of indices even safe loads are guarded, so that the analysis and the hardware
        see only those that happen.
        """
        loads = not self.facts[test].reads and self._branches < _MOST_OPTIONAL_BRANCHES

        def pending(item: nodes.Item) -> list[Node]:
            assert isinstance(item, Node)
            return [each for each in item.operands if matters(each)]

        def matters(node: Node) -> bool:
            known = self.facts[node]
            return (not known.safe or (loads and known.reads)) and not self.expressions.is_built(
                node
            )

        for item in nodes.walk([side for side in sides if matters(side)], pending):
            assert isinstance(item, Node)
            if self.facts[item].risky or (loads and isinstance(item, nodes.Load)):
                return True
        return False

    def _needed_by_both(self, on_true: Node, on_false: Node) -> list[Node]:
        """What both sides are sure to evaluate. Built before the branch, it is built only once."""

        def certain(item: nodes.Item) -> tuple[Node, ...]:
            assert isinstance(item, Node)
            lazy = isinstance(item, Apply) and item.operator in _LAZY
            return (
                ()
                if self.expressions.is_built(item)
                else item.operands[:1]
                if lazy
                else item.operands
            )

        def nearest(side: Node) -> list[nodes.Item]:
            found: list[nodes.Item] = [side]
            for item in itertools.islice(found, _SEARCHED_FOR_SHARING):  # breadth first
                found += certain(item)
            return found

        others = set(nearest(on_false))
        shared = (item for item in nearest(on_true) if isinstance(item, Node) and item in others)
        return [node for node in shared if self.facts[node].reads]

    def _branch(
        self, node: Node, condition: Value, dtype: Type, *sides: Steps[Value]
    ) -> Steps[Value]:
        branch = self.builder.branch(condition, [dtype])
        self._branches += 1
        for block, side in zip(views.blocks(branch), sides, strict=True):
            with self.expressions.function.inside(block, node), self.expressions.own_values():
                value = yield from side
            self.builder.finish(block, [value])
        self._branches -= 1
        return branch.result
