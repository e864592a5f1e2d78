"""Streams as `hls::stream`, and their reads and writes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hcl.backends.vitis.emitter import pragmas
from hcl.backends.vitis.emitter.buffers import Variable
from hcl.backends.vitis.emitter.conversions import assigned
from hcl.backends.vitis.emitter.expression import Traits, spell, traits_of, variable
from hcl.dialect import rewrite
from hcl.dialect.directives import SideChannels
from hcl.dialect.encoding import Value
from hcl.dialect.views import Operation, Stream

if TYPE_CHECKING:
    from hcl.backends.vitis.emitter.function import FunctionPrinter

HEADER = "<hls_stream.h>"
AXI_HEADER = "<ap_axi_sdata.h>"


@dataclass(frozen=True)
class StreamVariable(Variable):
    """A stream in C++. It has no shape."""

    lanes: int = 1

    @property
    def word(self) -> str:
        element = spell(self.element)
        return element if self.lanes == 1 else f"hcl_word<{element}, {self.lanes}>"

    @property
    def declaration(self) -> str:
        return f"hls::stream<{self.word}> {self.name}"

    def parameter(self, is_written: bool) -> str:
        return f"hls::stream<{self.word}> &{self.name}"

    def places(self, word: str) -> list[str]:
        """Each element of the variable `word`."""
        return [word] if self.lanes == 1 else [f"{word}.lane[{n}]" for n in range(self.lanes)]

    def opening(self, word: str) -> list[str]:
        """The statements that make the variable `word`, before its elements are set."""
        return [f"{self.word} {word};"]


@dataclass(frozen=True)
class AxiStreamVariable(StreamVariable):
    """An AXI4-Stream with side channels. All the bytes of each word are valid."""

    @property
    def word(self) -> str:
        return f"ap_axiu<{self.element.bits}, {self.lanes - 2}, 0, 0>"

    def places(self, word: str) -> list[str]:
        return [f"{word}.{signal}" for signal in ("data", "last", "user")[: self.lanes]]

    def opening(self, word: str) -> list[str]:
        return [*super().opening(word), f"{word}.keep = -1;", f"{word}.strb = -1;"]


def introduce(printer: FunctionPrinter, value: Value) -> StreamVariable:
    """Name a stream, and provide for its type."""
    word = Stream(value).type
    kind = AxiStreamVariable if SideChannels.on(value) else StreamVariable
    stream = kind(printer.names.of(value), word.element, (), word.lanes)
    printer.variables[value] = stream
    defined_by = AXI_HEADER if kind is AxiStreamVariable else "hcl_word"
    needs = frozenset([HEADER, defined_by] if word.lanes > 1 else [HEADER])
    printer.unit.require(traits_of(word.element) | Traits(needs=needs), printer.op)
    return stream


def declare(printer: FunctionPrinter, op: Operation) -> None:
    stream = introduce(printer, op.result)
    lines = pragmas.for_fifo(op, stream.name, printer.unit.legacy)
    printer.scope.add(f'{stream.declaration}("{stream.name}");', *lines)


def push(printer: FunctionPrinter, op: Operation) -> None:
    stream, (_, *values) = _transferring(printer, op), op.operands
    texts = [printer.text_of(assigned(printer.value(each), stream.element)) for each in values]
    if stream.lanes > 1:
        word = printer.names.temporary("word")
        lanes = zip(stream.places(word), texts, strict=True)
        printer.scope.add(*stream.opening(word), *(f"{to} = {text};" for to, text in lanes))
        texts = [word]
    printer.scope.add(f"{stream.name}.write({texts[0]});")


def pop(printer: FunctionPrinter, op: Operation) -> None:
    stream = _transferring(printer, op)
    if not any(map(rewrite.is_used, op.results)):
        printer.scope.add(f"{stream.name}.read();")
        return
    word = printer.names.temporary(stream.name)
    printer.scope.add(f"const {stream.word} {word} = {stream.name}.read();")
    for result, place in zip(op.results, stream.places(word), strict=True):
        printer.values[result] = variable(place, stream.element)


def _transferring(printer: FunctionPrinter, op: Operation) -> StreamVariable:
    """The stream of a push or a pop, which is about to be printed."""
    printer.acts = True
    printer.scope.settle(written=())
    stream = printer.variables[op.operands[0]]
    assert isinstance(stream, StreamVariable)
    return stream
