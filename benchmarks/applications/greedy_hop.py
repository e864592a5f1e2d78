"""Graphs: a step of a nearest-neighbour search, to the neighbour most like each query."""

import hcl
from benchmarks.kernels.common import noise, zeros

Byte = hcl.Int(8)
Node = hcl.UInt(16)
Sum = hcl.Int(32)
SIZES = {"nodes": 4096, "links": 16, "features": 96, "queries": 512}
SMALL = {"nodes": 23, "links": 3, "features": 71, "queries": 11}


def arguments(rng, nodes, links, features, queries):
    return [
        hcl.asarray(rng.integers(0, nodes, (nodes, links)), Node),
        noise(rng, (nodes, features), Byte),
        noise(rng, (queries, features), Byte),
        hcl.asarray(rng.integers(0, nodes, queries), Node),
        zeros((queries,), Node),
    ]


def design(nodes, links, features, queries):
    @hcl.kernel
    def hop(
        neighbours: Node[nodes, links],
        vectors: Byte[nodes, features],
        wanted: Byte[queries, features],
        starts: Node[queries],
        out: Node[queries],
    ):
        for q in range(queries):
            best: Sum = -(2**31)
            choice: Node = 0
            for link in range(links):
                node = neighbours[starts[q], link]
                score: Sum = 0
                for f in range(features):
                    score += wanted[q, f] * vectors[node, f]
                if score > best:
                    best = score
                    choice = node
            out[q] = choice

    return hcl.create_schedule(hop)
