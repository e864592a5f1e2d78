"""What every step of tuning works on."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from hcl.backends.cpu.codegen.plan import Plan
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.ranges import TightRanges
from hcl.backends.cpu.tuning.widths import plan_widths
from hcl.dialect.module import Module
from hcl.passes.analysis.calls import CallGraph


@dataclass
class Tuning:
    """A private module, the machine that it will run on, and what is known of its values."""

    module: Module
    processor: Processor
    threads: int
    is_part: bool = False
    """Whether the module is a fragment of its program, or what is left without the fragments."""
    remarks: list[str] = field(default_factory=list)
    """What the schedule asked for and will not get, for the user to be told."""

    @cached_property
    def ranges(self) -> TightRanges:
        return TightRanges(self.module.op)

    @cached_property
    def calls(self) -> CallGraph:
        return CallGraph(self.module)

    @cached_property
    def plan(self) -> Plan:
        return plan_widths(self.module, self.ranges, self.processor)

    def rewritten(self, by: str) -> None:
        """Verify the module, and drop the analyses. Each step that adds or erases ops ends so."""
        self.module.verify(after=by)
        for analysis in ("ranges", "calls", "plan"):
            self.__dict__.pop(analysis, None)
