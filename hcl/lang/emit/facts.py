"""What is known of an expression before it is built: its values, its affine form, its risks.

The IR is typed by these ranges rather than by the language's types, so it is never wider than its
values need, and it wraps only where a value can really overflow.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from hcl.dialect import extents
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import Value
from hcl.dialect.errors import DSLError, DTypeWarning, MLIRLimitationError, Note
from hcl.dialect.extents import Profile, span_of
from hcl.dialect.interval import Interval
from hcl.dialect.limits import MAX_EXPRESSION_BITS
from hcl.dialect.modes import Overflow, round_shift
from hcl.dialect.ops import Predicate
from hcl.dialect.types import Float, Index, Type, ir_type, is_integer, number, rounding_into
from hcl.lang import nodes, operators
from hcl.lang.emit.inference import Types
from hcl.lang.nodes import Node
from hcl.lang.sizes import element_read

_AFFINE_RANGE = Interval(-(2**62), 2**62)  # so that no map overflows an `index`
_MOST_DIVISIONS = 6  # within one affine form, whose size they could otherwise blow up
_MOST_EXACT_FRACS = 256  # of a float that is computed in fixed point
_TRUTH = Interval(0, 1)
_ARITHMETIC = (
    operators.ADD,
    operators.SUB,
    operators.MUL,
    operators.DIV,
    operators.NEG,
    operators.SELECT,
)


class Facts(NamedTuple):
    """`span` holds the raw values, which have `fracs` fraction bits.

    A float has a span only if fixed point gives exactly the same value, as for `x * 0.5`.
    """

    dtype: Type
    span: Interval | None = None
    fracs: int = 0
    affine: Affine | None = None
    divisions: int = 0
    unwrapped: Interval | None = None  # the values before wrapping, if the result can wrap
    is_condition: bool = False  # best built as an `i1`
    risky: bool = False  # the node itself may fault, act or take long
    safe: bool = True  # nothing within it is risky
    reads: bool = False  # something within it depends on memory
    by_literals: bool = False  # a float only because literals within it are

    @property
    def range(self) -> Interval:
        assert self.span is not None, "a float has no range"
        return self.span

    @property
    def constant(self) -> int | None:
        """The raw value, if nothing need be evaluated to know it."""
        return self.span.low if self.span and self.span.is_point and self.safe else None

    @property
    def held_in(self) -> Type:
        return self.range.narrowest(self.fracs)

    def scaled(self, fracs: int) -> Interval:
        return self.range << (fracs - self.fracs)


def of_type(dtype: Type) -> Facts:
    """The facts of a value about which only the type is known."""
    if isinstance(dtype, Float):
        return Facts(dtype)
    return Facts(dtype, Interval.of(ir_type(dtype)), dtype.fracs)


def is_float_by_literals(operands: list[Facts]) -> bool:
    """Whether there are floats among `operands`, but none that the user typed as one."""
    floats = [each for each in operands if isinstance(each.dtype, Float)]
    return bool(floats) and all(each.by_literals for each in floats)


def word_type(dtype: Type) -> Type:
    """The type whose bits the bit operations see."""
    return number(False, dtype.bits) if isinstance(dtype, Index) else ir_type(dtype)


def converted(source: Facts, dtype: Type) -> Facts:
    """The facts of a conversion. It keeps the affine form if it changes no value."""
    if isinstance(dtype, Float):
        return Facts(dtype)
    if source.span is None:
        return of_type(dtype)._replace(risky=True)
    held = ir_type(dtype)
    rounding = rounding_into(dtype, from_float=isinstance(source.dtype, Float))
    ends = source.span.low, source.span.high
    rounded = Interval(*(round_shift(end, source.fracs - held.fracs, rounding) for end in ends))
    kept = Interval.of(held, dtype.overflow)
    if rounded.within(kept):
        affine = source.affine if is_integer(dtype) else None
        return Facts(dtype, rounded, held.fracs, affine, source.divisions)
    if dtype.overflow is Overflow.WRAP:
        return Facts(dtype, rounded.wrapped(held), held.fracs, unwrapped=rounded)
    saturates = dtype.overflow in (Overflow.SAT, Overflow.SAT_SYM)
    return Facts(dtype, rounded.clamped(kept) if saturates else kept, held.fracs, unwrapped=rounded)


class Analysis:
    """The facts of the nodes of one statement, given those of the symbols in scope."""

    def __init__(
        self, types: Types, symbols: dict[Node, Facts], known: Mapping[Profile, Value]
    ) -> None:
        self._types, self._symbols, self._sizes = types, symbols, known
        self._known: dict[Node, Facts] = {}

    def __getitem__(self, root: Node) -> Facts:
        if (known := self._known.get(root)) is not None:
            return known
        for node in nodes.postorder(root, self._known):
            operands = [self._known[each] for each in node.operands]
            self._known[node] = self._finish(node, self._derive(node, operands), operands)
        return self._known[root]

    def _finish(self, node: Node, facts: Facts, operands: list[Facts]) -> Facts:
        span, affine = facts.span, facts.affine
        if span is not None:
            check_width((facts.unwrapped or span).bits, node)
            if affine is not None and affine.is_constant:
                span = Interval.point(affine.constant)
        safe = not facts.risky and all(each.safe for each in operands)
        if affine is None and span and span.is_point and safe and is_integer(facts.dtype):
            affine = Affine(span.low)
        if affine is not None and not _fits_a_map(affine, facts):
            affine = None
        reads = facts.reads or any(each.reads for each in operands)
        by_literals = isinstance(node, nodes.Literal)
        if isinstance(node, nodes.Apply) and node.operator in _ARITHMETIC:
            by_literals = is_float_by_literals(operands[-2:])
        return facts._replace(
            span=span, affine=affine, safe=safe, reads=reads, by_literals=by_literals
        )

    def _derive(self, node: Node, operands: list[Facts]) -> Facts:
        dtype = self._types.of(node)
        match node:
            case nodes.Literal():
                return _literal(node.value, dtype)
            case nodes.Symbol():
                return self._symbol(node)
            case nodes.Size():
                return Facts(
                    dtype, node.extent.span, affine=extents.affine(node.extent, self._sizes)
                )
            case nodes.Load() if size := element_read(node):
                return Facts(dtype, size.span, affine=Affine.variable(self._sizes[size]))
            case nodes.Load():
                pairs = zip(operands, node.variable.shape, strict=True)
                inside = all(_is_within(index, span_of(end).low - 1) for index, end in pairs)
                stored, seen = self._types.tensor(node.variable)
                unusual = isinstance(stored, Float) and not isinstance(seen, Float)
                bounds = node.variable.bounds
                values = of_type(dtype) if bounds is None else Facts(dtype, bounds.span)
                return values._replace(risky=unusual or not inside, reads=True)
            case nodes.Apply():
                return _apply(node, dtype, operands)
            case nodes.Cast():
                return converted(operands[0], dtype)
            case nodes.Bitcast():
                return _bitcast(operands[0], dtype)
            case nodes.Bits() | nodes.WithBits():
                return _bits(node, dtype, operands)
            case nodes.Field():
                return of_type(dtype)
        return of_type(dtype)._replace(risky=True, reads=True)

    def _symbol(self, symbol: nodes.Symbol) -> Facts:
        if symbol not in self._symbols:
            raise OutOfScope(symbol)
        return self._symbols[symbol]


class OutOfScope(Exception):
    """A counter is used outside its loop. The statement that used it makes the error."""

    def __init__(self, symbol: nodes.Symbol) -> None:
        self.symbol = symbol

    def at(self, statement: nodes.Item) -> DSLError:
        return DSLError(
            f"`{self.symbol.name}` is used outside the loop or function that gives it values",
            statement.line,
            notes=[Note("it was made here", self.symbol.line)],
            hint="list a reduction axis in its reducer's `axis`; keep a value with hcl.scalar",
        )


def check_width(bits: int, node: Node) -> None:
    if bits > MAX_EXPRESSION_BITS:
        raise MLIRLimitationError(
            f"this expression needs {bits:,} bits, and the limit is {MAX_EXPRESSION_BITS:,}",
            node.line,
            hint="arithmetic is exact, so widths add up; narrow the steps with hcl.cast",
        )


def warn_if_cut(index: Facts, dtype: Type, node: Node) -> None:
    """`node` keeps only the bits of `dtype`, which was sized for counters of 33 bits."""
    from_counters = is_integer(dtype) and not index.reads
    if from_counters and not index.range.within(Interval.of(ir_type(dtype))):
        DTypeWarning(
            f"this index may need {index.range.bits} bits, and is cut to {dtype} here",
            node.line,
            hint="convert the loop variable first, with hcl.cast(hcl.Int(64), i)",
        ).warn()


def _fits_a_map(affine: Affine, facts: Facts) -> bool:
    if affine.as_variable() is not None:
        return True
    numbers = Interval.hull(affine.constant, *affine.terms.values()).union(facts.range)
    return numbers.within(_AFFINE_RANGE) and facts.divisions <= _MOST_DIVISIONS


def _is_within(index: Facts, highest: int) -> bool:
    return index.span is not None and (index.span >> index.fracs).within(Interval(0, highest))


def _literal(value: int | float, dtype: Type) -> Facts:
    if not isinstance(value, float):
        return Facts(dtype, Interval.point(int(value)), is_condition=isinstance(value, bool))
    if not math.isfinite(value):
        return Facts(dtype)
    raw, scale = value.as_integer_ratio()
    fracs = scale.bit_length() - 1
    return Facts(dtype, Interval.point(raw), fracs) if fracs <= _MOST_EXACT_FRACS else Facts(dtype)


def _bitcast(source: Facts, dtype: Type) -> Facts:
    if isinstance(source.dtype, Float) or isinstance(dtype, Float):
        return of_type(dtype)
    return Facts(dtype, source.range.wrapped(word_type(dtype)), dtype.fracs)


def _bits(node: nodes.Bits | nodes.WithBits, dtype: Type, operands: list[Facts]) -> Facts:
    word, low = operands[:2]
    check_width(word.dtype.bits, node)
    width = None if isinstance(node, nodes.Bits) and node.assumes else node.width
    risky = width is None or not _is_within(low, word.dtype.bits - width)
    if isinstance(node, nodes.Bits):
        return Facts(dtype, Interval.of(number(False, width or word.dtype.bits)), risky=risky)
    return Facts(dtype, Interval.of(word_type(dtype)), risky=risky)


def _apply(node: nodes.Apply, dtype: Type, operands: list[Facts]) -> Facts:
    operator = node.operator
    if operator.predicate is not None:
        return Facts(dtype, _compare(operator.predicate, *operands), is_condition=True)
    if operator in (operators.BOTH, operators.EITHER, operators.NOT):
        return Facts(dtype, _logic(operator, [truth(each) for each in operands]), is_condition=True)
    if isinstance(dtype, Float):
        return _exact_float(operator, dtype, operands)
    if operator in _BY_TYPE:
        warn_if_cut(operands[0], operands[0].dtype, node)
    if operator in (operators.SHL, operators.SHR):
        return _shift(node, dtype, *operands)
    if operator in (operators.INVERT, operators.REVERSE, operators.POPCOUNT):
        check_width(operands[0].dtype.bits, node)
        return _whole_word(operator, dtype, operands[0])
    span, fracs = exact(operator, dtype, operands)
    affine = _affine(operator, operands)
    divides = operator in (operators.DIV, operators.FLOORDIV, operators.REM)
    facts = Facts(
        dtype,
        span,
        fracs,
        affine,
        sum(each.divisions for each in operands) + (divides or operator is operators.AND),
        is_condition=operator in _BITWISE and all(each.is_condition for each in operands),
        risky=divides and 0 in operands[1].range,
    )
    return _wrapped(facts) if operator is operators.NEG or isinstance(dtype, Index) else facts


_BY_TYPE = (operators.SHL, operators.NEG, operators.INVERT, operators.REVERSE, operators.POPCOUNT)
_BITWISE = (operators.AND, operators.OR, operators.XOR)


def _wrapped(facts: Facts) -> Facts:
    """`facts`, for a result that keeps only the bits of its type."""
    held = ir_type(facts.dtype)
    if facts.range.within(Interval.of(held)):
        return facts
    return facts._replace(span=facts.range.wrapped(held), unwrapped=facts.span, affine=None)


def exact(operator: operators.Operator, dtype: Type, operands: list[Facts]) -> tuple[Interval, int]:
    """The raw values and the fraction bits of the true result of an operator."""
    if operator is operators.NEG:
        return -operands[0].range, operands[0].fracs
    lhs, rhs = operands[-2:]
    if operator is operators.MUL:
        return lhs.range * rhs.range, lhs.fracs + rhs.fracs
    if operator is operators.DIV:
        scale = dtype.fracs + rhs.fracs - lhs.fracs
        quotient = (lhs.range << max(scale, 0)).quotient(rhs.range << max(-scale, 0))
        return quotient, dtype.fracs
    fracs = max(lhs.fracs, rhs.fracs)
    a, b = lhs.scaled(fracs), rhs.scaled(fracs)
    match operator:
        case operators.FLOORDIV:
            return (a // b) << dtype.fracs, dtype.fracs
        case operators.REM:
            return a.remainder(b), fracs
        case operators.SELECT:
            chosen = truth(operands[0])
            return (a.union(b) if not chosen.is_point else a if chosen.low else b), fracs
        case operators.MIN | operators.MAX:
            return a.union(b), fracs
    return getattr(a, f"__{operator.name}__")(b), fracs


def _affine(operator: operators.Operator, operands: list[Facts]) -> Affine | None:
    forms = [each.affine for each in operands if each.affine is not None]
    if len(forms) < len(operands) or len(forms) > 2:
        return None
    if operator is operators.NEG:
        return -forms[0]
    lhs, rhs = forms
    if operator in (operators.ADD, operators.SUB):
        return lhs + rhs if operator is operators.ADD else lhs - rhs
    if lhs.is_constant and operator in (operators.MUL, operators.AND):
        lhs, rhs = rhs, lhs
    if not rhs.is_constant:
        return None
    by, never_negative = rhs.constant, operands[0].range.low >= 0
    if operator is operators.MUL:
        return lhs * by
    if by > 0 and (
        operator is operators.FLOORDIV or (operator is operators.DIV and never_negative)
    ):
        return lhs // by
    if by > 0 and operator is operators.REM and never_negative:
        return lhs % by
    if by >= 0 and operator is operators.AND and by & (by + 1) == 0:
        return lhs % (by + 1)
    return None


def _shift(node: nodes.Apply, dtype: Type, value: Facts, amount: Facts) -> Facts:
    held = ir_type(dtype)
    left = node.operator is operators.SHL
    amounts = amount.range.clamped(Interval(0, held.bits if left else value.range.bits))
    check_width(min(held.bits, value.range.bits + amounts.high) if left else 0, node)
    ends = [value.range << n if left else value.range >> n for n in (amounts.low, amounts.high)]
    facts = Facts(dtype, ends[0].union(ends[1]), value.fracs, risky=amount.range.low < 0)
    if value.affine is not None and amount.constant is not None and 0 <= amount.constant < 62:
        scale = 1 << amount.constant
        affine = value.affine * scale if left else value.affine // scale
        facts = facts._replace(affine=affine, divisions=value.divisions + (not left))
    if left and not facts.range.within(Interval.of(held)):
        whole = Interval.of(held)
        span = facts.range.wrapped(held) if amounts.is_point else whole
        return facts._replace(span=span, unwrapped=whole, affine=None)
    return facts


def _whole_word(operator: operators.Operator, dtype: Type, word: Facts) -> Facts:
    if operator is operators.POPCOUNT:
        return Facts(dtype, Interval(0, word.dtype.bits))
    if operator is operators.REVERSE:
        return Facts(dtype, Interval.of(word_type(dtype)))
    span = (~word.range).wrapped(ir_type(dtype))
    return Facts(dtype, span, is_condition=word.is_condition)


def truth(facts: Facts) -> Interval:
    """The values that `facts` takes as a condition."""
    if facts.span is None or (0 in facts.span and not facts.span.is_point):
        return _TRUTH
    return Interval.point(int(0 not in facts.span))


def _logic(operator: operators.Operator, operands: list[Interval]) -> Interval:
    if operator is operators.NOT:
        return Interval.point(1) - operands[0]
    pick = min if operator is operators.BOTH else max
    return Interval(pick(each.low for each in operands), pick(each.high for each in operands))


def compares_exactly(lhs: Facts, rhs: Facts) -> bool:
    """Whether comparing the true values gives what the language's working type would."""
    floats = any(isinstance(each.dtype, Float) for each in (lhs, rhs))
    return not floats or (_is_a_double(lhs) and _is_a_double(rhs))


