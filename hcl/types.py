"""The element types, and HeteroCL's helpers for them."""

from __future__ import annotations

from hcl.dialect.types import (
    Fixed,
    FixedPoint,
    Float,
    Index,
    Int,
    Struct,
    Type,
    TypeLike,
    UFixed,
    UInt,
    raw_type,
    spelling,
)
from hcl.lang.session import type_or_default

__all__ = [
    "Fixed",
    "Float",
    "Index",
    "Int",
    "Struct",
    "Type",
    "UFixed",
    "UInt",
    "dtype_to_hcl",
    "dtype_to_str",
    "get_bitwidth",
    "get_fractional_bitwidth",
]


def dtype_to_hcl(dtype: TypeLike | None) -> Type:
    """A type from itself or its string form."""
    return type_or_default(dtype)


def dtype_to_str(dtype: TypeLike | None) -> str:
    """The string form. A struct, and a plain fixed type without a fraction, is its integer."""
    given = type_or_default(dtype)
    plain = isinstance(given, FixedPoint) and given == type(given)(given.bits)
    return "uint32" if isinstance(given, Index) else spelling(raw_type(given) if plain else given)


def get_bitwidth(dtype: TypeLike | None) -> int:
    """The width of a type or of its string form."""
    return type_or_default(dtype).bits


def get_fractional_bitwidth(dtype: TypeLike | None) -> int:
    """The fraction bits of a type or of its string form."""
    return type_or_default(dtype).fracs
