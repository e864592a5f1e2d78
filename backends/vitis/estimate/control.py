"""The walk over loops, branches, calls and regions, which schedules the graphs between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace

from hcl.backends.vitis.boards import Board
from hcl.backends.vitis.estimate.graph import INPUT, Node, span_of, usual_of
from hcl.backends.vitis.estimate.memories import Kind, Memory, spread
from hcl.backends.vitis.estimate.operators import Cost, Technology
from hcl.backends.vitis.estimate.program import LOOPS, Block, Program, Step
from hcl.backends.vitis.estimate.result import Bottleneck, Estimate, LoopEstimate, StageEstimate
from hcl.backends.vitis.estimate.scheduling import Plan, schedule
from hcl.backends.vitis.estimate.timing import UNBOUNDED, Area, Count, Timing, overlap
from hcl.backends.vitis.estimate.unrolling import (
    DECLARATIONS,
    Bindings,
    CannotUnroll,
    Unroller,
    bound,
    flat_steps,
    lengths_of,
)
from hcl.backends.vitis.report import RESOURCES, Span
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.directives import Dataflow, Independent, Interface
from hcl.dialect.interval import Interval
from hcl.dialect.module import Module

_HANDSHAKE = 2  # a pipeline that is not alone in its function becomes a module of its own
_LONGEST_KNOWN = 2**24  # a bound from data that is larger only tells the width of its type
_FIFO_CONTROL = Cost(lut=60, ff=70)
_AXI_ADAPTER, _AXILITE_ADAPTER, _AXILITE_REGISTER = Cost(lut=900, ff=750), Cost(lut=40, ff=36), 64
_AXI_BUFFER_BITS = 36  # of a block of the adapter's buffers, one for each direction


def estimate_kernel(
    kernel: Module, board: Board, period: float, notes: Sequence[str] = ()
) -> Estimate:
    """`kernel` is lowered and in integer form. `period` is in nanoseconds."""
    walk = Walk(kernel, Technology(board.family, period))
    timing = walk.run()
    latency = timing.cycles - 1
    return Estimate(
        top=kernel.top.name,
        part=board.part,
        latency=latency.span,
        interval=timing.interval.span,
        loops=tuple(walk.loops),
        resources=_resources(timing.area),
        available=dict(board.resources),
        clock_ns=round(walk.delay, 3),
        target_clock_ns=period,
        is_estimate=True,
        notes=(*(f"{each}." for each in walk.bottlenecks), *notes),
        usual_latency=latency.usual,
        usual_interval=timing.interval.usual,
        stages=walk.stages,
        bottlenecks=tuple(walk.bottlenecks),
        memories=walk.held,
    )


def _resources(area: Area) -> dict[str, int]:
    total = area.closed().fixed
    return {resource: total[resource] for resource in RESOURCES}


@dataclass(frozen=True)
class _Place:
    """Where the walk is. `called` has the functions whose hardware is there already."""

    stage: str = ""
    level: int = 0
    is_alone: bool = True
    called: set[str] = field(default_factory=set)


class Walk:
    """A loop's cycles include the one in which it ends, and the code after it starts there."""

    def __init__(self, kernel: Module, technology: Technology) -> None:
        self.loops: list[LoopEstimate] = []
        self.bottlenecks: list[Bottleneck] = []
        self.stages: dict[str, StageEstimate] = {}
        self.held: dict[str, tuple[str, int]] = {}
        self.delay = 0.0
        self._kernel, self._technology = kernel, technology
        self._bindings: Bindings = {}
        self._memories: dict[Step, Memory] = {}
        self._calls: dict[Hashable, Timing] = {}

    def run(self) -> Timing:
        top, body = self._kernel.top, Program(self._kernel).top
        arguments = list(map(Memory.of, top.parameters))
        self._bindings.update(zip(body.arguments, arguments, strict=True))
        timing = self._function(body, Dataflow.key in top.op.attributes, _Place())
        ports = [(each, port.mode) for each in arguments if (port := Interface.on(each.value))]
        if any(mode != "ram" for _, mode in ports):
            timing.area.add(_AXILITE_ADAPTER)
        for argument, mode in ports:
            if mode in ("m_axi", "axilite"):
                timing.area.add(Cost(lut=1, ff=1), _AXILITE_REGISTER)
            if mode == "m_axi":
                timing.area.add(_AXI_ADAPTER)
                timing.area.fixed["BRAM"] += 2 * -(-argument.bits // _AXI_BUFFER_BITS)
        return timing

    def _function(self, body: Block, is_dataflow: bool, place: _Place) -> Timing:
        nests = sum(step.is_rolled for step in flat_steps(body))
        place = replace(place, is_alone=nests == 1, called=set())
        timing = self._region(body, place) if is_dataflow else self._block(body, place, least=1)
        timing.area.include(self._storage(body))
        return timing

    def _storage(self, block: Block) -> Area:
        """Of what a block declares, but not within its stages."""
        area = Area()
        for step in block.steps:
            memory = self._memories.get(step)
            if memory is not None and memory.on_chip is not None and memory.copies:
                on_chip = memory.on_chip
                if memory.kind is Kind.REGISTERS:
                    on_chip = replace(on_chip, storage="registers")
                resource, amount = on_chip.cost(self._technology.family)
                area.fixed[resource] += amount * memory.copies
                area.add(_FIFO_CONTROL, memory.kind is Kind.STREAM)
                self.held[memory.name] = resource, amount * memory.copies
                del self._memories[step]
            elif step.name != views.CALL_OP or not step.is_rolled:
                for inner in step.blocks:
                    area.include(self._storage(inner))
        return area

    def _block(self, block: Block, place: _Place, least: int = 0) -> Timing:
        """With `least=1` it starts in a cycle of its own, not in the last of what went before."""
        timing, run = Timing(Count.of(least)), list[Step]()
        apart = [
            step.is_rolled or (step.name == views.STAGE_OP and step.has_loop and not place.level)
            for step in block.steps
        ]
        uses = Counter(each for step in block.steps for each in step.uses)
        for step, is_apart in zip([*block.steps, None], [*apart, True], strict=True):
            if step is not None and not is_apart:
                run.append(step)
                continue
            if run:
                uses.subtract(each for inner in run for each in inner.uses)
                kept = {each for inner in run for each in inner.results if uses[each]}
                timing.then(self._straight(run, kept.union(block.yielded), place))
                run = []
            if step is not None:
                timing.then(self._control(step, place))
        return timing

    def _straight(self, steps: Sequence[Step], kept: Collection[int], place: _Place) -> Timing:
        unroller = Unroller(self._bindings, self._memories, kept)
        try:
            unroller.run(steps)
        except CannotUnroll as refusal:  # a loop of no constant length stays a loop
            _roll(steps, refusal.step)
            return self._block(Block([], list(steps), list(kept)), place)
        plan = schedule(unroller.graph, self._technology)
        return self._timed(plan, Count.of(plan.depth - 1))

    def _timed(self, plan: Plan, cycles: Count) -> Timing:
        self.delay = max(self.delay, plan.delay)
        timing = Timing(cycles, plan.area)
        for node, cycle in sorted(plan.transfers.items(), key=lambda each: each[1]):
            assert node.memory is not None
            first, _ = timing.margins.get(node.memory, (Count.of(plan.prologue + cycle), None))
            timing.margins[node.memory] = first, Count.of(plan.depth - cycle)
        return timing

    def _control(self, step: Step, place: _Place) -> Timing:
        if step.name in LOOPS:
            timing = self._loop(step, place)
        elif step.name == views.CALL_OP:
            timing = self._call(step, place)
        elif step.name == views.STAGE_OP:
            timing = self._stage(step, place)
        else:
            timing = self._branch(step, place)
        for result, value in zip(step.results, step.op.results, strict=True):
            dtype = views.type_of(value)
            span = None if step.span is None else Interval.of(dtype)
            self._bindings[result] = Node(INPUT, (), dtype.bits, span)
        return timing

    def _stage(self, step: Step, place: _Place) -> Timing:
        timing = self._block(step.body, replace(place, stage=step.label))
        timing.area.include(self._storage(step.body))
        cycles = timing.cycles.at_least(1)
        self.stages[step.label] = StageEstimate(
            step.label,
            cycles.span,
            (cycles + 1).span,
            cycles.usual,
            _resources(timing.area),
            place.stage or None,
        )
        return timing

    def _branch(self, step: Step, place: _Place) -> Timing:
        decided = self._bindings[step.operands[0]].value
        blocks = step.blocks if decided is None else step.blocks[1 - decided : 2 - decided]
        timing, sides = Timing(), [self._block(block, place) for block in blocks]
        for side in sides:
            timing.then(side)
        if decided is None:
            timing.cycles = sides[0].cycles.either(sides[1].cycles if sides[1:] else Count())
        return timing

    def _call(self, step: Step, place: _Place, *, is_shared: bool = True) -> Timing:
        """Calls that run one after another take turns on one copy of their function."""
        arguments = [self._bindings[each] for each in step.operands]
        key = step.label, *(each if isinstance(each, Memory) else each.span for each in arguments)
        if key not in self._calls:
            self._bindings.update(zip(step.body.arguments, arguments, strict=True))
            self._calls[key] = self._function(step.body, step.is_dataflow, place)
        timing = self._calls[key]
        area = Area() if is_shared and step.label in place.called else timing.area.closed()
        place.called.add(step.label)
        return replace(timing, area=area, margins=dict(timing.margins))

    def _region(self, body: Block, place: _Place) -> Timing:
        processes, channels = [], set()
        for step in flat_steps(body):
            if step.name != views.CALL_OP:
                Unroller(self._bindings, self._memories, step.results).run([step])
                if step.name in DECLARATIONS:
                    channels.add(self._bindings[step.results[0]])
                continue
            timing = self._call(step, place, is_shared=False)
            taken = (self._bindings[each] for each in step.operands)
            own = [each for each in taken if each in channels or each in timing.margins]
            processes.append((timing, own))
        whole = overlap(processes)
        for step in body.steps:  # `_storage` does not enter a process, however small
            step.is_rolled |= step.name == views.CALL_OP
        return whole

    def _trips(self, loop: Step) -> Count:
        if loop.name == views.WHILE_OP:
            return Count(0, 1, UNBOUNDED)
        lengths = lengths_of(loop, self._bindings)
        spans = [each.span(span_of) for each in lengths]
        best, worst = max(min(s.low for s in spans), 0), max(min(s.high for s in spans), 0)
        usual = max(min(each.map(usual_of).constant for each in lengths), best)
        if worst > _LONGEST_KNOWN and best < worst and not _is_profiled(lengths):
            usual, worst = max(best, 1), UNBOUNDED
        if _breaks(loop.body):
            best = min(best, 1)
        return Count(best, usual, worst)

    def _loop(self, loop: Step, place: _Place) -> Timing:
        nest = _flattened(loop)
        if nest[-1].pipeline is not None:
            try:
                return self._pipeline(nest, place)
            except CannotUnroll as refusal:
                last, inner = nest[-1], refusal.step.label or "while"
                assert last.pipeline is not None
                common = {"stage": place.stage, "axis": last.label, "carrier": inner}
                target, last.pipeline = last.pipeline.interval, None
                self.bottlenecks.append(
                    Bottleneck(kind="inner loop", target=target, ii=None, **common)  # type: ignore[arg-type]
                )
        position, trips = len(self.loops), self._trips(loop)
        within = replace(place, level=place.level + 1, is_alone=False)
        if loop.name == views.WHILE_OP:
            timing = self._block(loop.body, within, least=1)
            timing.then(self._block(loop.blocks[1], within))
        elif loop.unroll > 1 and not loop.body.is_rolled and not loop.body.has_loop:
            trips = trips.in_steps_of(loop.unroll)
            unroller = Unroller(self._bindings, self._memories)
            unroller.iteration([loop], [_counter(trips)])
            plan = schedule(unroller.graph, self._technology)
            timing = self._timed(plan, Count.of(plan.depth))
        else:
            start, counter = bound(loop.lower[0], self._bindings), _counter(trips)
            span = (start + counter.affine).span(span_of)
            usual = start.map(usual_of).constant + trips.usual // 2
            self._bindings[loop.body.arguments[0]] = Node.input(span, usual)
            if loop.is_dataflow:
                timing = self._region(loop.body, within)
            else:
                timing = self._block(loop.body, within, least=1)
            copies, timing.area = timing.area, Area()
            timing.area.include(copies, loop.unroll or loop.trips.high)
        once = timing.cycles
        total = (trips - 1) * timing.interval + once if loop.is_dataflow else trips * once
        self.loops.insert(position, _row([loop], place, trips, total, once.span))
        timing.area.add(_counter_cost(trips))
        return Timing(total + 1, timing.area, timing.margins)

    def _pipeline(self, nest: Sequence[Step], place: _Place) -> Timing:
        last, counts = nest[-1], list(map(self._trips, nest))
        assert last.pipeline is not None
        counts[-1] = counts[-1].in_steps_of(last.unroll or 1)
        unroller = Unroller(self._bindings, self._memories)
        unroller.iteration(nest, list(map(_counter, counts)))
        target = last.pipeline.interval
        independent = [each.buffer for each in Independent.all_on(last.op)]
        plan = schedule(unroller.graph, self._technology, target, independent)
        assert plan.interval is not None
        trips = Count.of(1)
        for count in counts:
            trips *= count
            plan.area.add(_counter_cost(count))
        total = (trips - 1) * plan.interval + plan.depth
        row = _row(nest, place, trips, total - 1, None)
        self.loops.append(replace(row, ii=plan.interval, depth=plan.depth, target_ii=target))
        self.bottlenecks += _bottlenecks(plan, nest, place.stage, target)
        return self._timed(plan, total + plan.prologue + (1 if place.is_alone else 1 + _HANDSHAKE))


def _row(
    nest: Sequence[Step], place: _Place, trips: Count, total: Count, once: Span | None
) -> LoopEstimate:
    axes = tuple(each.label or "while" for each in nest)
    name = "_".join(f"{place.stage}_{axis}" if place.stage else axis for axis in axes)
    return LoopEstimate(
        name, place.level, trips.span, total.span, once, stage=place.stage, axes=axes
    )


def _counter(trips: Count) -> Node:
    """It is never a constant, even for one trip, so that a graph can tell what depends on it."""
    return Node.input(Interval(0, max(min(trips.worst, 2**32) - 1, 1)), trips.usual // 2)


def _counter_cost(trips: Count) -> Cost:
    bits = min(trips.worst, 2**32).bit_length()
    return Cost(lut=2 * bits + 25, ff=bits + 2)


def _is_profiled(lengths: Sequence[Affine]) -> bool:
    return any(all(each.usual is not None for each in form.variables()) for form in lengths)


def _breaks(block: Block) -> bool:
    inner = (step for step in block.steps if step.name not in (*LOOPS, views.CALL_OP))
    return any(step.name == ops.BREAK.name or any(map(_breaks, step.blocks)) for step in inner)


def _roll(steps: Sequence[Step], loop: Step) -> bool:
    """Mark `loop`, and all that is around it, as needing states of its own."""
    found = False
    for step in steps:
        if step is loop or any(_roll(block.steps, loop) for block in step.blocks):
            step.is_rolled = found = True
            for block in step.blocks:
                block.is_rolled = True
    return found


def _flattened(loop: Step) -> list[Step]:
    """`loop` down to a pipeline, if each holds just the next and code without loops; or `loop`."""
    nest = [loop]
    while nest[-1].pipeline is None:
        outer = nest[-1]
        inner = [step for step in flat_steps(outer.body) if step.has_loop]
        if outer.name == views.WHILE_OP or outer.unroll != 1 or outer.is_dataflow:
            return [loop]
        if len(inner) != 1 or inner[0].name not in views.FOR_OPS or inner[0].unroll == 0:
            return [loop]
        within = {*loop.body.arguments}
        within.update(n for step in loop.body.walk() for n in step.results)
        within.update(each.body.arguments[0] for each in nest)
        if _breaks(inner[0].body) or within & {*variables_of([*inner[0].lower, *inner[0].upper])}:
            return [loop]
        nest.append(inner[0])
    return nest


def _bottlenecks(plan: Plan, nest: Sequence[Step], stage: str, target: int) -> list[Bottleneck]:
    common = Bottleneck(stage=stage, axis=nest[-1].label, kind="ports", target=target, ii=None)
    found = []
    for traffic in plan.crowded:
        (reads, writes, accesses), memory = traffic.busiest(), traffic.memory
        is_banked = memory.kind is Kind.RAM
        step = accesses[0].step
        found.append(
            replace(
                common,
                kind="ports" if is_banked else "stream",
                ii=traffic.cycles_for(reads, writes),
                buffer=step.label if step and step.label else memory.name,
                reads=reads,
                writes=writes,
                ports=memory.ports if is_banked else 1,
                factors=spread(accesses) if is_banked else {},
            )
        )
    worst = {each.store.memory: each for each in sorted(plan.recurrences, key=lambda r: r.interval)}
    for each in worst.values():
        found.append(
            replace(
                common,
                kind="recurrence",
                ii=each.interval,
                buffer=each.store.step.label if each.store.step else None,
                cycles=each.cycles,
                distance=each.distance,
                carrier=nest[each.axis].label,
            )
        )
    return sorted(found, key=lambda each: -(each.ii or 0))
