"""The simulator: a module in integer form, compiled by LLVM for this machine."""

from __future__ import annotations

from hcl.backends.cpu.codegen.plan import Plan
from hcl.backends.cpu.codegen.program import translate
from hcl.backends.cpu.function import Simulator
from hcl.backends.cpu.jit import Processor, compile_object
from hcl.backends.host.function import BuiltFunction
from hcl.dialect.module import Module
from hcl.dialect.signature import signature_of
from hcl.passes.analysis.ranges import Ranges


def compile_module(
    module: Module, *, threads: int | None = None, tune: bool = True
) -> BuiltFunction:
    """Compile a module that has been through fixed-to-integer. The module may be changed."""
    program = translate(module, Plan(Ranges(module.op)))
    image = compile_object(program.text, Processor.host(), 3 if tune else 1)
    return Simulator(signature_of(module), program, image)
