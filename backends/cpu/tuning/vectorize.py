"""Choosing the vectors of each nest: across the iterations of a loop, or along a reduction."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, takewhile

from hcl.backends.cpu.codegen.layout import size_of
from hcl.backends.cpu.codegen.plan import LANES, UNIFORM, padded
from hcl.backends.cpu.codegen.transposing import is_dense, tile_side
from hcl.backends.cpu.tuning.across import Across
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.lanes import LaneView, access_cost
from hcl.backends.cpu.tuning.loops import (
    band_around,
    can_fault_or_print,
    can_strip_mine,
    is_counted,
    is_parallel,
    is_threaded,
    loops_within,
)
from hcl.backends.cpu.tuning.packing import Slice, slices_of
from hcl.backends.cpu.tuning.partial_sums import NEED_A_TERM, Along, PartialSums
from hcl.backends.cpu.tuning.reductions import Reduction, reductions_in
from hcl.dialect import ops, views
from hcl.dialect.affine import variables_of
from hcl.dialect.rewrite import remove_dead_code
from hcl.dialect.views import Access, BufferKind, Loop, Operation
from hcl.passes.analysis.work import most_runs

_COSTLESS = (ops.CONSTANT.name, ops.INDEX.name, ops.CAST.name, *views.BUFFER_OPS)
_CACHED_BYTES = 2200 << 10  # of the locals of all lanes; past this, misses outweigh latency
_NEAR_BYTES = 96 << 10  # the same, if there is no latency to hide
_ASSUMED_TRIPS = 256  # of a loop whose bounds depend on data
_MANY_GROUPS = 6  # beside which one more costs little
_LOOP_OVERHEAD = 1.5  # of an iteration that holds nothing but another loop
_SHUFFLES = 3  # for each register of a transposed tile
_FAR_BYTES = 256 << 10  # of a copy that, with its source, overflows the second cache
_FAR_COPY = 2  # how much more such a copy costs
_FOLD = 1.5  # for each halving of a vector of partial sums, of which several are folded together
_LONE_FOLD = 4  # the same, of one by itself
_LANES_ALONG = (128, 64, 32, 16, 8, 4)
_UNALIGNED = 1.1  # how much more a load from a tensor costs than one from a copy


def vectorize(tuning: Tuning) -> None:
    """Strip-mine the parallel loop that gains most in each nest, into loops marked `LANES`.

    Each lane computes one output, so every sum keeps its order, be it saturating or of floats. Only
    a reduction of integers whose order makes no difference may instead be spread over the lanes.
    """
    nests = loops_within(tuning.module.op)
    if chosen := [vector for nest in nests for vector in _CostModel(tuning).choose(nest)]:
        for vector in chosen:
            vector.write()
        if any(isinstance(vector, Along) for vector in chosen):
            remove_dead_code(tuning.module.op)
        tuning.rewritten(by="vectorize")


def share_locals(tuning: Tuning) -> None:
    """Mark `UNIFORM` each local of a vector that no lane needs its own copy of."""
    for op in views.walk(tuning.module.op, *views.FOR_OPS):
        if LANES in op.attributes and views.walk(op, ops.ALLOC.name):
            view = LaneView(Loop(op), tuning.plan)
            uniform = [buffer for buffer in view.locals if buffer not in view.private]
            for buffer in uniform:
                views.set_attributes(buffer.value, {UNIFORM: True})


@dataclass(frozen=True)
class _Choice:
    """One way to vectorise a nest, and its cost in instructions."""

    cost: float
    vectors: list[Across | Along] = field(default_factory=list)
    is_ideal: bool = False  # its lanes are full and consecutive, so no loop around it does better


@dataclass(frozen=True)
class _CostModel:
    """Chooses the vectors of one nest."""

    tuning: Tuning
    offers: dict[Loop, _Choice | None] = field(default_factory=dict)
    """The best choice that makes each loop the vector, or None if it cannot be one."""
    counts: dict[Loop, Counter[Operation | None]] = field(default_factory=dict)
    reductions: dict[Loop, list[Reduction]] = field(default_factory=dict)
    grouped: dict[Operation, int] = field(default_factory=dict)
    """The arithmetic of dot products, and how many iterations of it one instruction does."""

    def choose(self, nest: Loop) -> list[Across | Along]:
        """The cheapest legal vectors.

        Dependence analysis is slow, so only the loops that win are tested. Those that fail lose
        their offer, and the choice is made again.
        """
        while True:
            vectors = self._best(nest).vectors
            loops = (vector.loop for vector in vectors if isinstance(vector, Across))
            serial = [loop for loop in loops if not is_parallel(loop, self.tuning)]
            if not serial:
                return vectors
            self.offers.update(dict.fromkeys(serial))

    def _best(self, loop: Loop) -> _Choice:
        """The cheaper of making `loop` the vector, and the best for the loops within it."""
        children = list(loops_within(loop.op))
        inner = [self._best(child) for child in children]
        pairs = zip(children, inner, strict=True)
        saved = sum(self._scalar_cost(child) - choice.cost for child, choice in pairs)
        cost = self._scalar_cost(loop) - self._trips(loop) * saved
        plain = _Choice(cost, [vector for choice in inner for vector in choice.vectors])
        holds_ideal = len(inner) == 1 and inner[0].is_ideal
        if holds_ideal and cost <= self._trips(loop) * (inner[0].cost + _LOOP_OVERHEAD):
            return replace(plain, is_ideal=True)
        if loop not in self.offers:
            self.offers[loop] = self._offer(loop, has_loops=bool(inner))
        offer = self.offers[loop]
        return offer if offer is not None and offer.cost < plain.cost else plain

    def _scalar_cost(self, loop: Loop) -> int:
        return self._trips(loop) * sum(self._counts(loop).values())

    def _offer(self, loop: Loop, has_loops: bool) -> _Choice | None:
        """The best way to make `loop` the vector."""
        view = LaneView(loop, self.tuning.plan)
        trips = self._trips(loop)
        stores = (access for access in chain(*view.shared.values()) if access.is_store)
        is_sum = any(view.stride(store) == 0 for store in stores)  # all lanes write one element
        if (
            trips < 2
            or (is_sum and has_loops)
            or not can_strip_mine(loop)
            or not view.is_possible()
        ):
            return None
        per_register = self.tuning.processor.vector_bits // view.widest
        if not has_loops and (along := self._partial_sums(view)):
            return along
        if is_sum:
            return None
        choices = self._vectors(view, per_register, has_loops)
        return min(choices, key=lambda choice: choice.cost, default=None)

    def _partial_sums(self, view: LaneView) -> _Choice | None:
        """The choice of vectors along the loop, if it only has reductions."""
        loop = view.loop
        reductions = self.reductions[loop]
        if not reductions or is_threaded(loop.op) or self._trips(loop) < min(_LANES_ALONG):
            return None
        if not is_counted(loop):
            return self._left_to_llvm(view)
        if not all(view.varies(views.owner(each.update.term)) for each in reductions):
            return None
        if can_fault_or_print(loop.op, self.tuning):
            return None
        band = band_around(loop)
        if any(each.update.operator in NEED_A_TERM for each in reductions):
            sure = takewhile(lambda outer: self.tuning.ranges.trips(outer).low, reversed(band))
            band = list(sure)[::-1]
        choices = []
        for around in (band[first:] for first in range(len(band) + 1)):
            costs = [self._costs_along(view, reduction, around) for reduction in reductions]
            if all(costs):
                total = sum(min(options.values()) for options in costs)
                best = [min(options, key=options.__getitem__) for options in costs]
                choices.append(_Choice(total, [Along(best)]))
        return min(choices, key=lambda choice: choice.cost, default=None)

    def _left_to_llvm(self, view: LaneView) -> _Choice | None:
        """LLVM vectorises a reduction of any length by itself, if it reads consecutive elements."""
        per_register = self.tuning.processor.vector_bits // view.widest
        strides = {view.stride(access) for access in chain(*view.shared.values())}
        if self._trips(view.loop) < 2 * per_register or not strides <= {-1, 0, 1}:
            return None
        folding = _LONE_FOLD * math.log2(per_register)
        return _Choice(self._scalar_cost(view.loop) / per_register + folding)

    def _costs_along(
        self, view: LaneView, reduction: Reduction, around: list[Loop]
    ) -> dict[PartialSums, float]:
        """The cost of each vector of at most two registers that `reduction` could run in."""
        within = [op for source in reduction.sources for op in views.walk(source)]
        counted = [op for op in within if op in self._counts(view.loop)]
        term_bits = view.widest_of(result for op in within for result in op.results)
        repeats = math.prod(map(self._trips, around)) or 1

        def registers_of(sums: PartialSums, lanes: int, steps: int) -> int:
            return view.plan.registers(lanes, max(term_bits, sums.type_for(steps).bits))

        def cost_of(sums: PartialSums) -> float:
            cost = float(sums.rest * (len(counted) + 2))
            for lanes, steps in sums.stretches:
                registers = registers_of(sums, lanes, steps)
                term = sum(view.cost(op, lanes * reduction.terms, registers) for op in counted)
                cost += steps * (term + registers + 1)  # with the update and the jump
                cost += registers * _FOLD * math.log2(lanes / registers) / repeats
            return cost

        runs = most_runs(around, self.tuning.ranges)
        options = (PartialSums(reduction, around, runs, lanes) for lanes in _LANES_ALONG)
        return {
            sums: cost_of(sums)
            for sums in options
            if sums.stretches and registers_of(sums, *sums.stretches[0]) <= 2
        }

    def _vectors(self, view: LaneView, per_register: int, has_loops: bool) -> Iterator[_Choice]:
        """A choice for each number of registers that the lanes could fill."""
        loop = view.loop
        trips = self._trips(loop)
        slices = slices_of(view)
        can_share = has_loops and not all(part.is_written for part in slices)
        sunk = self._sinkable(view) if can_share else []
        if sunk:  # each of their iterations has a slice of its own to write
            slices = [part for part in slices if not part.is_written]
        reuses = math.prod(map(self._trips, sunk))
        strides = {view.stride(access) for access in chain(*view.shared.values())}
        is_consecutive = has_loops and strides <= {0, 1}
        for registers in self._register_counts(loop, has_loops):
            lanes = min(registers * per_register, trips)
            groups, rest = divmod(trips, lanes)
            if is_threaded(loop.op) and groups < self.tuning.threads:
                continue  # each thread needs a vector of its own
            packed = [p for p in slices if self._saving(view, p, lanes, per_register, reuses) > 0]
            size = view.private_bytes + sum(size_of(part.type) for part in packed)
            if registers > 1 and size * padded(lanes) > _CACHED_BYTES:
                continue
            if registers > 1 and self._would_spill(packed, lanes):
                continue
            if registers > 1 and size * lanes > _NEAR_BYTES and self._has_no_chains(loop):
                continue
            overlap_is_cheap = groups >= _MANY_GROUPS or padded(rest) == lanes
            overlaps = rest > 0 and has_loops and overlap_is_cheap and _can_repeat(view)
            group_cost = partial(self._group_cost, view, packed, per_register, reuses)
            cost = (groups + 1 if overlaps else groups) * group_cost(lanes)
            if rest and not overlaps:
                cost += group_cost(rest)
            vector = Across(loop, lanes, packed, sunk if packed else [], overlaps)
            yield _Choice(cost, [vector], is_consecutive and groups >= _MANY_GROUPS)

    def _would_spill(self, packed: list[Slice], lanes: int) -> bool:
        """Whether the copies that are meant for registers would fill over half of them."""
        processor = self.tuning.processor
        size = sum(size_of(part.type) for part in packed if part.is_small)
        return 8 * size * lanes > processor.vector_bits * processor.vector_registers // 2

    def _has_no_chains(self, loop: Loop) -> bool:
        """Whether no iteration of an innermost loop within `loop` waits for another."""
        if inner := list(loops_within(loop.op)):
            return all(map(self._has_no_chains, inner))
        return is_parallel(loop, self.tuning)

    def _register_counts(self, loop: Loop, has_loops: bool) -> list[int]:
        """Several registers at once hide the latency of a sum, and share the loads of scalars."""
        if not loop.trip_count:
            return [1]
        most = self.tuning.processor.vector_registers // 8 if has_loops else 2
        return [count for count in (4, 2, 1) if count <= most]

    def _group_cost(
        self, view: LaneView, packed: list[Slice], per_register: int, reuses: int, lanes: int
    ) -> float:
        saved = sum(self._saving(view, part, lanes, per_register, reuses) for part in packed)
        return self._vector_cost(view, lanes, per_register) - saved

    def _sinkable(self, view: LaneView) -> list[Loop]:
        """The parallel loops around the vector in whose iterations its lanes load the same."""
        loads = [access for access in chain(*view.shared.values()) if not access.is_store]
        moving = variables_of(i for load in loads if view.varies(load.op) for i in load.indices)
        found: list[Loop] = []
        for loop in reversed(band_around(view.loop)):
            if not is_parallel(loop, self.tuning):
                break
            if loop.counter not in moving and self._trips(loop) > 1:
                found.insert(0, loop)
        return found

    def _saving(
        self, view: LaneView, part: Slice, lanes: int, per_register: int, reuses: int
    ) -> float:
        """What one vector gains by a copy of `part`, which `reuses` vectors share."""
        registers = math.ceil(padded(lanes) / per_register)
        gain = 0.0
        for access in part.accesses:
            rounds = math.prod(map(self._trips, view.loops_around(access.op)))
            gain += rounds * (view.cost(access.op, lanes, registers) - registers / _UNALIGNED)
        step = view.stride(part.accesses[0])
        run = math.prod(part.run)
        form = view.plan.element(part.buffer)
        if is_dense(step, run):
            element = float(view.plan.registers(lanes, form.bits) * (1 + math.ceil(run / 2)))
        elif (side := tile_side(form, lanes, run, step)) > 1:
            element = _SHUFFLES * registers + lanes / side
        else:
            element = registers + access_cost(step, part.is_written, lanes, form.bits, view.plan)
        if size_of(part.type) * padded(lanes) > _FAR_BYTES:
            element *= _FAR_COPY
        copies = 2 if part.is_written and not part.is_overwritten else 1  # in and out, or one way
        return gain - copies * math.prod(part.type.shape) * element / reuses

    def _vector_cost(self, view: LaneView, lanes: int, per_register: int) -> float:
        registers = math.ceil(padded(lanes) / per_register)
        return sum(
            n if op is None else n * view.cost(op, lanes, registers) / self.grouped.get(op, 1)
            for op, n in self._counts(view.loop).items()
        )

    def _counts(self, loop: Loop) -> dict[Operation | None, int]:
        """How often each op that has a cost runs in one iteration. None stands for jumps."""
        if loop not in self.counts:
            found = self.counts[loop] = Counter[Operation | None]()
            pending = [loop.op]
            while pending:
                found[None] += 1
                for op in chain(*map(views.operations, views.blocks(pending.pop()))):
                    if op.name in views.FOR_OPS:
                        trips = self._trips(Loop(op))
                        found.update({k: n * trips for k, n in self._counts(Loop(op)).items()})
                    elif len(op.regions):
                        pending.append(op)
                    elif op.name not in _COSTLESS and not _is_in_register(op):
                        found[op] = 1
            self.reductions[loop] = reductions_in(loop, self.tuning)
            match self.reductions[loop]:
                case [dot]:
                    arithmetic = [views.owner(dot.update.term), *dot.update.steps]
                    self.grouped.update(dict.fromkeys(arithmetic, dot.terms))
        return self.counts[loop]

    def _trips(self, loop: Loop) -> int:
        trips = self.tuning.ranges.trips(loop)
        return min(trips.high, max(trips.low, _ASSUMED_TRIPS))


def _is_in_register(op: Operation) -> bool:
    """Whether `op` loads or stores a local of one element."""
    if op.name not in (ops.LOAD.name, ops.STORE.name):
        return False
    buffer = Access(op).buffer
    return buffer.kind is BufferKind.LOCAL and math.prod(buffer.shape) == 1


def _can_repeat(view: LaneView) -> bool:
    """Whether an iteration may run twice. With a branch it may not: that would need masks."""
    return (
        view.loop.trip_count is not None
        and all(len({access.is_store for access in group}) == 1 for group in view.shared.values())
        and not views.walk(view.loop.op, views.IF_OP)
    )
