"""What makes the simulator fast. Nothing here changes a bit of any result, or any error."""

from __future__ import annotations

from hcl.backends.cpu.tuning.blocking import block_registers
from hcl.backends.cpu.tuning.bounds import prove_bounds
from hcl.backends.cpu.tuning.threads import share_loops
from hcl.backends.cpu.tuning.vectorize import vectorize

STEPS = (
    prove_bounds,  # first: only iterations that cannot fault may be reordered
    vectorize,
    block_registers,  # fills the registers that the vectors leave free
    share_loops,  # last: it weighs the loops as they will run
)
