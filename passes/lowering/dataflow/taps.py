"""The places in a process at which the elements of a tensor enter it or leave it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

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
from hcl.passes.analysis.scope import Scope
from hcl.passes.analysis.sequences import Order, Visit
from hcl.passes.lowering.dataflow.processes import is_within


class Untappable(Exception):
    """Which elements an access touches is not known ahead. The message says why."""

    def __init__(self, access: Reference, reason: str) -> None:
        super().__init__(reason)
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
        if any(_is_data(v, process) for v in variables_of(access.indices)):
            raise Untappable(access, "a subscript depends on data, or on an `hcl.select`")
        groups.setdefault(access.indices, []).append(access)
    taps = [_tap(process, group) for group in groups.values()]
    positions = {op: n for n, op in enumerate(views.walk(process))}
    return sorted(taps, key=lambda tap: positions[tap.first])


def _tap(process: Operation, group: list[Reference]) -> Tap:
    outer, lead = loop_depth(process), group[0]
    used = variables_of(lead.indices)
    depth = max((n for n, loop in enumerate(lead.loops, 1) if loop.counter in used), default=0)
    depth = max(depth, outer)
    inner = {loop.counter for access in group for loop in access.loops[depth:]}

    def is_known(leaf: Condition) -> bool:
        return isinstance(leaf, Constraint) and not any(
            v in inner or _is_data(v, process) for v in leaf.expression.variables()
        )

    around = Scope.around(process)
    for first in (lead.op, *views.ancestors(lead.op)):
        if first == process:
            break
        scope = _scope_within(process, first)
        own = scope.loops[outer:]
        parts = [scope.guard, *(loop.domain for loop in own)]
        ends = [_holder(access.op, first) for access in group]
        if (
            len(scope.loops) == depth
            and all(end is not None for end in ends)
            and not any(loop.may_stop_early for loop in own)
            and all(is_known(leaf) for part in parts for leaf in conditions.leaves(part))
        ):
            guards = (_relaxed(_scope_within(process, each.op).guard, is_known) for each in group)
            guard = conditions.any_of(*dict.fromkeys(guards))
            guard = TRUE if guard == scope.guard or scope.implies(guard) else guard
            passing = Scope(scope.loops, scope.guard, around.data_span).where(guard)
            visit = Visit(passing, outer, lead.indices, lead.line)
            return Tap([each.op for each in group], first, ends[-1], guard, visit)
    raise Untappable(lead, "data decides which of its elements are used")


def _scope_within(process: Operation, op: Operation) -> Scope:
    """The scope of `op`, without the conditions around `process`."""
    scope = Scope(Scope.around(process).loops)
    path = [op, *views.ancestors(op)]
    path = path[: path.index(process) + 1]
    for parent, child in zip(path[:0:-1], path[-2::-1], strict=True):
        scope = scope.entering(parent, child.block)
    return scope


def _holder(op: Operation, beside: Operation) -> Operation | None:
    """The op that is `op` or holds it, in the block of `beside`."""
    return next((each for each in (op, *views.ancestors(op)) if each.block == beside.block), None)


def _is_data(variable: Variable, process: Operation) -> bool:
    source = views.definition(variable)
    return source is not None and is_within(source, process)


def _relaxed(condition: Condition, is_known: Callable[[Condition], bool]) -> Condition:
    """`condition`, taking what is not known of it as true."""
    if isinstance(condition, AllOf | AnyOf):
        join = conditions.all_of if isinstance(condition, AllOf) else conditions.any_of
        return join(*(_relaxed(part, is_known) for part in condition.parts))
    return condition if is_known(condition) else TRUE


def test_of(builder: Builder, condition: Condition) -> Value:
    if isinstance(condition, Constraint):
        gap = condition.expression
        if max(gap.terms.values()) > 0:
            predicate = Predicate.EQ if condition.is_equality else Predicate.GE
            return builder.compare_indices(predicate, gap - gap.constant, -gap.constant)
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

    They have the lanes of the visits, so as to keep up with them.
    """
    depth = len(counters)
    for loops, run in groupby(visits, lambda visit: visit.loops[depth : depth + 1]):
        group = list(run)
        outer = zip(group[0].loops, counters, strict=False)
        known = {loop.counter: counter for loop, counter in outer}

        def moved(variable: Variable, known: dict[Variable, Affine] = known) -> Affine:
            return known.get(variable, Affine.variable(variable))

        for old in loops:
            lower, upper = ([end.map(moved) for end in side] for side in (old.lower, old.upper))
            loop = builder.loop(old.name, lower, upper)
            inner = (each for visit in group for each in visit.loops[depth + 1 : depth + 2])
            if any(Lanes.on(each.op) for each in group[0].loops[: depth + 1]):
                Unroll().put_on(loop.op)
                Lanes.set_all(loop.op, Lanes.all_on(old.op))
            elif all(Lanes.on(each.op) for each in inner):
                Pipeline().put_on(loop.op)
            with builder.inside(loop.body):
                replay(builder, group, action, (*counters, Affine.variable(loop.counter)))
        for visit in () if loops else group:
            with where(builder, conditions.renamed(visit.scope.guard, moved)):
                action([index.map(moved) for index in visit.indices])


def copy(builder: Builder, source: Value, targets: Sequence[Value]) -> None:
    """Build a pipelined copy of a whole buffer, in row-major order."""
    with ExitStack() as stack:
        indices = []
        for n, extent in enumerate(Buffer(source).shape):
            name = f"{views.name_of(source)}.i{n}"
            indices.append(stack.enter_context(builder.looping(name, 0, extent)))
        for innermost in indices[-1:]:
            Pipeline().put_on(views.owner(innermost.as_variable()))
        element = builder.load(source, indices)
        for target in targets:
            builder.store(element, target, indices)
