"""The simulator: a module in integer form, compiled by LLVM for this machine."""

from __future__ import annotations

from hcl.backends.cpu.codegen.plan import Plan
from hcl.backends.cpu.codegen.program import Program, translate
from hcl.backends.cpu.function import Simulator
from hcl.backends.cpu.jit import Processor, compile_object
from hcl.backends.cpu.queues import StreamsToBuffers
from hcl.backends.cpu.team import usable_cores
from hcl.backends.cpu.tuning import STEPS
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.host.function import BuiltFunction
from hcl.dialect.module import Module
from hcl.dialect.signature import signature_of
from hcl.passes.analysis.ranges import Ranges
from hcl.passes.lowering.base import run_passes


def compile_module(
    module: Module,
    *,
    threads: int | None = None,
    tune: bool = True,
    processor: Processor | None = None,
) -> BuiltFunction:
    """Compile a module that has been through fixed-to-integer.

    It uses at most `threads` threads, and no more than there are cores. `processor` may name a
    lesser CPU than this one.
    """
    processor = processor or Processor.host()
    threads = min(threads or usable_cores(), usable_cores())
    program = tuned_program(module, processor, threads) if tune else literal_program(module)
    image = compile_object(program.text, processor, 3 if tune else 1)
    return Simulator(signature_of(module), program, image, threads)


def literal_program(module: Module) -> Program:
    plain = run_passes(module, [StreamsToBuffers()])
    return translate(plain, Plan(Ranges(plain.op)))


def tuned_program(module: Module, processor: Processor, threads: int) -> Program:
    tuning = Tuning(run_passes(module, [StreamsToBuffers()]), processor, threads)
    for step in STEPS:
        step(tuning)
    return translate(tuning.module, tuning.plan)
