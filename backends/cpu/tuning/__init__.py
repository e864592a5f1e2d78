"""What makes the simulator fast. Nothing here changes a bit of any result, or any error."""

from __future__ import annotations

from hcl.backends.cpu.tuning.blocking import block_registers
from hcl.backends.cpu.tuning.bounds import prove_bounds
from hcl.backends.cpu.tuning.forwarding import forward_scalars
from hcl.backends.cpu.tuning.inlining import inline_calls
from hcl.backends.cpu.tuning.interchange import fuse_sums, sink_sums
from hcl.backends.cpu.tuning.joining import join_loops
from hcl.backends.cpu.tuning.pairing import pair_products
from hcl.backends.cpu.tuning.peeling import peel_borders
from hcl.backends.cpu.tuning.predication import convert_branches
from hcl.backends.cpu.tuning.privatisation import privatise_histograms
from hcl.backends.cpu.tuning.promotion import promote_sums
from hcl.backends.cpu.tuning.recurrences import bound_locals
from hcl.backends.cpu.tuning.short_loops import bound_short_loops
from hcl.backends.cpu.tuning.sliding import slide_windows
from hcl.backends.cpu.tuning.speculation import speculate_nests
from hcl.backends.cpu.tuning.threads import share_large_loops, share_marked_loops
from hcl.backends.cpu.tuning.trimming import trim_fills
from hcl.backends.cpu.tuning.unfusing import unfuse_loops
from hcl.backends.cpu.tuning.vectorize import share_locals, vectorize

STEPS = (
    inline_calls,
    forward_scalars,
    convert_branches,
    bound_locals,
    prove_bounds,  # early: only iterations that cannot fault may be reordered
    bound_short_loops,
    trim_fills,  # once no range rests on a whole fill
    share_marked_loops,  # before any step changes the loops that the schedule marked
    speculate_nests,
    privatise_histograms,  # it adds dependences, so it comes before `is_parallel` is cached
    slide_windows,
    fuse_sums,  # so that the loops of a tile meet, and can be joined
    join_loops,  # the halves of a fused loop that was split must meet before it is unfused
    unfuse_loops,
    peel_borders,  # once the tails of splits are gone
    sink_sums,
    promote_sums,
    vectorize,
    pair_products,
    block_registers,  # fills the registers that the vectors leave unused
    share_locals,
    share_large_loops,  # last: it weighs the loops as they will run
)
