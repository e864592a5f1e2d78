"""An estimate: the figures of a report, and the reasons for them as data."""

from __future__ import annotations

from dataclasses import dataclass

from hcl.backends.vitis.estimate.bottlenecks import Bottleneck
from hcl.backends.vitis.report import Loop, Report, Span


@dataclass(frozen=True, kw_only=True)
class LoopEstimate(Loop):
    stage: str
    axes: tuple[str, ...]
    """The schedule's names of the loop, or of those flattened into one, outermost first."""
    target_ii: int | None = None


@dataclass(frozen=True)
class StageEstimate:
    """One run of a stage. `resources` leaves out the tensors that it shares with others."""

    name: str
    latency: Span
    interval: Span
    usual_latency: int
    resources: dict[str, int]
    parent: str | None = None
    """The stage within which it runs."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate(Report):
    """A `Report` that hcl worked out by itself, with no synthesis."""

    loops: tuple[LoopEstimate, ...]
    usual_latency: int
    """With each `Dim` at its `opt`, the longer side of each branch, and one trip of a `while_`."""
    usual_interval: int
    stages: dict[str, StageEstimate]
    bottlenecks: tuple[Bottleneck, ...]
    """Those of each loop are together, the worst first."""
    memories: dict[str, tuple[str, int]]
    """For each buffer and FIFO on the chip, the resource that holds it and how much."""
