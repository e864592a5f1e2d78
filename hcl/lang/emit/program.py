"""Building a module: `top`, and one copy of each function for each way that it is called."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from hcl.dialect import extents, rewrite, views
from hcl.dialect.builder import Attributes, Builder
from hcl.dialect.encoding import AnyType
from hcl.dialect.errors import MLIRLimitationError
from hcl.dialect.extents import Profile
from hcl.dialect.limits import MAX_OPERATIONS
from hcl.dialect.module import TOP, Module
from hcl.dialect.names import NameTable
from hcl.dialect.rules import BIT
from hcl.dialect.types import INDEX, BufferType, Index, Type, ir_type, spelling
from hcl.dialect.views import Direction
from hcl.lang import nodes
from hcl.lang.emit import sizes
from hcl.lang.emit.buffers import describe
from hcl.lang.emit.inference import TensorType, Types
from hcl.lang.emit.statements import FunctionEmitter
from hcl.lang.nodes import Kind, Variable
from hcl.lang.sizes import PORT, check_type, needed_by
from hcl.lang.trace import Trace


def build_module(trace: Trace, retyped: Mapping[str, Type] | None = None) -> Module:
    """The unscheduled module of `trace`, with the tensors named in `retyped` given those types."""
    program = Program(trace, retyped or {})
    try:
        program.emit_top()
    except RecursionError:
        raise MLIRLimitationError("calls and blocks are nested too deeply", trace.line) from None
    rewrite.remove_dead_code(program.module.op)
    program.module.verify(after="tracing")
    return program.module


@dataclass(frozen=True)
class Callee:
    """It takes the call's operands in `symbol_types`, then `sizes`, then each distinct tensor."""

    function: views.Function
    symbol_types: tuple[Type, ...]
    result_type: Type
    sizes: list[Profile]


