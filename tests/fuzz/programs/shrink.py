"""Making a failing program small enough to read."""

from dataclasses import replace

from tests.fuzz.programs import model
from tests.fuzz.programs.arithmetic import Undefined
from tests.fuzz.programs.check import check
from tests.fuzz.programs.trees import Node, block, literal, walk


def shrink(failure, budget):
    """A smaller program that fails in the same way, after at most `budget` builds."""
    position = 0  # candidates before it have been tried, in this pass, on a larger program
    progress = False
    while budget > 0:
        candidates = list(_smaller_programs(failure.program))
        for candidate in candidates[position:]:
            if budget > 0 and _is_defined(candidate):
                budget -= 1
                found = check([candidate], [failure.target])
                if found and found[0].kind == failure.kind:
                    failure, progress = found[0], True
                    break
            position += 1
        else:
            if not progress:
                break
            position, progress = 0, False
    return failure


def _is_defined(program):
    try:
        for node in walk(program.body):
            _ = node.dtype
        model.run(program)
    except Exception:  # a cut can leave any nonsense, such as a name that nothing defines
        return False
    return True


def _smaller_programs(program):
    if len(program.calls) > 1:
        for n in range(len(program.calls)):
            yield replace(program, calls=program.calls[n : n + 1])
    for body in _smaller(program.body):
        yield replace(program, body=body)
    used = {node.about for node in walk(program.body) if node.op == "load"}
    used |= {node.about[0] for node in walk(program.body) if node.op == "update"}
    if not used >= set(program.parameters):
        yield replace(program, parameters=tuple(filter(used.__contains__, program.parameters)))


def _smaller(node):
    """Trees that differ from `node` by one cut, the largest cuts first."""
    args = node.args
    if node.op == "block":
        for n in reversed(range(len(args))):
            yield block(args[:n] + args[n + 1 :])
        for n, statement in enumerate(args):
            for inner in (each for each in statement.args if each.op == "block"):
                yield block(args[:n] + inner.args + args[n + 1 :])
    elif args and _is_expression(node):
        yield from args
        if node.op != "cast" or args[0].op != "literal":
            yield literal(1)
            yield Node("cast", (literal(1),), node.dtype)
    for n, child in enumerate(args):
        for smaller in _smaller(child):
            if node.op != "store" or n > 0 or smaller.op in ("load", child.op):
                yield replace(node, args=(*args[:n], smaller, *args[n + 1 :]))


def _is_expression(node):
    try:
        return node.dtype is not None
    except Undefined:
        return False
