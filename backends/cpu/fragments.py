"""Cutting a program into fragments, which are tuned, compiled and cached one by one.

A fragment is a run of statements of `top` that holds a loop: as a rule, one stage. It becomes a
module of its own, which takes the tensors that it shares with the rest. That module says all that
tuning may know, so its code cannot depend on any other stage. Statements that tuning must see
together, because they share a number or write one variable, stay in one fragment.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hcl.backends.cpu.codegen.arena import WRITTEN_FIRST, users_in_block
from hcl.backends.cpu.codegen.buffers import LITERAL_BYTES
from hcl.backends.cpu.codegen.layout import size_of
from hcl.backends.cpu.codegen.plan import FULL_SIZE
from hcl.backends.cpu.tuning.inlining import can_be_copied
from hcl.backends.cpu.tuning.ranges import set_element_range
from hcl.backends.cpu.tuning.recurrences import may_be_recurrence
from hcl.backends.cpu.tuning.widths import is_small
from hcl.backends.support.signals import signals_deferred
from hcl.dialect import ops, rewrite, views
from hcl.dialect.builder import Builder
from hcl.dialect.directives import Dataflow
from hcl.dialect.encoding import Value
from hcl.dialect.extents import EXTENTS, Profile
from hcl.dialect.module import TOP, Module
from hcl.dialect.names import NameTable
from hcl.dialect.ops import Effect
from hcl.dialect.types import BufferType, is_integer, number
from hcl.dialect.views import Access, Buffer, BufferKind, Direction, Operation
from hcl.passes.analysis.calls import CallGraph, callee_of, calls_in, passed_on
from hcl.passes.analysis.ranges import table_range
from hcl.passes.analysis.scope import LOOP_OPS
from hcl.passes.transform.inlining import inline

_MAX_RECOMPUTED_OPS = 32  # for one number; the users of a dearer one stay together


@dataclass(frozen=True)
class Fragment:
    """A module, and the call that has taken its place in the program."""

    module: Module
    call: Operation
    """Its callee is empty, and only stands for the fragment."""

    def lend(self, size: int) -> None:
        """Pass it a local of `size` bytes, so that the program's arena has room for its own."""
        builder = Builder.before(self.call)
        room = BufferType((size,), number(False, 8))
        local = builder.alloc("room", room, {WRITTEN_FIRST: True})
        callee = views.function_named(self.call.parent.parent, views.callee_name(self.call))
        rewrite.add_parameter(callee, room, {views.NAME: "room"})
        builder.call(callee, [*self.call.operands, local])
        rewrite.erase(self.call)


@dataclass(frozen=True)
class _Copy:
    """The module of a fragment, whose statements are still in the program too."""

    module: Module
    first: Operation  # of those statements
    declarations: list[Operation]  # which stand among them
    shared: list[Buffer]  # for which the module has parameters
    moved: list[Operation]  # what the program no longer needs, with users before what they use

    def replace_original(self, program: Module, name: str) -> Fragment:
        """Have `program` call an empty function `name` instead of running the statements."""
        for op in self.declarations:
            op.move_before(self.first)
        parameters = [(buffer.type, {views.NAME: buffer.name}) for buffer in self.shared]
        stand_in = Builder.before(program.top.op).function(name, parameters)
        call = Builder.before(self.first).call(stand_in, [buffer.value for buffer in self.shared])
        for op in self.moved:
            rewrite.erase(op)
        return Fragment(self.module, call)


def cut_fragments(module: Module) -> list[Fragment]:
    """Take the fragments out of `module`, in program order. If it has only one, that stays in."""
    _flatten(module)
    for op in views.operations(module.top.body):
        if op.name == ops.ALLOC.name:
            _hand_over(Buffer(op.result))
    body = _Body(module)
    runs = [run for run in body.runs() if any(map(body.owns_loop, run))]
    if len(runs) < 2:
        return []
    # All are copied before any is erased, because `body` holds the ops.
    with signals_deferred():
        copies = [body.copy(run) for run in runs]
    taken = NameTable(function.name for function in module.functions)
    fragments = [copy.replace_original(module, taken.numbered("fragment")) for copy in copies]
    for function in CallGraph(module).unreached():
        rewrite.erase(function.op)
    for op in views.operations(module.top.body):
        if op.name == ops.ROM.name and not rewrite.is_used(op.result):
            rewrite.erase(op)
    module.verify(after="cut_fragments")
    return fragments


def _flatten(module: Module) -> None:
    """Bring up into `top` the stages of a stage, and the processes of a dataflow region."""
    while True:
        calls = CallGraph(module)
        groups = [op for op in views.operations(module.top.body) if _is_group(op, calls)]
        if not groups:
            return
        for op in groups:
            if op.name == views.CALL_OP:
                region = calls.callee(op)
                inline(op, region)
                rewrite.erase(region.op)  # so its state still exists only once
            else:
                rewrite.dissolve(op)


