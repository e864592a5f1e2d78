"""Scalar promotion: a sum in an element of a tensor moves to a variable while it lasts."""

from __future__ import annotations

import math
from itertools import chain, takewhile

from hcl.backends.cpu.codegen.plan import PROVED
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import accesses_in, can_fault_or_print, is_counted, loops_within
from hcl.backends.cpu.tuning.ranges import element_range, set_element_range
from hcl.dialect import views
from hcl.dialect.affine import variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.rewrite import erase, replace
from hcl.dialect.types import BufferType
from hcl.dialect.views import Access, Buffer, Loop
from hcl.passes.analysis.calls import calls_in


def promote_sums(tuning: Tuning) -> None:
    """Load an element before the outermost loop that keeps to it, and store it after."""
    nests = loops_within(tuning.module.op)
    if chosen := [choice for loop in nests for choice in _choose(loop, tuning, set())]:
        for loop, buffer in chosen:
            _promote(loop, buffer)
        tuning.rewritten(by="promote_sums")


def _choose(loop: Loop, tuning: Tuning, taken: set[Buffer]) -> list[tuple[Loop, Buffer]]:
    """The buffers to promote around `loop` or a loop within it, but for those already `taken`."""
    groups: dict[Buffer, list[Access]] = {}
    for access in accesses_in(loop.op):
        groups.setdefault(access.buffer, []).append(access)
    found = [b for b, group in groups.items() if b not in taken and _is_one_element(loop, group)]
    if found and (calls_in(loop.op) or can_fault_or_print(loop.op, tuning)):
        found = []
    inner = (_choose(child, tuning, taken.union(found)) for child in loops_within(loop.op))
    return [*((loop, buffer) for buffer in found), *chain(*inner)]


def _is_one_element(loop: Loop, accesses: list[Access]) -> bool:
    """Whether the loop is sure to write one element of a tensor, and touches no other."""
    stores = [access for access in accesses if access.is_store]
    buffer = accesses[0].buffer
    if not stores or math.prod(buffer.shape) == 1:
        return False
    indices = stores[0].indices
    owners = map(views.owner, [buffer.value, *variables_of(indices)])
    return (
        all(op != loop.op and loop.op not in views.ancestors(op) for op in owners)
        and all(access.indices == indices for access in accesses)
        and any(_is_certain(store, loop) for store in stores)
    )


def _is_certain(store: Access, loop: Loop) -> bool:
    """Whether every run of `loop` reaches `store`."""
    between = takewhile(lambda op: op != loop.op, views.ancestors(store.op))
    around = (op for op in (*between, loop.op) if op.name != views.STAGE_OP)
    return all(op.name in views.FOR_OPS and is_counted(Loop(op)) for op in around)


def _promote(loop: Loop, buffer: Buffer) -> None:
    accesses = [access for access in accesses_in(loop.op) if access.buffer == buffer]
    indices = accesses[0].indices
    before = Builder.before(loop.op)
    after = Builder.after(loop.op)
    variable = before.alloc(f"{buffer.name}.element", BufferType((), buffer.element))
    set_element_range(variable, element_range(buffer.value))
    before.store(before.load(buffer.value, indices, PROVED), variable, [], PROVED)
    after.store(after.load(variable, [], PROVED), buffer.value, indices, PROVED)
    for access in accesses:
        builder = Builder.before(access.op)
        if access.is_store:
            builder.store(access.value, variable, [], PROVED)
            erase(access.op)
        else:
            replace(access.op, builder.load(variable, [], PROVED))
