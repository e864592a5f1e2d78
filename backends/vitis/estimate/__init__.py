"""What Vitis HLS would report of a kernel, from a small scheduler of the same kind.

- `program`: the module, read once into plain Python.
- `memories`: banks and ports.
- `graph`, `contents`, `unrolling`: straight-line code as a graph, after unrolling and forwarding.
- `balancing`: what the tool does to that graph before it schedules it.
- `operators`: the delay and the area of each operation.
- `scheduling`, `recurrences`: the cycle of each operation, and a pipeline's interval.
- `timing`, `control`: loops, branches, calls and dataflow regions, from their parts.
- `result`: the figures, and the reasons for them.
"""

from hcl.backends.vitis.estimate.control import estimate_kernel
from hcl.backends.vitis.estimate.result import Bottleneck, Estimate, LoopEstimate, StageEstimate

__all__ = ["Bottleneck", "Estimate", "LoopEstimate", "StageEstimate", "estimate_kernel"]
