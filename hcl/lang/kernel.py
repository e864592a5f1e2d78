"""Tracing a whole kernel, from a function or from the statements made at top level."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from hcl.dialect.errors import APIError
from hcl.dialect.names import NameTable
from hcl.dialect.source import user_line
from hcl.lang import nodes, session
from hcl.lang.functions import own_results
from hcl.lang.nodes import Block, Declare, Kind, Variable
from hcl.lang.tensor import Tensor, as_tensor
from hcl.lang.trace import Trace
from hcl.lang.tracer import Tracer

_PUBLISHED = "__hcl_stages__"


def trace_kernel(
    inputs: Tensor | Sequence[Tensor], func: Callable[..., Any] | None
) -> tuple[Trace, Tracer]:
    """Trace `func(*inputs)`, or take what was made at top level. Either way that starts afresh."""
    top_level = session.take_top_level()
    tensors = as_inputs(inputs)
    parameters = [tensor.variable for tensor in tensors]
    _restore_names(parameters, top_level)
    if func is None:
        body = _without_stale_statements(top_level, parameters)
        if not body:
            raise APIError(
                "there is nothing to schedule: no statement was made since the last schedule",
                hint="pass the kernel as a function: hcl.create_schedule(inputs, kernel)",
            )
        return finish(top_level, parameters, body), top_level
    tracer = Tracer()
    for variable in parameters:
        tracer.claim(tracer.tensor_names, variable.name, "tensor")
    with session.tracing(tracer):
        results = own_results(returned_tensors(call_kernel(func, tensors)), tracer.frame.statements)
    publish(func, tracer.kernel.members)
    return finish(tracer, parameters + results, tracer.frame.block), tracer


def as_inputs(inputs: Tensor | Sequence[Tensor]) -> list[Tensor]:
    listed = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    tensors = [as_tensor(each, "each input") for each in listed]
    seen: set[Variable] = set()
    for tensor in tensors:
        if tensor.prefix or tensor.variable in seen:
            problem = "is a view" if tensor.prefix else "is listed twice"
            raise APIError(f"the input `{tensor.name}` {problem}", hint="use one placeholder each")
        seen.add(tensor.variable)
    return tensors


def call_kernel(func: Callable[..., Any], tensors: list[Tensor]) -> object:
    if not callable(func):
        raise APIError(f"the kernel must be a function, not {type(func).__name__}")
    try:
        inspect.signature(func).bind(*tensors)
    except TypeError as error:
        raise APIError(f"cannot call the kernel with {len(tensors)} inputs: {error}") from None
    return func(*tensors)


def returned_tensors(returned: object) -> list[Tensor]:
    listed = list(returned) if isinstance(returned, list | tuple) else [returned]
    if returned is not None and not all(isinstance(each, Tensor) for each in listed):
        raise APIError(
            "a kernel returns nothing, a tensor or a tuple of tensors",
            hint="make a tensor of a single value with hcl.scalar(value)",
        )
    return [each for each in listed if isinstance(each, Tensor)]


def finish(tracer: Tracer, parameters: list[Variable], body: Block) -> Trace:
    outputs = frozenset(nodes.declared(body).intersection(parameters))
    for variable in outputs:
        if variable.kind is not Kind.LOCAL:
            raise APIError(
                f"`{variable.name}` has contents of its own, so it cannot be a parameter",
                hint="leave it out of the inputs",
            )
    return Trace(
        user_line(),
        tuple(parameters),
        outputs,
        body,
        dict(tracer.axes),
        frozenset(tracer.names | {each.name for each in parameters}),
        {variable: len(writes) for variable, writes in tracer.writes.items()},
        frozenset(tracer.retypable | {each.key for each in _tensors(body, parameters)}),
        tuple(tracer.instances),
    )


def _tensors(body: Block, parameters: list[Variable]) -> set[Variable]:
    """The user's tensors, within functions too."""
    found, seen = set(parameters), set()
    pending: list[Sequence[nodes.Item]] = [body]
    while pending:
        for item in nodes.walk(pending.pop()):
            found.update([item.variable] if isinstance(item, Declare) else nodes.variables_of(item))
            if isinstance(item, nodes.Call) and item.function not in seen:
                seen.add(item.function)
                pending.append(item.function.items)
    return {each for each in found if each.key != nodes.UNNAMED}


def publish(func: Callable[..., Any], stages: dict[str, Any]) -> None:
    """Make the stages attributes of the kernel, in place of those of its last trace."""
    attributes = getattr(getattr(func, "__func__", func), "__dict__", None)
    if not isinstance(attributes, dict):
        return
    for name in attributes.get(_PUBLISHED, ()):
        if name not in stages:
            attributes.pop(name, None)
    named = {name: stage for name, stage in stages.items() if not name.startswith("__")}
    attributes.update(named)
    attributes[_PUBLISHED] = tuple(named)


def stages_of(func: object) -> list[Any]:
    """The handles that the last trace of `func` published."""
    return [getattr(func, name) for name in getattr(func, _PUBLISHED, ())]


def _restore_names(parameters: list[Variable], top_level: Tracer) -> None:
    """A cell that ran twice made `A`, then `A_0`. Only the second is used, so it is `A` again."""
    new = [each for each in parameters if top_level.wished.get(each)]
    others = {each.name for each in top_level.writes if each not in top_level.wished}
    names = NameTable(others | {each.name for each in parameters if each not in new})
    for variable in new:
        variable.name = names.claim(top_level.wished[variable] or variable.name)


def _without_stale_statements(top_level: Tracer, parameters: list[Variable]) -> Block:
    """The top level, less what an earlier run of the same cell made from its own placeholders."""

    def origins(variable: Variable) -> set[object]:
        return {variable.line, variable.line.text, top_level.wished.get(variable)} - {None, ""}

    current = set().union(*map(origins, parameters))
    stale = {
        each for each in top_level.wished if each not in parameters and origins(each) & current
    }
    kept: list[nodes.Statement] = []
    for statement in top_level.frames[0].statements:
        items = nodes.walk([statement])
        if stale.isdisjoint(each for item in items for each in nodes.variables_of(item)):
            kept.append(statement)
        else:
            stale |= nodes.writes([statement]).difference(parameters)
    return tuple(
        each for each in kept if not (isinstance(each, Declare) and each.variable in stale)
    )
