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

# These find a tensor among the parameters of their stage's function. For all the others a
# parameter stands for each tensor that is passed to it.
_WITHIN_A_STAGE = ("reuse_at", "buffer_at")


def customize_instance(
    inputs: Tensor | Sequence[Tensor], func: Callable[..., Any] | None, name: str
) -> Schedule:
    """A schedule of the instance that is being traced, after `func(*inputs)` has joined it."""
    tracer = session.tracer()
    inner = Schedule(kernel.trace_instance(inputs, func), name=name)
    tracer.inner_schedules.append(inner)
    return inner


def replay(inner_schedules: Sequence[Schedule], schedule: Schedule) -> Schedule:
    """Apply to the whole program what its instances applied to themselves."""
    passed = _passed(schedule.trace.body) if inner_schedules else {}
    for inner in inner_schedules:
        own = {each.name: each for each in kernel.tensors_in(inner.trace.body) if each in passed}
        for step in inner.history:
            arguments, options = step.values()
            receiver = schedule if step.stage is None else schedule[step.stage]
            calls = [arguments]
            is_on_tensor = step.stage is None and step.primitive not in _WITHIN_A_STAGE
            if (
                is_on_tensor
                and arguments
                and isinstance(first := arguments[0], str)
                and first in own
            ):
                calls = [[each, *arguments[1:]] for each in _origins(own[first], passed)]
            for each in calls:
                getattr(receiver, step.primitive)(*each, **options)
    return schedule


def _passed(body: nodes.Block) -> dict[Variable, set[Variable]]:
    """The tensors that are passed for each parameter of a function."""
    passed = defaultdict(set)
    for item in nodes.walk_with_callees(body):
        if isinstance(item, nodes.Call):
            for formal, actual in zip(item.function.tensors, item.tensors, strict=True):
                if formal is not actual:
                    passed[formal].add(actual)
    return dict(passed)


def _origins(variable: Variable, passed: dict[Variable, set[Variable]]) -> list[str]:
    if variable not in passed:
        return [variable.name]
    return sorted({name for actual in passed[variable] for name in _origins(actual, passed)})
