"""Changing the IR safely: erasing ops, and copying them under a substitution."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from mlir import ir

from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Attributes, Builder
from hcl.dialect.encoding import AnyType, Value, decode_type, encode_type
from hcl.dialect.errors import InternalError
from hcl.dialect.ops import Effect
from hcl.dialect.opview import view
from hcl.dialect.preconditions import can_fault
from hcl.dialect.types import INDEX
from hcl.dialect.views import Access, Function, Loop, Operation


def erase(op: Operation) -> None:
    """Erase `op`, after which no handle on it or on anything inside it may be touched.

    MLIR aborts the process if a result is still in use, so that is checked first.
    """
    if any(is_used(result) for result in op.results):
        raise InternalError(f"cannot erase `{op.name}`: its result is still used")
    op.erase()


def is_used(value: Value) -> bool:
    return next(iter(value.uses), None) is not None


def replace(op: Operation, value: Value) -> None:
    """Use `value` in place of the one result of `op`, and erase `op`."""
    op.result.replace_all_uses_with(value)
    erase(op)


def dissolve(stage: Operation) -> None:
    """Put the statements of `stage` in its place."""
    (block,) = views.blocks(stage)
    for op in views.operations(block):
        op.move_before(stage)
    for result, value in zip(stage.results, views.terminator(block).operands, strict=True):
        result.replace_all_uses_with(value)
    erase(stage)


def add_parameter(function: Function, dtype: AnyType, attributes: Attributes) -> Value:
    """Give `function` one more parameter, at the end. Its calls are left to the caller."""
    described = [*map(views.attributes, function.parameters), {}]
    views.set_attributes(function.op, {"arg_attrs": described})
    encoded = encode_type(dtype, function.op.context)
    parameter = function.body.add_argument(encoded, function.op.location)
    views.set_attributes(parameter, attributes)
    function.update_type()
    return parameter


def remove_parameter(parameter: Value) -> None:
    """Take a parameter that nothing uses from its function. Its calls are left to the caller."""
    if is_used(parameter):
        raise InternalError(f"cannot remove `{views.name_of(parameter)}`: it is still used")
    function = Function(views.owner(parameter))
    described = [views.attributes(other) for other in function.parameters if other != parameter]
    function.body.erase_argument(function.parameters.index(parameter))
    views.set_attributes(function.op, {"arg_attrs": described})
    function.update_type()


def remove_dead_code(root: Operation) -> None:
    """Erase the ops within `root` whose results are unused and that can neither act nor fault."""
    for op in reversed(views.walk(root, *_REMOVABLE)):
        if not is_used(op.result) and not can_fault(op):
            op.erase()


def remove_dead_sources(sources: Iterable[Operation]) -> None:
    """Erase those of `sources` that are dead code, and then any that only they used."""
    pending = dict.fromkeys(sources)
    while pending:
        op, _ = pending.popitem()
        if op.name in _REMOVABLE and not is_used(op.result) and not can_fault(op):
            pending.update(dict.fromkeys(map(views.owner, op.operands)))
            op.erase()


_REMOVABLE = tuple(op.name for op in ops.OPS.values() if op.effect in (Effect.NONE, Effect.FAULT))


def clone(op: Operation, builder: Builder, outer: Callable[[Value], Value | None]) -> Operation:
    """An exact copy of `op`, perhaps in another module. It is much quicker than a `Copier`'s.

    `outer` gives what stands for each value from outside `op`, and None for any other. Until
    then the copy uses the original's values, so defer signals if it may outlive their module.
    """
    copy: Operation = op.clone(ip=builder.point).operation
    for user in views.walk(copy):
        operands = user.operands
        for number in range(len(operands)):
            if (value := outer(operands[number])) is not None:
                operands[number] = value
    return copy


class Copier:
    """Copies ops to a builder's position, substituting indices and values in all their uses.

    `indices` maps a loop counter, or any other `index` value, to an affine expression; `values`
    maps buffers and numbers. Both grow as ops are copied. A value that neither lists stands for
    itself. To change what some ops become, override `copy_access`, `copy_loop` or `copy`.
    """

    def __init__(
        self,
        builder: Builder,
        indices: Mapping[Value, Affine | int] | None = None,
        values: Mapping[Value, Value] | None = None,
    ) -> None:
        self.builder = builder
        self.indices = dict(indices or {})
        self.values = dict(values or {})

    def affine(self, expression: Affine) -> Affine:
        return expression.substitute(self.indices)

    def value(self, original: Value) -> Value:
        """What stands for `original` in the copy."""
        if decode_type(original.type) == INDEX:
            return self.builder.index(self.affine(views.affine_of(original)))
        return self.values.get(original, original)

    def bind(self, original: Value, copy: Value) -> None:
        """Have `copy` stand for `original` from now on."""
        if decode_type(original.type) == INDEX:
            self.indices[original] = views.affine_of(copy)
        else:
            self.values[original] = copy

    def copy_all(self, originals: Iterable[Operation]) -> None:
        for op in originals:
            self.copy(op)

    def copy_block(self, source: ir.Block, target: ir.Block) -> None:
        """Append the ops of `source` to `target`, and have it yield what `source` does."""
        with self.builder.inside(target):
            self.copy_all(views.operations(source))
            yielded = [self.value(operand) for operand in views.terminator(source).operands]
        if yielded:
            self.builder.finish(target, yielded)

    def copy(self, op: Operation) -> None:
        """Copy one op, with all that it holds."""
        self.builder.location = op.location
        name = op.name
        if name == ops.INDEX.name:
            return  # `value` rebuilds it wherever it is still needed
        if name in (ops.LOAD.name, ops.STORE.name):
            access = Access(op)
            self.copy_access(access, [self.affine(index) for index in access.indices])
        elif name == ops.INDEX_CMP.name:
            comparison = view(op)
            lhs, rhs = map(self.affine, comparison.map)
            self.bind(op.result, self.builder.compare_indices(comparison.predicate, lhs, rhs))
        elif name in views.FOR_OPS:
            self.copy_loop(Loop(op))
        else:
            self._copy_generic(op)

    def copy_access(self, access: Access, indices: list[Affine]) -> None:
        """Copy a load or a store, whose subscripts in the copy are `indices`."""
        self.redirect(access, self.value(access.buffer.value), indices)

    def redirect(self, access: Access, buffer: Value, indices: list[Affine]) -> None:
        """Copy a load or a store as one of `buffer[indices]`."""
        kept = views.hcl_attributes(access.op)
        if access.is_store:
            self.builder.store(self.value(access.value), buffer, indices, kept)
        else:
            self.bind(access.value, self.builder.load(buffer, indices, kept))

    def copy_loop(self, loop: Loop) -> None:
        lower = [self.affine(start) for start in loop.lower]
        upper = [self.affine(end) for end in loop.upper]
        copy = self.builder.loop(loop.name, lower, upper, views.hcl_attributes(loop.op))
        self.bind(loop.counter, copy.counter)
        self.copy_block(loop.body, copy.body)

    def _copy_generic(self, op: Operation) -> None:
        operands = [self.value(operand) for operand in op.operands]
        results = [decode_type(result.type) for result in op.results]
        copy = self.builder.create(
            op.name, operands, results, views.attributes(op), len(op.regions)
        )
        for position, source in enumerate(views.blocks(op)):
            target = self.builder.add_block(copy, position, views.terminator(source).name)
            self.copy_block(source, target)
        for original, result in zip(op.results, copy.results, strict=True):
            self.bind(original, result)
