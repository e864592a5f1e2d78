"""Kernels from radio, video, networks, coding and graphs, each beside a user's plain C.

`NAME.py` has `SIZES`, `SMALL`, `arguments` and `design`, as in `benchmarks.kernels`. `NAME.c` has
the same loops, with constant sizes and without `restrict`, pragmas or intrinsics.

A third of the kernels are held out. They were drawn by the SHA-256 hash of their names. They show
how the simulator does on a kernel that it was not tuned for, so do not read their generated code,
and do not choose between changes by their times. The code of `max_pool`, `syndromes` and `trellis`
has been read.
"""

NAMES = (
    *("correlator", "decimator", "mixer", "dc_blocker", "beamformer", "cic", "cfar"),
    *("rgb_to_yuv", "overlay", "downscale", "block_match", "smoother"),
    *("demosaic", "median", "chroma_key"),
    *("classifier", "attention", "depthwise", "max_pool", "temporal_conv", "spiking", "softmax"),
    *("trellis", "crc", "demapper", "syndromes", "min_sum", "line_code"),
    *("shortest_paths", "page_rank", "breadth_first", "triangles", "greedy_hop"),
)
HELD_OUT = (
    *("rgb_to_yuv", "downscale", "depthwise", "max_pool", "trellis"),
    *("cfar", "temporal_conv", "spiking", "syndromes", "min_sum", "greedy_hop"),
)
