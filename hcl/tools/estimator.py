"""`estimate`: what synthesis would report of a schedule, without the tools."""

from __future__ import annotations

from hcl.backends.vitis.boards import Board
from hcl.backends.vitis.design import reach_ports
from hcl.backends.vitis.estimate import Estimate, estimate_kernel
from hcl.backends.vitis.platform import Platform
from hcl.deploy import clock_of
from hcl.dialect import views
from hcl.dialect.directives import Extern, Interface
from hcl.dialect.errors import APIError
from hcl.dialect.views import Buffer
from hcl.passes.lowering import pipeline
from hcl.passes.ports.layout import ports_of
from hcl.passes.ports.placement import has_crossings, has_interfaces, split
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
    board, period = board_and_period(platform, clock_mhz)
    scheduled = schedule.module
    has_ports = has_crossings(scheduled) or has_interfaces(scheduled)
    lowered = pipeline.lower(split(scheduled).xcel if has_ports else scheduled)
    arguments = list(map(Buffer, lowered.top.parameters))
    plain = [each for each in arguments if Interface.on(each.value) is None]
    notes = []
    if names := [each.name for each in plain if each.shape]:
        notes.append(f"With no `s.interface`, these count as plain RAM ports: {listing(names)}.")
    for each in plain:
        Interface("ram").put_on(each.value)
    modes, kernel = [port.mode for port in ports_of(lowered)], lowered
    if len(plain) < len(arguments):
        check_ports(lowered)
        kernel, left_outside = reach_ports(lowered, board)
        notes += [
            f"There is no room for a copy of `{each.name}`, so each access goes off the chip, "
            "and may take far longer than this counts."
            for each in left_outside
        ]
    if externs := [each.name for f in kernel.functions for each in Extern.all_on(f.op)]:
        notes.append(f"These count as their models, not as their C++: {listing(externs)}.")
    literals = (op for op in views.walk(lowered.op) if views.FLOAT_LITERAL in op.attributes)
    if lines := dict.fromkeys(filter(None, map(views.line_of, literals))):
        places = ", ".join(each.place for each in lines)
        notes.append(f"A float literal costs floating-point hardware at {places}: `hcl.cast` it.")
    stages = set(map(views.name_of, views.walk(scheduled.op, views.STAGE_OP)))
    return estimate_kernel(
        pipeline.to_integer(kernel), board, period, modes=modes, stages=stages, notes=notes
    )


def board_and_period(platform: object, clock_mhz: float | None) -> tuple[Board, float]:
    """From a user's arguments. The period is in nanoseconds."""
    if not isinstance(platform, Platform):
        raise APIError(
            f"expected a platform, not {type(platform).__name__}",
            hint="pass a board, such as hcl.Platform.pynq_z2",
        )
    return platform.board, 1000 / clock_of(clock_mhz)
