"""Building reads and writes of bit slices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.errors import BoundsError
from hcl.dialect.ops import Failure, Predicate
from hcl.dialect.types import BOOL, Int, number
from hcl.lang import nodes

if TYPE_CHECKING:
    from hcl.lang.emit.expressions import Expressions, Steps


def read(expressions: Expressions, node: nodes.Bits) -> Steps[Value]:
    builder = expressions.builder
    word = yield from expressions.word(node.operands[0])
    low = yield from expressions.number(node.operands[1])
    if node.width is not None and not node.assumes:
        _check_width(node, node.width, word)
        return builder.apply(ops.GET_BITS, [word, low], number(False, node.width))
    mask = _mask(expressions, word, low, (yield from expressions.number(node.operands[2])))
    plain = views.type_of(mask)
    kept = builder.apply(ops.AND, [builder.bitcast(word, plain), mask], plain)
    return builder.apply(ops.SHR, [kept, low], plain)


def replace(expressions: Expressions, node: nodes.WithBits) -> Steps[Value]:
    builder = expressions.builder
    word = yield from expressions.word(node.operands[0])
    low = yield from expressions.number(node.operands[1])
    dtype, new = views.type_of(word), node.operands[3]
    # The low bits of the new value, extended by zeros whatever its sign.
    field = number(False, node.width or dtype.bits)
    narrow = number(False, min(field.bits, expressions.facts[new].dtype.bits))
    bits = builder.cast((yield from expressions.convert(new, narrow)), field)
    if node.width is not None:
        _check_width(node, node.width, word)
        return builder.apply(ops.SET_BITS, [word, low, bits], dtype)
    mask = _mask(expressions, word, low, (yield from expressions.number(node.operands[2])))
    others = builder.apply(ops.NOT, [mask], field)
    kept = builder.apply(ops.AND, [builder.bitcast(word, field), others], field)
    placed = builder.apply(ops.AND, [builder.apply(ops.SHL, [bits, low], field), mask], field)
    return builder.bitcast(builder.apply(ops.OR, [kept, placed], field), dtype)


def _check_width(node: nodes.Node, width: int, word: Value) -> None:
    """Tracing checked this too, but a scheme may since have narrowed the word."""
    if width > (bits := views.type_of(word).bits):
        raise BoundsError(f"a slice of {width} bits is wider than its value of {bits}", node.line)


def _mask(expressions: Expressions, word: Value, low: Value, high: Value) -> Value:
    """Ones from bit `low` up to `high`, which are checked first, as wide as `word`."""
    builder, bits = expressions.builder, views.type_of(word).bits
    order = [builder.constant(0, Int()), low, high, builder.constant(bits, Int())]
    in_order = builder.all_of([builder.compare(Predicate.LE, *order[n : n + 2]) for n in range(3)])
    with builder.when(builder.apply(ops.NOT, [in_order], BOOL)):
        pieces: list[str | tuple[str, Value]] = ["the bit slice [", ("%d", low), ":", ("%d", high)]
        builder.print([*pieces, f"] does not fit {bits} bits"], Failure.ERROR)
    plain = number(False, bits)
    ones = builder.constant(2**bits - 1, plain)
    from_low, from_high = (builder.apply(ops.SHL, [ones, end], plain) for end in (low, high))
    return builder.apply(ops.XOR, [from_low, from_high], plain)
