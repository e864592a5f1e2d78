"""Instances that schedule themselves.

Within an instance, `hcl.customize` gives a real schedule of the instance's body, so primitives are
checked at the user's line. Each schedule of the whole program then takes the same steps.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from hcl.lang import kernel, nodes, session
from hcl.lang.nodes import Variable
from hcl.lang.tensor import Tensor
from hcl.schedule import Schedule

# These find a tensor among the parameters of their stage's function. For the others, apart
# from `replace`, a parameter stands for each tensor that is passed to it.
_WITHIN_A_STAGE = ("reuse_at", "buffer_at")


def customize_instance(
    inputs: Tensor | Sequence[Tensor], func: Callable[..., Any] | None, name: str
) -> Schedule:
    """A schedule of the instance that is being traced, after `func(*inputs)` has joined it."""
    tracer = session.tracer()
    inner = Schedule(kernel.trace_instance(inputs, func), name=name)
    inner.is_whole = False
    tracer.inner_schedules.append(inner)
    return inner


def replay(inner_schedules: Sequence[Schedule], schedule: Schedule) -> Schedule:
    """Apply to the whole program what its instances applied to themselves.

    Those steps stay out of its history, which could not otherwise be pasted after the same kernel.
    """
    calls = _calls(schedule.trace.body) if inner_schedules else []
    passed = _passed(calls)
    homes = {formal: call.function.name for call in calls for formal in call.function.tensors}
    for inner in inner_schedules:
        own = [each for each in kernel.tensors_in(inner.trace.body) if each in passed]
        origins = {each.name: _origins(each, passed) for each in own}
        in_full = {each.name: f"{homes[each]}.{each.name}" for each in own}
        for step in inner.history:
            arguments, options = step.values()
            receiver = schedule if step.stage is None else schedule[step.stage]
            variants = [arguments]
            if step.primitive == "replace":
                variants = [[in_full.get(each, each) for each in arguments]]
            elif step.stage is None and step.primitive not in _WITHIN_A_STAGE and arguments:
                first, *rest = arguments
                variants = [[each, *rest] for each in _outside(first, origins)]
            for each in variants:
                getattr(receiver, step.primitive)(*each, **options)
    schedule._forget_history()
    return schedule


def _outside(target: object, origins: dict[str, list[str]]) -> Sequence[object]:
    """What a primitive is given in place of `target`, in each call that it takes."""
    if isinstance(target, list):
        return [[name for each in target for name in _outside(each, origins)]]
    return origins.get(target, [target]) if isinstance(target, str) else [target]


def _calls(body: nodes.Block) -> list[nodes.Call]:
    return [item for item in nodes.walk_with_callees(body) if isinstance(item, nodes.Call)]


def _passed(calls: Sequence[nodes.Call]) -> dict[Variable, set[Variable]]:
    """The tensors that are passed for each parameter of a function."""
    passed = defaultdict(set)
    for call in calls:
        for formal, actual in zip(call.function.tensors, call.tensors, strict=True):
            if formal is not actual:
                passed[formal].add(actual)
    return dict(passed)


def _origins(variable: Variable, passed: dict[Variable, set[Variable]]) -> list[str]:
    if variable not in passed:
        return [variable.name]
    return sorted({name for actual in passed[variable] for name in _origins(actual, passed)})