class Program:
    def __init__(self, trace: Trace, retyped: Mapping[str, Type]) -> None:
        self.trace, self.retyped = trace, retyped
        self.module = Module.empty()
        self._spare_names = NameTable(trace.names)
        self._used_names: set[tuple[str, str]] = {("function", TOP)}
        self._callees: dict[Hashable, Callee] = {}
        self._operations = 0
        self._sizes = sizes.of_kernel(trace)

    def count(self, item: nodes.Item) -> None:
        self._operations += 1
        if self._operations > 2 * MAX_OPERATIONS:  # tracing counted a shared operand only once
            raise MLIRLimitationError(
                f"the program has more than {MAX_OPERATIONS:,} operations",
                item.line,
                hint="an expression is evaluated wherever it is used; keep it in an hcl.scalar",
            )

    def unique(self, kind: str, name: str, *, own: bool = True) -> str:
        """`name` the first time, if it is the user's `own`; else one that the trace lacks."""
        if (kind, name) in self._used_names:
            name = self._spare_names.numbered(name)
        elif not (own and name in self.trace.names):
            name = self._spare_names.claim(name)
        self._used_names.add((kind, name))
        return name

    def buffer_name(self, variable: Variable) -> str:
        return self.unique("buffer", variable.name, own=variable.alias != nodes.UNNAMED)

    def emit_top(self) -> None:
        trace = self.trace
        types = [self.retyped.get(each.key, each.dtype) for each in trace.parameters]
        parameters = []
        for variable, dtype in zip(trace.parameters, types, strict=True):
            direction = Direction.INOUT if trace.stores.get(variable) else Direction.IN
            direction = Direction.OUT if variable in trace.outputs else direction
            name = self.buffer_name(variable)
            parameters.append(_buffer(name, variable, dtype, direction, variable.key))
        dims = [each for each in self._sizes if each.element is None]
        for dim in dims:
            port = Variable(dim.name, (), PORT, Kind.PARAMETER, trace.line, alias=nodes.UNNAMED)
            parameters.append(_buffer(self.buffer_name(port), port, PORT, Direction.IN))
        builder = Builder.at_end(self.module.body)
        builder.move_to_line(trace.line)
        top = builder.function(TOP, parameters)
        tensors = {}
        for variable, dtype, value in zip(trace.parameters, types, top.parameters, strict=False):
            builder.move_to_line(variable.line)
            value.set_location(builder.location)
            tensors[variable] = TensorType(dtype, dtype), value
            extents.record_shape(value, variable.shape)
            if variable.bounds is not None:
                check_type(variable.bounds, dtype, variable.line)
                variable.bounds.put_on(value)
            if variable.length is not None:
                variable.length.put_on(value)
        for dim, value in zip(dims, top.parameters[len(types) :], strict=True):
            dim.put_on(value)
        start = Builder.at_end(top.body)
        known = {each: extents.read(start, each, top.parameters) for each in self._sizes}
        FunctionEmitter(self, top, {}, tensors, known).emit(trace.body)

    def callee(self, call: nodes.Call, caller: Types, before: views.Operation) -> Callee:
        """The copy of a function for the types of one call, and for which tensors are the same."""
        function = call.function
        symbol_types = tuple(
            self._override(function, formal, f"{function.key}.{formal.name}") or caller.of(operand)
            for formal, operand in zip(function.symbols, call.operands, strict=True)
        )
        tensor_types = []
        for formal, actual in zip(function.tensors, call.tensors, strict=True):
            stored, seen = caller.tensor(actual)
            own = self._override(function, formal, formal.key) if formal is not actual else None
            tensor_types.append(TensorType(stored, own or seen))
        slots = tuple(map(list(dict.fromkeys(call.tensors)).index, call.tensors))
        key = function, symbol_types, tuple(tensor_types), slots
        if key not in self._callees:
            self._callees[key] = self._emit(function, symbol_types, tensor_types, slots, before)
        return self._callees[key]

    def _override(
        self, function: nodes.Function, formal: nodes.Symbol | Variable, key: str
    ) -> Type | None:
        return self.retyped.get(key) or function.declared.get(formal)

    def _emit(
        self,
        function: nodes.Function,
        symbol_types: tuple[Type, ...],
        tensor_types: list[TensorType],
        slots: tuple[int, ...],
        before: views.Operation,
    ) -> Callee:
        parameters: list[tuple[AnyType, Attributes]] = [
            (INDEX if isinstance(dtype, Index) else ir_type(dtype), {views.NAME: symbol.name})
            for symbol, dtype in zip(function.symbols, symbol_types, strict=True)
        ]
        needed = needed_by(function.items) if self._sizes else []
        parameters += [(INDEX, {})] * len(needed)
        for slot in sorted(set(slots)):
            sharing = [
                each for each, own in zip(function.tensors, slots, strict=True) if own == slot
            ]
            direction = Direction.IN if function.writes.isdisjoint(sharing) else Direction.INOUT
            if sharing[0].kind is Kind.LOCAL and sharing[0] in nodes.declared(function.body):
                direction = Direction.OUT
            stored = tensor_types[slots.index(slot)].stored
            parameters.append(_buffer(sharing[0].name, sharing[0], stored, direction))
        builder = Builder.before(before)
        builder.move_to_line(function.line)
        name = self.unique("function", function.name)
        made = builder.function(name, parameters, {"hcl.outlined": function.separate or None})
        numbers, others = made.parameters[: len(symbol_types)], made.parameters[len(symbol_types) :]
        known, buffers = dict(zip(needed, others, strict=False)), others[len(needed) :]
        for size, value in known.items():
            extents.describe(value, size)
        emitter = FunctionEmitter(
            self,
            made,
            dict(zip(function.symbols, zip(symbol_types, numbers, strict=True), strict=True)),
            {
                formal: (dtype, buffers[slot])
                for formal, dtype, slot in zip(function.tensors, tensor_types, slots, strict=True)
            },
            known,
        )
        result_type: Type = BIT
        if function.result is not None:
            given = self.retyped.get(function.key) or function.result_type
            result_type = given or emitter.types.of(function.result)
        emitter.emit(function.body, function.result, result_type)
        if function.extern is not None:
            listed = [*symbol_types, *(each.stored for each in tensor_types)]
            listed += [result_type] * (function.result is not None)
            types = tuple(spelling(ir_type(each)) for each in listed)
            replace(function.extern, types=types).put_on(made.op)
        return Callee(made, symbol_types, result_type, needed)


def _buffer(
    name: str, variable: Variable, dtype: Type, direction: Direction, key: str | None = None
) -> tuple[AnyType, Attributes]:
    attributes = {**describe(name, dtype, key), views.DIRECTION: direction.value}
    return BufferType(extents.capacity(variable.shape), ir_type(dtype)), attributes
