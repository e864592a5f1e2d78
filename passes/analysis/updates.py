"""Recognising `T[i] = T[i] op x`, in each of the ways that it is written.

This file only matches ops. `reductions` decides whether such updates may change their order.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import takewhile

from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.ops import Effect, Op, Predicate
from hcl.dialect.types import Float, is_integer
from hcl.dialect.views import Access, Buffer, Operation

# The associative operator by which each op combines its operands. `T[i] - x` adds `-x`.
_OPERATORS = {
    **{op.name: op for op in (ops.ADD, ops.MUL, ops.MIN, ops.MAX, ops.AND, ops.OR, ops.XOR)},
    ops.SUB.name: ops.ADD,
}
_ORDERINGS = (Predicate.LT, Predicate.LE, Predicate.GT, Predicate.GE)
_MAX_STEPS = 256  # between the load and the store


@dataclass(frozen=True)
class Choice:
    """How one op of a running maximum or minimum chooses between the element and a term."""

    op: Operation  # a `max`, a `min`, a `select`, or an `if` around the store
    operator: Op
    term: Value  # as it is compared
    takes_ties: bool  # whether a term that equals the element replaces it
    takes_nan: bool  # whether the term replaces the element when either is NaN
    narrows: bool = False  # whether the term is compared in full, and then rounded or wrapped


@dataclass(frozen=True)
class Update:
    """A load whose only use is to be combined with other values and stored back in its place."""

    load: Access
    store: Access
    operator: Op
    steps: tuple[Operation, ...]  # the ops that lead from the load to the store
    terms: tuple[Value, ...]  # the other operands of those
    choice: Choice | None = None  # of the first step, if that keeps a maximum or a minimum

    @property
    def casts(self) -> list[Operation]:
        return [step for step in self.steps if step.name == ops.CAST.name]


def update_from(load: Access) -> Update | None:
    """The update that starts at `load`, if there is one.

    The caller must see to it that nothing else writes the element between the load and the store.
    """
    choice = _choice_by_comparison(load)
    if choice is None:
        return _follow(load, None)
    if (store := _only_store(choice.op)) is not None:
        return Update(load, store, choice.operator, (choice.op,), (choice.term,), choice)
    return _follow(load, choice)


def _follow(load: Access, choice: Choice | None) -> Update | None:
    """Follow the loaded value, or the `select` that chose it, from each only use to the next."""
    steps = [choice.op] if choice else []
    terms = [choice.term] if choice else []
    operators = {choice.operator} if choice else set()
    value = choice.op.result if choice else load.value
    while len(steps) < _MAX_STEPS:
        users = views.users(value)
        if len(users) != 1 or users[0].block != load.op.block:
            return None
        (user,) = users
        if user.name == ops.STORE.name:
            if len(operators) != 1 or not _is_same_element(load, Access(user)):
                return None
            return Update(load, Access(user), operators.pop(), tuple(steps), tuple(terms), choice)
        if user.name != ops.CAST.name:
            is_subtracted = user.name == ops.SUB.name and user.operands[1] == value
            if user.name not in _OPERATORS or is_subtracted:
                return None
            if not operators and user.name in (ops.MIN.name, ops.MAX.name):
                choice = _choice_by_op(user, value)
            operators.add(_OPERATORS[user.name])
            terms += (operand for operand in user.operands if operand != value)
        steps.append(user)
        value = user.result
    return None


@dataclass(frozen=True)
class Sums:
    """The additions, subtractions and casts of integers that lead to some values.

    A choice between two sums is a step too.
    """

    steps: list[Value]
    terms: list[Operation]  # the other ops, whose results those steps take

    @staticmethod
    def behind(values: Iterable[Value]) -> Sums:
        found = Sums([], [])
        pending = list(values)
        seen: set[Value] = set()
        while pending:
            value = pending.pop()
            source = views.definition(value)
            if source is None or value in seen or not is_integer(views.type_of(value)):
                continue
            seen.add(value)
            if source.name == ops.CAST.name or _OPERATORS.get(source.name) is ops.ADD:
                found.steps.append(value)
                pending += source.operands
            elif source.name == ops.SELECT.name and all(map(_is_sum, list(source.operands)[1:])):
                found.steps.append(value)
                pending += list(source.operands)[1:]
            else:
                found.terms.append(source)
        return found


def _is_sum(value: Value) -> bool:
    return _OPERATORS.get(views.owner(_before_narrowing(value)).name) is ops.ADD


def sums_into(buffer: Buffer) -> Sums | None:
    """The sums that are stored in `buffer`, if any of them has one of its elements as a term.

    This asks less than an `Update` does: the element may be another one, and may have other uses.
    """
    users = views.users(buffer.value)
    sums = Sums.behind(Access(op).value for op in users if op.name == ops.STORE.name)
    return sums if sums.steps and not set(users).isdisjoint(sums.terms) else None


def _choice_by_op(op: Operation, element: Value) -> Choice:
    """`max(a, b)` is `a > b ? a : b`, so it gives its second operand for a tie or a NaN."""
    lhs, rhs = op.operands
    is_term_second = bool(lhs == element)
    term = rhs if is_term_second else lhs
    return Choice(op, ops.OPS[op.name], term, takes_ties=is_term_second, takes_nan=is_term_second)


def _choice_by_comparison(load: Access) -> Choice | None:
    """The choice that is all that an element is loaded for, if it is spelled with a comparison.

    That is `select(x > T[i], x, T[i])` or `if x > T[i]: T[i] = x`, with any ordering comparison,
    and with either the compared or the chosen values the other way round.
    """
    users = _users_past_casts(load.value)
    test = next((op for op in users if op.name == ops.CMP.name), None)
    if test is None or len(views.users(test.result)) != 1:
        return None
    (chooser,) = views.users(test.result)
    predicate = Predicate(views.attribute(test, "predicate"))
    if predicate not in _ORDERINGS or chooser.block != load.op.block or users - {test, chooser}:
        return None
    if chooser.name == ops.SELECT.name and chooser.operands[0] == test.result:
        arms = list(chooser.operands)[1:]
        number = _value_numbering(chooser)
    elif (store := _only_store(chooser)) is not None and _is_same_element(load, store):
        arms = [store.value, load.value]
        number = _value_numbering(store.op)
    else:
        return None
    compared = [number(_before_casts(side)) for side in test.operands]
    chosen = [number(_before_casts(arm)) for arm in arms]
    narrows = chosen not in (compared, compared[::-1])
    if narrows:  # the term may be converted to the element's type only once it is chosen
        chosen = [
            key if key in compared else number(_before_narrowing(arm))
            for key, arm in zip(chosen, arms, strict=True)
        ]
    if chosen not in (compared, compared[::-1]):
        return None

    is_greater = predicate in (Predicate.GT, Predicate.GE)
    operator = ops.MAX if is_greater == (chosen == compared) else ops.MIN
    lhs, rhs = test.operands
    term = rhs if _before_casts(lhs) == load.value else lhs
    # A comparison with NaN fails, and a strict one fails for a tie too.
    is_taken_on_failure = chosen[0] == number(load.value)
    is_strict = predicate in (Predicate.LT, Predicate.GT)
    takes_ties = is_strict == is_taken_on_failure
    return Choice(chooser, operator, term, takes_ties, is_taken_on_failure, narrows)


def _keeps_value(op: Operation) -> bool:
    """Whether `op` is a cast that changes no value."""
    if op.name != ops.CAST.name:
        return False
    source = views.type_of(op.operands[0])
    target = views.type_of(op.result)
    if isinstance(source, Float) and isinstance(target, Float):
        return source.bits <= target.bits
    return views.is_lossless(op)


def _users_past_casts(value: Value) -> set[Operation]:
    users: set[Operation] = set()
    for user in views.users(value):
        users |= _users_past_casts(user.result) if _keeps_value(user) else {user}
    return users


def _before_casts(value: Value) -> Value:
    while (source := views.definition(value)) is not None and _keeps_value(source):
        value = source.operands[0]
    return value


def _before_narrowing(value: Value) -> Value:
    """`value` before its last cast of any kind, and before the casts that kept it until then."""
    source = views.definition(value)
    if source is None or source.name != ops.CAST.name:
        return value
    return _before_casts(source.operands[0])


def _only_store(op: Operation) -> Access | None:
    """The store that is all that `op` does, if `op` is an `if` without an `else`."""
    if op.name != views.IF_OP or len(views.blocks(op)) > 1:
        return None
    body = views.operations(views.blocks(op)[0])
    is_store = body and body[-1].name == ops.STORE.name and all(map(_only_computes, body[:-1]))
    return Access(body[-1]) if is_store else None


def _is_same_element(load: Access, store: Access) -> bool:
    if load.buffer != store.buffer:
        return False
    if load.indices == store.indices:
        return True
    # A subscript from data may be written out twice, as in `H[A[i]] = H[A[i]] + 1`.
    number = _value_numbering(store.op)

    def numbered(access: Access) -> list[Affine]:
        return [index.map(lambda value: Affine.variable(number(value))) for index in access.indices]

    return numbered(load) == numbered(store)


def _value_numbering(end: Operation) -> Callable[[Value], Hashable]:
    """A function that gives equal keys to values that are computed alike just before `end`.

    It looks back as far as the last op with an effect, and out of an `if` that is around `end`.
    """
    before = _ops_before(end)
    parent = next(views.ancestors(end))
    if parent.name == views.IF_OP:
        before = _ops_before(parent) + before
    numbers: dict[Hashable, int] = {}
    known: dict[Value, int] = {}
    for op in reversed(list(takewhile(_only_computes, reversed(before)))):
        operands = tuple(known.get(operand, operand) for operand in op.operands)
        attributes = views.attributes(op)
        attributes.pop(views.SERVES, None)
        key = (op.name, op.result.type, operands, tuple(attributes.items()))
        known[op.result] = numbers.setdefault(key, len(numbers))
    return lambda value: known.get(value, value)


def _ops_before(op: Operation) -> list[Operation]:
    siblings = views.operations(op.block)
    return siblings[: siblings.index(op)]


def _only_computes(op: Operation) -> bool:
    row = ops.OPS.get(op.name)
    return row is not None and row.effect in (Effect.NONE, Effect.FAULT, Effect.READ)
