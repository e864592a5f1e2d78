"""`build` for a platform: from a schedule to the folder of a project."""

from __future__ import annotations

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hcl.backends.vitis.boards import Board
from hcl.backends.vitis.design import Design
from hcl.backends.vitis.emitter.identifiers import Identifiers
from hcl.backends.vitis.platform import Platform
from hcl.backends.vitis.project import Project, Projects
from hcl.dialect import views
from hcl.dialect.directives import Pipeline
from hcl.dialect.errors import APIError, PassWarning, TargetError
from hcl.dialect.module import TOP, Module
from hcl.passes.lowering import pipeline
from hcl.passes.ports.alone import as_kernel, tensors_given
from hcl.passes.ports.layout import chosen_interface
from hcl.passes.ports.placement import Parts, split, stranded, tensors_of_top
from hcl.passes.schedule.draft import listing
from hcl.schedule.core import name_of
from hcl.tools import stimuli

_CLOCK_MHZ = (1, 1000)


@dataclass(frozen=True)
class Options:
    """The arguments of `build` that only a platform takes. None is the default of each."""

    top: object = None
    project: str | os.PathLike[str] | None = None
    clock_mhz: float | None = None
    vectors: Sequence[Sequence[object]] | None = None


def design_of(
    scheduled: Module, board: Board | None = None, *, place: bool = True, integer: bool = False
) -> Design:
    """The kernel of a schedule with its ports, and the program around it."""
    return Design.of(_lowered_parts(scheduled, place), board, integer=integer)


def deploy(
    scheduled: Module, lowered: Module, target: Platform, options: Options, *, integer: bool
) -> Project | Projects | str:
    """Write the project. `lowered` is the whole schedule, whose results the test bench expects."""
    board, steps, is_debug = target.board, target.tool.steps, target.tool.mode == "debug"
    folder, clock_mhz = _folder(options, target), clock_of(options.clock_mhz)

    def write(parts: Parts, whole: Module, platform: Platform, path: Path) -> Project:
        design = Design.of(parts, board, integer=integer)
        _warn_unless_pipelined(parts.xcel)
        reference = pipeline.to_integer(whole)
        if options.vectors is None:
            calls = stimuli.invented_calls(reference)
        else:
            calls = stimuli.given_calls(reference, options.vectors)
        return Project(design, reference, platform, path, clock_mhz, calls)

    if options.top is None:
        project = write(_lowered_parts(scheduled, place=not is_debug), lowered, target, folder)
        return project.src if is_debug else project
    if options.vectors is not None:
        raise APIError("`vectors` are arguments of the whole kernel, so they do not go with `top`")
    projects, stems = [], Identifiers()
    for name, function in _functions(lowered, options.top).items():
        own = target.using()
        own.tool = replace(target.tool, top=name)
        path = folder / f"{stems.claim(name)}.prj"
        projects.append(write(split(function, place=False), function, own, path))
    return Projects(projects, "|".join(steps) or "csyn")


def _lowered_parts(scheduled: Module, place: bool) -> Parts:
    parts = split(scheduled, place=place)
    for buffer in stranded(scheduled, parts) if place else ():
        PassWarning(f"`{buffer.name}` stays on one device, so its interface has no effect").warn()
    return replace(parts, xcel=pipeline.lower(parts.xcel))


def _functions(lowered: Module, handles: object) -> dict[str, Module]:
    """Each function that `top=` lists, as a module of its own."""
    known = {each.name: each for each in lowered.functions if each.name != TOP}
    listed = handles if isinstance(handles, list | tuple) else [handles]
    names = [name_of(each, "function") for each in listed]
    for name in names or [""]:
        if name not in known:
            raise TargetError(
                f"`top` lists functions that `outline` made, and {name!r} is not one",
                hint=f"choose from {listing(known)}" if known else "outline a stage first",
            )
        if known[name].results or any(map(views.is_stream, known[name].parameters)):
            raise TargetError(
                f"`{name}` returns a value or takes a FIFO, so it cannot be built alone",
                hint="build the whole schedule",
            )
    taken = {tensor for name in names for tensor in tensors_given(lowered, name)}
    for each in tensors_of_top(lowered):
        if each.name not in taken and chosen_interface(each):
            reason = f"no function in `top` takes `{each.name}`"
            PassWarning(f"{reason}, so its interface has no effect").warn()
    return {name: as_kernel(lowered, name) for name in names}


def _folder(options: Options, target: Platform) -> Path:
    given = options.project if options.project is not None else target.tool.project or "project"
    if not isinstance(given, str | os.PathLike) or not os.fspath(given):
        raise APIError(f"`project` is the path of a folder, not {given!r}")
    return Path(os.path.expanduser(given))


def clock_of(clock_mhz: float | None) -> float:
    given, (least, most) = 100 if clock_mhz is None else clock_mhz, _CLOCK_MHZ
    if not isinstance(given, numbers.Real) or isinstance(given, bool) or not least <= given <= most:
        raise APIError(f"`clock_mhz` must be a number from {least} to {most}, not {given!r}")
    return float(given)


def _warn_unless_pipelined(kernel: Module) -> None:
    loops = views.walk(kernel.op, *views.FOR_OPS, views.WHILE_OP)
    if loops and not any(map(Pipeline.on, loops)):
        PassWarning(
            "the schedule pipelines no loop, and the project has the tools pipeline none unasked",
            hint="pipeline the loop that does most of the work, as in s[B].pipeline(B.axis[-1])",
        ).warn()
