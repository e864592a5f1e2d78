"""The only door to isl: integer points of a condition.

Each question gets an isl context of its own, since a context must not be shared between threads,
and a bounded number of operations, since integer programming can take exponential time.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import islpy as isl

from hcl.dialect.affine import Affine, FloorDiv, Mod, Variable
from hcl.dialect.interval import Interval
from hcl.passes.analysis.conditions import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    Condition,
    Constraint,
    all_of,
    equal,
    variables_in,
)

MAX_OPERATIONS = 200_000


class Undecided(Exception):
    """isl ran out of operations. Whoever catches this answers cautiously."""


def may_hold(condition: Condition) -> bool:
    """False only if no integers satisfy `condition`."""
    if condition in (TRUE, FALSE):
        return condition == TRUE
    try:
        with _points(condition) as (points, _):
            return not points.is_empty()
    except Undecided:
        return True


def example(condition: Condition, order: Iterable[Variable] = ()) -> dict[Variable, int] | None:
    """The first values that satisfy `condition`, going by the variables in `order`.

    None if there are none, or isl cannot tell. Every variable must have a lower bound.
    """
    try:
        with _points(condition, order) as (points, variables):
            return None if points.is_empty() else _first(points, variables)
    except Undecided:
        return None


def extremes(expression: Affine, condition: Condition) -> Interval | None:
    """The least and greatest value of `expression` where `condition` holds; None if it never does.

    Raises `Undecided` if there is no such bound, or isl cannot find it.
    """
    value = object()
    with _points(all_of(condition, equal(Affine.variable(value), expression)), [value]) as found:
        points, _ = found
        if points.is_empty():
            return None
        low, high = points.dim_min_val(0), points.dim_max_val(0)
        if not (low.is_int() and high.is_int()):
            raise Undecided
        return Interval(low.to_python(), high.to_python())


def is_covered(inner: Condition, outer: Condition, shared: Iterable[Variable]) -> bool:
    """True only if all values of `shared` that can satisfy `inner` can also satisfy `outer`.

    Every other variable is chosen freely, on each side by itself.
    """
    try:
        return uncovered(inner, outer, shared) is None
    except Undecided:
        return False


def uncovered(
    inner: Condition, outer: Condition, shared: Iterable[Variable]
) -> dict[Variable, int] | None:
    """The first values that make `is_covered` false; None if it is true. May raise `Undecided`."""
    kept = list(dict.fromkeys(shared))
    context = isl.Context()
    context.set_max_operations(MAX_OPERATIONS)

    def shadow(condition: Condition) -> isl.Set:
        variables = list(dict.fromkeys([*kept, *variables_in(condition)]))
        names = {variable: f"v{position}" for position, variable in enumerate(variables)}
        text = f"{{ [{', '.join(names.values())}] : {_condition_text(condition, names)} }}"
        points = isl.Set.read_from_str(context, text)
        return points.project_out(isl.dim_type.set, len(kept), len(variables) - len(kept))

    try:
        left = shadow(inner).subtract(shadow(outer))
        return None if left.is_empty() else _first(left, kept)
    except isl.Error as error:
        raise Undecided from error


def _first(points: isl.Set, variables: list[Variable]) -> dict[Variable, int]:
    point = points.lexmin().sample_point()
    return {
        variable: point.get_coordinate_val(isl.dim_type.set, position).to_python()
        for position, variable in enumerate(variables)
    }


@contextmanager
def _points(
    condition: Condition, first: Iterable[Variable] = ()
) -> Iterator[tuple[isl.Set, list[Variable]]]:
    """The set where `condition` holds, and the variable of each of its dimensions."""
    variables = list(dict.fromkeys([*first, *variables_in(condition)]))
    names = {variable: f"v{position}" for position, variable in enumerate(variables)}
    text = f"{{ [{', '.join(names.values())}] : {_condition_text(condition, names)} }}"
    context = isl.Context()
    context.set_max_operations(MAX_OPERATIONS)
    try:
        yield isl.Set.read_from_str(context, text), variables
    except isl.Error as error:
        raise Undecided from error


def _condition_text(condition: Condition, names: dict[Variable, str]) -> str:
    match condition:
        case Constraint(expression, is_equality):
            return f"{_affine_text(expression, names)} {'=' if is_equality else '>='} 0"
        case AllOf(parts) if parts:
            return f"({' and '.join(_condition_text(part, names) for part in parts)})"
        case AnyOf(parts):
            return f"({' or '.join(_condition_text(part, names) for part in parts) or 'false'})"
    return "true"


def _affine_text(expression: Affine, names: dict[Variable, str]) -> str:
    text = str(expression.constant)
    for term, coefficient in expression.terms.items():
        if isinstance(term, FloorDiv):
            factor = f"floor(({_affine_text(term.dividend, names)}) / {term.divisor})"
        elif isinstance(term, Mod):
            factor = f"(({_affine_text(term.dividend, names)}) mod {term.divisor})"
        else:
            factor = names[term]
        text += f" {'-' if coefficient < 0 else '+'} {abs(coefficient)} * {factor}"
    return text
