"""Reading the IR. A view is a typed window on one op, and holds no state of its own.

This has the structure: functions, loops, buffers and accesses. `opview` has a view of each op of
the table. Ops, values and views are valid only while their `Module` is alive and the op has not
been erased.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeAlias

from mlir import ir

from hcl.dialect import ops, storage
from hcl.dialect.affine import Affine
from hcl.dialect.encoding import (
    Value,
    decode_attribute,
    decode_data,
    decode_line,
    decode_map,
    decode_type,
    encode_attribute,
)
from hcl.dialect.errors import InternalError
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow, Rounding
from hcl.dialect.source import SourceLine
from hcl.dialect.types import BufferType, Float, StreamType, Type, as_type

Operation: TypeAlias = ir.Operation

TOP = "top"  # the function at which a module is entered

NAME = "hcl.name"  # of a loop, a buffer, a parameter or a stage
WRITTEN_NAMES = "hcl.written"  # of a module: pairs of a numbered loop's name, and the user's
REDUCTION = "hcl.reduction"  # marks a loop over a reduction axis, and its accumulator
DTYPE = "hcl.dtype"  # the declared type of a buffer, with its modes, in every form of the module
DIRECTION = "hcl.direction"  # of a buffer parameter
SERVES = "hcl.serves"  # on the cast before a store: the name of the tensor
FIELDS = "hcl.fields"  # of a buffer of structs, whose declared type is their packed word
SCHEME_KEY = "hcl.key"  # the name by which a scheme retypes a buffer, if not its own; "" if none
COPY_OF = "hcl.copy_of"  # on a buffer that lowering made: the tensor whose banks it follows
EXPLICIT = "hcl.explicit"  # marks a cast that the user wrote
FLOAT_LITERAL = "hcl.float_literal"  # marks a float op that a literal forced on a fixed-point value
FLOAT_FUNCTION = "hcl.float_function"  # names the function that forced a float on such a value
FRAGMENT = "hcl.fragment"  # marks a module that is only a part of a program

FOR_OPS = ("affine.for", "scf.for")
WHILE_OP = "scf.while"
IF_OP = "scf.if"
STAGE_OP = "scf.execute_region"
FUNCTION_OP = "func.func"
CALL_OP = "func.call"
RETURN_OP = "func.return"
TERMINATORS = ("affine.yield", "scf.yield", "scf.condition", RETURN_OP)


def operations(block: ir.Block) -> list[Operation]:
    """The ops of a block, without its terminator."""
    listed = block.operations
    # An iterator of MLIR's ends by a C++ exception, which costs more than several ops do.
    found = [op.operation for op in itertools.islice(listed, len(listed))]
    return found[:-1] if found and found[-1].name in TERMINATORS else found


def terminator(block: ir.Block) -> Operation:
    """The last op of a block, such as its `scf.yield`."""
    return block.operations[len(block.operations) - 1].operation


def blocks(op: Operation) -> list[ir.Block]:
    """The block of each region of `op` that has one."""
    regions = op.regions
    listed = [regions[position].blocks for position in range(len(regions))]
    return [region[0] for region in listed if len(region)]


def walk(root: Operation, *names: str) -> list[Operation]:
    """`root` and all the ops within it in program order, or only those of the given names."""
    found: list[Operation] = []
    visitor = _collecting(found, names)
    next(visitor)
    root.walk(visitor.send, ir.WalkOrder.PRE_ORDER)
    visitor.close()
    return found


def _collecting(
    found: list[Operation], names: tuple[str, ...]
) -> Generator[ir.WalkResult, Operation, None]:
    """The callback of `walk`. It holds an exception back until it is closed.

    MLIR turns any exception from a callback into a `RuntimeError`, even that of Ctrl-C. A function
    can be interrupted before it enters its `try`, whereas a generator resumes within it.
    """
    advance = ir.WalkResult.ADVANCE
    try:
        while True:
            op = yield advance
            if not names or op.name in names:
                found.append(op)
    except GeneratorExit:
        return
    except BaseException:
        with contextlib.suppress(GeneratorExit):
            while True:
                yield ir.WalkResult.INTERRUPT
        raise


def ancestors(op: Operation) -> Iterator[Operation]:
    """The ops around `op`, innermost first, up to and including its function."""
    while op.name != FUNCTION_OP and (parent := op.parent) is not None:
        op = parent.operation
        yield op


def holder_in(block: ir.Block, op: Operation) -> Operation | None:
    """The statement of `block` that is `op`, or holds it."""
    for holder in (op, *ancestors(op)):
        if holder.name == FUNCTION_OP:
            break
        if holder.block == block:
            return holder
    return None


def in_program_order(siblings: Iterable[Operation]) -> list[Operation]:
    """Ops of one block, sorted with no walk of that block."""

    def compare(first: Operation, second: Operation) -> int:
        return -1 if first.is_before_in_block(second) else 1

    return sorted(siblings, key=functools.cmp_to_key(compare))


def definition(value: Value) -> Operation | None:
    """The op whose result `value` is; None for a parameter or a loop counter."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def owner(value: Value) -> Operation:
    """The op that introduces `value`: its definition, its function or its loop."""
    source = value.owner
    return (source.owner if isinstance(source, ir.Block) else source).operation


