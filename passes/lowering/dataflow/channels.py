"""Joining processes: each version of a tensor reaches each reader by a channel of its own."""

from __future__ import annotations

import math
from dataclasses import dataclass

from hcl.dialect import rewrite, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.directives import PingPong, Route, Storage
from hcl.dialect.encoding import Value
from hcl.dialect.errors import Note, ScheduleError
from hcl.dialect.source import SourceLine
from hcl.dialect.types import StreamType, number
from hcl.dialect.views import Access, Buffer, BufferKind, Operation
from hcl.passes.analysis.conditions import TRUE
from hcl.passes.analysis.nest import Nest
from hcl.passes.analysis.sequences import Flaw, Mismatch
from hcl.passes.lowering.dataflow import taps, versions
from hcl.passes.lowering.dataflow.processes import Region, redirect, refusal
from hcl.passes.lowering.dataflow.taps import Tap, Untappable
from hcl.passes.lowering.dataflow.versions import Version

_LEAST_DEPTH = 2  # lets both ends of a FIFO move a word in each cycle
_RAMS = (Storage("bram"), Storage("uram"), Storage("lutram"))  # what a FIFO can be made of
_PING_PONG = 'pass `kind="pingpong"`'

# What is wrong, over the elements at stake, and a way forward besides a ping-pong buffer.
_FLAWS = {
    Flaw.OUTSIDE: ("{0} is out of bounds", "guard the access"),
    Flaw.REPEATED: ("{0} is read more than once", "keep it in a buffer with `reuse_at`"),
    Flaw.UNREAD: ("{0} is written and never read", "compute only the elements that are read"),
    Flaw.UNWRITTEN: ("{0} is read and never written", "write each element that is read"),
    Flaw.SWAPPED: ("{0} is written before {1}, and read after it", "`reorder` the loops to match"),
}


@dataclass(frozen=True)
class _Reader:
    """A process that takes a version from a FIFO."""

    process: Operation
    route: Route
    taps: list[Tap]


def connect(region: Region, tensor: Buffer) -> None:
    """Leave `tensor`, and all that takes its place, with one writing and one reading process."""
    links = [link for link in region.links if link.tensor == tensor.value]
    routes = [(region.statement_of(link.consumer), link.route) for link in links]
    users = [op for op in region.users(tensor.value) if op.name == views.STAGE_OP]
    is_given = tensor.kind is not BufferKind.LOCAL
    is_copied = tensor.kind is BufferKind.CONSTANT or (is_given and not tensor.shape)
    if not routes and (len(users) < 2 or (is_copied and not Nest.of(region.root).writes(tensor))):
        return
    for _, route in routes if tensor.kind is BufferKind.STATE else ():
        raise refusal(route, "it is state", "copy it with `hcl.compute`, and pass on the copy")
    streamed = [process for process, route in routes if route.kind == "fifo"]
    outside, *written = found = versions.split(region, tensor, streamed)
    _require_sources(region, tensor, found, routes)
    if not is_given and not outside.readers:
        views.set_attributes(written[0].buffer, {views.NAME: tensor.name})
    reading = _distribute(region, tensor, outside, routes, None)
    is_result = is_given and bool(written)
    must_wait = is_result and reading is not None and reading != written[-1].writer
    for version in written:
        sink = tensor.value if is_result and version is written[-1] else None
        if sink is not None and must_wait:
            version.readers.append(_write_back(region, tensor, version, reading))
        _distribute(region, tensor, version, routes, None if must_wait else sink)


def _require_sources(
    region: Region, tensor: Buffer, found: list[Version], routes: list[tuple[Operation, Route]]
) -> None:
    """Refuse a route whose stage gets no version from elsewhere, or not the one that was named."""
    for process, route in routes:
        version = next((each for each in found if process in each.readers), None)
        if version is None or (version.writer is None and tensor.kind is BufferKind.LOCAL):
            reason = "no stage that can run beside it computes what it reads"
            raise refusal(route, reason, "drop the `to`, or the `compute_at` that joined the two")
        stages = [] if version.writer is None else views.walk(version.writer, views.STAGE_OP)
        if route.after is not None and route.after not in map(views.name_of, stages):
            source = views.name_of(stages[0]) if stages else "the caller"
            reason = f"it reads what `{source}` leaves there, not what `{route.after}` does"
            raise refusal(route, reason, f"pass `{route.tensor}` itself")


def _write_back(region: Region, tensor: Buffer, last: Version, reading: Operation) -> Operation:
    """A process that stores `last` in an argument, once `reading` is done with the old contents."""
    bit = number(False, 1)
    name = region.names.claim(f"{tensor.name}_is_read")
    token = Builder.at_start(region.block).fifo(name, StreamType(bit), depth=_LEAST_DEPTH, words=1)
    builder = Builder.at_end(views.blocks(reading)[0])
    builder.push(token, [builder.constant(1, bit)])
    builder = Builder.at_end(region.block)
    with region.adding(f"store_{tensor.name}", builder) as process:
        builder.pop(token)
        taps.copy(builder, last.buffer, [tensor.value])
    return process