def _compare(predicate: Predicate, lhs: Facts, rhs: Facts) -> Interval:
    if not compares_exactly(lhs, rhs):
        return _TRUTH
    fracs = max(lhs.fracs, rhs.fracs)
    difference = lhs.scaled(fracs) - rhs.scaled(fracs)
    signs = Interval(-1, 1)
    found = difference.clamped(signs)
    holding = {"<": (-1,), ">": (1,), "=": (0,)}
    if predicate is Predicate.NE:
        accepted = {-1, 1}
    else:
        accepted = {sign for symbol in predicate for sign in holding[symbol]}
    return Interval.hull(*(sign in accepted for sign in range(found.low, found.high + 1)))


def _is_a_double(facts: Facts) -> bool:
    """Whether a `Float(64)` holds every value exactly, and fixed point does too."""
    if facts.span is None or facts.fracs > _MOST_EXACT_FRACS:
        return False
    return isinstance(facts.dtype, Float) or facts.span.magnitude <= 2**53


def _exact_float(operator: operators.Operator, dtype: Type, operands: list[Facts]) -> Facts:
    """A float result has a span if no step to it rounds. Only literals start such a chain."""
    numbers = operands[-2:] if operator is operators.SELECT else operands
    if dtype.bits != 64 or not all(map(_is_a_double, numbers)):
        return Facts(dtype)
    if operator is operators.DIV and (inverse := reciprocal(operands[1])):
        operator, operands = operators.MUL, [operands[0], inverse]
    if operator in (operators.SELECT, operators.MIN, operators.MAX, operators.NEG):
        return Facts(dtype, *exact(operator, dtype, operands))
    if operator in (operators.ADD, operators.SUB, operators.MUL):
        span, fracs = exact(operator, dtype, operands)
        if span.magnitude <= 2**53 and fracs <= _MOST_EXACT_FRACS:
            return Facts(dtype, span, fracs)
    return Facts(dtype)


def reciprocal(divisor: Facts) -> Facts | None:
    """One over a constant power of two."""
    raw = divisor.constant
    if not raw or abs(raw).bit_count() != 1:
        return None
    exponent = divisor.fracs - (abs(raw).bit_length() - 1)
    sign = 1 if raw > 0 else -1
    return Facts(divisor.dtype, Interval.point(sign << max(exponent, 0)), max(-exponent, 0))
