"""Removes the first values of a tensor where the program is sure to overwrite them unread."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

from hcl.dialect import rewrite, views
from hcl.dialect.views import BufferKind, Operation
from hcl.passes.analysis import coverage
from hcl.passes.analysis.conditions import TRUE, Condition, all_of
from hcl.passes.analysis.nest import Nest, Reference
from hcl.passes.analysis.scope import LOOP_OPS, Scope

_MAX_PAIRS = 4096  # of a load and a store; past this the proof would take seconds


def remove_dead_fills(fills: Iterable[Operation]) -> None:
    """Erase each of `fills` whose values nothing can see. Each stage or nest fills one buffer."""
    for fill in fills:
        if is_dead(fill):
            rewrite.erase(fill)


def is_dead(fill: Operation, among: Condition = TRUE) -> bool:
    """Whether nothing can see what `fill` stores in the elements that meet a condition."""
    own = Nest.of(fill)
    (store,) = own.writes()
    buffer = store.buffer
    around = list(views.ancestors(fill))
    # A local is made afresh in each pass of the loop around it, so one pass is all that counts.
    loops = [op for op in around if op.name in LOOP_OPS]
    function = next(op for op in around if op.name == views.FUNCTION_OP)
    is_local = buffer.kind is BufferKind.LOCAL
    nest = Nest.of(loops[0] if loops and is_local else function)
    if is_local and not nest.declares(buffer):
        return False
    reads = nest.reads(buffer)
    stores = [access for access in nest.writes(buffer) if access.op != store.op]
    if any(access.position < store.position for access in stores):
        return False
    if len(reads) * len(stores) > _MAX_PAIRS:
        return False
    stores += _stores_of_every_arm(stores)
    later = replace(nest, events=tuple(stores))
    if not all(
        _follows_a_store(read, stores) or coverage.is_written_first(later, read, among)
        for read in reads
    ):
        return False
    return is_local or coverage.are_written(buffer, all_of(coverage.touches(store), among), stores)


def _stores_of_every_arm(stores: list[Reference]) -> list[Reference]:
    """A store at each `if` whose two arms store to the same element, whatever its condition."""
    found: list[Reference] = []
    arms: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
    pending = list(reversed(stores))
    while pending:
        store = pending.pop()
        branch = next(views.ancestors(store.site))
        if branch.name != views.IF_OP or store.is_in_call:
            continue
        seen = arms[branch, store.indices]
        if store.site.block not in seen:
            seen.add(store.site.block)
            if len(seen) == 2:
                found.append(replace(store, op=branch, site=branch, scope=Scope.around(branch)))
                pending.append(found[-1])
    return found


def _follows_a_store(read: Reference, stores: list[Reference]) -> bool:
    """Whether a store to the same element comes earlier in a block around `read`."""
    blocks = [op.block for op in (read.site, *views.ancestors(read.site)) if op.parent is not None]
    return any(
        store.position < read.position
        and store.indices == read.indices
        and not store.is_in_call
        and store.site.block in blocks
        for store in stores
    )
