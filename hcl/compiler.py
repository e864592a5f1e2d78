"""`lower` and `build`: from a schedule to something that runs, or to C++."""

from __future__ import annotations

import numbers
import os
from collections.abc import Sequence
from typing import Any

from hcl.backends import cpu, vitis
from hcl.backends.host.function import BuiltFunction
from hcl.backends.vitis import csim
from hcl.backends.vitis.platform import Platform
from hcl.deploy import Options, deploy, design_of
from hcl.dialect import ops, views
from hcl.dialect.errors import APIError, TargetError
from hcl.dialect.highlight import Cpp
from hcl.dialect.limits import MAX_GRID_WORDS
from hcl.dialect.module import Module
from hcl.passes.analysis.certain import check_faults
from hcl.passes.lowering import pipeline
from hcl.passes.ports.placement import has_interfaces
from hcl.schedule import Schedule

_TARGETS = ("vhls", "csim", "vhls_csim")


def lower(
    schedule: Schedule,
    name: str = "top",
    binds: object = None,
    simple_mode: bool = False,
    kernel_only: bool = False,
    stmt: object = None,
    *,
    integer: bool = False,
) -> Module:
    """The module that the back ends start from. It prints as MLIR, and the schedule is unchanged.

    With `integer=True` it has been through fixed-to-integer. The other arguments are HeteroCL's,
    and have no effect there or here.
    """
    if not isinstance(schedule, Schedule):
        raise APIError(
            f"expected a schedule, not {type(schedule).__name__}",
            hint="make one with hcl.create_schedule(inputs, kernel)",
        )
    lowered = pipeline.lower(schedule.module)
    return pipeline.to_integer(lowered) if integer else lowered


def build(
    schedule: Schedule,
    target: object = None,
    stmt: object = None,
    top: object = None,
    *,
    threads: int | None = None,
    integer: bool = False,
    project: str | os.PathLike[str] | None = None,
    clock_mhz: float | None = None,
    vectors: Sequence[Sequence[object]] | None = None,
) -> Any:
    """Compile a schedule, which stays as it is.

    | `target` | Result |
    |---|---|
    | None | The simulator, a function that may use up to `threads` threads |
    | `"vhls"` | Vitis HLS C++, as a string |
    | `"csim"` | That C++, compiled with g++ against AMD's headers, called as the simulator is |
    | A `Platform` | A `Project`, written to the folder `project`; in debug mode, its C++ |

    With `integer=True` the C++ is in `ap_int`, as fixed-to-integer leaves it, not in `ap_fixed`.

    A project runs at `clock_mhz`, 100 by default. `vectors` lists the inputs of each call that its
    test bench makes. `top` lists outlined functions, to build a project of each.
    """
    options = Options(top, project, clock_mhz, vectors)
    if stmt is not None:
        raise APIError("hcl builds a schedule, and takes no `stmt`")
    if isinstance(target, Platform):
        if threads is not None:
            raise APIError("`threads` is an option of the simulator, not of a platform")
        lowered = _checked(schedule, integer=False)
        return deploy(schedule.module, lowered, target, options, integer=integer)
    for name, value in vars(options).items():
        if value is not None:
            raise APIError(f"`{name}` applies only when building for a platform")
    if target is None:
        if threads is not None and not (isinstance(threads, numbers.Integral) and threads > 0):
            raise APIError(f"`threads` must be an integer, 1 or more, not {threads!r}")
        return cpu.compile_module(_simulated(schedule), threads=threads, cached=True)
    if not isinstance(target, str) or target not in _TARGETS:
        known = target == "ihls"
        raise TargetError(
            "hcl does not build for Intel's tools" if known else f"unknown target {target!r}",
            hint='use None for the simulator, "vhls" for Vitis HLS C++, "csim" to run that C++, '
            "or a board such as hcl.Platform.pynq_z2",
        )
    if threads is not None:
        raise APIError(f"`threads` is an option of the simulator, not of {target!r}")
    lowered = _checked(schedule, integer=integer)
    if not has_interfaces(schedule.module):
        return Cpp(vitis.emit(lowered)) if target == "vhls" else csim.compile_module(lowered)
    design = design_of(schedule.module, integer=integer)
    return Cpp(design.kernel_source()) if target == "vhls" else csim.compile_module(design.program)


def build_as_lowered(schedule: Schedule) -> BuiltFunction:
    """The simulator of `lower`'s own module: slower than `build`'s if it has systolic grids."""
    module = _checked(schedule, integer=True)
    words = sum(views.Stream(op.result).words for op in views.walk(module.op, ops.FIFO.name))
    if words > MAX_GRID_WORDS and pipeline.has_grids(schedule.module):
        raise APIError(
            f"cannot simulate the systolic grids: {words} words would pass through FIFOs, "
            f"and the limit is {MAX_GRID_WORDS}",
            hint='use `target="csim"`, or the same schedule on a smaller problem',
        )
    return cpu.compile_module(module, cached=True)


def _simulated(schedule: Schedule) -> Module:
    """A grid would move each operand through memory once for each element, for the same bits."""
    lowered = lower(schedule)
    module = pipeline.to_integer(pipeline.lower_without_grids(schedule.module) or lowered)
    check_faults(module)
    return module


def _checked(schedule: Schedule, *, integer: bool) -> Module:
    module = lower(schedule, integer=integer)
    check_faults(module)
    return module