def _is_group(op: Operation, calls: CallGraph) -> bool:
    if op.name == views.CALL_OP:
        callee = calls.callee(op)
        return bool(Dataflow.on(callee.op)) and len(calls.calls_to(callee.name)) == 1
    if op.name != views.STAGE_OP or len(op.results):
        return False
    within = views.operations(views.blocks(op)[0])
    return any(inner.name in (views.STAGE_OP, views.CALL_OP) for inner in within)


def _hand_over(local: Buffer) -> None:
    """Give those that only read a finished variable a copy, so that they are not tied to it."""
    users = users_in_block(local.value)
    if not is_small(local) or not any(_is_tuned_as_a_whole(local, uses) for uses in users.values()):
        return
    statements = views.in_program_order(users)
    readers: list[Operation] = []
    while all(use.name == ops.LOAD.name for use in users[statements[-1]]):
        readers.append(statements.pop())
    if not readers:
        return
    siblings = views.operations(statements[-1].block)
    later = siblings[siblings.index(statements[-1]) + 1 : siblings.index(readers[0]) + 1]
    if not any(views.walk(op, views.CALL_OP, *LOOP_OPS) for op in later):
        return
    builder = Builder.after(statements[-1])
    copy = builder.alloc(local.name, local.type)
    with builder.sweeping(f"{local.name}.copy", local.shape) as indices:
        builder.store(builder.load(local.value, indices), copy, indices)
    for load in (use for reader in readers for use in users[reader]):
        load.operands[0] = copy