def users(value: Value) -> list[Operation]:
    """The op of each use of `value`, in no particular order."""
    return [use.owner.operation for use in value.uses]


def line_of(op: Operation) -> SourceLine | None:
    """The line of the user's program that `op` comes from, if it has one."""
    return decode_line(op.location)


def type_of(value: Value) -> Type:
    """The type of a number, a condition or an index."""
    dtype = decode_type(value.type)
    if not isinstance(dtype, Type):
        raise InternalError(f"expected a number, found {value.type}")
    return dtype


def is_buffer(value: Value) -> bool:
    return isinstance(decode_type(value.type), BufferType)


def is_stream(value: Value) -> bool:
    return isinstance(decode_type(value.type), StreamType)


def is_number(value: Value) -> bool:
    """Whether `value` is a number, a condition or an index, and so has a `type_of`."""
    return isinstance(decode_type(value.type), Type)


def attribute(site: Operation | Value, name: str, default: Any = None) -> Any:
    """An attribute as a Python value. A value's are those of its parameter or its definition."""
    found = _attribute_map(site)
    return decode_attribute(found[name]) if name in found else default


def attributes(site: Operation | Value) -> dict[str, ir.Attribute]:
    """All the attributes of an op, a parameter or a value's definition, undecoded."""
    found = _attribute_map(site)
    return {entry.name: entry.attr for entry in (found[index] for index in range(len(found)))}


def hcl_attributes(site: Operation | Value) -> dict[str, ir.Attribute]:
    """The attributes named `hcl.*`: those that travel with a loop or buffer when it is rebuilt."""
    return {name: value for name, value in attributes(site).items() if name.startswith("hcl.")}


def set_attributes(site: Operation | Value, values: Mapping[str, object]) -> None:
    """Set attributes from Python values. None removes one."""
    context = site.context
    if isinstance(site, ir.Value) and definition(site) is None:
        function = owner(site)
        merged = {**attributes(site), **values}
        listed: list[object] = list(ir.ArrayAttr(function.attributes["arg_attrs"]))
        listed[ir.BlockArgument(site).arg_number] = {
            name: value for name, value in merged.items() if value is not None
        }
        function.attributes["arg_attrs"] = encode_attribute(listed, context)
        return
    target = (owner(site) if isinstance(site, ir.Value) else site).attributes
    for name, value in values.items():
        if value is not None:
            target[name] = encode_attribute(value, context)
        elif name in target:
            del target[name]


def _attribute_map(site: Operation | Value) -> Any:
    """MLIR's attributes of `site`. A function keeps those of its parameters in `arg_attrs`."""
    if not isinstance(site, ir.Value):
        return site.attributes
    source = owner(site)
    if source.name != FUNCTION_OP:
        return source.attributes
    if "arg_attrs" not in source.attributes:  # MLIR's parser leaves it out if all are empty
        return {}
    return ir.ArrayAttr(source.attributes["arg_attrs"])[ir.BlockArgument(site).arg_number]


def name_of(site: Operation | Value) -> str:
    """The user's name for a loop, a loop counter, a stage, a buffer or a parameter."""
    return str(attribute(site, NAME, ""))


