"""Streams in the simulator: each is a buffer with room for all that passes through it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from hcl.backends.cpu.codegen.arena import WRITTEN_FIRST
from hcl.backends.cpu.codegen.plan import IN_BOUNDS
from hcl.dialect import ops, rewrite, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value, encode_attribute, encode_type
from hcl.dialect.module import Module
from hcl.dialect.ops import Failure, Predicate
from hcl.dialect.types import INDEX, BufferType, number
from hcl.dialect.views import Function, Operation, Stream
from hcl.passes.analysis.calls import CallGraph, calls_in
from hcl.passes.analysis.scope import Scope
from hcl.passes.analysis.sequences import numbering
from hcl.passes.transform.base import Pass

_COUNT = number(True, 64)
_CURSORS = BufferType((2,), _COUNT)
_PUSHED, _POPPED = range(2)


@dataclass(frozen=True)
class StreamsToBuffers(Pass):
    """Turn each stream into a buffer of its words, and counts of those pushed and popped.

    Processes then run one after another, so progress depends on no depth and no thread. A pop
    from an empty stream, or a word left over, stops the kernel. Leaves no stream in the module.
    """

    name: ClassVar[str] = "streams-to-buffers"

    def apply(self, module: Module) -> None:
        cursors: dict[Value, Value] = {}
        forks = _forks(module)
        for group in _groups(module):
            fifos = [stream for stream in group if views.definition(stream) is not None]
            word = Stream(group[0]).type
            room = max((Stream(fifo).words for fifo in fifos), default=0)
            for stream in group:
                queue = BufferType((room, word.lanes), word.element)
                stream.set_type(encode_type(queue, module.context))
                cursors[stream] = _declare(stream) if stream in fifos else _add_parameter(stream)
        alone = {s for s in cursors if views.definition(s) is None and len(views.users(s)) == 1}
        for op in views.walk(module.op, ops.PUSH.name, ops.POP.name):
            _transfer(op, cursors[op.operands[0]], op.operands[0] in alone)
        for call in calls_in(module.op):
            _pass_cursors(module, call, cursors)
        for fork in reversed(forks):
            fork.share_words()
        for fifo in views.walk(module.op, ops.FIFO.name):
            buffer = views.Buffer(fifo.result)
            words = Builder.before(fifo).alloc(buffer.name, buffer.type, {WRITTEN_FIRST: True})
            rewrite.replace(fifo, words)


@dataclass(frozen=True)
class _Fork:
    """A process that only copies each word of the FIFO `source` to the FIFOs `copies`."""

    name: str
    source: Value
    copies: dict[Value, Value]  # by the process's parameters

    def share_words(self) -> None:
        """Have the readers of the copies find their words in the source, by their own cursors."""
        for parameter, copy in self.copies.items():
            readers = [use for use in copy.uses if views.callee_name(use.owner) != self.name]
            is_passed = any(self.source in list(use.owner.operands) for use in readers)
            if copy.type == self.source.type and not is_passed:  # no call takes a buffer twice
                for store in views.users(parameter):
                    rewrite.erase(store)
                for call, position in [(use.owner, use.operand_number) for use in readers]:
                    call.operands[position] = self.source


def _forks(module: Module) -> list[_Fork]:
    graph = CallGraph(module)
    calls = (call for call in calls_in(module.op) if any(map(views.is_stream, call.operands)))
    only = (call for call in calls if len(graph.calls_to(views.callee_name(call))) == 1)
    return list(filter(None, (_fork_at(call, graph.callee(call)) for call in only)))


def _fork_at(call: Operation, process: Function) -> _Fork | None:
    pairs = zip(process.parameters, call.operands, strict=True)
    streams = {parameter: fifo for parameter, fifo in pairs if views.is_stream(fifo)}
    users = [user for parameter in streams for user in views.users(parameter)]
    pops = [op for op in users if op.name == ops.POP.name]
    if len(users) != len(streams) or len(pops) != 1 or views.walk(process.op, ops.BREAK.name):
        return None
    (pop,) = pops
    pushes = [op for op in users if op.name == ops.PUSH.name and op.block == pop.block]
    copied = (op.operands[0] for op in pushes if list(op.operands)[1:] == list(pop.results))
    copies = {parameter: streams[parameter] for parameter in copied}
    if len(copies) != len(streams) - 1 or not all(_is_channel(f, call) for f in streams.values()):
        return None
    return _Fork(process.name, streams[pop.operands[0]], copies)


def _is_channel(stream: Value, call: Operation) -> bool:
    """Whether `stream` is a FIFO that is declared beside `call`, and joins just two calls."""
    declaration = views.definition(stream)
    is_beside = declaration is not None and declaration.block == call.block
    return is_beside and [user.name for user in views.users(stream)] == [views.CALL_OP] * 2


def _groups(module: Module) -> list[list[Value]]:
    """The streams, with those together that calls tie to each other and so to one size."""
    parameters = (value for function in module.functions for value in function.parameters)
    streams = list(filter(views.is_stream, parameters))
    streams += [op.result for op in views.walk(module.op, ops.FIFO.name)]
    if not streams:
        return []
    calls = CallGraph(module)
    groups: list[list[Value]] = []
    grouped: set[Value] = set()
    for stream in streams:
        if stream not in grouped:
            groups.append(calls.aliases(stream))
            grouped.update(groups[-1])
    return groups


def _declare(fifo: Value) -> Value:
    """The cursors of a FIFO, which start at zero and must meet by the end of its block."""
    op = views.owner(fifo)
    name = views.name_of(fifo)
    builder = Builder.after(op)
    cursors = builder.alloc(f"{name}.cursors", _CURSORS)
    for side in (_PUSHED, _POPPED):
        builder.store(builder.constant(0, _COUNT), cursors, [side])
    with builder.inside(op.block):
        counts = (builder.load(cursors, [side]) for side in (_PUSHED, _POPPED))
        with builder.when(builder.compare(Predicate.NE, *counts)):
            builder.print([f"words are left over in the stream `{name}`"], Failure.ERROR)
    return cursors


def _add_parameter(stream: Value) -> Value:
    """The cursors of a stream parameter, as a further parameter."""
    function = Function(views.owner(stream))
    context = stream.context
    described = [*map(views.attributes, function.parameters), {views.NAME: "cursors"}]
    function.op.attributes["arg_attrs"] = encode_attribute(described, context)
    cursors = function.body.add_argument(encode_type(_CURSORS, context), stream.location)
    function.update_type()
    return cursors


def _transfer(op: Operation, cursors: Value, is_alone: bool) -> None:
    """Turn a push or a pop into stores or loads.

    One that `is_alone` on a parameter, and whose runs can be numbered, claims all its words as its
    function starts. Its loops then carry no cursor, and can be vectors.
    """
    builder = Builder.before(op)
    queue, *values = op.operands
    numbered = numbering(Scope.around(op)) if is_alone else None
    place, count = numbered or (Affine(), 1)
    claiming = Builder.at_start(Function(views.owner(queue)).body) if numbered else builder
    place += _claim(claiming, queue, cursors, _PUSHED if values else _POPPED, count)
    for lane, value in enumerate(values):
        builder.store(value, queue, [place, lane], {IN_BOUNDS: True})
    for lane, result in enumerate(op.results):
        result.replace_all_uses_with(builder.load(queue, [place, lane], {IN_BOUNDS: True}))
    rewrite.erase(op)


def _claim(builder: Builder, queue: Value, cursors: Value, side: int, count: int) -> Affine:
    """Move a cursor past `count` words, which must be there, and give the place of the first."""
    first = builder.load(cursors, [side])
    end = builder.apply(ops.ADD, [first, builder.constant(count, _COUNT)], _COUNT)
    if side == _POPPED:
        limit = builder.load(cursors, [_PUSHED])
        fault = "is read empty"
    else:
        limit = builder.constant(views.Buffer(queue).shape[0], _COUNT)
        fault = "gets too many words"
    with builder.when(builder.compare(Predicate.GT, end, limit)):
        builder.print([f"the stream `{views.name_of(queue)}` {fault}"], Failure.ERROR)
    builder.store(end, cursors, [side])
    return Affine.variable(builder.cast(first, INDEX))


def _pass_cursors(module: Module, call: Operation, cursors: dict[Value, Value]) -> None:
    """Give `call` the cursors of the streams that it passes, as further arguments."""
    callee = module.function(views.callee_name(call))
    arguments = list(call.operands)
    pairs = zip(callee.parameters, arguments, strict=False)
    added = {cursors[own]: cursors[argument] for own, argument in pairs if own in cursors}
    if added:
        arguments += [added[parameter] for parameter in callee.parameters[len(arguments) :]]
        longer = Builder.before(call).call(callee, arguments)
        for old, new in zip(call.results, longer.results, strict=True):
            old.replace_all_uses_with(new)
        rewrite.erase(call)
