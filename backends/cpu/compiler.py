"""The steps from a module in integer form to object files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from hcl.backends.cpu.caching import Compiled, Entry
from hcl.backends.cpu.codegen.arena import MarkWrittenFirst
from hcl.backends.cpu.codegen.layout import NumberState
from hcl.backends.cpu.codegen.numbers import INTEGER_RULES
from hcl.backends.cpu.codegen.plan import Plan
from hcl.backends.cpu.codegen.program import Program, translate
from hcl.backends.cpu.fragments import cut_fragments
from hcl.backends.cpu.jit import Processor, compile_object
from hcl.backends.cpu.queues import StreamsToBuffers
from hcl.backends.cpu.team import usable_cores
from hcl.backends.cpu.tuning import STEPS
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.threads import repays_helpers
from hcl.backends.support.helpers import helped_by
from hcl.dialect import views
from hcl.dialect.builder import Builder
from hcl.dialect.directives import Parallel
from hcl.dialect.errors import HCLValueError
from hcl.dialect.module import Module
from hcl.passes.analysis.ranges import Ranges
from hcl.passes.transform.base import run_passes
from hcl.passes.transform.expansion import expanded

_Choice = TypeVar("_Choice")
_LARGE_PROGRAM = 15_000  # lines, for which LLVM's third level takes seconds more and gains little
_FRAGMENTS_PER_HELPER = 40  # fewer are compiled by the time that a helper has imported hcl
_PREPARATION = (NumberState(), StreamsToBuffers(), MarkWrittenFirst())


@dataclass(frozen=True)
class Options:
    """How to compile. What is None is left to the machine and its environment."""

    threads: int | None = None
    tune: bool | None = None
    processor: Processor | None = None
    cached: bool = False

    @property
    def usable_threads(self) -> int:
        return min(self.threads or usable_cores(), usable_cores())


def compile_program(module: Module, options: Options) -> Compiled:
    """What Python must know to run `module`, and the object files."""
    tune = options.tune
    if tune is None:
        tune = _setting("HCL_TUNE", {"1": True, "0": False})
    processor = options.processor or _setting("HCL_CPU", Processor.choices())
    compiler = _Compiler(processor, options.usable_threads, options.cached)
    compile_afresh = partial(compiler.tuned if tune else compiler.literal, module)
    entry = compiler.entry_for(module, tune)
    return entry.compiled(compile_afresh) if entry else compile_afresh()


@dataclass
class _Compiler:
    """Compiles one program."""

    processor: Processor
    threads: int
    cached: bool
    images: dict[str, bytes] = field(default_factory=dict)
    """The object files so far, by symbol. Fragments that differ only in their data share one."""

    def entry_for(self, module: Module, tune: bool) -> Entry | None:
        return Entry(module, (tune, self.processor, self.threads)) if self.cached else None

    def literal(self, module: Module) -> Compiled:
        program = literal_program(module)
        return program, {program.symbol: compile_object(program.text, self.processor, 1)}

    def tuned(self, module: Module) -> Compiled:
        """Compile the fragments that the cache lacks, and then the rest, which calls them all."""
        rest = _prepared(module)
        is_marked = any(map(Parallel.on, views.walk(rest.op, *views.FOR_OPS)))
        fragments = cut_fragments(rest)
        modules = [fragment.module for fragment in fragments]
        entries = [self.entry_for(part, tune=True) for part in modules]
        programs = {}
        with helped_by(self._jobs_for_helpers(modules, entries)):
            for fragment, entry in zip(fragments, entries, strict=True):
                program = self._fragment(fragment.module, entry)
                programs[views.callee_name(fragment.call)] = program
                if program.layout.borrowed:
                    fragment.lend(program.layout.borrowed)
        program, images = self._tuned_part(rest, programs)
        if fragments and not (is_marked or repays_helpers(program.least_work)):
            program = replace(program, is_threaded=False)
        return program, {**self.images, **images}

    def _fragment(self, module: Module, entry: Entry | None) -> Program:
        """A fragment. Its object file joins `images`."""
        compile_afresh = partial(self._tuned_part, module, {})
        program, images = entry.compiled(compile_afresh) if entry else compile_afresh()
        self.images.update(images)
        return program

    def _jobs_for_helpers(
        self, fragments: Sequence[Module], entries: Sequence[Entry | None]
    ) -> Iterator[Callable[[], None]]:
        """Helpers share out the fragments that the cache lacks, and start from the last.

        This process starts from the first, and once it meets them it finds the rest in the cache.
        """
        pairs = zip(entries, fragments, strict=True)
        lacking = {entry.key: module for entry, module in pairs if entry and not entry.is_stored}
        backward = list(reversed(lacking.values()))
        helpers = min(self.threads - 1, len(backward) // _FRAGMENTS_PER_HELPER)
        for helper in range(helpers):
            bundle = Module.like(backward[0].op, {})  # so that they arrive in one context
            for module in backward[helper::helpers]:
                module.op.clone(ip=Builder.at_end(bundle.body).point)
            yield partial(self._fill_cache, bundle)

    def _fill_cache(self, bundle: Module) -> None:
        """A helper's job. `bundle` holds some of the fragments."""
        for op in views.operations(bundle.body):
            module = Module(op).clone()
            self._fragment(module, self.entry_for(module, tune=True))

    def _tuned_part(self, module: Module, called: Mapping[str, Program]) -> Compiled:
        """A fragment, or the rest of a program, with its own object file."""
        is_part = bool(called) or views.FRAGMENT in module.op.attributes
        program = _tuned(Tuning(module, self.processor, self.threads, is_part), called)
        is_large = program.text.count("\n") >= _LARGE_PROGRAM
        image = self.images.get(program.symbol)
        if image is None:
            image = compile_object(program.text, self.processor, 2 if is_large else 3)
        return program, {program.symbol: image}


def _setting(variable: str, choices: Mapping[str, _Choice]) -> _Choice:
    """The choice that an environment variable names; the first, if it is unset."""
    name = os.environ.get(variable, "").strip().lower() or next(iter(choices))
    if name not in choices:
        raise HCLValueError(
            f"{variable} cannot be {name!r} here", hint=f"use {' or '.join(choices)}"
        )
    return choices[name]


def literal_program(module: Module) -> Program:
    """`module` translated op by op. The tuned program is held to its results and its errors."""
    prepared = _prepared(module)
    return translate(prepared, Plan(Ranges(prepared.op)), {})


def tuned_program(module: Module, processor: Processor, threads: int) -> Program:
    """`module` tuned and translated in one piece."""
    return _tuned(Tuning(_prepared(module), processor, threads), {})


def _prepared(module: Module) -> Module:
    return run_passes(expanded(module, INTEGER_RULES), _PREPARATION)


def _tuned(tuning: Tuning, fragments: Mapping[str, Program]) -> Program:
    for step in STEPS:
        step(tuning)
    remarks = [remark for fragment in fragments.values() for remark in fragment.remarks]
    program = translate(tuning.module, tuning.plan, fragments)
    return replace(program, remarks=(*remarks, *tuning.remarks))