def constant_of(value: Value) -> int | float | None:
    """The float or the raw integer that `value` is, if it is an `hcl.constant`."""
    source = definition(value)
    if source is None or source.name != ops.CONSTANT.name:
        return None
    held: int | float | str = attribute(source, "value")
    return int(held, 16) if isinstance(held, str) else held


def affine_of(value: Value) -> Affine:
    """An `index` value as an expression over loop counters, parameters and data-dependent casts."""
    source = definition(value)
    if source is not None and source.name == ops.INDEX.name:
        return indices_of(source)[0]
    return Affine.variable(value)


def indices_of(op: Operation) -> tuple[Affine, ...]:
    """The results of an op's `map`: the subscripts of an access, or the sides of a comparison."""
    first_index = len(ops.OPS[op.name].operands) - 1  # `indices` is the last of the signature
    operands = [affine_of(operand) for operand in list(op.operands)[first_index:]]
    return decode_map(op.attributes["map"], operands)


def modes_of(cast: Operation) -> tuple[Rounding, Overflow]:
    return Rounding(attribute(cast, "rounding")), Overflow(attribute(cast, "overflow"))


def is_lossless(cast: Operation) -> bool:
    """Whether a cast between integer or fixed-point types keeps every value of its source type."""
    source = type_of(cast.operands[0])
    target = type_of(cast.result)
    if isinstance(source, Float) or isinstance(target, Float) or source.fracs > target.fracs:
        return False
    kept = Interval.of(target, modes_of(cast)[1])
    return (Interval.of(source) << (target.fracs - source.fracs)).within(kept)


@dataclass(frozen=True)
class Loop:
    """An `affine.for` or an `scf.for`, counting in steps of 1 from `max(lower)` to `min(upper)`.

    The builder makes an `affine.for` wherever MLIR allows one. The bounds of an `scf.for` are
    `hcl.index` ops, which alone may have several results; nothing else uses them.
    """

    op: Operation

    @property
    def name(self) -> str:
        return name_of(self.op)

    @property
    def is_reduction(self) -> bool:
        return REDUCTION in self.op.attributes

    @property
    def body(self) -> ir.Block:
        return self.op.regions[0].blocks[0]

    @property
    def counter(self) -> Value:
        return self.body.arguments[0]

    @property
    def lower(self) -> tuple[Affine, ...]:
        """The counter starts at the greatest of these."""
        return self._bound(is_upper=False)

    @property
    def upper(self) -> tuple[Affine, ...]:
        """The first value that the counter does not take is the least of these."""
        return self._bound(is_upper=True)

    @property
    def trip_count(self) -> int | None:
        """The number of iterations, if it is a constant."""
        lengths = [end - start for end in self.upper for start in self.lower]
        if not all(length.is_constant for length in lengths):
            return None
        return max(0, min(length.constant for length in lengths))

    def _bound(self, *, is_upper: bool) -> tuple[Affine, ...]:
        operands = list(self.op.operands) if len(self.op.operands) else []
        if self.op.name == "scf.for":
            limit = operands[1 if is_upper else 0]
            source = definition(limit)
            if source is not None and source.name == ops.INDEX.name:
                return indices_of(source)
            return (Affine.variable(limit),)
        if operands:  # those of the lower bound's map, and then those of the upper's
            split = ir.DenseI32ArrayAttr(self.op.attributes["operandSegmentSizes"])[0]
            operands = operands[split:] if is_upper else operands[:split]
        bound = self.op.attributes["upperBoundMap" if is_upper else "lowerBoundMap"]
        return decode_map(bound, [affine_of(operand) for operand in operands])


class BufferKind(StrEnum):
    PARAMETER = "parameter"
    LOCAL = "local"
    CONSTANT = "constant"
    STATE = "state"


class Direction(StrEnum):
    """What a function does with a buffer parameter."""

    IN = "in"  # never writes it
    OUT = "out"  # writes all of it, and reads nothing that the caller put there
    INOUT = "inout"


_KINDS = {
    FUNCTION_OP: BufferKind.PARAMETER,
    ops.ALLOC.name: BufferKind.LOCAL,
    ops.ROM.name: BufferKind.CONSTANT,
    ops.STATE.name: BufferKind.STATE,
}
BUFFER_OPS = (ops.ALLOC.name, ops.ROM.name, ops.STATE.name)


