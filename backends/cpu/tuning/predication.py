"""If-conversion: both sides of a short branch on data run, and selects choose what is stored.

    if x > 255: v = 255         ->      v = select(x > 255, 255, v)
    if x > 128: n += 1          ->      n += select(x > 128, 1, 0)

No branch is then mispredicted and no store needs a mask. A clamp bounds its range, and a count is
a plain sum. Guards on indices stay, because other steps read them.
"""

from __future__ import annotations

from itertools import combinations
from typing import TypeAlias

from mlir import ir

from hcl.backends.cpu.codegen.plan import Plan, has_dynamic_shapes, is_on_data
from hcl.backends.cpu.codegen.work import Work
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.forwarding import forward
from hcl.backends.cpu.tuning.loops import accesses_in, loops_within
from hcl.backends.cpu.tuning.sums import before_wrapping, plus
from hcl.dialect import ops, rewrite, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.ops import Effect
from hcl.dialect.types import INDEX, is_integer
from hcl.dialect.views import Access, Buffer, Operation
from hcl.passes.analysis.faults import fault_of
from hcl.passes.analysis.scope import is_data

_MAX_WORK = 48  # of both sides, with all the branches within them

_Element: TypeAlias = tuple[Buffer, tuple[Affine, ...]]


def convert_branches(tuning: Tuning) -> None:
    """Convert the branches within loops, from the innermost out."""
    nests = loops_within(tuning.module.op)
    branches = [op for nest in nests for op in views.walk(nest.op, views.IF_OP) if is_on_data(op)]
    if not branches:
        return
    plan = Plan(tuning.ranges, has_dynamic_shapes=has_dynamic_shapes(tuning.module))
    work = Work(tuning.module, tuning.ranges)
    chosen: dict[Operation, None] = {}
    for branch in reversed(branches):
        within = views.walk(branch)[1:]
        if (
            all(op in chosen or _is_harmless(op, plan) for op in within)
            and work.total(branch) <= _MAX_WORK
            and _has_plain_stores(branch)
            and INDEX not in map(views.type_of, branch.results)
        ):
            chosen[branch] = None
    for branch in chosen:
        _Conversion(branch).write()
    if chosen:
        forward(tuning.module.op)
        rewrite.remove_dead_code(tuning.module.op)
        tuning.rewritten(by="convert_branches")


def _is_harmless(op: Operation, plan: Plan) -> bool:
    """Whether `op` may run on the side that is not taken, given that a store is then left out."""
    row = ops.OPS.get(op.name)
    if row in (ops.LOAD, ops.STORE):
        return plan.can_speculate(Access(op))
    if row is None:
        return bool(op.name == "scf.yield")
    return row.effect in (Effect.NONE, Effect.FAULT) and fault_of(op, plan.ranges) is None


def _has_plain_stores(branch: Operation) -> bool:
    """Whether each access to a buffer that `branch` writes is plainly of one element or another."""
    accesses = accesses_in(branch)
    written = {access.buffer for access in accesses if access.is_store}
    elements = {_element(access) for access in accesses if access.buffer in written}
    if any(map(is_data, variables_of(index for _, indices in elements for index in indices))):
        return False
    return all(_are_apart(*pair) for pair in combinations(elements, 2))


def _element(access: Access) -> _Element:
    return access.buffer, access.indices


def _are_apart(one: _Element, other: _Element) -> bool:
    if one[0] != other[0]:
        return True
    gaps = (first - second for first, second in zip(one[1], other[1], strict=True))
    return any(gap.is_constant and gap != 0 for gap in gaps)


class _Conversion:
    """Moves what the sides of a branch compute to before it, and stores what was to be stored."""

    def __init__(self, branch: Operation) -> None:
        self._branch = branch
        self._builder = Builder.before(branch)
        self._before: dict[_Element, Value] = {}  # what the elements hold as the branch starts

    def write(self) -> None:
        branch = self._branch
        blocks = views.blocks(branch)
        first, second = [*map(self._hoist, blocks), {}][:2]
        for element in first | second:
            sides = [side.get(element) or self._loaded(element) for side in (first, second)]
            buffer, indices = element
            self._builder.store(self._choice(*sides), buffer.value, indices)
        for position, result in enumerate(branch.results):
            sides = [views.terminator(block).operands[position] for block in blocks]
            result.replace_all_uses_with(self._choice(*sides))
        rewrite.erase(branch)

    def _hoist(self, side: ir.Block) -> dict[_Element, Value]:
        """Give the last value that `side` stores in each element."""
        stored: dict[_Element, Value] = {}
        for op in views.operations(side):
            if op.name == ops.STORE.name:
                stored[_element(Access(op))] = Access(op).value
            elif op.name == ops.LOAD.name:
                element = _element(Access(op))
                op.result.replace_all_uses_with(stored.get(element) or self._loaded(element))
            else:
                op.move_before(self._branch)
        return stored

    def _loaded(self, element: _Element) -> Value:
        if element not in self._before:
            buffer, indices = element
            self._before[element] = self._builder.load(buffer.value, indices)
        return self._before[element]

    def _choice(self, on_true: Value, on_false: Value) -> Value:
        """A select. Between a sum and what it adds to, it is the term that is chosen."""
        builder = self._builder
        condition = self._branch.operands[0]
        for total, start in ((on_true, on_false), (on_false, on_true)):
            if (update := _addition_to(start, total)) is not None:
                term = update.operands[1]
                zero = builder.constant(0, views.type_of(term))
                terms = (term, zero) if total == on_true else (zero, term)
                chosen = builder.select(condition, *terms)
                exact = plus(builder, start, chosen, ops.OPS[update.name])
                return builder.cast(exact, views.type_of(total))
        return builder.select(condition, on_true, on_false)


def _addition_to(start: Value, total: Value) -> Operation | None:
    """The op that gives `total`, if that is `start` plus or less a term, wrapped."""
    dtype = views.type_of(total)
    if not is_integer(dtype):
        return None
    op = views.owner(before_wrapping(total, dtype.bits))
    return op if op.name in (ops.ADD.name, ops.SUB.name) and op.operands[0] == start else None
