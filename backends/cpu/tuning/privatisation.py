"""Privatising a histogram into several tables, so that an update seldom waits for the last one.

    for i in range(n):          for i in range(n): copies[i % 8, x[i]] += 1
        bins[x[i]] += 1    ->   for turn, level: bins[level] += copies[turn, level]

An element of a copy has all the bits of a register, so the counts are also wrapped only once.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

from hcl.backends.cpu.codegen.code import native_bits
from hcl.backends.cpu.codegen.memory import flat_index
from hcl.backends.cpu.codegen.plan import PROVED, has_dynamic_shapes, is_argument
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import (
    band_around,
    can_fault_or_print,
    in_groups,
    is_counted,
    loops_around,
)
from hcl.backends.cpu.tuning.sums import Update, combine, updates_in
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.rewrite import Copier, erase, remove_dead_code
from hcl.dialect.types import BufferType, number
from hcl.dialect.views import Access, Loop, Operation

_TABLES = 8
_MAX_BYTES = 2048  # of one table: all of them must stay in the first cache
_GAP = 16  # elements between tables, for a load waits on a store that is a whole page away
_MIN_ROUNDS = 256  # for each element of the table
_MAX_OPS = 60


def privatise_histograms(tuning: Tuning) -> None:
    """Rewrite each long loop that only adds to an element, chosen by data, of a small table."""
    stores = map(Access, views.walk(tuning.module.op, ops.STORE.name))
    chosen = [found for store in stores if (found := _histogram_of(store, tuning))]
    for histogram in chosen:
        histogram.write()
    if chosen:
        remove_dead_code(tuning.module.op)
        tuning.rewritten(by="privatise_histograms")


@dataclass(frozen=True)
class _Histogram:
    """A perfect nest, `band`, that does nothing but `update` an element chosen by data."""

    band: list[Loop]
    update: Update

    def write(self) -> None:
        """Clear the copies before the nest, count in them, and add them up after it."""
        root = self.band[0].op
        loop = self.band[-1]
        table = self.update.store.buffer
        before = Builder.before(root)
        word = number(False, native_bits(table.element.bits))
        size = math.prod(table.shape) + _GAP
        copies = before.alloc(f"{table.name}.copies", BufferType((_TABLES, size), word))
        with before.looping("table", 0, _TABLES) as t, before.looping("element", 0, size) as n:
            before.store(before.constant(0, word), copies, [t, n], PROVED)
        self._merge(Builder.after(root), copies)
        builder = Builder.before(loop.op)
        in_groups(builder, loop, _TABLES, partial(self._count, builder, copies))
        erase(loop.op)

    def _count(self, builder: Builder, copies: Value, first: Affine, count: int) -> None:
        for turn in range(count):
            copier = _IterationCopier(builder, self.update, copies, turn)
            copier.indices[self.band[-1].counter] = first + turn
            copier.copy_all(views.operations(self.band[-1].body))

    def _merge(self, builder: Builder, copies: Value) -> None:
        table = self.update.store.buffer
        with builder.sweeping("table", [_TABLES, *table.shape]) as (turn, *indices):
            flat = Affine()
            for index, extent in zip(indices, table.shape, strict=True):
                flat = flat * extent + index
            combine(builder, builder.load(copies, [turn, flat], PROVED), table.value, indices)


class _IterationCopier(Copier):
    """Copies one iteration, with its update sent to one of the private copies."""

    def __init__(self, builder: Builder, update: Update, copies: Value, turn: int) -> None:
        super().__init__(builder)
        self._update = update
        self._copies = copies
        self._turn = turn

    def copy(self, op: Operation) -> None:
        if op == self._update.store.op:
            place = [Affine(self._turn), self.affine(flat_index(self._update.store))]
            combine(self.builder, self.value(self._update.term), self._copies, place)
        elif op not in self._update.steps:
            super().copy(op)


def _histogram_of(store: Access, tuning: Tuning) -> _Histogram | None:
    table = store.buffer
    size = math.prod(store.buffer.shape)
    if table.element.bits > 64 or size * native_bits(table.element.bits) > 8 * _MAX_BYTES:
        return None
    keys = [key for key in map(views.definition, variables_of(store.indices)) if key is not None]
    loop = next(iter(loops_around(store.op)), None)
    if not keys or loop is None or not is_counted(loop) or (loop.trip_count or 0) < _TABLES:
        return None
    band = [*band_around(loop), loop]
    within = views.walk(loop.op)
    if math.prod(tuning.ranges.trips(level).low for level in band) < _MIN_ROUNDS * size:
        return None
    if len(within) > _MAX_OPS or not any(key in within for key in keys):
        return None
    if is_argument(table) and has_dynamic_shapes(tuning.module):
        return None  # its memory may end before its last element
    updates = updates_in(loop, tuning.ranges)
    if [update.operator for update in updates] != [ops.ADD] or can_fault_or_print(loop.op, tuning):
        return None
    return _Histogram(band, *updates)
