"""Writing the IR: one typed method for each kind of op."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from mlir import ir

from hcl.dialect import ops, storage, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.encoding import (
    AnyType,
    Value,
    encode_attribute,
    encode_data,
    encode_line,
    encode_map,
    encode_type,
)
from hcl.dialect.errors import InternalError
from hcl.dialect.modes import Overflow, Rounding
from hcl.dialect.ops import Op, Predicate
from hcl.dialect.source import SourceLine
from hcl.dialect.types import BOOL, INDEX, BufferType, Float, StreamType, Type
from hcl.dialect.views import Function, Loop, Operation

Attributes: TypeAlias = Mapping[str, object]
Bound: TypeAlias = Affine | int | Sequence[Affine | int]


class Builder:
    """Inserts ops at one point, each marked with the user's line that it comes from.

    A method that makes a block returns at once, with the block empty but terminated.
    Fill it under `with builder.inside(block)`.
    """

    def __init__(self, point: ir.InsertionPoint, location: ir.Location) -> None:
        self.point = point
        self.location = location
        self.context = location.context

    @staticmethod
    def before(op: Operation) -> Builder:
        """A builder that inserts before `op`, at its line."""
        return Builder(ir.InsertionPoint(op), op.location)

    @staticmethod
    def after(op: Operation) -> Builder:
        """A builder that inserts after `op`, at its line."""
        return Builder(ir.InsertionPoint.after(op), op.location)

    @staticmethod
    def at_start(block: ir.Block) -> Builder:
        """A builder that inserts before all that `block` holds."""
        return Builder(ir.InsertionPoint.at_block_begin(block), block.owner.location)

    @staticmethod
    def at_end(block: ir.Block) -> Builder:
        """A builder that appends to `block`, before its terminator."""
        return Builder(_end_of(block), block.owner.location)

    @contextmanager
    def inside(self, block: ir.Block) -> Iterator[None]:
        """Append to `block` for the time being."""
        outer = self.point
        self.point = _end_of(block)
        try:
            yield
        finally:
            self.point = outer

    def move_to_line(self, line: SourceLine | None) -> None:
        """Mark the ops that follow as coming from `line`."""
        self.location = encode_line(line, self.context)

    def create(
        self,
        name: str,
        operands: Sequence[Value] = (),
        results: Sequence[AnyType] = (),
        attributes: Attributes | None = None,
        regions: int = 0,
    ) -> Operation:
        """Any op at all. Attributes are Python values or MLIR's own; None leaves one out."""
        encoded = {
            key: encode_attribute(value, self.context)
            for key, value in (attributes or {}).items()
            if value is not None
        }
        types = [encode_type(result, self.context) for result in results]
        made = ir.Operation.create(
            name, types, operands, encoded, regions=regions, loc=self.location, ip=self.point
        )
        return made.operation

    # Numbers

    def apply(
        self, op: Op, operands: Sequence[Value], result: Type, attributes: Attributes | None = None
    ) -> Value:
        """An op of the table that has one result."""
        return self.create(op.name, operands, [result], attributes).result

    def constant(self, value: int | float, dtype: Type) -> Value:
        """A float, or an integer or fixed-point number given by its raw integer."""
        if dtype == INDEX:
            return self.index(int(value))
        held: int | float | str
        if isinstance(dtype, Float):
            held = float(value)
        else:
            held = int(value) if -(2**63) <= value < 2**63 else hex(int(value))
        return self.apply(ops.CONSTANT, [], dtype, {"value": held})

    def cast(
        self,
        value: Value,
        dtype: Type,
        rounding: Rounding = Rounding.TRN,
        overflow: Overflow = Overflow.WRAP,
        attributes: Attributes | None = None,
    ) -> Value:
        """`value` converted to `dtype`; itself if that changes nothing."""
        # Symmetric saturation changes the least value even of the same type.
        if views.type_of(value) == dtype and overflow is not Overflow.SAT_SYM:
            return value
        modes = {"rounding": rounding.value, "overflow": overflow.value}
        return self.apply(ops.CAST, [value], dtype, {**(attributes or {}), **modes})

    def bitcast(self, value: Value, dtype: Type) -> Value:
        """The bits of `value` as a `dtype` of the same width; itself if it has that type."""
        return value if views.type_of(value) == dtype else self.apply(ops.BITCAST, [value], dtype)

    def compare(self, predicate: Predicate, lhs: Value, rhs: Value) -> Value:
        return self.apply(ops.CMP, [lhs, rhs], BOOL, {"predicate": predicate.value})

    def select(self, condition: Value, on_true: Value, on_false: Value) -> Value:
        return self.apply(ops.SELECT, [condition, on_true, on_false], views.type_of(on_true))

    def all_of(self, conditions: Sequence[Value]) -> Value:
        """The conjunction of `conditions`, which holds if there are none."""
        total = conditions[0] if conditions else self.constant(1, BOOL)
        for condition in conditions[1:]:
            total = self.apply(ops.AND, [total, condition], BOOL)
        return total

    # Indices

    def index(self, expression: Affine | int) -> Value:
        """An affine expression as a value of type `index`."""
        variable: Value | None = Affine.of(expression).as_variable()
        if variable is not None:
            return variable
        return self._mapped(ops.INDEX, [], [expression], [INDEX]).result

    def compare_indices(self, predicate: Predicate, lhs: Affine | int, rhs: Affine | int) -> Value:
        """A condition that the analysis reads exactly."""
        attributes = {"predicate": predicate.value}
        return self._mapped(ops.INDEX_CMP, [], [lhs, rhs], [BOOL], attributes).result

    def _mapped(
        self,
        op: Op,
        operands: Sequence[Value],
        expressions: Sequence[Affine | int],
        results: Sequence[Type],
        attributes: Attributes | None = None,
    ) -> Operation:
        """An op with a `map` of `expressions`, whose variables follow its other operands."""
        affine_map, variables = encode_map(list(map(Affine.of, expressions)), self.context)
        attributes = {**(attributes or {}), "map": affine_map}
        return self.create(op.name, [*operands, *variables], results, attributes)

    # Buffers

    def alloc(self, name: str, buffer: BufferType, attributes: Attributes | None = None) -> Value:
        """A local buffer, with unspecified contents."""
        attributes = {**(attributes or {}), views.NAME: name}
        return self.create(ops.ALLOC.name, [], [buffer], attributes).result

    def initialised(
        self,
        op: Op,
        name: str,
        buffer: BufferType,
        data: storage.Data,
        attributes: Attributes | None = None,
    ) -> Value:
        """An `hcl.rom` or an `hcl.state`, with `data` in the layout of `storage`."""
        contents = {views.NAME: name, "data": encode_data(data, self.context)}
        return self.create(op.name, [], [buffer], {**(attributes or {}), **contents}).result

    def load(
        self, buffer: Value, indices: Sequence[Affine | int], attributes: Attributes | None = None
    ) -> Value:
        element = _element(buffer, indices)
        return self._mapped(ops.LOAD, [buffer], indices, [element], attributes).result

    def store(
        self,
        value: Value,
        buffer: Value,
        indices: Sequence[Affine | int],
        attributes: Attributes | None = None,
    ) -> Operation:
        _element(buffer, indices)
        return self._mapped(ops.STORE, [value, buffer], indices, [], attributes)

    def print(
        self, pieces: Sequence[str | tuple[str, Value]], failure: ops.Failure | None = None
    ) -> None:
        """Print text and converted values; or, with a `failure`, stop with them as the message."""
        for piece in pieces:
            text = piece if isinstance(piece, str) else piece[0]
            operands = [] if isinstance(piece, str) else [piece[1]]
            attributes = {"format": text, "message": True if failure else None}
            self.create(ops.PRINT.name, operands, [], attributes)
        if failure is not None:
            self.create(ops.FAIL.name, attributes={"kind": failure.value})

    # Streams

    def fifo(self, name: str, stream: StreamType, *, depth: int, words: int) -> Value:
        """A stream that holds `depth` words, and through which at most `words` pass."""
        attributes = {views.NAME: name, "depth": depth, "words": words}
        return self.create(ops.FIFO.name, [], [stream], attributes).result

    def push(self, stream: Value, values: Sequence[Value]) -> Operation:
        """Write one word, of one value for each lane."""
        lanes = views.Stream(stream).type.lanes
        if len(values) != lanes:
            raise InternalError(f"{len(values)} values for a word of {lanes} lanes")
        return self.create(ops.PUSH.name, [stream, *values])

    def pop(self, stream: Value) -> list[Value]:
        """Read one word, as one value for each lane."""
        word = views.Stream(stream).type
        return list(self.create(ops.POP.name, [stream], [word.element] * word.lanes).results)

    # Structure

    def loop(
        self, name: str, lower: Bound, upper: Bound, attributes: Attributes | None = None
    ) -> Loop:
        """A loop from the greatest of `lower` up to, but without, the least of `upper`."""
        starts = _bounds(lower)
        ends = _bounds(upper)
        attributes = {**(attributes or {}), views.NAME: name}
        if all(map(_is_affine_operand, variables_of(starts + ends))):
            lower_map, lower_operands = encode_map(starts, self.context)
            upper_map, upper_operands = encode_map(ends, self.context)
            sizes = [len(lower_operands), len(upper_operands), 0]
            attributes |= {
                "lowerBoundMap": lower_map,
                "upperBoundMap": upper_map,
                "step": ir.Attribute.parse("1 : index", self.context),
                "operandSegmentSizes": ir.DenseI32ArrayAttr.get(sizes, self.context),
            }
            op = self.create("affine.for", lower_operands + upper_operands, [], attributes, 1)
        else:
            limits = [self._mapped(ops.INDEX, [], side, [INDEX]).result for side in (starts, ends)]
            op = self.create("scf.for", [*limits, self.index(1)], [], attributes, 1)
        self.add_block(op, 0, op.name.replace("for", "yield"), [INDEX])
        return Loop(op)

    @contextmanager
    def looping(
        self, name: str, lower: Bound, upper: Bound, attributes: Attributes | None = None
    ) -> Iterator[Affine]:
        """Build inside a new loop, whose counter this yields."""
        loop = self.loop(name, lower, upper, attributes)
        with self.inside(loop.body):
            yield Affine.variable(loop.counter)

    @contextmanager
    def sweeping(self, name: str, shape: Sequence[int]) -> Iterator[list[Affine]]:
        """Build inside a new loop for each dimension of `shape`, whose counters this yields."""
        with ExitStack() as opened:
            yield [opened.enter_context(self.looping(name, 0, extent)) for extent in shape]

    def branch(
        self, condition: Value, results: Sequence[Type] = (), *, with_else: bool = False
    ) -> Operation:
        """An `scf.if`. If it has results, end each of its `views.blocks` with `finish`."""
        op = self.create(views.IF_OP, [condition], results, regions=2)
        for region in range(2 if with_else or results else 1):
            self.add_block(op, region, "scf.yield")
        return op

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """Build inside a new `scf.if` that has no `else`."""
        with self.inside(views.blocks(self.branch(condition))[0]):
            yield

    def while_loop(self, name: str, attributes: Attributes | None = None) -> Operation:
        """An `scf.while`: a block that `finish` ends with the condition, then the body."""
        op = self.create(views.WHILE_OP, [], [], {**(attributes or {}), views.NAME: name}, 2)
        self.add_block(op, 0, "scf.condition")
        self.add_block(op, 1, "scf.yield")
        return op

    def stage(self, name: str, attributes: Attributes | None = None) -> Operation:
        """A named group of statements. The buffers that outlive it are declared before it."""
        # `no_inline` keeps upstream's passes from dissolving the region.
        own = {views.NAME: name, "no_inline": ir.UnitAttr.get(self.context)}
        op = self.create(views.STAGE_OP, [], [], {**(attributes or {}), **own}, 1)
        self.add_block(op, 0, "scf.yield")
        return op

    def function(
        self,
        name: str,
        parameters: Sequence[tuple[AnyType, Attributes]],
        attributes: Attributes | None = None,
    ) -> Function:
        """A function that returns nothing, until `finish` gives its body values to return."""
        own = {"sym_name": name, "arg_attrs": [dict(given) for _, given in parameters]}
        op = self.create(views.FUNCTION_OP, [], [], {**(attributes or {}), **own}, 1)
        self.add_block(op, 0, views.RETURN_OP, [dtype for dtype, _ in parameters])
        function = Function(op)
        function.update_type()
        return function

    def call(self, callee: Function, arguments: Sequence[Value]) -> Operation:
        symbol = ir.FlatSymbolRefAttr.get(callee.name, self.context)
        results = [views.type_of(result) for result in callee.results]
        return self.create(views.CALL_OP, arguments, results, {"callee": symbol})

    def finish(self, block: ir.Block, values: Sequence[Value]) -> None:
        """Have `block` yield or return `values`. No builder may still be `inside` it."""
        old = views.terminator(block)
        Builder.before(old).create(old.name, values)
        old.erase()
        if block.owner.operation.name == views.FUNCTION_OP:
            Function(block.owner.operation).update_type()

    def add_block(
        self, op: Operation, region: int, terminator: str, arguments: Sequence[AnyType] = ()
    ) -> ir.Block:
        """Give an empty region of `op` a block that holds only `terminator`."""
        types = [encode_type(dtype, self.context) for dtype in arguments]
        block = ir.Block.create_at_start(op.regions[region], types, [self.location] * len(types))
        ir.Operation.create(terminator, loc=self.location, ip=ir.InsertionPoint(block))
        return block


def _end_of(block: ir.Block) -> ir.InsertionPoint:
    """The point just before the terminator, or the very end of a block that has none."""
    if len(block.operations) and (last := views.terminator(block)).name in views.TERMINATORS:
        return ir.InsertionPoint(last)
    return ir.InsertionPoint(block)


def _bounds(bound: Bound) -> list[Affine]:
    """The distinct expressions of a bound."""
    listed = bound if isinstance(bound, Sequence) else [bound]
    return list(dict.fromkeys(map(Affine.of, listed)))


def _is_affine_operand(value: Value) -> bool:
    """Whether MLIR allows `value` in a bound of an `affine.for`."""
    return views.owner(value).name in ("affine.for", views.FUNCTION_OP)


def _element(buffer: Value, indices: Sequence[Affine | int]) -> Type:
    """The element type of `buffer`, once the number of subscripts is checked."""
    buffer_type = views.Buffer(buffer).type
    if len(indices) != len(buffer_type.shape):
        raise InternalError(f"{len(indices)} subscripts for a buffer of shape {buffer_type.shape}")
    return buffer_type.element
