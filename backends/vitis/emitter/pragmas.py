"""Directives as `#pragma HLS` lines: one row for each kind."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from hcl.backends.vitis.emitter.layout import Statement, pragma
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.directives import (
    Banking,
    Binding,
    Dataflow,
    Directive,
    Independent,
    PingPong,
    Pipeline,
    Storage,
    Unroll,
)
from hcl.dialect.extents import Profile
from hcl.dialect.interval import Interval
from hcl.dialect.module import TOP
from hcl.dialect.views import Buffer, BufferKind, Function, Loop, Operation, owner
from hcl.passes.lowering.extraction import OUTLINED


def _options(name: str, **options: object) -> str:
    """`name key=value flag ...`, without the options that are unset."""
    words = [key if value is True else f"{key}={value}" for key, value in options.items() if value]
    return " ".join([name, *words])


def _pipeline(directive: Pipeline, loop: Operation, arrays: Mapping[str, str]) -> str:
    return _options(
        "pipeline", II=directive.interval, rewind=directive.rewind, style=directive.style
    )


def _unroll(directive: Unroll, loop: Operation, arrays: Mapping[str, str]) -> str:
    return _options("unroll", factor=directive.factor)


def _independent(directive: Independent, loop: Operation, arrays: Mapping[str, str]) -> str | None:
    if directive.buffer not in arrays:
        return None
    return _options(
        "dependence", variable=arrays[directive.buffer], type="inter", dependent="false"
    )


def _dataflow(directive: Dataflow, loop: Operation, arrays: Mapping[str, str]) -> str:
    return "dataflow"


def _ping_pong(directive: PingPong, buffer: Buffer, name: str) -> str | None:
    if buffer.kind is BufferKind.PARAMETER:
        return None  # the caller declares the channel
    return _options("stream", variable=name, type="pipo", depth=directive.banks)


def _banking(directive: Banking, buffer: Buffer, name: str) -> str:
    factor = None if directive.kind == "complete" else directive.factor
    kind, dim = directive.kind, directive.dim
    return _options("array_partition", variable=name, type=kind, factor=factor, dim=dim)


def _storage(directive: Storage, buffer: Buffer, name: str) -> str | None:
    if directive.kind == "registers":
        return _options("array_partition", variable=name, type="complete", dim="0")
    is_rom = directive.kind == "rom" or buffer.kind is BufferKind.CONSTANT
    ports = "rom_2p" if is_rom else "ram_2p"
    if buffer.kind is not BufferKind.PARAMETER:
        memory = None if directive.kind == "rom" else directive.kind
        return _options("bind_storage", variable=name, type=ports, impl=memory)
    if Function(owner(buffer.value)).name != TOP:
        return None  # the caller declares the memory
    mode = "bram" if directive.kind == "bram" else "ap_memory"
    return _options("interface", mode=mode, port=name, storage_type=ports)


LOOP_RULES: dict[type[Directive], Callable[[Any, Operation, Mapping[str, str]], str | None]] = {
    Pipeline: _pipeline,
    Unroll: _unroll,
    Independent: _independent,
    Dataflow: _dataflow,
}
BUFFER_RULES: dict[type[Directive], Callable[[Any, Buffer, str], str | None]] = {
    Banking: _banking,
    Storage: _storage,
    PingPong: _ping_pong,
}


def for_loop(loop: Operation, arrays: Mapping[str, str]) -> list[Statement]:
    """The first lines of a loop's body. `arrays` has the C++ name of each array in scope."""
    texts = (rule(d, loop, arrays) for kind, rule in LOOP_RULES.items() for d in kind.all_on(loop))
    return [pragma(text) for text in texts if text]


def for_trips(loop: Loop, span_of: Callable[[Affine], Interval]) -> list[Statement]:
    """What reports are to assume of a loop whose length is not a constant."""
    lengths = [end - start for end in loop.upper for start in loop.lower]
    least = max(0, min(span_of(each).low for each in lengths))
    most = max(0, min(span_of(each).high for each in lengths))
    variables = variables_of(lengths)
    usual = {each: profile.opt for each in variables if (profile := Profile.on(each))}
    if not usual:
        return [pragma(f"loop_tripcount max={most}")] if most < 2**24 else []
    text = f"loop_tripcount min={least} max={most}"
    if len(usual) == len(variables):
        text += f" avg={max(0, min(each.substitute(usual).constant for each in lengths))}"
    return [pragma(text)]


def for_array(buffer: Buffer, name: str) -> list[Statement]:
    """The lines that follow an array's declaration."""
    rules = BUFFER_RULES.items()
    texts = (rule(d, buffer, name) for kind, rule in rules for d in kind.all_on(buffer.value))
    return [pragma(text) for text in texts if text]


def for_result(binding: Binding, name: str) -> Statement:
    """The line that follows the variable which a bound operation is assigned to."""
    latency = None if binding.latency is None else str(binding.latency)
    return pragma(
        _options("bind_op", variable=name, op=binding.op, impl=binding.impl, latency=latency)
    )


def for_function(function: Function) -> list[Statement]:
    marks = {OUTLINED: "inline off", Dataflow.key: "dataflow"}
    return [pragma(text) for mark, text in marks.items() if mark in function.op.attributes]
