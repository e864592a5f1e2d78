"""Warnings for what a kernel wrote, but which will never run."""

from __future__ import annotations

from hcl.dialect.errors import APIWarning
from hcl.lang import nodes
from hcl.lang.tracer import Tracer


def warn_of_unused(tracer: Tracer) -> None:
    """Look over a finished trace for blocks that were never opened, and for lost effects."""
    for line in dict.fromkeys(tracer.unopened.values()):
        APIWarning(
            "this block is never opened, so it controls nothing",
            line,
            hint="write it in a `with` statement, and indent its body",
        ).warn()
    if not tracer.calls:
        return
    functions = dict.fromkeys(call.function for call in tracer.calls)
    bodies = [item for function in functions for item in function.items]
    used = set(nodes.walk_with_callees([*tracer.frames[0].statements, *bodies]))
    lost = {call.line: call for call in tracer.calls if call not in used and _acts(call)}
    for line, call in lost.items():
        APIWarning(
            f"the value of `{call.function.key}` is never used, so this call is never made, "
            "and its stores, prints and assertions do not happen",
            line,
            hint="make the call here with hcl.scalar(call)",
        ).warn()


def warn_of_python_return(block: nodes.Block) -> None:
    """`block` came before a Python `return`. If it ends in an empty branch, that stood within."""
    match block[-1:]:
        case [nodes.If(branches=[*_, (_, ())], otherwise=None) | nodes.If(otherwise=()) as last]:
            APIWarning(
                "a branch of this hcl.if_ is empty, and the function returns one value whichever "
                "branch runs: Python's `return` acts once, while tracing",
                last.line,
                hint="return from a branch with hcl.return_(value), or choose with hcl.select",
            ).warn()


def _acts(call: nodes.Call) -> bool:
    within = nodes.walk_with_callees(call.function.items)
    return bool(call.written) or any(isinstance(item, nodes.Print) for item in within)
