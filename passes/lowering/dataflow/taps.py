"""Taps: the places in a process at which the elements of a tensor enter it or leave it.

A push or a pop can stand at a tap. This module also builds loops that repeat the order of taps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, pairwise

from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, Variable, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.directives import Lanes, Pipeline, Unroll
from hcl.dialect.encoding import Value
from hcl.dialect.ops import Predicate
from hcl.dialect.types import BOOL
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis import conditions
from hcl.passes.analysis.conditions import TRUE, AllOf, AnyOf, Condition, Constraint
from hcl.passes.analysis.nest import Reference, loop_depth
from hcl.passes.analysis.pieces import pieces_of_subscripts
from hcl.passes.analysis.scope import Scope
from hcl.passes.analysis.sequences import Order, Visit
from hcl.passes.lowering.dataflow.processes import is_within


class Untappable(Exception):
    """Which elements an access touches is not known ahead. The message says why."""

    def __init__(self, access: Reference, reason: str, *, is_window: bool = False) -> None:
        super().__init__(reason)
        self.is_window = is_window  # whether a reuse buffer would read the elements in order
        self.line = access.line


@dataclass(frozen=True, eq=False)
class Tap:
    """The ops from `first` to `last` of one block, which hold all `accesses` to one element.

    The element passes whenever they run and `guard` holds, even if data then skips the accesses.
    """

    accesses: list[Operation]
    first: Operation
    last: Operation
    guard: Condition
    visit: Visit


def order_of(buffer: Buffer, taps: Sequence[Tap]) -> Order:
    return Order(buffer.shape, [tap.visit for tap in taps])


def taps_of(process: Operation, accesses: Sequence[Reference]) -> list[Tap]:
    """A tap for each subscript among `accesses`, as far in as it can be; in program order."""
    groups: dict[tuple[Affine, ...], list[Reference]] = {}
    for access in accesses:
        if access.is_in_call:
            raise Untappable(access, "it is passed to a function")
        if any(_is_data(variable, process) for variable in variables_of(access.indices)):
            if pieces_of_subscripts(access) is not None:
                raise Untappable(access, "a subscript is clamped or mirrored", is_window=True)
            raise Untappable(access, "a subscript depends on data")
        groups.setdefault(access.indices, []).append(access)
    taps = [_tap(process, group) for group in groups.values()]
    positions = {op: n for n, op in enumerate(views.walk(process))}
    return sorted(taps, key=lambda tap: positions[tap.first])


def _tap(process: Operation, group: list[Reference]) -> Tap:
    """The tap for accesses that have the same subscripts.

    It stands directly in the innermost loop that the subscripts depend on, so that an element
    passes once however often inner loops use it, and outside any condition on data.
    """
    lead = group[0]
    outer_depth = loop_depth(process)
    used = variables_of(lead.indices)
    depths = [depth for depth, loop in enumerate(lead.loops, 1) if loop.counter in used]
    depth = max([outer_depth, *depths])
    inner_counters = {loop.counter for access in group for loop in access.loops[depth:]}

    def is_known(leaf: Condition) -> bool:
        """Whether the tap can evaluate `leaf` from counters and sizes alone."""
        return isinstance(leaf, Constraint) and not any(
            variable in inner_counters or _is_data(variable, process)
            for variable in leaf.expression.variables()
        )

    for first in (lead.op, *views.ancestors(lead.op)):  # the candidates, innermost first
        if first == process:
            break
        scope = _scope_within(process, first)
        holders = [views.holder_in(first.block, access.op) for access in group]
        if len(scope.loops) != depth or any(holder is None for holder in holders):
            continue
        if not _is_predictable(scope, outer_depth, is_known):
            continue
        guards = (_relaxed(_scope_within(process, access.op).guard, is_known) for access in group)
        guard = conditions.any_of(*dict.fromkeys(guards))
        if guard == scope.guard or scope.implies(guard):
            guard = TRUE
        passing = Scope(scope.loops, scope.guard, Scope.around(process).data_span).where(guard)
        visit = Visit(passing, outer_depth, lead.indices, lead.line)
        return Tap([access.op for access in group], first, holders[-1], guard, visit)
    raise Untappable(lead, "data decides which of its elements are used")


def _is_predictable(scope: Scope, outer_depth: int, is_known: Callable[[Condition], bool]) -> bool:
    """Whether data has no say in which iterations of the process's own loops reach `scope`."""
    loops = scope.loops[outer_depth:]
    if any(loop.may_stop_early for loop in loops):
        return False
    parts = [scope.guard, *(loop.domain for loop in loops)]
    return all(is_known(leaf) for part in parts for leaf in conditions.leaves(part))


def _scope_within(process: Operation, op: Operation) -> Scope:
    """The scope of `op`, without the conditions around `process`."""
    scope = Scope(Scope.around(process).loops)
    for parent, child in pairwise(path_down(process, op)):
        scope = scope.entering(parent, child.block)
    return scope


