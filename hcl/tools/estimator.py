"""`estimate`: what synthesis would report of a schedule, without the tools."""

from __future__ import annotations

from hcl.backends.vitis.boards import Board
from hcl.backends.vitis.design import reach_ports
from hcl.backends.vitis.estimate import Estimate, estimate_kernel
from hcl.backends.vitis.platform import Platform
from hcl.deploy import clock_of
from hcl.dialect.directives import Interface
from hcl.dialect.errors import APIError
from hcl.dialect.module import Module
from hcl.dialect.views import Buffer
from hcl.passes.lowering import pipeline
from hcl.passes.ports.placement import has_crossings, split
from hcl.passes.ports.rules import check_ports
from hcl.passes.schedule.draft import listing
from hcl.schedule import Schedule


def estimate(schedule: Schedule, platform: Platform, clock_mhz: float = 100) -> Estimate:
    """The latency, the interval, the loops and the resources that Vitis HLS would about report.

    The result is a `Report`. It also has `stages`, `memories`, and the `bottlenecks` that keep
    pipelines from their targets. An argument with no `s.interface` counts as a plain RAM port.
    """
    if not isinstance(schedule, Schedule):
        raise APIError(
            f"expected a schedule, not {type(schedule).__name__}",
            hint="make one with hcl.create_schedule(inputs, kernel)",
        )
    if not isinstance(platform, Platform):
        raise APIError(
            f"expected a platform, not {type(platform).__name__}",
            hint="pass a board, such as hcl.Platform.pynq_z2",
        )
    board, period = platform.board, 1000 / clock_of(clock_mhz)
    kernel, plain = _kernel(schedule.module, board)
    note = f"With no `s.interface`, these count as plain RAM ports: {listing(plain)}."
    return estimate_kernel(kernel, board, period, [note] if plain else [])


def _kernel(scheduled: Module, board: Board) -> tuple[Module, list[str]]:
    """What runs on the accelerator, and those of its arrays that have no interface."""
    lowered = pipeline.lower(split(scheduled).xcel if has_crossings(scheduled) else scheduled)
    arguments = list(map(Buffer, lowered.top.parameters))
    plain = [each for each in arguments if Interface.on(each.value) is None]
    names = [each.name for each in plain if each.shape]
    if len(plain) < len(arguments):
        for each in plain:
            Interface("ram").put_on(each.value)
        check_ports(lowered)
        lowered, _ = reach_ports(lowered, board)
    return pipeline.to_integer(lowered), names
