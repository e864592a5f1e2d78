"""A kernel with its ports, and the program that calls it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from hcl.backends.vitis import capacity
from hcl.backends.vitis.boards import Board
from hcl.backends.vitis.emitter import Source, pragmas, translate
from hcl.backends.vitis.emitter.buffers import Variable
from hcl.backends.vitis.emitter.identifiers import legal
from hcl.backends.vitis.emitter.unit import Callee
from hcl.dialect import views
from hcl.dialect.directives import Binding, FreeRunning, Storage
from hcl.dialect.errors import PassWarning
from hcl.dialect.module import TOP, Module
from hcl.dialect.views import Buffer
from hcl.passes.lowering import pipeline
from hcl.passes.lowering.base import run_passes
from hcl.passes.lowering.independence import MarkIndependent
from hcl.passes.ports.host import link
from hcl.passes.ports.kernel import LowerPorts, Reach, can_do_without_copy, choose_reach
from hcl.passes.ports.layout import Port, ports_of
from hcl.passes.ports.placement import Parts
from hcl.passes.ports.rules import check_ports

# The kernel has C linkage, so under one of these names it would replace the system's function.
_SYSTEM_CALLS = frozenset(
    "accept access alarm bind brk close connect dup fcntl flock fork fstat ioctl kill link listen "  # noqa: SIM905
    "lseek mmap munmap nice open pause pipe poll read readv recv send sleep socket stat sync "
    "syscall truncate unlink usleep wait write writev".split()
)


@dataclass(frozen=True)
class Design:
    """`program` takes the schedule's arguments, and holds `kernel` as its function `callee`."""

    ports: tuple[Port, ...]
    is_free_running: bool
    has_host_stages: bool
    kernel: Module
    program: Module
    callee: str

    @staticmethod
    def of(parts: Parts, board: Board | None = None, *, integer: bool = False) -> Design:
        """`parts.xcel` must be lowered. With a `board`, the kernel's memories must fit its part."""
        check_ports(parts.xcel)
        ports, kernel = ports_of(parts.xcel), _with_ports(parts.xcel, board)
        program, callee = link(parts, kernel, ports)
        if integer:
            kernel, program = pipeline.to_integer(kernel), pipeline.to_integer(program)
        is_free_running = FreeRunning.on(parts.xcel.top.op) is not None
        return Design(ports, is_free_running, parts.is_split, kernel, program, callee)

    def kernel_source(self, top: str = TOP, *, legacy: bool = False) -> Source:
        top = f"{top}_0" if legal(top) in _SYSTEM_CALLS else top
        if legacy and any(map(Binding.on, views.walk(self.kernel.op))):
            hint = 'configure the target with "vitis_hls"'
            PassWarning("Vivado HLS has no `bind_op`, so it chooses the cores", hint=hint).warn()
        interface = partial(_pragmas, self, legacy)
        source = translate(self.kernel, top=top, interface=interface, legacy=legacy)
        *inner, entry = source.functions
        return replace(source, functions=(*inner, f'extern "C" {entry}'))

    def host_source(self, kernel: Source) -> Source:
        """All of `program` but the kernel, which it calls by the prototype of `kernel`."""
        written = frozenset(n for n, port in enumerate(self.ports) if port.is_written)
        callee = Callee(kernel.top, written, acts=True, faults=False)
        return translate(self.program, top="run", external={self.callee: callee})

    def bundle(self, port: Port) -> str:
        """Each `m_axi` port has a bundle of its own, so that their bursts can overlap."""
        return f"gmem{[each for each in self.ports if each.mode == 'm_axi'].index(port)}"


def reach_ports(lowered: Module, board: Board | None) -> tuple[Module, list[Buffer]]:
    """Where copies would overfill the chip, the largest are given up and stay in memory."""
    buffers = list(map(Buffer, lowered.top.parameters))
    reaches = {buffer: choose_reach(lowered, buffer) for buffer in buffers}

    def with_reaches() -> Module:
        return run_passes(lowered, [LowerPorts(tuple(reaches.values())), MarkIndependent()])

    kernel = with_reaches()
    if board is None:
        return kernel, []
    optional = [
        buffer
        for buffer, reach in reaches.items()
        if reach is Reach.BUFFERED
        and Port.of(buffer).mode == "m_axi"
        and not Port.of(buffer).interface.is_buffered
        and _bits(buffer) > capacity.LUT_BANK_BITS
        and can_do_without_copy(lowered, buffer)
    ]
    optional.sort(key=_bits)
    given_up = []
    while optional and capacity.shortage(capacity.on_chip(kernel), board):
        given_up.append(optional.pop())
        reaches[given_up[-1]] = Reach.IN_PLACE
        kernel = with_reaches()
    return kernel, given_up


def _with_ports(lowered: Module, board: Board | None) -> Module:
    kernel, given_up = reach_ports(lowered, board)
    if board is None:
        return kernel
    capacity.check_fit(kernel, board)
    if given_up:
        names = ", ".join(f"`{buffer.name}`" for buffer in given_up)
        PassWarning(
            f"{board.part} has no room for a copy of {names}, so each access goes to "
            "off-chip memory, perhaps without bursts",
            hint="touch each element once and in order, as reuse_at arranges for a window",
        ).warn()
    return kernel


def _bits(buffer: Buffer) -> int:
    return Port.of(buffer).count * buffer.element.bits


def _pragmas(design: Design, legacy: bool, variables: Sequence[Variable]) -> list[str]:
    lines = []

    def add(mode: str, name: str, **options: object) -> None:
        lines.append(pragmas.interface(mode, name, legacy, **options))

    for port, variable, value in zip(
        design.ports, variables, design.kernel.top.parameters, strict=True
    ):
        name = variable.name
        if port.mode == "m_axi":
            bursts = {f"max_{way}_burst_length": port.interface.burst for way in ("read", "write")}
            bundle, depth = design.bundle(port), max(port.beats, 1)
            add("m_axi", name, offset="slave", bundle=bundle, depth=depth, **bursts)
        if port.mode in ("m_axi", "axilite"):
            add("s_axilite", name, bundle="control")
        elif port.mode == "axis":
            add("axis", name)
        elif variable.shape and views.attribute(value, Storage.key) is None:
            add("ap_memory", name)  # a storage directive prints its own
    if design.is_free_running:
        add("ap_ctrl_none", "return")
    elif all(port.mode == "ram" for port in design.ports):
        add("ap_ctrl_hs", "return")
    else:
        add("s_axilite", "return", bundle="control")
    return lines