def path_down(root: Operation, op: Operation) -> list[Operation]:
    """The ops from `root` down to `op`, which is within it. Both are included."""
    outwards = [op, *views.ancestors(op)]
    return outwards[outwards.index(root) :: -1]


def _is_data(variable: Variable, process: Operation) -> bool:
    """Whether `variable` is computed within `process`, and so is neither a counter nor a size."""
    source = views.definition(variable)
    return source is not None and is_within(source, process)


def _relaxed(condition: Condition, is_known: Callable[[Condition], bool]) -> Condition:
    """`condition`, taking what is not known of it as true."""
    if isinstance(condition, AllOf | AnyOf):
        join = conditions.all_of if isinstance(condition, AllOf) else conditions.any_of
        return join(*(_relaxed(part, is_known) for part in condition.parts))
    return condition if is_known(condition) else TRUE


def test_of(builder: Builder, condition: Condition) -> Value:
    """Build the ops that evaluate `condition`."""
    if isinstance(condition, Constraint):
        # No side has a negative term but the constant, as a person would write it.
        gap = condition.expression
        if max(gap.terms.values()) > 0:
            predicate = Predicate.EQ if condition.is_equality else Predicate.GE
            rising = Affine(0, {term: factor for term, factor in gap.terms.items() if factor > 0})
            return builder.compare_indices(predicate, rising, rising - gap)
        predicate = Predicate.EQ if condition.is_equality else Predicate.LE
        return builder.compare_indices(predicate, gap.constant - gap, gap.constant)
    assert isinstance(condition, AllOf | AnyOf)
    tests = [test_of(builder, part) for part in condition.parts]
    if isinstance(condition, AllOf):
        return builder.all_of(tests)
    tests = tests or [builder.constant(0, BOOL)]
    return reduce(lambda lhs, rhs: builder.apply(ops.OR, [lhs, rhs], BOOL), tests)


@contextmanager
def where(builder: Builder, condition: Condition) -> Iterator[None]:
    """Build within a branch on `condition`, or within none if it always holds."""
    with ExitStack() as stack:
        if condition != TRUE:
            stack.enter_context(builder.when(test_of(builder, condition)))
        yield


def replay(
    builder: Builder,
    visits: Sequence[Visit],
    action: Callable[[list[Affine]], object],
    counters: tuple[Affine, ...] = (),
) -> None:
    """Build pipelined loops that call `action` with the subscripts of each visit, in its order.

    They have the lanes of the visits, so as to keep up with them. `counters` are those of the loops
    that have been built so far.
    """
    depth = len(counters)
    for next_loop, run in groupby(visits, lambda visit: visit.loops[depth : depth + 1]):
        group = list(run)
        outer = zip(group[0].loops, counters, strict=False)
        new_counters = {loop.counter: counter for loop, counter in outer}
        if not next_loop:
            for visit in group:
                _replay_visit(builder, visit, new_counters, action)
            continue
        [old] = next_loop
        lower = [bound.substitute(new_counters) for bound in old.lower]
        upper = [bound.substitute(new_counters) for bound in old.upper]
        loop = builder.loop(old.name, lower, upper)
        _mark_replayed(loop.op, group, depth)
        with builder.inside(loop.body):
            replay(builder, group, action, (*counters, Affine.variable(loop.counter)))


def _mark_replayed(loop: Operation, visits: list[Visit], depth: int) -> None:
    """Unroll a loop over lanes or within them, and pipeline the innermost of the other loops."""
    enclosing = visits[0].loops[: depth + 1]
    inner = [level for visit in visits for level in visit.loops[depth + 1 : depth + 2]]
    if any(Lanes.on(level.op) for level in enclosing):
        Unroll().put_on(loop)
        Lanes.set_all(loop, Lanes.all_on(enclosing[-1].op))
    elif all(Lanes.on(level.op) for level in inner):
        Pipeline().put_on(loop)


def _replay_visit(
    builder: Builder,
    visit: Visit,
    counters: dict[Variable, Affine],
    action: Callable[[list[Affine]], object],
) -> None:
    with where(builder, substituted(visit.scope.guard, counters)):
        action([index.substitute(counters) for index in visit.indices])


def substituted(condition: Condition, values: Mapping[Variable, Affine]) -> Condition:
    """`condition` with each variable that `values` lists replaced."""
    return conditions.renamed(condition, lambda name: values.get(name, Affine.variable(name)))


def copy(builder: Builder, source: Value, targets: Sequence[Value]) -> None:
    """Build a pipelined copy of a whole buffer, in row-major order."""
    with ExitStack() as stack:
        indices = []
        for n, extent in enumerate(Buffer(source).shape):
            name = f"{views.name_of(source)}.i{n}"
            indices.append(stack.enter_context(builder.looping(name, 0, extent)))
        if indices:
            Pipeline().put_on(views.owner(indices[-1].as_variable()))
        element = builder.load(source, indices)
        for target in targets:
            builder.store(element, target, indices)
