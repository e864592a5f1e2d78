"""How a product is laid on a grid: its size, its tiles, and what its feeders keep."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hcl.dialect.affine import Affine
from hcl.dialect.directives import Systolic
from hcl.dialect.encoding import Value
from hcl.dialect.limits import MAX_ELEMENTS, MAX_PROCESSING_ELEMENTS
from hcl.dialect.views import Loop, Operation
from hcl.passes.lowering.systolic.product import Product, Side, product_of, refusal
from hcl.passes.lowering.systolic.slices import may_fault

_USUAL_LENGTH = 8
_MOST_KEPT = 2**14  # the words of one feeder's memory


def size_of(loops: Sequence[Loop]) -> int:
    return math.prod(loop.trip_count or 0 for loop in loops)


def counters_at(loops: Sequence[Loop], position: Affine) -> dict[Value, Affine]:
    """The counters of nested loops in their iteration number `position`."""
    counters = {}
    for n, loop in enumerate(loops):
        count = position // size_of(loops[n + 1 :])
        start = max(each.constant for each in loop.lower)
        counters[loop.counter] = (count % size_of([loop]) if n else count) + start
    return counters


@dataclass(frozen=True)
class Edge:
    """One side of the grid, through which the operands of `side` enter."""

    name: str
    side: Side
    length: int  # in processing elements

    @property
    def extent(self) -> int:
        return size_of(self.side.axes)

    @property
    def tiles(self) -> int:
        return -(-self.extent // self.length)

    @property
    def has_tail(self) -> bool:
        return self.extent % self.length != 0


@dataclass(frozen=True)
class Grid:
    """For each point of the batch axes, the tiles of `outer`, and within each those of `inner`."""

    product: Product
    west: Edge
    north: Edge

    @staticmethod
    def of(stage: Operation, mark: Systolic) -> Grid:
        product = product_of(stage)
        west = Edge("west", product.rows, _length(product.rows, mark.rows))
        north = Edge("north", product.columns, _length(product.columns, mark.columns))
        if west.length * north.length > MAX_PROCESSING_ELEMENTS:
            raise refusal(
                stage,
                f"a grid of {west.length} x {north.length} is past the limit of "
                f"{MAX_PROCESSING_ELEMENTS} processing elements",
                "give fewer `rows` or `columns`: a larger product is tiled",
            )
        grid = Grid(product, west, north)
        if (grid.tiles + 1) * max(grid.steps, west.length) > MAX_ELEMENTS:
            reason = f"more than {MAX_ELEMENTS} words would pass through each FIFO"
            raise refusal(stage, reason, "give more `rows` or `columns`")
        return grid

    @property
    def outer(self) -> Edge:
        """The larger operand goes by once, so that the smaller is the one to be kept whole."""
        return self.north if self.north.extent > self.west.extent else self.west

    @property
    def inner(self) -> Edge:
        return self.west if self.outer is self.north else self.north

    @property
    def steps(self) -> int:
        return size_of(self.product.steps)

    @property
    def tiles(self) -> int:
        return size_of(self.product.batch) * self.west.tiles * self.north.tiles

    def kept_tiles(self, edge: Edge) -> int:
        """The tiles that each feeder of `edge` holds. With 0 it has none, and loads every tile."""
        tiles, uses = (1, self.inner) if edge is self.outer else (edge.tiles, self.outer)
        return tiles if uses.tiles > 1 and tiles * self.steps <= _MOST_KEPT else 0

    def is_flagged(self, edge: Edge) -> bool:
        """Whether the elements past the tail must be told so, lest they fault on its zeros."""
        return edge.has_tail and any(map(may_fault, self.product.update))


def _length(side: Side, asked: int | None) -> int:
    """No more than there are outputs; by default, the least that needs no further tile."""
    extent = size_of(side.axes)
    if asked is not None:
        return min(asked, extent)
    tiles = -(-extent // _USUAL_LENGTH)
    return -(-extent // tiles)
