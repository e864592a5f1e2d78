"""Finding a tensor by name, and following it into and out of the functions that it is passed to."""

from __future__ import annotations

from collections.abc import Iterator

from hcl.dialect import views
from hcl.dialect.errors import Note
from hcl.dialect.module import TOP, Module
from hcl.dialect.views import Buffer, BufferKind, Function, Operation
from hcl.passes.schedule.draft import Draft


def function_of(op: Operation) -> Function:
    *_, outermost = (op, *views.ancestors(op))
    return Function(outermost)


def home_of(buffer: Buffer) -> Function:
    return function_of(views.owner(buffer.value))


def is_port(buffer: Buffer) -> bool:
    """Whether the kernel's caller passes `buffer`."""
    return buffer.kind is BufferKind.PARAMETER and home_of(buffer).name == TOP


def find(draft: Draft, name: str) -> Buffer:
    """The tensor `name`. The parameter `P` of a function `f` is `f.P`, or `P` if that is unique."""
    parameters = [
        (function.name, Buffer(value))
        for function in draft.module.functions
        for value in function.parameters
        if function.name != TOP and views.is_buffer(value)
    ]
    matches = [each for home, each in parameters if name == f"{home}.{each.name}"]
    if not matches and name not in draft.names:
        matches = [each for _, each in parameters if each.name == name]
    if len(matches) > 1:
        choices = ", ".join(f"{home_of(each).name}.{name}" for each in matches)
        raise draft.refuse(name, "several functions have that parameter", f"name one: {choices}")
    return matches[0] if matches else draft.buffer(name)


def find_in(draft: Draft, name: str, stage: Operation) -> Buffer:
    """The tensor `name` as `stage` sees it: within a function, the parameter that stands for it."""
    function = function_of(stage)
    for value in function.parameters:
        if views.is_buffer(value) and views.name_of(value) == name:
            return Buffer(value)
    named = find(draft, name)
    if home_of(named) == function:
        return named
    local = [each for each in passed_on(draft.module, named) if home_of(each) == function]
    if len(local) != 1:
        raise draft.refuse(
            name,
            f"the stage `{views.name_of(stage)}` is in the function `{function.name}`, where "
            f"{'several parameters stand' if local else 'no parameter stands'} for that tensor",
            f"name a parameter or a tensor of `{function.name}`",
            [Note(f"`{name}` is made here", named.line)],
        )
    return local[0]


def passed_on(module: Module, buffer: Buffer) -> list[Buffer]:
    """`buffer`, and each parameter that it becomes in a call, however deep."""
    found = [buffer]
    for each in found:
        found += [parameter for parameter in _parameters(module, each) if parameter not in found]
    return found


def aliases(module: Module, buffer: Buffer) -> list[Buffer]:
    """`buffer`, and all that calls force to have its type: parameters, and their arguments."""
    found = [buffer]
    for each in found:
        linked = dict.fromkeys((*_parameters(module, each), *_arguments(module, each)))
        found += [other for other in linked if other not in found]
    return found


def _parameters(module: Module, buffer: Buffer) -> Iterator[Buffer]:
    seen = set()
    for use in buffer.value.uses:
        if use.owner.operation.name == views.CALL_OP:
            callee = module.function(views.callee_name(use.owner.operation))
            if (parameter := callee.parameters[use.operand_number]) not in seen:
                seen.add(parameter)
                yield Buffer(parameter)


def _arguments(module: Module, buffer: Buffer) -> Iterator[Buffer]:
    if buffer.kind is BufferKind.PARAMETER:
        function = home_of(buffer)
        position = function.parameters.index(buffer.value)
        for call in views.walk(module.op, views.CALL_OP):
            if views.callee_name(call) == function.name:
                yield Buffer(call.operands[position])
