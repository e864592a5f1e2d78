"""Building the expressions of one statement.

Each form of a node is built by a generator, which yields the forms of the operands that it needs
and is sent their values. One loop drives them all, so depth costs no recursion, and remembers each
value until its block ends, so `x = x + x` repeated stays linear.
"""

from __future__ import annotations

import itertools
from collections.abc import Generator, Hashable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from hcl.dialect import extents, ops, storage, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Attributes
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow, Rounding
from hcl.dialect.ops import Predicate
from hcl.dialect.types import (
    BOOL,
    INDEX,
    FixedPoint,
    Float,
    Index,
    Int,
    Type,
    ir_type,
    number,
    raw_type,
    rounding_into,
)
from hcl.lang import nodes, operators
from hcl.lang.emit import facts, slices
from hcl.lang.emit.choices import Choices
from hcl.lang.emit.facts import Analysis, Facts
from hcl.lang.nodes import Apply, Node

if TYPE_CHECKING:
    from hcl.lang.emit.statements import FunctionEmitter

_MOST_SIDES = 16  # of nested choices that are rounded side by side


class Form(Enum):
    NUMBER = auto()  # in some integer or fixed-point type that holds the node's span
    REAL = auto()  # in the node's own float type
    TRUTH = auto()  # as an `i1`


_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[tuple[Form, Node], Value, _Result]

INDEX_PARAMETER = Int(33)
"""The values that a function takes for a parameter of type `Index`."""


