"""A region's statements as processes: stages that share nothing but tensors and invariants.

An invariant is a number, such as a size, that any process can work out for itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from hcl.dialect import extents, ops, rewrite, views
from hcl.dialect.builder import Builder
from hcl.dialect.directives import Lanes, OffChip, Route
from hcl.dialect.encoding import Value
from hcl.dialect.errors import Note, ScheduleError
from hcl.dialect.names import NameTable
from hcl.dialect.ops import Effect
from hcl.dialect.packets import PacketFifo
from hcl.dialect.preconditions import can_fault
from hcl.dialect.views import Buffer, BufferKind, Operation
from hcl.passes.analysis.nest import Nest
from hcl.passes.analysis.scope import LOOP_OPS

_REPEATABLE = (Effect.DECLARE, Effect.NONE, Effect.FAULT, Effect.READ)  # none changes anything


@dataclass(frozen=True)
class Link:
    """A route, with the tensor and the stage that it names."""

    route: Route
    tensor: Value
    consumer: Operation


def refusal(route: Route, reason: str, hint: str, notes: Iterable[Note] = ()) -> ScheduleError:
    verb = "stream" if route.kind == "fifo" else "pass"
    message = f"cannot {verb} `{route.tensor}` to `{route.consumer}`: {reason}"
    return ScheduleError(message, route.line, hint=hint, notes=notes)


def is_within(op: Operation, outer: Operation) -> bool:
    return bool(op == outer) or outer in views.ancestors(op)


def redirect(value: Value, within: Operation, other: Value) -> None:
    """Have the ops `within` one use `other` in place of `value`."""
    for user, position in [(use.owner.operation, use.operand_number) for use in value.uses]:
        if is_within(user, within):
            user.operands[position] = other


class Region:
    """The body of a function or a loop, regrouped as declarations, invariants and processes.

    Each process is one stage.
    """

    def __init__(self, root: Operation, links: Sequence[Link], names: NameTable) -> None:
        self.root = root
        self.links = links
        self.links_of: dict[Value, list[Link]] = defaultdict(list)
        for link in links:
            self.links_of[link.tensor].append(link)
        self.names = names
        self.block = views.blocks(root)[0]
        self.is_loop = root.name in views.FOR_OPS
        self._open_stages()
        self._group()

    @property
    def processes(self) -> list[Operation]:
        return [op for op in views.operations(self.block) if op.name == views.STAGE_OP]

    @cached_property
    def has_lanes(self) -> bool:
        """Whether any of its loops is the lanes of a vector."""
        return any(map(Lanes.on, views.walk(self.root, *views.FOR_OPS)))

    @property
    def host(self) -> str:
        """The name of the stage whose loop this is."""
        stages = (op for op in views.ancestors(self.root) if op.name == views.STAGE_OP)
        return views.name_of(next(stages, self.root))

    def statement_of(self, op: Operation) -> Operation | None:
        """The op of the region's own block that is `op` or holds it."""
        return views.holder_in(self.block, op)

    def users(self, value: Value) -> list[Operation]:
        """The statements that use `value`, in order."""
        found = set(map(self.statement_of, views.users(value))) - {None}
        return views.in_program_order(found)

    def processes_using(self, value: Value) -> list[Operation]:
        return [op for op in self.users(value) if op.name == views.STAGE_OP]

    def declares(self, buffer: Buffer) -> bool:
        source = views.definition(buffer.value)
        return source is not None and source.block == self.block

    def buffers(self) -> list[Buffer]:
        """The buffers that the processes use and do not declare themselves."""
        return [Buffer(value) for value in self._shared() if views.is_buffer(value)]

    def tables_of_sizes(self) -> list[Buffer]:
        """The bounded placeholders, other than scalars, that invariants are read from."""
        loads = (views.Access(op) for op in self._invariants if op.name == ops.LOAD.name)
        return list(dict.fromkeys(load.buffer for load in loads if load.buffer.shape))

    @contextmanager
    def adding(self, name: str, builder: Builder) -> Iterator[Operation]:
        """Build a new process with `builder`."""
        process = builder.stage(self.names.claim(name))
        with builder.inside(views.blocks(process)[0]):
            yield process

    def merge(self, statements: Sequence[Operation], why: str) -> None:
        """Make one process of the first of `statements`, the last, and those in between.

        A route within that process is refused. `why` names what they share, for the message.
        """
        body = self._statements()
        run = body[body.index(statements[0]) : body.index(statements[-1]) + 1]
        for link in self.links:
            users = [op for op in self.users(link.tensor) if op in run]
            is_later_user = self.statement_of(link.consumer) in users[1:]
            if is_later_user and self._writes(users[0], link.tensor):
                raise refusal(
                    link.route,
                    f"it and the stage that writes it must run in turn, as they share {why}",
                    "give each stage its own, or pass it on in a tensor",
                    [Note("this must run in turn too", views.line_of(op)) for op in statements],
                )
        self._wrap(run)

    def internalise(self) -> None:
        """Give each process its own copy of the tables and numbers that it uses, and its state."""
        for op in reversed(views.operations(self.block)):
            if op.name not in (views.STAGE_OP, ops.ALLOC.name, ops.FIFO.name):
                self._hand_out(op.result)
                rewrite.erase(op)
        for buffer in self.buffers():
            if buffer.kind is BufferKind.CONSTANT:
                self._hand_out(buffer.value)
                if not rewrite.is_used(buffer.value):
                    rewrite.erase(views.owner(buffer.value))

    def _hand_out(self, value: Value) -> None:
        """Clone the op that defines `value` into each process that uses it."""
        for process in self.users(value):
            point = Builder.at_start(views.blocks(process)[0]).point
            copy = views.owner(value).clone(ip=point).operation
            redirect(value, process, copy.result)
            if views.is_buffer(value) and rewrite.is_used(value):
                views.set_attributes(copy, {views.NAME: self.names.claim(views.name_of(value))})

    def _open_stages(self) -> None:
        """Take apart the stages that hold both ends of a route."""
        while stage := next(self._stages_to_open(), None):
            for op in views.operations(views.blocks(stage)[0]):
                op.move_before(stage)
            rewrite.erase(stage)

    def _stages_to_open(self) -> Iterator[Operation]:
        consumers = {link.consumer for link in self.links}
        for link in self.links:
            stage = self.statement_of(link.consumer)
            if stage is None or stage in consumers or stage.name != views.STAGE_OP:
                continue
            if self._writes(stage, link.tensor):
                yield stage

    def _group(self) -> None:
        """Move the invariants to the front, and wrap all other statements in processes."""
        self._invariants: list[Operation] = []
        for op in views.operations(self.block):
            if self._is_invariant(op):
                self._invariants.append(op)
        statements = self._statements()
        if statements:
            for op in self._invariants:
                op.move_before(statements[0])
        runs: list[list[Operation]] = []
        for op in statements:
            if runs and self._continues(runs[-1], op):
                runs[-1].append(op)
            else:
                runs.append([op])
        for run in runs:
            self._wrap(run)
        while conflict := next(self._conflicts(), None):
            self.merge(*conflict)

    def _statements(self) -> list[Operation]:
        """The ops of the block that are neither declarations nor invariants."""
        declarations = (*views.BUFFER_OPS, ops.FIFO.name)
        body = views.operations(self.block)
        return [op for op in body if op.name not in declarations and op not in self._invariants]

    def _is_invariant(self, op: Operation) -> bool:
        """Whether `op` declares, or gives a number that any process can work out for itself."""
        row = ops.OPS.get(op.name)
        if row is None or row.effect not in _REPEATABLE:
            return False
        if row is ops.LOAD and not extents.is_read(op):
            buffer = views.Access(op).buffer
            is_scalar_argument = not buffer.shape and buffer.kind is BufferKind.PARAMETER
            if not is_scalar_argument or self._writes(self.root, buffer.value):
                return False
        sources = (views.definition(operand) for operand in op.operands)
        has_invariant_operands = all(
            source is None or source.block != self.block or source in self._invariants
            for source in sources
        )
        return has_invariant_operands and not can_fault(op)

    def _continues(self, run: list[Operation], op: Operation) -> bool:
        """Whether `op` joins the process `run`: that has no loop yet, or `op` finishes its work."""
        if op.name == views.STAGE_OP:
            return False
        if any(is_within(link.consumer, part) for link in self.links for part in (op, *run)):
            return False
        if not any(views.walk(part, *LOOP_OPS, views.STAGE_OP) for part in run):
            return True
        written = {store.buffer for store in Nest.of(op).writes()}
        return any(store.buffer in written for part in run for store in Nest.of(part).writes())

    def _wrap(self, run: Sequence[Operation]) -> None:
        """Make one stage of `run`, named after its first stage or loop."""
        if len(run) == 1 and run[0].name == views.STAGE_OP:
            return
        named = [op for part in run for op in views.walk(part, views.STAGE_OP, *LOOP_OPS)]
        stem = views.name_of(named[0]) if named else "statements"
        if self.is_loop and not (named and named[0].name == views.STAGE_OP):
            stem = f"{self.host}.{stem.partition('.')[0]}"
        process = Builder.before(run[0]).stage(self.names.claim(stem))
        for op in run:
            op.move_before(views.terminator(views.blocks(process)[0]))

    def _conflicts(self) -> Iterator[tuple[list[Operation], str]]:
        """Each group of processes that cannot run at once, with a phrase for what they share."""
        for value in self._shared():
            users = self.processes_using(value)
            home = self.statement_of(views.owner(value)) if views.definition(value) else None
            if home is not None and home.name == views.STAGE_OP:
                yield [home, users[-1]], "a value"
            elif len(users) > 1 and views.is_stream(value) and not PacketFifo.on(value):
                yield users, f"the stream `{views.name_of(value)}`"
            elif len(users) > 1 and views.is_buffer(value) and OffChip.on(value):
                yield users, f"the port of `{views.name_of(value)}`, which is in DRAM"
        users_of_state: dict[Buffer, list[Operation]] = {}
        for process in self.processes:  # a function that they call may keep state too
            for buffer in dict.fromkeys(access.buffer for access in Nest.of(process).accesses):
                if buffer.kind is BufferKind.STATE:
                    users_of_state.setdefault(buffer, []).append(process)
        for buffer, users in users_of_state.items():
            if len(users) > 1:
                yield users, f"the state `{buffer.name}`"

    def _shared(self) -> list[Value]:
        """The values that some process takes from outside itself, in the order of first use."""
        shared: dict[Value, None] = {}
        for process in self.processes:
            inside = dict.fromkeys(views.walk(process))
            for op in inside:
                for value in op.operands:
                    if views.owner(value) not in inside:
                        shared[value] = None
        return list(shared)

    @staticmethod
    def _writes(op: Operation, buffer: Value) -> bool:
        return bool(Nest.of(op).writes(Buffer(buffer)))
