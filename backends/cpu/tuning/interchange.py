"""Moving the loops of a sum inside those over its outputs, where it can stay in a register.

If the sums are kept in a local, the nests that start and finish them move along:

    for j: t[j] = 0                     for j:
    for k, j: t[j] += f(k, j)     ->        t = 0
    for j: y[j] = t[j]                      for k: t += f(k, j)
                                            y[j] = t
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile

from hcl.backends.cpu.codegen.arena import users_in_block
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import (
    accesses_in,
    band_around,
    can_fault_or_print,
    copy_loops,
    is_counted,
    is_parallel,
    is_threaded,
    loops_around,
    slacks_of,
)
from hcl.backends.cpu.tuning.ranges import element_range, set_element_range
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.ops import Predicate
from hcl.dialect.rewrite import Copier, erase, remove_dead_code
from hcl.dialect.types import BufferType
from hcl.dialect.views import Access, Buffer, Loop, Operation

_IMMOVABLE = (views.CALL_OP, views.WHILE_OP, ops.BREAK.name)


def sink_sums(tuning: Tuning) -> None:
    """Reorder each perfect nest that has one store. The updates of an element keep their order."""
    loops = views.walk(tuning.module.op, *views.FOR_OPS)
    innermost = (Loop(op) for op in loops if len(views.walk(op, *views.FOR_OPS)) == 1)
    chosen = [found for loop in innermost if (found := _reordered(loop, tuning))]
    for band, order in chosen:
        copier = Copier(Builder.before(band[0].op))
        with ExitStack() as opened:
            copy_loops(copier, order, opened)
            copier.copy_all(views.operations(band[-1].body))
        erase(band[0].op)
    if chosen:
        tuning.rewritten(by="sink_sums")


def _reordered(innermost: Loop, tuning: Tuning) -> tuple[list[Loop], list[Loop]] | None:
    """The loops around `innermost` as they are, and as they should be if that differs."""
    accesses = accesses_in(innermost.op)
    stores = [access for access in accesses if access.is_store]
    if len(stores) != 1:
        return None
    (store,) = stores
    subscripts = store.indices
    own = [access for access in accesses if access.buffer == store.buffer]
    if len(own) < 2 or any(access.indices != subscripts for access in own):
        return None  # it does not update one element
    band = [*band_around(innermost), innermost]
    outputs = [loop for loop in band if Affine.variable(loop.counter) in subscripts]
    order = outputs + [loop for loop in band if loop not in outputs]
    if order == band or not all(map(is_counted, band)):
        return None
    others = set(variables_of(subscripts)) - {loop.counter for loop in outputs}
    if not set(views.walk(band[0].op)).isdisjoint(map(views.owner, others)):
        return None  # a subscript reads something else that changes within the nest
    if not _share_loads(outputs, [access for access in accesses if access not in own]):
        return None
    if own[-1].op.block != innermost.body:
        return None  # an element that is only sometimes written would stay in memory
    if views.walk(innermost.op, views.CALL_OP, views.WHILE_OP):
        return None
    return None if can_fault_or_print(innermost.op, tuning) else (band, order)


def _share_loads(outputs: Sequence[Loop], loads: Sequence[Access]) -> bool:
    """Whether the outputs share all they load. If not, memory is best read as it was written."""
    loaded = (variables_of(load.indices) for load in loads)
    return not any(all(loop.counter in variables for loop in outputs) for variables in loaded)


def fuse_sums(tuning: Tuning) -> None:
    """Fuse the nests that pass over a local of sums, which then shrinks to one element."""
    chosen: list[tuple[Buffer, list[_Sweep]]] = []
    taken: set[Operation] = set()
    for op in views.walk(tuning.module.op, ops.ALLOC.name):
        if op not in taken and (sweeps := _sweeps_over(Buffer(op.result), tuning)):
            within = {inner for sweep in sweeps for inner in views.walk(sweep.root)}
            if taken.isdisjoint(within):
                chosen.append((Buffer(op.result), sweeps))
                taken |= within
    for local, sweeps in chosen:
        _fuse(local, sweeps)
    if chosen:
        remove_dead_code(tuning.module.op)
        tuning.rewritten(by="fuse_sums")


@dataclass(frozen=True)
class _Sweep:
    """A statement, `root`, in which `outputs` pass over the dimensions of a local, one each."""

    root: Operation
    outputs: list[Loop]
    first: Access  # to the local
    stores: list[Access]  # but for those to the variables of one element's own

    def around(self, op: Operation) -> list[Operation]:
        """The ops of the statement that hold `op`, from the inside out."""
        outside = self.root.parent.operation
        return list(takewhile(lambda parent: parent != outside, views.ancestors(op)))

    @property
    def sums(self) -> list[Operation]:
        """The other loops that lie around an output loop, and will move within it."""
        loops = (op for output in self.outputs for op in self.around(output.op))
        return [op for op in loops if op.name in views.FOR_OPS and Loop(op) not in self.outputs]

    def slacks(self, guard: Operation, counters: Sequence[Affine]) -> list[Affine] | None:
        """Those of `guard` at the outputs `counters`, unless they read more of the statement."""
        if (slacks := slacks_of(guard)) is None:
            return None
        moved = {loop.counter: at for loop, at in zip(self.outputs, counters, strict=True)}
        others = (views.owner(value) for value in variables_of(slacks) if value not in moved)
        if any(op == self.root or self.root in views.ancestors(op) for op in others):
            return None
        return [slack.substitute(moved) for slack in slacks]

    def guards(self, store: Access, counters: Sequence[Affine]) -> list[Affine]:
        """The slacks that `store` is under, of those guards that can move out of the statement."""
        return [slack for op in self.around(store.op) for slack in self.slacks(op, counters) or []]


def _sweeps_over(local: Buffer, tuning: Tuning) -> list[_Sweep]:
    """The statements that use `local`, if they can be fused and one of them is a sum."""
    if math.prod(local.shape) < 2 or len(roots := list(users_in_block(local.value))) < 2:
        return []
    roots = views.in_program_order(roots)
    sweeps = []
    for root in roots:
        if (sweep := _sweep(root, local)) is None:
            return []
        sweeps.append(sweep)
    siblings = views.operations(roots[0].block)
    if len(siblings[siblings.index(roots[0]) : siblings.index(roots[-1]) + 1]) > len(roots):
        return []
    if not any(sweep.sums for sweep in sweeps) or not _starts_afresh(sweeps):
        return []
    if any(can_fault_or_print(root, tuning) for root in roots):
        return []
    return sweeps if all(_may_move(sweep, sweeps, local, tuning) for sweep in sweeps) else []


def _sweep(root: Operation, local: Buffer) -> _Sweep | None:
    if root.name not in views.FOR_OPS or views.walk(root, *_IMMOVABLE):
        return None
    accesses = accesses_in(root)
    first, *others = (access for access in accesses if access.buffer == local)
    loops = map(Loop, views.walk(root, *views.FOR_OPS))
    by_counter = {Affine.variable(loop.counter): loop for loop in loops}
    outputs = [by_counter[index] for index in first.indices if index in by_counter]
    if [loop.trip_count for loop in dict.fromkeys(outputs)] != list(local.shape):
        return None
    if any(access.indices != first.indices for access in others):
        return None
    if not all(map(is_counted, outputs)) or any(
        is_threaded(loop.op) for loop in by_counter.values()
    ):
        return None

    def is_in_one_element(op: Operation) -> bool:
        return set(outputs) <= set(loops_around(op))

    stores = [access for access in accesses if access.is_store]
    if not all(is_in_one_element(store.op) for store in stores):
        return None
    seen = [store for store in stores if not is_in_one_element(views.owner(store.buffer.value))]
    return _Sweep(root, outputs, first, seen)


def _starts_afresh(sweeps: list[_Sweep]) -> bool:
    """Whether each element is stored before any sweep can load it."""
    start = sweeps[0]
    counters = [Affine.variable(loop.counter) for loop in start.outputs]
    branches = [op for op in start.around(start.first.op) if op.name != views.STAGE_OP]
    branches = [op for op in branches if op not in (loop.op for loop in start.outputs)]
    common = _common_guards(sweeps, counters)
    slacks = (start.slacks(op, counters) for op in branches)
    return start.first.is_store and all(
        own is not None and set(own) <= set(common) for own in slacks
    )


def _common_guards(sweeps: list[_Sweep], counters: Sequence[Affine]) -> list[Affine]:
    """The slacks that every store of `sweeps` is under, so that nothing is done outside them."""
    first, *others = (sweep.guards(store, counters) for sweep in sweeps for store in sweep.stores)
    return [slack for slack in first if all(slack in other for other in others)]


def _may_move(sweep: _Sweep, sweeps: list[_Sweep], local: Buffer, tuning: Tuning) -> bool:
    """Whether the elements of `sweep` may run in any order, among those of the other sweeps."""
    loads = [access for access in accesses_in(sweep.root) if not access.is_store]
    outputs = [*sweep.outputs, *loops_around(sweep.root)]
    if sweep.sums and not _share_loads(outputs, [load for load in loads if load.buffer != local]):
        return False
    written = {store.buffer for store in sweep.stores} - {local}
    if not written:
        return True
    elsewhere = [a for other in sweeps if other is not sweep for a in accesses_in(other.root)]
    return (
        not sweep.sums
        and written.isdisjoint(access.buffer for access in [*loads, *elsewhere])
        and all(is_parallel(loop, tuning) for loop in sweep.outputs)
    )


def _fuse(local: Buffer, sweeps: list[_Sweep]) -> None:
    builder = Builder.before(sweeps[0].root)
    names = (loop.name for loop in next(sweep for sweep in sweeps if sweep.sums).outputs)
    with ExitStack() as opened:
        pairs = zip(names, local.shape, strict=True)
        counters = [opened.enter_context(builder.looping(name, 0, end)) for name, end in pairs]
        guards = _common_guards(sweeps, counters)
        for slack in guards:
            opened.enter_context(builder.when(builder.compare_indices(Predicate.GE, slack, 0)))
        element = builder.alloc(local.name, BufferType((), local.element))
        set_element_range(element, element_range(local.value))
        for sweep in sweeps:
            _ElementCopier(builder, sweep, counters, guards, element).copy(sweep.root)
    for sweep in sweeps:
        erase(sweep.root)
    erase(views.owner(local.value))


class _ElementCopier(Copier):
    """Copies what a sweep does for one element, without the `guards` that are known to hold."""

    def __init__(
        self,
        builder: Builder,
        sweep: _Sweep,
        counters: list[Affine],
        guards: list[Affine],
        element: Value,
    ) -> None:
        pairs = zip(sweep.outputs, counters, strict=True)
        super().__init__(builder, {loop.counter: counter for loop, counter in pairs})
        self._sweep = sweep
        self._counters = counters
        self._guards = set(guards)
        self._element = element

    def copy(self, op: Operation) -> None:
        slacks = self._sweep.slacks(op, self._counters)
        is_output = op.name in views.FOR_OPS and Loop(op) in self._sweep.outputs
        if is_output or (slacks is not None and self._guards.issuperset(slacks)):
            self.copy_all(views.operations(views.blocks(op)[0]))
        else:
            super().copy(op)

    def copy_access(self, access: Access, indices: list[Affine]) -> None:
        if access.buffer != self._sweep.first.buffer:
            return super().copy_access(access, indices)
        return self.redirect(access, self._element, [])
