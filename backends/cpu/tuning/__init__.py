"""What makes the simulator fast. Nothing here changes a bit of any result, or any error."""

from __future__ import annotations

from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.blocking import BlockRegisters
from hcl.backends.cpu.tuning.bounds import ProveBounds
from hcl.backends.cpu.tuning.threads import ShareLoops
from hcl.backends.cpu.tuning.vectorize import Vectorize
from hcl.passes.lowering.base import Pass


def tuning_passes(processor: Processor, threads: int) -> list[Pass]:
    return [
        ProveBounds(),  # first: only iterations that cannot fault may be reordered
        Vectorize(processor),
        BlockRegisters(processor),  # fills the registers that the vectors leave free
        ShareLoops(threads),  # last: it weighs the loops as they will run
    ]
