"""Dataflow in a loop: each process may be at an iteration of its own."""

from __future__ import annotations

from collections.abc import Iterable

from hcl.dialect import rewrite, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.directives import Dataflow, Pipeline, Unroll
from hcl.dialect.errors import Note, ScheduleError
from hcl.dialect.rewrite import Copier
from hcl.dialect.views import Buffer, BufferKind, Loop, Operation
from hcl.passes.analysis.dependences import carried_dependences
from hcl.passes.analysis.nest import Nest
from hcl.passes.analysis.scope import Level
from hcl.passes.lowering.dataflow.processes import Region


def prove_overlap(region: Region) -> None:
    """Refuse the loop unless no process needs another's work of an earlier iteration.

    A process runs its own iterations in order, so it may carry anything from one to the next.
    """
    _require_plain(Loop(region.root))
    outer = [b for b in region.buffers() if not region.declares(b)]
    outer = [b for b in outer if b.kind is not BufferKind.CONSTANT]
    nest = Nest.of(region.root)
    for buffer in outer:
        if (
            buffer.shape
            and not nest.writes(buffer)
            and len(users := region.users(buffer.value)) > 1
        ):
            region.merge(users, f"the one port of `{buffer.name}`")
    for buffer in outer:
        if nest.writes(buffer) and len(region.users(buffer.value)) > 1:
            _require_read_first(region, buffer)
    if len(region.processes) < 2:
        raise _refusal(
            region.root,
            "its body is one process, so nothing would overlap",
            "load tiles there with `compute_at`, and store them with `buffer_at`",
        )


def _require_plain(loop: Loop) -> None:
    for leaving in Level.of(loop.op).breaks:
        notes = [Note("it is left here", views.line_of(leaving))]
        raise _refusal(loop.op, "`hcl.break_` leaves it", "use `hcl.if_` within a stage", notes)
    if Unroll.on(loop.op) or any(map(Pipeline.on, (loop.op, *views.ancestors(loop.op)))):
        reason = "it is unrolled, pipelined, or within a pipeline"
        raise _refusal(loop.op, reason, "pipeline the loops within it instead")


def _require_read_first(region: Region, buffer: Buffer) -> None:
    """One process may read what a later one overwrites, once it is done with that iteration."""
    for dependence in carried_dependences(region.root, through=buffer):
        if region.statement_of(dependence.source.site) != region.statement_of(dependence.sink.site):
            raise _refusal(
                region.root,
                f"its iterations must keep the order of {dependence.subject}",
                "choose a loop that works on separate tiles, or make the tensor within it",
                dependence.notes(),
            )
    first, *later = region.users(buffer.value)
    is_read_first = not Nest.of(first).writes(buffer) and not Nest.of(later[0]).reads(buffer)
    if len(later) > 1 or not is_read_first or later[0] not in _waiting_for(region, first):
        raise _refusal(
            region.root,
            f"several of its processes use `{buffer.name}`, which outlives an iteration",
            "work on a tile of it, with `buffer_at` or a tensor that is made within the loop",
            [Note("it is used here", views.line_of(each)) for each in (first, *later)],
        )


def _waiting_for(region: Region, first: Operation) -> list[Operation]:
    """The processes that ping-pong buffers keep from starting until `first` has finished."""
    streamed = [link.tensor for link in region.links if link.route.kind == "fifo"]
    channels = [b for b in region.buffers() if region.declares(b) and b.value not in streamed]
    waiting = [first]
    for process in waiting:
        for buffer in channels:
            writer, *others = region.users(buffer.value)
            if writer == process and Nest.of(writer).writes(buffer):
                for other in others:
                    nest = Nest.of(other)
                    waiting += [other] * (bool(nest.reads(buffer)) and other not in waiting)
                    if nest.writes(buffer):
                        break
    return waiting


def count_from_zero(loop: Loop) -> None:
    """Give `loop` the bounds that Vitis HLS takes for dataflow, or refuse it."""
    end, *others = loop.upper
    if (
        loop.lower == (Affine(0),)
        and not others
        and (end.is_constant or end.as_variable() is not None)
    ):
        return
    if loop.trip_count is None or len(loop.lower) > 1:
        raise _refusal(
            loop.op,
            "Vitis HLS needs it to count from 0 to a constant or an argument",
            "choose a loop of constant length, such as the outer one of a `split`",
        )
    builder = Builder.before(loop.op)
    counted = builder.loop(loop.name, 0, loop.trip_count, views.hcl_attributes(loop.op))
    copier = Copier(builder, {loop.counter: Affine.variable(counted.counter) + loop.lower[0]})
    copier.copy_block(loop.body, counted.body)
    rewrite.erase(loop.op)


def _refusal(loop: Operation, reason: str, hint: str, notes: Iterable[Note] = ()) -> ScheduleError:
    mark = Dataflow.on(loop)
    message = f"cannot overlap the iterations of `{views.name_of(loop)}`: {reason}"
    return ScheduleError(message, mark.line if mark else None, hint=hint, notes=notes)
