"""Graphs: the number of triangles at each node, from an adjacency matrix."""

import numpy as np

import hcl
from benchmarks.kernels.common import zeros

Bit = hcl.UInt(1)
Count = hcl.UInt(32)
SIZES = {"nodes": 256}
SMALL = {"nodes": 53}


def arguments(rng, nodes):
    upper = np.triu(rng.random((nodes, nodes)) < 0.1, 1).astype(int)
    return [hcl.asarray(upper + upper.T, Bit), zeros((nodes,), Count)]


def design(nodes):
    @hcl.kernel
    def count(linked: Bit[nodes, nodes], out: Count[nodes]):
        for u in range(nodes):
            total: Count = 0
            for v in range(nodes):
                if linked[u, v]:
                    for w in range(nodes):
                        total += linked[u, w] & linked[v, w]
            out[u] = total // 2

    return hcl.create_schedule(count)
