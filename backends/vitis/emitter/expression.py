"""C++ expressions that know their own type, so that only the casts that matter get printed."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from typing import Any

from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow, Rounding
from hcl.dialect.types import BOOL, INDEX, FixedPoint, Float, Type, number

INT, LONG = number(True, 32), number(True, 64)
INT_RANGE, LONG_RANGE = Interval.of(INT), Interval.of(LONG)


class Binding(IntEnum):
    """C++'s levels of precedence, loosest first."""

    CHOICE, EITHER, BOTH, OR, XOR, AND, EQUALITY, ORDER, SHIFT, SUM, PRODUCT, UNARY, ATOM = range(
        13
    )


_BINDINGS = {
    symbol: binding
    for binding, symbols in {
        Binding.EITHER: "||",
        Binding.BOTH: "&&",
        Binding.OR: "|",
        Binding.XOR: "^",
        Binding.AND: "&",
        Binding.EQUALITY: "== !=",
        Binding.ORDER: "< <= > >=",
        Binding.SHIFT: "<< >>",
        Binding.SUM: "+ -",
        Binding.PRODUCT: "* / %",
    }.items()
    for symbol in symbols.split()
}


@dataclass(frozen=True, slots=True)
class Traits:
    """What an expression inherits from all its parts."""

    reads: frozenset[Hashable] = frozenset()  # buffers
    needs: frozenset[str] = frozenset()  # keys of `library.PIECES`
    faults: bool = False
    width: int = 0  # of the widest `ap_` type, AMD's intermediates included
    size: int = 0  # operators and casts

    def __or__(self, other: Traits) -> Traits:
        return Traits(
            self.reads | other.reads,
            self.needs | other.needs,
            self.faults or other.faults,
            max(self.width, other.width),
            self.size + other.size,
        )


@dataclass(frozen=True, slots=True)
class Expr:
    """C++ text with the value of an IR value. Its `type` is C++'s, and may differ from the IR's."""

    text: str
    binding: Binding
    type: Type
    span: Interval  # the raw values that it can take, unless it is a float
    traits: Traits = Traits()
    native: bool = False  # an `int` or a `long long` rather than an `ap_int`
    plain: bool = True  # of the very class that `spell(type)` names: no modes, and no base class
    literal: Fraction | None = None
    implicit: Expr | None = None  # what an assignment to `type` converts in the same way
    operation: tuple[Expr, str, Expr] | None = None
    place: Hashable = None  # the element that it is a load of

    @property
    def is_float(self) -> bool:
        return isinstance(self.type, Float)

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.type, FixedPoint)

    def within(self, binding: int) -> str:
        """The text, in parentheses if it binds less tightly than `binding`."""
        return self.text if self.binding >= binding else f"({self.text})"

    def but(self, **changes: Any) -> Expr:
        return replace(self, **changes)

    def needing(self, *pieces: str, width: int = 0) -> Expr:
        return self.but(traits=self.traits | Traits(needs=frozenset(pieces), width=width))


def spell(
    dtype: Type, rounding: Rounding = Rounding.TRN, overflow: Overflow = Overflow.WRAP
) -> str:
    """The C++ name of a type. AMD counts integer bits where hcl counts fraction bits."""
    if isinstance(dtype, Float):
        return {16: "half", 32: "float", 64: "double"}[dtype.bits]
    if dtype == BOOL:
        return "bool"
    if dtype == INDEX:
        return "long long"
    prefix = "ap_" if dtype.signed else "ap_u"
    if not isinstance(dtype, FixedPoint):
        return f"{prefix}int<{dtype.bits}>"
    modes = [rounding, overflow]
    if overflow is Overflow.WRAP:
        modes = [] if rounding is Rounding.TRN else [rounding]
    arguments = [str(dtype.bits), str(dtype.bits - dtype.fracs), *(f"AP_{m.name}" for m in modes)]
    return f"{prefix}fixed<{', '.join(arguments)}>"


def spell_type_of(expr: Expr) -> str:
    return ("int" if expr.type == INT else "long long") if expr.native else spell(expr.type)


def traits_of(dtype: Type) -> Traits:
    """What it takes to name a type."""
    if isinstance(dtype, Float):
        return Traits(needs=frozenset(["<hls_half.h>"] if dtype.bits == 16 else []))
    needs = ["<ap_fixed.h>"] if isinstance(dtype, FixedPoint) else []
    return Traits(needs=frozenset(needs), width=dtype.bits)


def compose(text: str, binding: Binding, dtype: Type, parts: Iterable[Expr], **fields: Any) -> Expr:
    """An expression of type `dtype` whose text holds that of `parts`."""
    traits = traits_of(dtype) | Traits(size=1)
    for part in parts:
        traits |= part.traits
    return Expr(text, binding, dtype, fields.pop("span", Interval.of(dtype)), traits, **fields)


def variable(name: str, dtype: Type, span: Interval | None = None, native: bool = False) -> Expr:
    if dtype == INDEX:
        dtype, native = LONG, True
    return Expr(name, Binding.ATOM, dtype, span or Interval.of(dtype), traits_of(dtype), native)


def call(function: str, arguments: Iterable[Expr], dtype: Type, **fields: Any) -> Expr:
    listed = list(arguments)
    text = f"{function}({', '.join(argument.text for argument in listed)})"
    return compose(text, Binding.ATOM, dtype, listed, **fields)


def helper(name: str, template: str, arguments: Iterable[Expr], dtype: Type, **fields: Any) -> Expr:
    """A call of one of the library's templates."""
    function = f"{name}<{template}>" if template else name
    return call(function, arguments, dtype, **fields).needing(name)


def member(owner: Expr, suffix: str, dtype: Type, **fields: Any) -> Expr:
    return compose(owner.within(Binding.ATOM) + suffix, Binding.ATOM, dtype, [owner], **fields)


def unary(symbol: str, operand: Expr, dtype: Type, **fields: Any) -> Expr:
    return compose(symbol + operand.within(Binding.ATOM), Binding.UNARY, dtype, [operand], **fields)


def binary(lhs: Expr, symbol: str, rhs: Expr, dtype: Type, **fields: Any) -> Expr:
    binding = _BINDINGS[symbol]
    # Beyond what C++ needs, parentheses go where readers and `-Wparentheses` ask for them.
    if binding <= Binding.BOTH:
        others = Binding.EQUALITY
    elif binding in (Binding.EQUALITY, Binding.ORDER):
        others = Binding.SUM
    else:
        others = Binding(binding + 1) if binding >= Binding.SUM else Binding.UNARY
    chains = lhs.binding == binding and binding not in (Binding.EQUALITY, Binding.ORDER)
    text = f"{lhs.text if chains else lhs.within(others)} {symbol} {rhs.within(others)}"
    return compose(text, binding, dtype, [lhs, rhs], operation=(lhs, symbol, rhs), **fields)


def negation(condition: Expr) -> Expr:
    opposites = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
    if condition.operation is not None:
        lhs, symbol, rhs = condition.operation
        if symbol in opposites and not lhs.is_float:  # a NaN fails both an order and its opposite
            return binary(lhs, opposites[symbol], rhs, BOOL).but(traits=condition.traits)
    return unary("!", condition, BOOL)


def rescaled(span: Interval, fracs: int, wanted: int) -> Interval:
    """The raw values of `span` once they have `wanted` fraction bits, floored."""
    return span << (wanted - fracs) if wanted >= fracs else span >> (fracs - wanted)
