"""Graphs: each node's depth from the first, where the unseen look for a parent level by level."""

import hcl
from benchmarks.kernels.common import zeros

Node = hcl.UInt(16)
Depth = hcl.UInt(8)
UNSEEN = 255
SIZES = {"nodes": 8192, "links": 8, "levels": 8}
SMALL = {"nodes": 71, "links": 3, "levels": 5}


def arguments(rng, nodes, links, levels):
    return [hcl.asarray(rng.integers(0, nodes, (nodes, links)), Node), zeros((nodes,), Depth)]


def design(nodes, links, levels):
    @hcl.kernel
    def search(sources: Node[nodes, links], depths: Depth[nodes]):
        for each in range(nodes):
            depths[each] = UNSEEN
        depths[0] = 0
        for level in range(levels):
            for node in range(nodes):
                if depths[node] == UNSEEN:
                    for link in range(links):
                        if depths[sources[node, link]] == level:
                            depths[node] = level + 1
                            break

    return hcl.create_schedule(search)