class _Body:
    """The ops of `top`, which are declarations and statements, and what ties them together."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._calls = CallGraph(module)
        self._ops = views.operations(module.top.body)
        self._positions = {op: position for position, op in enumerate(self._ops)}
        self._costs: dict[Operation, int] = {}
        """The ops that any fragment may compute again, and how many ops that takes."""
        self._unchanging = {value for value in module.top.parameters if _is_only_read(value)}
        for op in self._ops:
            if op.name == ops.ROM.name:
                self._unchanging.add(op.result)
            elif (cost := self._cost_to_recompute(op)) is not None:
                self._costs[op] = cost
        self._sizes = [op for op in self._costs if Profile.on(op)]
        self._holders = {
            op.result: list(users_in_block(op.result))
            for op in self._ops
            if op.name == ops.ALLOC.name
        }

    def _cost_to_recompute(self, op: Operation) -> int | None:
        """None, unless `op` gives the same number wherever it stands, and does so cheaply."""
        row = ops.OPS.get(op.name)
        if row is None or not (row is ops.LOAD or row.effect in (Effect.NONE, Effect.FAULT)):
            return None
        sources = [views.owner(value) for value in op.operands if value not in self._unchanging]
        if op.name in views.BUFFER_OPS or not all(source in self._costs for source in sources):
            return None
        cost = 1 + sum(self._costs[source] for source in sources)
        return cost if cost <= _MAX_RECOMPUTED_OPS else None

    def runs(self) -> Iterator[list[Operation]]:
        """The shortest runs of ops that separate no two which are tied."""
        ends = list(range(len(self._ops)))  # of the run that must start at each op
        for tied in self._ties():
            positions = [self._positions[op] for op in tied]
            first = min(positions)
            ends[first] = max(ends[first], *positions)
        start = 0
        end = 0
        for position in range(len(self._ops)):
            end = max(end, ends[position])
            if position == end:
                yield self._ops[start : end + 1]
                start = end + 1

    def _ties(self) -> Iterator[list[Operation]]:
        callers = defaultdict(list)
        for op in self._ops:
            if op.name == ops.ALLOC.name:
                local = Buffer(op.result)
                if any(_is_tuned_as_a_whole(local, uses) for uses in self._uses(op.result)):
                    yield self._holders[op.result]
            elif op.name not in views.BUFFER_OPS and op not in self._costs:
                yield [op, *(user for result in op.results for user in users_in_block(result))]
                for function in self._calls.reached_from(op):
                    callers[function.name].append(op)
        for name, statements in callers.items():
            in_fragments = any(map(self.owns_loop, statements))
            if in_fragments and not can_be_copied(self._calls.functions[name]):
                yield statements

    def _uses(self, local: Value) -> Iterator[list[Operation]]:
        """The uses of a local within each statement that has a loop."""
        for statement, uses in users_in_block(local).items():
            if views.walk(statement, *LOOP_OPS):
                yield uses

    def owns_loop(self, op: Operation) -> bool:
        """Whether `op` has a loop, within it or in a function that nothing else calls."""
        if views.walk(op, *LOOP_OPS):
            return True
        callees = map(self._calls.callee, calls_in(op))
        own = (callee for callee in callees if len(self._calls.calls_to(callee.name)) == 1)
        return any(self.owns_loop(callee.op) for callee in own)

    def copy(self, run: list[Operation]) -> _Copy:
        """`run` as a module. The ops that can be computed again also stay where they are."""
        statements = [op for op in run if op.name not in views.BUFFER_OPS]
        recomputed, buffers = self._needs(statements)
        members = set(statements)
        private = [buffer for buffer in buffers if self._belongs_within(buffer, members)]
        shared = [buffer for buffer in buffers if buffer not in private]

        module = Module.like(self._module.op, {views.FRAGMENT: True})
        parameters = [(buffer.type, _as_parameter(buffer)) for buffer in shared]
        builder = Builder.at_start(module.body)
        top = builder.function(TOP, parameters)
        for function in self._calls.reached_from(*statements):
            function.op.clone(ip=builder.point)
        values: dict[Value, Value] = {}
        for buffer, parameter in zip(shared, top.parameters, strict=True):
            values[buffer.value] = parameter
            if buffer.kind is BufferKind.CONSTANT and is_integer(buffer.element):
                set_element_range(parameter, table_range(buffer))
        builder = Builder.at_end(top.body)
        for op in (*(views.owner(buffer.value) for buffer in private), *recomputed, *statements):
            copy = rewrite.clone(op, builder, values.get)
            values.update(zip(op.results, copy.results, strict=True))

        declarations = [op for op in run if op.name in views.BUFFER_OPS]
        moved = [op for op in reversed(statements) if op not in self._costs]
        moved += [views.owner(part.value) for part in private if part.kind is BufferKind.LOCAL]
        return _Copy(module, statements[0], declarations, shared, moved)

    def _needs(self, statements: list[Operation]) -> tuple[list[Operation], list[Buffer]]:
        """The earlier ops to compute again, in order, and the buffers from outside."""
        members = set(statements)
        pending = list(statements)
        buffers: dict[Buffer, None] = {}

        def recompute(op: Operation) -> None:
            if op not in members:
                members.add(op)
                pending.append(op)

        for statement in pending:  # the list grows as it is read
            for value in (value for op in views.walk(statement) for value in op.operands):
                source = views.owner(value)
                if source in self._costs:
                    recompute(source)
                elif source.name == views.FUNCTION_OP:
                    buffers[Buffer(value)] = None
                    if EXTENTS in views.attributes(value):
                        for size in self._sizes:  # to prove that accesses stay within the extents
                            recompute(size)
                elif source.name in views.BUFFER_OPS and source in self._positions:
                    buffers[Buffer(value)] = None
        return sorted(pending[len(statements) :], key=self._positions.__getitem__), list(buffers)

    def _belongs_within(self, buffer: Buffer, statements: set[Operation]) -> bool:
        """Whether `buffer` is a local of `statements` alone, or a constant that LLVM may fold."""
        if buffer.kind is BufferKind.CONSTANT:
            return size_of(buffer.type) <= LITERAL_BYTES
        holders = self._holders.get(buffer.value)
        return holders is not None and statements.issuperset(holders)


def _is_only_read(buffer: Value) -> bool:
    users = (user for alias in passed_on(buffer) for user in views.users(alias))
    return all(user.name != ops.STORE.name for user in users)


def _is_tuned_as_a_whole(local: Buffer, uses: list[Operation]) -> bool:
    """Whether `uses` update a variable or fill a table, whose form or range tuning may choose.

    That takes all of the local's uses. A call within a loop counts, for it may be inlined.
    """
    found = [use for use in uses if use.name != views.CALL_OP]
    calls = (use for use in uses if use.name == views.CALL_OP)
    for call in calls:
        if any(op.name in views.FOR_OPS for op in views.ancestors(call)):
            parameter = callee_of(call).parameters[list(call.operands).index(local.value)]
            found += [user for alias in passed_on(parameter) for user in views.users(alias)]
    loads = [Access(op) for op in found if op.name == ops.LOAD.name]
    stores = [Access(op) for op in found if op.name == ops.STORE.name]
    if not (loads and stores and is_integer(local.element)):
        return False
    return is_small(local) or may_be_recurrence(loads, stores)


def _as_parameter(buffer: Buffer) -> dict[str, object]:
    """The attributes of the parameter that stands for `buffer`."""
    if buffer.kind is BufferKind.PARAMETER:
        return dict(views.attributes(buffer.value))
    # Like a result, and unlike state, a local may hold anything after a fault.
    direction = Direction.OUT if buffer.kind is BufferKind.LOCAL else Direction.INOUT
    return {views.NAME: buffer.name, views.DIRECTION: direction, FULL_SIZE: True}