@dataclass(frozen=True)
class Buffer:
    """A parameter, a local, a constant, or state that is kept between calls."""

    value: Value

    @property
    def name(self) -> str:
        return name_of(self.value)

    @property
    def scheme_key(self) -> str:
        """The name by which a scheme retypes it; empty if it is none of the user's."""
        return str(attribute(self.value, SCHEME_KEY, self.name))

    @property
    def kind(self) -> BufferKind:
        return _KINDS[owner(self.value).name]

    @property
    def type(self) -> BufferType:
        found = decode_type(self.value.type)
        if not isinstance(found, BufferType):
            raise InternalError(f"expected a buffer, found {self.value.type}")
        return found

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    @property
    def element(self) -> Type:
        return self.type.element

    @property
    def declared(self) -> Type:
        """The element type as the user gave it, even after fixed-to-integer."""
        text = attribute(self.value, DTYPE)
        return self.element if text is None else as_type(text)

    @property
    def direction(self) -> Direction:
        return Direction(attribute(self.value, DIRECTION, Direction.INOUT))

    @property
    def data(self) -> storage.Data:
        """The contents of a constant, or of state after a reset. Copy it to outlive the module."""
        return decode_data(owner(self.value).attributes["data"], self.type)

    @property
    def line(self) -> SourceLine | None:
        return decode_line(self.value.location)


@dataclass(frozen=True)
class Stream:
    """An `hcl.fifo`, or a parameter that stands for one: `IN` if popped, and `OUT` if pushed."""

    value: Value

    @property
    def name(self) -> str:
        return name_of(self.value)

    @property
    def type(self) -> StreamType:
        found = decode_type(self.value.type)
        if not isinstance(found, StreamType):
            raise InternalError(f"expected a stream, found {self.value.type}")
        return found

    @property
    def depth(self) -> int:
        """The words that an `hcl.fifo` holds in hardware."""
        return int(attribute(self.value, "depth"))

    @property
    def words(self) -> int:
        """The most words that pass through an `hcl.fifo` while it lives."""
        return int(attribute(self.value, "words"))


@dataclass(frozen=True)
class Access:
    """An `hcl.load` or an `hcl.store`."""

    op: Operation

    @property
    def is_store(self) -> bool:
        return bool(self.op.name == ops.STORE.name)

    @property
    def buffer(self) -> Buffer:
        return Buffer(self.op.operands[1 if self.is_store else 0])

    @property
    def indices(self) -> tuple[Affine, ...]:
        return indices_of(self.op)

    @property
    def value(self) -> Value:
        """The element that is loaded or stored."""
        return self.op.operands[0] if self.is_store else self.op.result


@dataclass(frozen=True)
class Function:
    """A `func.func`. Buffers and streams pass by reference; only numbers are returned."""

    op: Operation

    @property
    def name(self) -> str:
        return str(attribute(self.op, "sym_name"))

    @property
    def body(self) -> ir.Block:
        return self.op.regions[0].blocks[0]

    @property
    def parameters(self) -> list[Value]:
        return list(self.body.arguments)

    @property
    def results(self) -> list[Value]:
        """The values that it returns."""
        return list(terminator(self.body).operands)

    def update_type(self) -> None:
        """Make the signature match the parameters and the returned values again."""
        signature = ir.FunctionType.get(
            [value.type for value in self.parameters],
            [value.type for value in self.results],
            self.op.context,
        )
        self.op.attributes["function_type"] = ir.TypeAttr.get(signature, self.op.context)


def function_named(module: Operation, name: str) -> Function:
    """The function `name` of a `builtin.module`.

    The context remembers where each name was last seen, which usually spares a search. MLIR's own
    symbol table is no help: it is built afresh each time, and aborts if a name occurs twice.
    """
    functions = module.regions[0].blocks[0].operations
    places: dict[str, int] = module.context.function_places
    count = len(functions)
    for place in itertools.chain([places.get(name, count)], reversed(range(count))):
        if place < count:
            function = Function(functions[place].operation)
            places[function.name] = place
            if function.name == name:
                return function
    raise InternalError(f"the module has no function `{name}`")


def callee_name(call: Operation) -> str:
    """The name of the function that a `func.call` calls."""
    return str(ir.FlatSymbolRefAttr(call.attributes["callee"]).value)
