"""The estimate of a whole kernel, with its ports."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from hcl.backends.vitis.boards import Board
from hcl.backends.vitis.estimate.control import Walk
from hcl.backends.vitis.estimate.memories import Kind, Memory
from hcl.backends.vitis.estimate.operators import Cost, Technology
from hcl.backends.vitis.estimate.result import Estimate
from hcl.backends.vitis.estimate.timing import Area
from hcl.dialect.directives import PortMode
from hcl.dialect.module import Module

_CONTROL_PORT, _CONTROL_REGISTER = Cost(lut=40, ff=36), Cost(lut=64, ff=64)
_AXI_ADAPTER = Cost(lut=900, ff=750)
_AXI_BLOCK_BITS = 36  # an adapter has a buffer of such blocks for each direction


def estimate_kernel(
    kernel: Module,
    board: Board,
    period: float,
    *,
    modes: Sequence[PortMode],
    stages: Collection[str] = (),
    notes: Sequence[str] = (),
) -> Estimate:
    """`kernel` is lowered and in integer form, with a port of each of the `modes`.

    `period` is in nanoseconds. `stages` names those that the schedule has: one that lowering made
    within them counts as a part of them.
    """
    arguments = list(map(Memory.of, kernel.top.parameters))
    adapters = Area()
    adapters.add(_CONTROL_PORT, any(mode != "ram" for mode in modes))
    for argument, mode in zip(arguments, modes, strict=True):
        adapters.add(_CONTROL_REGISTER, mode in ("m_axi", "axilite"))
        if mode == "m_axi":
            argument.kind = Kind.AXI
            adapters.add(_AXI_ADAPTER)
            adapters.fixed["BRAM"] += 2 * -(-argument.bits // _AXI_BLOCK_BITS)
    walk = Walk(Technology(board.family, period), stages)
    timing = walk.run(kernel, arguments)
    timing.area.include(adapters)
    latency = timing.cycles - 1
    return Estimate(
        top=kernel.top.name,
        part=board.part,
        latency=latency.span,
        interval=timing.interval.span,
        loops=tuple(walk.loops),
        resources=timing.area.resources,
        available=dict(board.resources),
        clock_ns=round(walk.delay, 3),
        target_clock_ns=period,
        is_estimate=True,
        notes=(*(f"{each}." for each in walk.bottlenecks), *notes),
        usual_latency=latency.usual,
        usual_interval=timing.interval.usual,
        stages=walk.stages,
        bottlenecks=tuple(walk.bottlenecks),
        memories=walk.held,
    )


def mark_cycles(module: Module, board: Board, period: float) -> None:
    """Put `Cycles` on the ops of a lowered module in integer form, as they would be scheduled."""
    walk = Walk(Technology(board.family, period))
    walk.run(module, list(map(Memory.of, module.top.parameters)))
    for step, cycles in walk.timetable.items():
        cycles.put_on(step.op)
