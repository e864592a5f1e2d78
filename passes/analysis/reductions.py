"""Updates of the form `T[i] = T[i] op x`, and whether their order matters."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import takewhile

from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.modes import Overflow
from hcl.dialect.ops import Effect, Op, Predicate
from hcl.dialect.types import Float, Type
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis.nest import Nest, Reference

_OPERATORS = {op.name: op for op in (ops.ADD, ops.MUL, ops.MIN, ops.MAX, ops.AND, ops.OR, ops.XOR)}
_OPERATORS[ops.SUB.name] = ops.ADD  # `T[i] - x` adds `-x`
_IS_GREATER = {Predicate.GT: True, Predicate.GE: True, Predicate.LT: False, Predicate.LE: False}
_LONGEST_UPDATE = 256  # ops between the load and the store


@dataclass(frozen=True)
class Reduction:
    """A load whose only use is to be combined with other values and stored back.

    If `is_free`, any order of such updates with one operator gives the same bits.
    """

    load: Operation
    store: Operation
    operator: Op
    is_free: bool


def reductions(nest: Nest) -> dict[Operation, Reduction]:
    """The reductions of `nest`, those in called functions too, by their load and by their store."""
    found: dict[Operation, Reduction] = {}
    last_store: dict[Buffer, int] = {}
    loaded_at: dict[Operation, int] = {}
    candidates: dict[Operation, Reduction] = {}
    written = {_place(access) for access in nest.writes()}
    for number, access in enumerate(nest.accesses):
        if access.is_store:
            match = candidates.get(access.op)
            if match and last_store.get(access.buffer, -1) < loaded_at[match.load]:
                found[match.load] = found[match.store] = match
            last_store[access.buffer] = number
        elif _place(access) in written and (match := _starting_at(access)):
            candidates[match.store], loaded_at[access.op] = match, number
    # A blurred summary stands for accesses that it does not list, so it commutes with nothing.
    blurred = {access.op for access in nest.accesses if access.is_blurred}
    return {op: each for op, each in found.items() if not {each.load, each.store} & blurred}


def _place(access: Reference) -> Hashable:
    """Equal for any two accesses that are sure to touch the same element."""
    unknown = access.unknown_dimensions
    return access.buffer, *(index for n, index in enumerate(access.indices) if n not in unknown)


def _starting_at(reference: Reference) -> Reduction | None:
    load = views.Access(reference.op)
    value, casts, operators = load.value, [], set()
    if choice := _choice_by(load):
        operator, chooser = choice
        if only := _only_store(chooser):
            is_free = _is_free(operator, load.buffer.element, [])
            return Reduction(load.op, only.op, operator, is_free)
        value, operators = chooser.result, {operator}
    for _ in range(_LONGEST_UPDATE):
        users = views.users(value)
        if len(users) != 1 or users[0].block != load.op.block:
            return None
        (user,) = users
        if user.name == ops.STORE.name:
            break
        if user.name == ops.CAST.name:
            casts.append(user)
        elif user.name in _OPERATORS and (user.name != ops.SUB.name or user.operands[0] == value):
            operators.add(_OPERATORS[user.name])
        else:
            return None
        value = user.result
    else:
        return None
    store = views.Access(user)
    if len(operators) != 1 or not _is_same_element(load, store):
        return None
    (operator,) = operators
    return Reduction(load.op, store.op, operator, _is_free(operator, load.buffer.element, casts))


def _choice_by(total: views.Access) -> tuple[Op, Operation] | None:
    """`max` or `min`, and the op that spells it, if that is all that `total` is loaded for.

    It is `select(x > total, x, total)` or `if x > total: total = x`, by any ordering comparison.
    """
    users = _users_past_casts(total.value)
    test = next((op for op in users if op.name == ops.CMP.name), None)
    if test is None or len(views.users(test.result)) != 1:
        return None
    (chooser,) = views.users(test.result)
    is_greater = _IS_GREATER.get(Predicate(views.attribute(test, "predicate")))
    if is_greater is None or chooser.block != total.op.block or users - {test, chooser}:
        return None
    if chooser.name == ops.SELECT.name and chooser.operands[0] == test.result:
        arms, same = list(chooser.operands)[1:], _numbering(chooser)
    elif store := _only_store(chooser):
        if not _is_same_element(total, store):
            return None
        arms, same = [store.value, total.value], _numbering(store.op)
    else:
        return None
    compared, chosen = ([same(_before_casts(v)) for v in pair] for pair in (test.operands, arms))
    if chosen not in (compared, compared[::-1]):
        return None
    return (ops.MAX if is_greater == (chosen == compared) else ops.MIN), chooser


def _keeps_value(op: Operation) -> bool:
    return op.name == ops.CAST.name and views.is_lossless(op)


def _users_past_casts(value: Value) -> set[Operation]:
    found = (
        _users_past_casts(op.result) if _keeps_value(op) else {op} for op in views.users(value)
    )
    return set().union(*found)


def _before_casts(value: Value) -> Value:
    while (source := views.definition(value)) is not None and _keeps_value(source):
        value = source.operands[0]
    return value


def _only_store(op: Operation) -> views.Access | None:
    """The store that is all that an `if` without `else` does."""
    if op.name != views.IF_OP or len(views.blocks(op)) > 1:
        return None
    body = views.operations(views.blocks(op)[0])
    is_store = body and body[-1].name == ops.STORE.name and all(map(_only_computes, body[:-1]))
    return views.Access(body[-1]) if is_store else None


def _is_same_element(load: views.Access, store: views.Access) -> bool:
    if load.buffer != store.buffer or load.indices == store.indices:
        return load.buffer == store.buffer
    # A subscript from data may be written out twice, as in `H[A[i]] = H[A[i]] + 1`.
    same = _numbering(store.op)

    def numbered(access: views.Access) -> list[Affine]:
        return [each.map(lambda v: Affine.variable(same(v))) for each in access.indices]

    return numbered(load) == numbered(store)


def _numbering(end: Operation) -> Callable[[Value], Hashable]:
    """Gives one key to values that are computed alike, in the last ops before `end` that store
    nothing. Those may reach out of an `if`."""
    before = views.operations(end.block)
    before = before[: before.index(end)]
    if (around := next(views.ancestors(end))).name == views.IF_OP:
        outside = views.operations(around.block)
        before = outside[: outside.index(around)] + before
    numbers: dict[Hashable, int] = {}
    known: dict[Value, int] = {}
    for op in reversed(list(takewhile(_only_computes, reversed(before)))):
        operands = tuple(known.get(each, each) for each in op.operands)
        attributes = views.attributes(op)
        attributes.pop(views.SERVES, None)
        key = (op.name, op.result.type, operands, tuple(attributes.items()))
        known[op.result] = numbers.setdefault(key, len(numbers))
    return lambda value: known.get(value, value)


def _only_computes(op: Operation) -> bool:
    row = ops.OPS.get(op.name)
    return row is not None and row.effect in (Effect.NONE, Effect.FAULT, Effect.READ)


def _is_free(operator: Op, total: Type, casts: list[Operation]) -> bool:
    types = [total, *(views.type_of(cast.result) for cast in casts)]
    if any(isinstance(dtype, Float) for dtype in types):
        return False
    if operator in (ops.MIN, ops.MAX):
        return all(map(views.is_lossless, casts))
    if operator is not ops.ADD:  # a product keeps its order if it ever drops fraction bits
        types += [views.type_of(cast.operands[0]) for cast in casts]
        if any(dtype.fracs for dtype in types):
            return False
    return all(views.is_lossless(cast) or _is_modular(cast, total) for cast in casts)


def _is_modular(cast: Operation, total: Type) -> bool:
    """Whether `cast(t + x)` is `t + cast(x)` modulo the range of `total`, for every `t` in it."""
    source, target = views.type_of(cast.operands[0]), views.type_of(cast.result)
    rounding, overflow = views.modes_of(cast)
    return (
        overflow is Overflow.WRAP
        and target.fracs >= total.fracs
        and target.bits - target.fracs >= total.bits - total.fracs
        and (source.fracs <= target.fracs or rounding.commutes_with_addition)
    )