class Expressions:
    def __init__(self, function: FunctionEmitter) -> None:
        self.function, self.builder = function, function.builder
        self.facts: Analysis = Analysis(function.types, function.symbols, function.sizes)
        self._values: dict[Hashable, Value] = {}
        self._choices = Choices(self)

    def run(self, steps: Steps[_Result]) -> _Result:
        """Drive `steps`, and all that they ask for, to the end."""
        line = self.builder.location
        stack: list[tuple[Steps[Any], tuple[Form, Node] | None, Any]] = [(steps, None, line)]
        sent: Any = None
        while True:
            current, key, self.builder.location = stack[-1]
            try:
                request = current.send(sent)
            except StopIteration as finished:
                stack.pop()
                if key is None:
                    return finished.value  # type: ignore[no-any-return]
                sent = self._values[key] = finished.value
                continue
            if (sent := self._values.get(request)) is None:
                form, node = request
                self.function.program.count(node)
                self.builder.move_to_line(node.line)
                stack.append((self._build(form, node), request, self.builder.location))

    # What statements ask for

    def condition(self, node: Node) -> Steps[Value]:
        return (yield Form.TRUTH, node)

    def number(self, node: Node) -> Steps[Value]:
        return (yield Form.NUMBER, node)

    def index(self, node: Node) -> Steps[Affine]:
        """A subscript or a bound. A value beyond an `index` saturates, so it stays out of range."""
        known = self.facts[node]
        if known.affine is not None:
            return known.affine
        value = yield from self.natural(node)
        if (INDEX, value) not in self._values:
            fits = known.span is not None and known.span.within(Interval.of(INDEX))
            whole = value if fits else self.builder.cast(value, Int(64), overflow=Overflow.SAT)
            self._values[INDEX, value] = self.builder.cast(whole, INDEX)
        return Affine.variable(self._values[INDEX, value])

    def indices(self, subscripts: tuple[Node, ...]) -> Steps[list[Affine]]:
        found = []
        for subscript in subscripts:
            found.append((yield from self.index(subscript)))
        return found

    def convert(
        self, node: Node, dtype: Type, attributes: Attributes | None = None
    ) -> Steps[Value]:
        """The value of `node` in exactly the type `dtype`, by that type's modes."""
        source, held = self.facts[node], ir_type(dtype)
        if isinstance(held, Float):
            if isinstance(node, nodes.Literal):
                return self.builder.constant(storage.nearest_float(node.value, held), held)
            if isinstance(node, Apply) and self._rounds_the_same_in(node, held):
                return (yield from self._float_operator(node, held))
            value = yield Form.REAL if isinstance(source.dtype, Float) else Form.NUMBER, node
            return self.builder.cast(value, held, attributes=attributes)
        result = facts.converted(source, dtype)
        if source.constant is not None and result.range.is_point:
            return self.builder.constant(result.range.low, held)
        value = yield from self.natural(node)
        rounds = source.span is None or source.fracs > held.fracs
        rounding = rounding_into(dtype, from_float=isinstance(source.dtype, Float))
        overflows = source.span is None or result.unwrapped is not None
        return self.builder.cast(
            value,
            held,
            rounding if rounds else Rounding.TRN,
            dtype.overflow if overflows else Overflow.WRAP,
            attributes,
        )

    def call(self, call: nodes.Call) -> Steps[views.Operation]:
        callee = self.function.callee(call)
        arguments = []
        for node, dtype in zip(call.operands, callee.symbol_types, strict=True):
            if dtype == self.facts[node].dtype:
                held = INDEX_PARAMETER if isinstance(dtype, Index) else dtype
                facts.warn_if_cut(self.facts[node], held, call)
            if not isinstance(dtype, Index):
                arguments.append((yield from self.convert(node, dtype)))
            elif facts.converted(self.facts[node], INDEX_PARAMETER).affine is not None:
                arguments.append(self.builder.index((yield from self.index(node))))
            else:
                narrow = yield from self.convert(node, INDEX_PARAMETER)
                arguments.append(self.builder.cast(narrow, INDEX))
        arguments += [self.function.sizes[each] for each in callee.sizes]
        buffers = [self.function.buffers.find(each, call) for each in dict.fromkeys(call.tensors)]
        return self.builder.call(callee.function, arguments + buffers)

    # The three forms

    def natural(self, node: Node) -> Steps[Value]:
        """In fixed point if that is exact, and else as a float."""
        return (yield Form.REAL if self.facts[node].span is None else Form.NUMBER, node)

    def _build(self, form: Form, node: Node) -> Steps[Value]:
        known = self.facts[node]
        if form is Form.TRUTH:
            return (yield from self._truth(node, known))
        if form is Form.REAL and isinstance(node, nodes.Literal):
            return self.builder.constant(node.value, known.dtype)
        if form is Form.REAL and isinstance(node, Apply):
            return (yield from self._float_operator(node, known.dtype))
        if form is Form.NUMBER and known.constant is not None:
            return self.builder.constant(known.constant, known.held_in)
        if form is Form.NUMBER and known.affine is not None:
            return self.builder.cast(self.builder.index(known.affine), known.held_in)
        if known.is_condition:
            return self.builder.cast((yield Form.TRUTH, node), known.held_in)
        return (yield from self._value(node, known))

    def _value(self, node: Node, known: Facts) -> Steps[Value]:
        builder = self.builder
        match node:
            case nodes.Symbol():
                return self.function.parameters[node]
            case nodes.Size():
                size = extents.affine(node.extent, self.function.sizes)
                return builder.cast(builder.index(size), known.held_in)
            case nodes.Load():
                return self._load(node, node.variable, (yield from self.indices(node.operands)))
            case nodes.Apply():
                return (yield from self._exact_operator(node, known))
            case nodes.Cast():
                mark = {views.EXPLICIT: node.explicit or None}
                return (yield from self.convert(node.operands[0], known.dtype, mark))
            case nodes.Bitcast():
                word = yield from self.word(node.operands[0])
                return builder.bitcast(word, facts.word_type(known.dtype))
            case nodes.Field():
                word = yield from self.word(node.operands[0])
                low = builder.constant(node.offset, Interval.point(node.offset).narrowest())
                field = builder.apply(ops.GET_BITS, [word, low], number(False, known.dtype.bits))
                return builder.bitcast(field, facts.word_type(known.dtype))
            case nodes.Bits():
                return (yield from slices.read(self, node))
            case nodes.WithBits():
                return (yield from slices.replace(self, node))
            case nodes.Computed():
                self.function.statements(node.body)
                self._forget_if_it_writes(node)
                return self.function.load(node, node.variable, [])
        assert isinstance(node, nodes.Call)
        called = yield from self.call(node)
        self._forget_if_it_writes(node)
        return called.result

    def word(self, node: Node) -> Steps[Value]:
        """`node` in its type of the language, for an operation that sees all of its bits."""
        dtype = self.facts[node].dtype
        facts.check_width(dtype.bits, node)
        return (yield from self.convert(node, facts.word_type(dtype)))

    def _load(self, node: Node, variable: nodes.Variable, indices: list[Affine]) -> Value:
        key = variable, *indices
        if key not in self._values:
            self._values[key] = self.function.load(node, variable, indices)
        return self._values[key]

    def _forget_if_it_writes(self, node: nodes.Call | nodes.Computed) -> None:
        if nodes.outer_writes(node):
            self._values = {key: old for key, old in self._values.items() if _survives_writes(key)}

    def _truth(self, node: Node, known: Facts) -> Steps[Value]:
        builder, outcome = self.builder, facts.truth(known)
        if outcome.is_point and known.safe:
            return builder.constant(outcome.low, BOOL)
        if not (known.is_condition and isinstance(node, Apply)):
            if known.affine is not None:
                return builder.compare_indices(Predicate.NE, known.affine, 0)
            value = yield from self.natural(node)
            return builder.compare(Predicate.NE, value, builder.constant(0, views.type_of(value)))
        operator = node.operator
        if operator.predicate is not None:
            return (yield from self._compare(node, operator.predicate))
        if operator in (operators.BOTH, operators.EITHER):
            return (yield from self._choices.short_circuit(node))
        conditions = []
        for operand in node.operands:
            conditions.append((yield Form.TRUTH, operand))
        return builder.apply(operator.op, conditions, BOOL)

    def _compare(self, node: Apply, predicate: Predicate) -> Steps[Value]:
        lhs, rhs = (self.facts[operand] for operand in node.operands)
        if lhs.affine is not None and rhs.affine is not None:
            return self.builder.compare_indices(predicate, lhs.affine, rhs.affine)
        if facts.compares_exactly(lhs, rhs):
            sides = yield from self._numbers(node.operands)
        else:
            working = operators.ADD.rule(lhs.dtype, rhs.dtype)
            narrower = (each.dtype for each in (lhs, rhs) if isinstance(each.dtype, Float))
            dtype = next((each for each in narrower if self._are_exact(node, each)), working)
            sides = yield from self._reals(node.operands, dtype)
        return self.builder.compare(predicate, *sides)

    def _numbers(self, operands: tuple[Node, ...]) -> Steps[list[Value]]:
        found = []
        for operand in operands:
            found.append((yield Form.NUMBER, operand))
        return found

    def _reals(self, operands: tuple[Node, ...], dtype: Type) -> Steps[list[Value]]:
        found = []
        for operand in operands:
            found.append((yield from self._real(operand, operands, dtype)))
        return found

    def _real(self, operand: Node, beside: tuple[Node, ...], dtype: Type) -> Steps[Value]:
        """An operand of a float operator, marked if a literal is what makes that a float one."""
        forced = facts.is_float_by_literals([self.facts[each] for each in beside])
        costly = forced and isinstance(self.facts[operand].dtype, FixedPoint)
        return (yield from self.convert(operand, dtype, {views.FLOAT_LITERAL: costly or None}))

    # Operators

    def _rounds_the_same_in(self, node: Apply, narrow: Float) -> bool:
        """Whether `x * 0.5` can be done in the type of `x`, into which it is about to be rounded.

        Rounding one +, -, * or / first to a float with twice the mantissa changes no bit, and a
        choice between floats may as well round each of them.
        """
        if self.facts[node].dtype == narrow:
            return False
        if node.operator is operators.SELECT:
            return narrow.bits < self.facts[node].dtype.bits and self._is_brief_choice(node)
        return (
            node.operator in (operators.ADD, operators.SUB, operators.MUL, operators.DIV)
            and self._are_exact(node, narrow)
            and any(self.facts[each].dtype == narrow for each in node.operands)
        )

    def _is_brief_choice(self, select: Apply) -> bool:
        """Whether `select` is a few choices among floats. Conversions are not shared: keep few."""
        sides: list[Node] = [select]
        for side in itertools.islice(sides, _MOST_SIDES):
            if isinstance(side, Apply) and side.operator is operators.SELECT:
                sides += side.operands[1:]
        are_floats = all(isinstance(self.facts[each].dtype, Float) for each in sides[1:3])
        return are_floats and len(sides) <= _MOST_SIDES and self.facts[select].span is None

    def _are_exact(self, node: Apply, narrow: Float) -> bool:
        """Whether each operand of `node` is of the type `narrow`, or a literal that it holds."""
        return all(
            self.facts[each].dtype == narrow
            or (
                isinstance(each, nodes.Literal)
                and storage.nearest_float(each.value, narrow) == each.value
            )
            for each in node.operands
        )

    def _float_operator(self, node: Apply, dtype: Type) -> Steps[Value]:
        if node.operator is operators.SELECT:
            sides = node.operands[1:]
            return (
                yield from self._choices.select(node, dtype, lambda n: self._real(n, sides, dtype))
            )
        operands = yield from self._reals(node.operands, dtype)
        if node.operator is operators.FLOORDIV:
            quotient = self.builder.apply(ops.DIV, operands, dtype)
            return self.builder.apply(ops.MATH["floor"], [quotient], dtype)
        return self.builder.apply(node.operator.op, operands, dtype)

    def _exact_operator(self, node: Apply, known: Facts) -> Steps[Value]:
        builder, operator = self.builder, node.operator
        result = (known.unwrapped or known.range).narrowest(known.fracs)
        if operator is operators.SELECT:
            return (yield from self._choices.select(node, result, lambda n: self._in(n, result)))
        if operator in (operators.MIN, operators.MAX):
            lhs = yield from self._in(node.operands[0], result)
            rhs = yield from self._in(node.operands[1], result)
            return builder.apply(operator.op, [lhs, rhs], result)
        if operator in (operators.SHL, operators.SHR):
            if known.unwrapped is None:
                result = known.range.union(self.facts[node.operands[0]].range).narrowest(
                    known.fracs
                )
            value = yield from self._in(node.operands[0], result)
            return builder.apply(
                operator.op, [value, (yield Form.NUMBER, node.operands[1])], result
            )
        if operator is operators.INVERT:
            word = yield from self.convert(node.operands[0], ir_type(known.dtype))
            return builder.apply(ops.NOT, [word], views.type_of(word))
        if operator in (operators.REVERSE, operators.POPCOUNT):
            word = yield from self.word(node.operands[0])
            if operator is operators.POPCOUNT:
                word = builder.bitcast(word, number(False, views.type_of(word).bits))
            return builder.apply(operator.op, [word], result)
        operands = yield from self._numbers(node.operands)
        if operator is operators.DIV and isinstance(known.dtype, Float):
            inverse = facts.reciprocal(self.facts[node.operands[1]])
            assert inverse is not None, "only such a float quotient has a span"
            factor = builder.constant(inverse.range.low, inverse.held_in)
            return builder.apply(ops.MUL, [operands[0], factor], result)
        if operator in (operators.FLOORDIV, operators.REM):
            value = self._whole_division(node, operands, result)
        else:
            value = builder.apply(operator.op, operands, result)
        return value if known.unwrapped is None else builder.cast(value, ir_type(known.dtype))

    def _in(self, node: Node, dtype: Type) -> Steps[Value]:
        """`node` in a type that holds all of its values."""
        known = self.facts[node]
        if known.constant is not None:
            return self.builder.constant(known.scaled(dtype.fracs).low, dtype)
        return self.builder.cast((yield Form.NUMBER, node), dtype)

    def _whole_division(self, node: Apply, operands: list[Value], result: Type) -> Value:
        """`//` and `%`, which work on the raw integers once their points are aligned."""
        builder = self.builder
        sides = [self.facts[operand] for operand in node.operands]
        fracs = max(side.fracs for side in sides)
        aligned = [side.scaled(fracs).narrowest(fracs) for side in sides]
        raws = [
            builder.bitcast(builder.cast(value, dtype), raw_type(dtype)) if fracs else value
            for value, dtype in zip(operands, aligned, strict=True)
        ]
        raws = [builder.bitcast(raw, raw_type(views.type_of(raw))) for raw in raws]
        if node.operator is operators.REM:
            return builder.bitcast(builder.apply(ops.REM, raws, raw_type(result)), result)
        whole = (sides[0].scaled(fracs) // sides[1].scaled(fracs)).narrowest()
        return builder.cast(builder.apply(ops.FLOORDIV, raws, whole), result)

    # What has been built

    def is_built(self, node: Node) -> bool:
        return any((form, node) in self._values for form in Form)

    @contextmanager
    def own_values(self) -> Iterator[None]:
        """Forget afterwards the values built within, and those that a write within made stale."""
        values, count = self._values, len(self._values)
        yield
        while len(values) > count:
            values.popitem()
        if self._values is not values:
            self._values = {key: value for key, value in values.items() if _survives_writes(key)}


def _survives_writes(key: Hashable) -> bool:
    """A call or a reduction is evaluated once in a statement, whatever is written meanwhile."""
    return isinstance(key, tuple) and isinstance(key[-1], nodes.Call | nodes.Computed)
