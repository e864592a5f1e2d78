"""Loops and stages that were traced once, and that a fresh module has several times.

A reduction runs wherever it is used, and a function is copied for each set of argument types and
each pattern of aliased arguments. The first keeps the traced name, and the others add a number.
"""

from __future__ import annotations

from hcl.dialect import views
from hcl.dialect.module import Module
from hcl.lang.trace import Trace


def repeated_loops(trace: Trace, module: Module) -> dict[tuple[str, str], str]:
    """By a stage and a traced name that none of its loops has, the loop that stands for it."""
    repeats: dict[tuple[str, str], str] = {}
    for stage in views.walk(module.op, views.STAGE_OP):
        names = dict.fromkeys(map(views.name_of, views.walk(stage, *views.FOR_OPS)))
        for name in names:
            if name not in trace.names and _traced(name) not in names:
                repeats.setdefault((views.name_of(stage), _traced(name)), name)
    return repeats


def repeated_stages(trace: Trace, module: Module) -> dict[str, str]:
    """For each copy of a stage, the traced stage."""
    names = map(views.name_of, views.walk(module.op, views.STAGE_OP))
    return {n: _traced(n) for n in names if n not in trace.names and _traced(n) in trace.axes}


def _traced(name: str) -> str:
    return name.rpartition("_")[0]
