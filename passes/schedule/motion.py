"""Moving whole statements within their block, so that some stages come to follow each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hcl.dialect import ops, views
from hcl.dialect.errors import Note
from hcl.dialect.limits import MAX_NESTING
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis.dependences import Dependence, dependences
from hcl.passes.analysis.nest import Event, Nest, loop_depth
from hcl.passes.analysis.scope import LOOP_OPS, loop_left_by
from hcl.passes.transform.draft import Draft, names_within


def is_within(op: Operation, root: Operation) -> bool:
    """Whether `op` is `root`, or stands inside it."""
    return op == root or root in views.ancestors(op)


def beside(op: Operation, other: Operation) -> Operation | None:
    """`op`, or the op around it, that stands in the block of `other`."""
    return views.holder_in(other.block, op)


def joined(nests: Sequence[Nest]) -> Nest:
    """The nest of several statements of one block, given in their order."""
    events: list[Event] = []
    for nest in nests:
        start = len(events)
        events += [replace(event, position=start + event.position) for event in nest.events]
    loops = tuple(loop for nest in nests for loop in nest.loops)
    return Nest(nests[0].root, nests[0].scope, loops, tuple(events))


def dependences_between(first: Nest, second: Nest) -> Iterator[Dependence]:
    """What keeps the statement `second` after `first`, in one run of their block."""
    border = len(first.events)
    return dependences(
        joined([first, second]), lambda source, sink: source.position < border <= sink.position
    )


def require_own_breaks(draft: Draft, site: Operation, hint: str) -> None:
    """Refuse to move a stage, or a loop's body, away from a loop that it leaves."""
    for leaving in views.walk(site, ops.BREAK.name):
        if site not in views.ancestors(loop_left_by(leaving)):
            reason = "a `break` leaves a loop that is around it"
            note = Note("the loop is left here", views.line_of(leaving))
            raise draft.refuse(views.name_of(site), reason, hint, [note])


def require_room(draft: Draft, stage: Operation, depth: int) -> None:
    """Refuse to put the loops of `stage` within `depth` others, if that nests them too deeply."""
    own = max(map(loop_depth, views.walk(stage, *LOOP_OPS)), default=0) - loop_depth(stage)
    if depth + own >= MAX_NESTING:
        raise draft.refuse(views.name_of(stage), f"loops may be nested at most {MAX_NESTING} deep")


def rename_copy(draft: Draft, copy: Operation) -> None:
    """Give new names to the loops, stages and buffers of a second copy of something."""
    for op in names_within(copy):
        views.set_attributes(op, {views.NAME: draft.names.claim(views.name_of(op))})


@dataclass(frozen=True)
class _Statement:
    """One op of a block, with enough to tell quickly that another has nothing to do with it."""

    nest: Nest
    touched: set[Buffer]
    written: set[Buffer]

    @staticmethod
    def of(op: Operation) -> _Statement:
        nest = Nest.of(op)
        touched = {access.buffer for access in nest.accesses}
        return _Statement(nest, touched, {store.buffer for store in nest.writes()})

    def may_conflict(self, other: _Statement) -> bool:
        """Whether either statement writes what the other touches, or has an effect."""
        shares = self.written & other.touched or self.touched & other.written
        return bool(shares or self.nest.effects or other.nest.effects)

    def feeds(self, later: _Statement) -> bool:
        """Whether `later` uses a result of this statement."""
        users = (user for result in self.nest.root.results for user in views.users(result))
        return any(is_within(user, later.nest.root) for user in users)

    def binds(self, later: _Statement) -> bool:
        """Whether `later` may have to stay after this."""
        if self.feeds(later):
            return True
        if self.nest.effects or later.nest.effects:
            return any(dependences_between(self.nest, later.nest))
        return self.may_conflict(later)


def gather(draft: Draft, subject: str, members: Sequence[Operation], hint: str) -> list[Operation]:
    """Make ops of one block follow each other, and give them in their order.

    What stands between them goes before the first if it can, and otherwise after the last.
    `hint` says what to do about a stage that can do neither.
    """
    block = views.operations(members[0].block)
    places = sorted(map(block.index, members))
    ordered = [block[place] for place in places]
    stretch = block[places[0] : places[-1] + 1]
    if len(stretch) <= len(ordered):  # nothing stands between them
        return ordered
    passed: list[_Statement] = []  # the members so far
    deferred: list[_Statement] = []  # what must go after the last member
    for op in stretch:
        if op.name in views.BUFFER_OPS:
            op.move_before(ordered[0])
            continue
        statement = _Statement.of(op)
        if op in ordered:
            for earlier in reversed(deferred):
                _require_independent(draft, subject, earlier, statement, hint)
            passed.append(statement)
        elif any(earlier.binds(statement) for earlier in (*reversed(deferred), *passed)):
            deferred.append(statement)
        else:
            op.move_before(ordered[0])
    for statement in reversed(deferred):
        statement.nest.root.move_after(ordered[-1])
    return ordered


def _require_independent(
    draft: Draft, subject: str, other: _Statement, member: _Statement, hint: str
) -> None:
    """Refuse if `other`, which must follow an earlier member, must also precede `member`."""
    op = other.nest.root
    what = f"`{views.name_of(op)}`" if op.name == views.STAGE_OP else "another statement"
    reason = f"{what} must run between the stages"
    hint = hint if op.name == views.STAGE_OP else "write that statement before or after the stages"
    if other.feeds(member):
        raise draft.refuse(subject, reason, hint, [Note("it is here", views.line_of(op))])
    if other.may_conflict(member):
        for dependence in dependences_between(other.nest, member.nest):
            reason += f", to keep the order of {dependence.subject}"
            raise draft.refuse(subject, reason, hint, dependence.notes())
