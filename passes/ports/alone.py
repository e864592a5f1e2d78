"""Making an outlined function a kernel of its own."""

from __future__ import annotations

from hcl.dialect import views
from hcl.dialect.directives import FreeRunning, Interface
from hcl.dialect.errors import ScheduleError
from hcl.dialect.module import TOP, Module
from hcl.dialect.views import Buffer, Function
from hcl.passes.ports.functions import entered_at
from hcl.passes.ports.layout import chosen_interface


def as_kernel(lowered: Module, name: str) -> Module:
    """The function `name`, with the ports that were chosen for the tensors that it is given."""
    module = lowered.clone()
    function = module.function(name)
    FreeRunning.set_all(function.op, FreeRunning.all_on(module.top.op))
    for parameter, tensors in zip(function.parameters, _given(module, function), strict=True):
        chosen = {port: each.name for each in tensors if (port := chosen_interface(each))}
        if len(chosen) > 1:
            first, second, *_ = chosen.values()
            raise ScheduleError(
                f"`{first}` and `{second}` share a port of `{name}`, but their interfaces differ",
                hint="give them the same interface",
            )
        Interface.set_all(parameter, list(chosen))
    return entered_at(module, name)


def tensors_given(module: Module, name: str) -> set[str]:
    """The names of the tensors that the function `name` is called with."""
    return {each.name for tensors in _given(module, module.function(name)) for each in tensors}


def _given(module: Module, function: Function) -> list[list[Buffer]]:
    """For each parameter, the tensors that it stands for, through any calls between."""
    if function.name == TOP:
        return [[Buffer(each)] for each in function.parameters]
    given: list[list[Buffer]] = [[] for _ in function.parameters]
    for caller in module.functions:
        calls = views.walk(caller.op, views.CALL_OP)
        if not (calls := [each for each in calls if views.callee_name(each) == function.name]):
            continue
        passed_on = dict(zip(caller.parameters, _given(module, caller), strict=True))
        for call in calls:
            for tensors, argument in zip(given, call.operands, strict=True):
                if views.is_buffer(argument):
                    tensors += passed_on.get(argument, [Buffer(argument)])
    return given
