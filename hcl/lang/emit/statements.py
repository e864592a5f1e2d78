"""Building the body of one function."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mlir import ir

from hcl.dialect import ops, rewrite, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.errors import MLIRLimitationError
from hcl.dialect.extents import Profile
from hcl.dialect.interval import Interval
from hcl.dialect.limits import MAX_NESTING
from hcl.dialect.rules import BIT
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
    rounding_into,
)
from hcl.lang import nodes, operators
from hcl.lang.emit import facts, sizes
from hcl.lang.emit.buffers import Buffers
from hcl.lang.emit.expressions import INDEX_PARAMETER, Expressions, Steps
from hcl.lang.emit.facts import Facts, OutOfScope
from hcl.lang.emit.inference import TensorType, Types
from hcl.lang.nodes import Block, If, Item, Node, Symbol, Variable

if TYPE_CHECKING:
    from hcl.lang.emit.program import Callee, Program

_MOST_CHAINED = 16  # branches of one `if_` that nest as `else if`; more are tested in turn


class FunctionEmitter:
    def __init__(
        self,
        program: Program,
        function: views.Function,
        symbols: Mapping[Symbol, tuple[Type, Value]],
        tensors: Mapping[Variable, tuple[TensorType, Value]],
        known: Mapping[Profile, Value],
    ) -> None:
        self.program, self.function, self.sizes = program, function, known
        self.builder = Builder.at_end(function.body)
        self.start = views.owner(self.builder.constant(0, BOOL))  # the prologue goes before it
        self.types = Types(
            program.retyped,
            program.trace.stores,
            {symbol: dtype for symbol, (dtype, _) in symbols.items()},
            {variable: dtype for variable, (dtype, _) in tensors.items()},
            lambda call: self.callee(call).result_type,
        )
        self.parameters: dict[Node, Value] = {each: value for each, (_, value) in symbols.items()}
        self.symbols: dict[Node, Facts] = {each: _given(*pair) for each, pair in symbols.items()}
        self.buffers = Buffers(self, {each: value for each, (_, value) in tensors.items()})
        self._depth = 0

    def emit(self, body: Block, result: Node | None = None, dtype: Type | None = None) -> None:
        self.statements(body)
        if result is not None:
            with self._statement(result) as expressions:
                steps = expressions.convert(result, dtype or self.types.of(result))
                value = expressions.run(steps)
            self.builder.finish(self.function.body, [value])
        rewrite.erase(self.start)

    def callee(self, call: nodes.Call) -> Callee:
        return self.program.callee(call, self.types, before=self.function.op)

    @contextmanager
    def inside(self, block: ir.Block, item: Item) -> Iterator[None]:
        """Build within a block that may run any number of times."""
        self.buffers.enter_block()
        with self._nested(block, item):
            yield
        self.buffers.leave_block()

    @contextmanager
    def _nested(self, block: ir.Block, item: Item) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise MLIRLimitationError(
                f"loops, conditions and choices are nested more than {MAX_NESTING} deep",
                item.line,
                hint="keep a partial result in an hcl.scalar",
            )
        with self.builder.inside(block):
            yield
        self._depth -= 1

    @contextmanager
    def _statement(self, item: Item) -> Iterator[Expressions]:
        """Evaluate expressions afresh, on behalf of `item`."""
        self.builder.move_to_line(item.line)
        try:
            yield Expressions(self)
        except OutOfScope as error:
            raise error.at(item) from None

    def statements(self, block: Block) -> None:
        resumed = self.builder.location
        for statement in block:
            self.program.count(statement)
            self.builder.move_to_line(statement.line)
            match statement:
                case nodes.Declare():
                    self.buffers.declare(statement.variable)
                case nodes.Store():
                    self._store(statement)
                case nodes.For():
                    self._for(statement)
                case nodes.While():
                    self._while(statement)
                case nodes.If():
                    self._if(statement)
                case nodes.Stage():
                    self._stage(statement)
                case nodes.Break():
                    self.builder.create(ops.BREAK.name)
                case nodes.Invoke():
                    with self._statement(statement) as expressions:
                        expressions.run(expressions.call(statement.call))
                case nodes.Print():
                    self._print(statement)
        self.builder.location = resumed

    def load(self, user: Item, variable: Variable, indices: list[Affine]) -> Value:
        value = self.builder.load(self.buffers.find(variable, user), indices)
        sizes.check(views.Access(views.owner(value)), variable, self.sizes)
        stored, seen = self.types.tensor(variable)
        return value if stored == seen else self._recast(value, seen)

    def _recast(self, value: Value, dtype: Type) -> Value:
        rounding = rounding_into(dtype, from_float=isinstance(views.type_of(value), Float))
        return self.builder.cast(value, ir_type(dtype), rounding, dtype.overflow)

    def _store(self, store: nodes.Store) -> None:
        stored, seen = self.types.tensor(store.variable)
        buffer = self.buffers.find(store.variable, store)
        with self._statement(store) as expressions:
            serves = {views.SERVES: views.name_of(buffer)}
            value = self._extreme(store, seen)
            if value is None:
                value = expressions.run(expressions.convert(store.value, seen, serves))
            indices = expressions.run(expressions.indices(store.indices))
        value = value if stored == seen else self._recast(value, stored)
        access = views.Access(self.builder.store(value, buffer, indices))
        sizes.check(access, store.variable, self.sizes)

    def _extreme(self, store: nodes.Store, dtype: Type) -> Value | None:
        """An accumulator that starts at an infinity starts at the extreme of its type."""
        start = store.value.value if isinstance(store.value, nodes.Literal) else None
        is_infinite = start in (-math.inf, math.inf) and not isinstance(dtype, Float)
        if not is_infinite or store.variable.kind is not nodes.Kind.ACCUMULATOR:
            return None
        whole = Interval.of(ir_type(dtype), dtype.overflow)
        return self.builder.constant(whole.high if start == math.inf else whole.low, ir_type(dtype))

    def _for(self, statement: nodes.For) -> None:
        with self._statement(statement) as expressions:
            bounds = statement.begin, statement.end
            lower, upper = expressions.run(expressions.indices(bounds))
            first, last = (_whole_values(expressions.facts[bound]) for bound in bounds)
        reduction = {views.REDUCTION: statement.kind is nodes.LoopKind.REDUCTION or None}
        loop = self.builder.loop(
            self.program.unique("loop", statement.name), lower, upper, reduction
        )
        span = Interval(first.low, max(first.low, last.high - 1))
        # A reduction within another over the same axis hides the outer one's counter.
        outer = self.symbols
        counter = Facts(Index(), span, affine=Affine.variable(loop.counter))
        self.symbols = {**outer, statement.counter: counter}
        with self.inside(loop.body, statement):
            self.statements(statement.body)
        self.symbols = outer

    def _while(self, statement: nodes.While) -> None:
        test, body = views.blocks(
            self.builder.while_loop(self.program.unique("loop", statement.name))
        )
        with self.inside(test, statement):
            condition = self._condition(statement.condition, statement)
        self.builder.finish(test, [condition])
        with self.inside(body, statement):
            self.statements(statement.body)

    def _condition(self, condition: Node, statement: Item) -> Value:
        with self._statement(statement) as expressions:
            return expressions.run(expressions.condition(condition))

    def _if(self, statement: If) -> None:
        if len(statement.branches) > _MOST_CHAINED:
            self.statements(_in_turn(statement))
            return
        (condition, body), *others = statement.branches
        otherwise = statement.otherwise
        if others:
            otherwise = (If(others[0][0].line, tuple(others), otherwise),)
        branch = self.builder.branch(
            self._condition(condition, statement), with_else=bool(otherwise)
        )
        for block, statements in zip(views.blocks(branch), (body, otherwise or ()), strict=False):
            with self.inside(block, statement):
                self.statements(statements)

    def _stage(self, statement: nodes.Stage) -> None:
        stage = self.builder.stage(self.program.unique("stage", statement.name))
        with self._nested(views.blocks(stage)[0], statement):
            self.statements(statement.body)

    def _print(self, statement: nodes.Print) -> None:
        with self._statement(statement) as expressions:
            pieces = [
                piece if isinstance(piece, str) else expressions.run(_printed(expressions, *piece))
                for piece in statement.pieces
            ]
        self.builder.print(pieces, statement.failure)


def _given(dtype: Type, parameter: Value) -> Facts:
    if isinstance(dtype, Index):
        return Facts(dtype, Interval.of(INDEX_PARAMETER), affine=Affine.variable(parameter))
    return facts.of_type(dtype)._replace(reads=True)


def _whole_values(bound: Facts) -> Interval:
    indices = Interval.of(INDEX)
    return indices if bound.span is None else (bound.span >> bound.fracs).clamped(indices)


def _in_turn(chain: If) -> Block:
    """A long chain of branches, without nesting: a flag says that none has been taken yet."""
    line = chain.line
    flag = Variable("undecided", (), BIT, nodes.Kind.LOCAL, line, alias=nodes.UNNAMED)
    undecided = nodes.Load(line, BIT, (), flag, 0)

    def set_flag(value: bool) -> nodes.Store:
        return nodes.Store(line, flag, (), nodes.Literal(line, BIT, (), value))

    block: list[nodes.Statement] = [nodes.Declare(line, flag), set_flag(True)]
    for condition, body in chain.branches:
        test = nodes.Apply(condition.line, BIT, (undecided, condition), operators.BOTH)
        block.append(If(condition.line, ((test, (set_flag(False), *body)),)))
    return (*block, *([If(line, ((undecided, chain.otherwise),))] if chain.otherwise else []))


def _printed(
    expressions: Expressions, conversion: str | None, node: Node
) -> Steps[tuple[str, Value]]:
    """A conversion, and the value as the integer or the double that it takes."""
    known = expressions.facts[node]
    conversion = conversion or ("%.3f" if isinstance(known.dtype, Float | FixedPoint) else "%d")
    dtype: Type = Float(64)
    if conversion[-1] in "diuxXoc":
        whole = Interval.of(Int(64)) if known.span is None else known.span >> known.fracs
        dtype = whole.narrowest()
        if conversion[-1] not in "di" and dtype.signed:  # as C does, show the two's complement
            dtype = number(False, max(dtype.bits, known.dtype.bits - known.fracs))
    return conversion, (yield from expressions.convert(node, dtype))