def _distribute(
    region: Region,
    tensor: Buffer,
    version: Version,
    routes: list[tuple[Operation, Route]],
    sink: Value | None,
) -> Operation | None:
    """Bring `version` to its readers, and to `sink`. Gives the process that reads its buffer."""
    source, writer = Buffer(version.buffer), version.writer
    asked = [pair for pair in routes if pair[0] in version.readers]
    asked = [pair for n, pair in enumerate(asked) if pair[0] not in [p for p, _ in asked[:n]]]
    streaming = [_reader(source, *pair) for pair in asked if pair[1].kind == "fifo"]
    others = [op for op in version.readers if op not in [each.process for each in streaming]]
    versions.send(version, streaming[0].taps if streaming and not others and sink is None else None)
    if not version.readers:
        if sink is not None:
            version.buffer.replace_all_uses_with(sink)
        return None
    is_direct = len(version.readers) == 1 and sink is None and (writer is not None or not asked)
    if is_direct and others:
        if writer is not None:
            PingPong().put_on(source.value)
        return others[0]

    pushes = [] if writer is None or not streaming else _pushes(source, writer)
    order = taps.order_of(source, pushes if writer or not streaming else streaming[0].taps)
    for reader in streaming:
        if (mismatch := order.mismatch(taps.order_of(source, reader.taps))) is not None:
            raise _mismatched(reader.route, mismatch, reader.taps, order.visits[0].line)

    def fifo(name: str, route: Route | None) -> Value:
        """The one that `route` asks for, or the short one from the writer to a copy stage."""
        words = math.prod(source.shape)
        depth = _LEAST_DEPTH if route is None else route.depth or max(words, 1)
        builder, word = Builder.at_start(region.block), StreamType(source.element)
        stream = builder.fifo(name, word, depth=depth, words=words)
        if route is not None and tensor.kind is BufferKind.LOCAL:
            Storage.set_all(
                stream, [each for each in Storage.all_on(tensor.value) if each in _RAMS]
            )
        return stream

    def branch(process: Operation) -> str:
        return region.names.claim(f"{tensor.name}_to_{views.name_of(process)}")

    trunk = None
    if pushes:
        trunk = fifo(source.name, streaming[0].route if is_direct else None)
    elif writer is not None:
        PingPong().put_on(source.value)
    copier, fifos = None, [trunk]
    if not is_direct:
        fifos = [fifo(branch(each.process), each.route) for each in streaming]
        arrays = [versions.like(Builder.at_start(region.block), branch(p), tensor) for p in others]
        for process, array in zip(others, arrays, strict=True):
            PingPong().put_on(array)
            redirect(source.value, process, array)
        arrays += [] if sink is None else [sink]
        builder = Builder.after(writer) if writer else Builder.before(version.readers[0])
        builder.location = (writer or tensor.value).location

        def forward(indices: list[Affine]) -> None:
            word = [builder.load(source.value, indices)] if trunk is None else builder.pop(trunk)
            for each in fifos:
                builder.push(each, word)
            for array in () if trunk is None else arrays:
                builder.store(word[0], array, indices)

        with region.adding(f"copy_{tensor.name}", builder) as copier:
            if arrays and trunk is None:
                taps.copy(builder, source.value, arrays)
            taps.replay(builder, order.visits, forward)
    for tap in pushes:
        Builder.before(tap.first).push(trunk, [Access(tap.first).value])
        rewrite.erase(tap.first)
    for reader, stream in zip(streaming, fifos, strict=True):
        _pop(reader.taps, stream)
    return copier


def _reader(source: Buffer, process: Operation, route: Route) -> _Reader:
    try:
        found = taps.taps_of(process, Nest.of(process).reads(source))
    except Untappable as cause:
        notes = [Note("it is read here", cause.line)]
        raise refusal(route, str(cause), f"{_PING_PONG}, which allows any order", notes) from None
    if (flaw := taps.order_of(source, found).flaw()) is not None:
        raise _mismatched(route, flaw, found)
    return _Reader(process, route, found)


def _pushes(source: Buffer, writer: Operation) -> list[Tap]:
    """The stores of a version, which `versions` has left one for each element."""
    return taps.taps_of(writer, Nest.of(writer).writes(source))


def _pop(found: list[Tap], stream: Value) -> None:
    element = views.Stream(stream).type.element
    values = []
    for tap in found:
        builder = Builder.before(tap.first)
        if tap.guard == TRUE:
            values += builder.pop(stream)
            continue
        choice = builder.branch(taps.test_of(builder, tap.guard), [element])
        taken, skipped = views.blocks(choice)
        builder.finish(taken, Builder.at_end(taken).pop(stream))
        builder.finish(skipped, [Builder.at_end(skipped).constant(0, element)])
        values.append(choice.result)
    for tap, value in zip(found, values, strict=True):
        for load in tap.accesses:
            rewrite.replace(load, value)


def _mismatched(
    route: Route, mismatch: Mismatch, reads: list[Tap], written: SourceLine | None = None
) -> ScheduleError:
    text, advice = _FLAWS[mismatch.flaw]
    named = [f"`{route.tensor}{list(element) if element else ''}`" for element in mismatch.elements]
    reason = text.format(*named) if named else "its accesses are too intricate to prove in order"
    notes = [Note("the elements come from here", written)] * (written is not None)
    notes.append(Note("they are read here" if written else "it is read here", reads[0].visit.line))
    return refusal(route, reason, f"{advice}, or {_PING_PONG}", notes)
