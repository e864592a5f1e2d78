"""Why a pipeline misses its target, as data and in words."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from hcl.backends.vitis.estimate.graph import Node, extent, span_of
from hcl.backends.vitis.estimate.memories import Kind
from hcl.backends.vitis.estimate.program import Step
from hcl.backends.vitis.estimate.scheduling import Plan
from hcl.dialect import views


@dataclass(frozen=True, kw_only=True)
class Bottleneck:
    """A reason why the pipelined loop `axis` misses its target. Alone, it would allow `ii`.

    | `kind` | Cause | Fields |
    |---|---|---|
    | `"ports"` | A bank of `buffer` has too few | `reads`, `writes`, `ports`, `factors` |
    | `"stream"` | A FIFO or an AXI port moves one word a cycle | `reads`, `writes`, `ports` |
    | `"recurrence"` | `buffer` feeds a later iteration | `cycles`, `distance`, `carrier` |
    | `"inner loop"` | `carrier` cannot be unrolled, so nothing is pipelined | `ii` is None |
    """

    stage: str
    axis: str
    kind: Literal["ports", "stream", "recurrence", "inner loop"]
    target: int
    ii: int | None
    buffer: str | None = None
    reads: int = 0
    writes: int = 0
    ports: int = 0
    factors: dict[int, int] = field(default_factory=dict)
    """By dimension, from 1 and the best first: the cyclic factor that parts the accesses."""
    cycles: int = 0
    distance: int = 0
    carrier: str | None = None

    @property
    def dim(self) -> int | None:
        """The dimension to partition."""
        return next(iter(self.factors), None)

    def __str__(self) -> str:
        loop = f"`{self.axis}`" + (f" of `{self.stage}`" if self.stage else "")
        if self.kind == "inner loop":
            return (
                f"Loop {loop} is not pipelined: `{self.carrier}` within it cannot be unrolled, "
                "having no constant size: pipeline that one"
            )
        return f"Loop {loop} is held to II {self.ii}, not {self.target}: {self._reason()}"

    def _reason(self) -> str:
        if self.kind == "recurrence":
            when = "the next" if self.distance == 1 else f"one {self.distance} later"
            return (
                f"an iteration takes {self.cycles} cycles to update `{self.buffer}`, which {when} "
                f"needs: move a loop that carries nothing inside `{self.carrier}`, or use a "
                "quicker type"
            )
        counts = ((self.reads, "read"), (self.writes, "write"))
        accesses = " and ".join(_counted(n, noun) for n, noun in counts if n)
        if self.kind == "stream":
            advice = "pack more elements into a word, or pipeline a loop further in"
        elif self.dim is None:
            advice = "no partition parts them, so pipeline a loop further in"
        else:
            advice = f"partition dimension {self.dim}"
        ports = _counted(self.ports, "port")
        return f"{accesses} of `{self.buffer}` an iteration, {ports}: {advice}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def bottlenecks_of(plan: Plan, nest: Sequence[Step], stage: str, target: int) -> list[Bottleneck]:
    """The worst first. `nest` has the loops that were flattened into the pipeline."""
    common = Bottleneck(stage=stage, axis=nest[-1].label, kind="ports", target=target, ii=None)
    found = []
    for traffic in plan.crowded:
        (reads, writes, accesses), memory = traffic.busiest(), traffic.memory
        ii, buffer = traffic.cycles_for(reads, writes), _name(accesses[0])
        crowded = replace(common, ii=ii, buffer=buffer, reads=reads, writes=writes)
        if memory.kind is Kind.RAM:
            ports = (
                memory.ports if ii == -(-(reads + writes) // memory.ports) else memory.write_ports
            )
            whole = _factors(traffic.accesses)
            factors = {dim: whole[dim] for dim in _factors(accesses)}
            found.append(replace(crowded, ports=ports, factors=factors))
        else:
            found.append(replace(crowded, kind="stream", ports=1))
    by_interval = sorted(plan.recurrences, key=lambda each: each.interval)
    for each in {each.store.memory: each for each in by_interval}.values():
        carried = replace(common, kind="recurrence", ii=each.interval, buffer=_name(each.store))
        carrier = nest[each.axis].label
        found.append(replace(carried, cycles=each.cycles, distance=each.distance, carrier=carrier))
    return sorted(found, key=lambda each: -(each.ii or 0))


def _name(access: Node) -> str:
    """That of the memory, as the schedule knows it in the access's own function."""
    assert access.step is not None and access.memory is not None
    original = views.attribute(access.memory.value, views.COPY_OF)
    return str(original or access.step.label or access.memory.name)


def _factors(accesses: Sequence[Node]) -> dict[int, int]:
    """By dimension, from 1: the cyclic factor that parts accesses which differ in it.

    The dimension in which they take the most values comes first.
    """
    found = []
    for dim, forms in enumerate(zip(*(each.address for each in accesses), strict=True), start=1):
        offsets: dict[Hashable, set[int]] = defaultdict(set)
        copies = 1
        for access, form in zip(accesses, forms, strict=True):
            lanes = [each for each in form.variables() if each in access.lanes]
            rest = form.substitute(dict.fromkeys(lanes, 0))
            span = (form - rest).span(span_of)
            ends = {rest.constant + span.low, rest.constant + span.high}
            offsets[frozenset(rest.terms.items())] |= ends
            copies = max(copies, math.prod(map(extent, lanes)))
        factor = max(max(each) - min(each) + 1 for each in offsets.values())
        if factor > 1:
            found.append((-max(copies, *map(len, offsets.values())), dim, factor))
    return {dim: factor for _, dim, factor in sorted(found)}
