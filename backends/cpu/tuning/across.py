"""Writing a parallel loop as vectors, each of whose lanes is one of its iterations."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from hcl.backends.cpu.codegen.plan import LANES
from hcl.backends.cpu.tuning.loops import (
    band_around,
    copy_loops,
    in_groups,
    in_whole_groups,
)
from hcl.backends.cpu.tuning.packing import PackingCopier, Slice
from hcl.dialect import views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.rewrite import Copier, erase
from hcl.dialect.views import Loop


@dataclass(frozen=True)
class Across:
    """`loop` in groups of `lanes`, which work on copies of `slices`.

    The loops `sunk` move from around it to within it, so that their iterations share the copies.
    If it `overlaps`, the last group steps back to be a whole one, and needs no code of its own.
    """

    loop: Loop
    lanes: int
    slices: list[Slice]
    sunk: list[Loop]
    overlaps: bool

    def write(self) -> None:
        band = band_around(self.loop)
        band = band[band.index(self.sunk[0]) :] if self.sunk else []
        root = band[0].op if band else self.loop.op
        outer = Copier(Builder.before(root))
        with ExitStack() as loops:
            copy_loops(outer, [loop for loop in band if loop not in self.sunk], loops)
            cut = in_whole_groups if self.overlaps else in_groups
            cut(outer.builder, self.loop, self.lanes, partial(self._write_group, outer))
        erase(root)

    def _write_group(self, outer: Copier, first: Affine, count: int) -> None:
        builder = outer.builder
        loop = self.loop
        with ExitStack() as vector:
            if count > 1:
                lanes = builder.looping(f"{loop.name}.lane", 0, count, {LANES: True})
                first += vector.enter_context(lanes)
            slices = self.slices if count > 1 else []
            copier = PackingCopier(builder, {**outer.indices, loop.counter: first}, slices)
            with ExitStack() as loops:
                copy_loops(copier, self.sunk, loops)
                copier.copy_all(views.operations(loop.body))
            copier.write_back()
