"""Choosing one plan for each stage."""

from __future__ import annotations

import itertools
import numbers
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hcl.backends.vitis.estimate.result import Estimate
from hcl.backends.vitis.platform import Platform
from hcl.dialect import views
from hcl.dialect.errors import APIError, HCLError, HCLWarning, Note, PassWarning, ScheduleError
from hcl.schedule import Schedule
from hcl.schedule.core import count_of
from hcl.tools.auto import joining, plans
from hcl.tools.auto.plans import Plan
from hcl.tools.auto.trials import Banks, Target, Trial
from hcl.tools.estimator import estimate

_MOST_SETBACKS = 2  # wider plans in a row that are no faster, or do not fit, before giving up
_LEAST_GAIN = 0.01  # of a stage's cycles, for which more hardware is worth having
_TAG = 'make the outermost loop a stage, as in hcl.for_(0, n, tag="S")'


def autoschedule(
    s: Schedule,
    platform: Platform,
    *,
    budget: float = 0.7,
    interval: int | None = None,
    clock_mhz: float = 100,
) -> Schedule:
    """A new schedule that goes on from `s`, within `budget` of each of a board's resources.

    It is the fastest that the search finds by `hcl.estimate`; or, with `interval`, the cheapest
    that can start a call every so many cycles. A stage in which a loop is pipelined already keeps
    its loops. The result's `history` prints as the Python that makes it.
    """
    if not (isinstance(budget, numbers.Real) and 0 < float(budget) <= 1):
        raise APIError(f"`budget` is a share of the part, above 0 and at most 1, not {budget!r}")
    goal = None if interval is None else count_of(interval, "`interval`")
    start = estimate(s, platform, clock_mhz)
    if not start.available:
        raise APIError(
            "the size of this part is not known, so there is no budget to keep",
            hint="use a board, or give its `resources` in a file for hcl.Platform.load",
        )
    found = _searched(s, Target(platform, clock_mhz), budget, goal)
    if goal is None and (untagged := _untagged(s, start)):
        PassWarning("loops in no stage were left as they are", hint=_TAG, notes=untagged).warn()
    return found


def _searched(s: Schedule, target: Target, budget: float, goal: int | None) -> Schedule:
    """With the stages in turn; failing that, overlapped; failing that, streamed."""
    joins = [joining.streamed] if goal is None else [joining.overlapped, joining.streamed]
    starts = itertools.chain([s], (join(s) for join in joins))
    failures = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HCLWarning)  # about plans that were only tried
        for start in starts:
            if start is s or len(start.history) > len(s.history):
                try:
                    return _Search(start, target, budget, goal).best()
                except ScheduleError as error:
                    failures.append(error)
    raise failures[-1]


def _untagged(s: Schedule, result: Estimate) -> list[Note]:
    """The first few nests that run outside every stage, where no primitive reaches them."""
    names = {name for each in result.loops if not each.stage for name in each.axes}
    holders = {views.STAGE_OP, *views.FOR_OPS}
    return [
        Note("this loop is in no stage", views.line_of(op))
        for op in views.walk(s.module.op, *views.FOR_OPS)
        if views.name_of(op) in names
        if holders.isdisjoint(each.name for each in views.ancestors(op))
    ][:3]


@dataclass(frozen=True)
class _Option:
    """A plan for one stage, measured with all the others left alone."""

    plan: Plan
    banks: Banks
    cycles: int
    cost: float  # the shares of all resources that it adds


_Choice = Mapping[str, int]
"""The position of each stage's option."""


class _Search:
    def __init__(self, s: Schedule, target: Target, budget: float, goal: int | None) -> None:
        self.s, self.target, self.budget, self.goal = s, target, budget, goal
        self.start = estimate(s, target.platform, target.clock_mhz)
        if over := self._over_budget(self.start):
            raise ScheduleError(
                f"the design already needs over {budget:.0%} of the part's {' and '.join(over)}",
                hint="narrow its types, or keep less on the chip with compute_at or streams",
            )
        self.cycles = {name: each.usual_latency for name, each in self.start.stages.items()}
        names = [each for each in plans.stages(s) if each in self.cycles and plans.is_open(s, each)]
        self.options = {name: self._frontier(name) for name in names}

    def _over_budget(self, result: Estimate) -> list[str]:
        shares = result.available.items()
        return [name for name, most in shares if result.resources.get(name, 0) > self.budget * most]

    def _cost(self, result: Estimate) -> float:
        return sum(
            result.resources.get(name, 0) / most for name, most in result.available.items() if most
        )

    def _frontier(self, stage: str) -> list[_Option]:
        """The options that no other beats in both cycles and cost, cheapest first."""
        frontier = [_Option(Plan(), {}, self.cycles[stage], 0)]
        for option in sorted(self._options(stage), key=lambda each: (each.cost, each.cycles)):
            if self._gains(option, frontier[-1].cycles):
                frontier.append(option)
        return frontier

    def _gains(self, option: _Option, cycles: int) -> bool:
        """With a goal, any cycle may be the one that meets it."""
        return option.cycles < cycles * (1 - _LEAST_GAIN if self.goal is None else 1)

    def _options(self, stage: str) -> Iterator[_Option]:
        for order in plans.orders(self.s, stage):
            ordered, fastest, setbacks = self.s.copy(), self.cycles[stage], 0
            try:
                order.apply(ordered, stage)
            except ScheduleError:
                continue
            for level, lanes in plans.widths(plans.main_nest(ordered, stage)):
                option = self._measure(ordered.copy(), stage, Plan(order, level, lanes))
                setbacks = 0 if option and self._gains(option, fastest) else setbacks + 1
                if option is not None:
                    fastest = min(fastest, option.cycles)
                    yield option
                if setbacks > _MOST_SETBACKS or self._is_fast_enough(fastest):
                    break

    def _is_fast_enough(self, cycles: int) -> bool:
        """Whether the goal would be met even if every stage took so long, one after another."""
        return self.goal is not None and 2 * cycles * len(self.cycles) <= self.goal

    def _measure(self, ordered: Schedule, stage: str, plan: Plan) -> _Option | None:
        try:
            plans.pipeline(ordered, stage, plan.level or 0, plan.lanes)
            trial = self.target.trial(ordered, stage)
        except HCLError:
            return None
        if self._over_budget(trial.estimate):
            return None
        added = self._cost(trial.estimate) - self._cost(self.start)
        return _Option(plan, trial.banks, trial.estimate.stages[stage].usual_latency, added)

    def _build(self, choice: _Choice) -> Trial | None:
        """The options together, which may need more banks than each did alone."""
        s, banks = self.s.copy(), dict[tuple[str, int], int]()
        try:
            for stage, position in choice.items():
                option = self.options[stage][position]
                option.plan.apply(s, stage)
                banks |= {key: max(n, banks.get(key, 1)) for key, n in option.banks.items()}
            trial = self.target.trial(s, banks=banks)
        except HCLError:
            return None
        return None if self._over_budget(trial.estimate) else trial

    def _meets_goal(self, trial: Trial | None) -> bool:
        return (
            trial is not None
            and self.goal is not None
            and trial.estimate.usual_interval <= self.goal
        )

    def best(self) -> Schedule:
        """Speed up one stage at a time while the design fits, then give back what is not needed."""
        choice = dict.fromkeys(self.options, 0)
        trial = self._build(choice) or Trial(self.s.copy(), self.start, {})
        closed: set[tuple[str, int]] = set()
        while not self._meets_goal(trial) and (step := self._next_step(choice, trial, closed)):
            stage, position = step
            faster = self._build({**choice, stage: position})
            if (
                faster is None
                or faster.estimate.stages[stage].usual_latency
                >= trial.estimate.stages[stage].usual_latency
            ):
                closed.add(step)
            else:
                choice[stage], trial = position, faster
        if self.goal is None:
            return trial.schedule
        if not self._meets_goal(trial):
            raise self._too_slow(trial.estimate)
        for stage in choice:
            while choice[stage] and self._meets_goal(
                cheaper := self._build({**choice, stage: choice[stage] - 1})
            ):
                choice[stage], trial = choice[stage] - 1, cheaper or trial
        return trial.schedule

    def _next_step(
        self, choice: _Choice, trial: Trial, closed: set[tuple[str, int]]
    ) -> tuple[str, int] | None:
        """The step that saves most cycles for its cost; if stages overlap, one of the slowest."""
        overlaps = trial.estimate.usual_interval < trial.estimate.usual_latency
        steps = []
        for stage, options in self.options.items():
            now = options[choice[stage]]
            for position in range(choice[stage] + 1, len(options)):
                if (stage, position) not in closed:
                    saved, added = (
                        now.cycles - options[position].cycles,
                        options[position].cost - now.cost,
                    )
                    steps.append((now.cycles * overlaps, saved / max(added, 1e-9), stage, position))
        return max(steps)[2:] if steps else None

    def _too_slow(self, result: Estimate) -> ScheduleError:
        """Blame the slowest stage, unless more of the time passes outside all stages."""
        message = (
            f"no schedule was found with an interval of {self.goal:,} cycles in {self.budget:.0%} "
            f"of the part: the best has {result.usual_interval:,}"
        )
        stages = [each for each in result.stages.values() if each.parent is None]
        slowest = max(stages, key=lambda each: each.usual_latency, default=None)
        elsewhere = result.usual_latency - sum(each.usual_latency for each in stages)
        untagged = _untagged(self.s, result)
        if untagged and (slowest is None or elsewhere > slowest.usual_latency):
            return ScheduleError(
                f"{message}, and loops in no stage cannot be scheduled", hint=_TAG, notes=untagged
            )
        if slowest is None:
            return ScheduleError(
                f"{message}, and it has no stage with loops", hint="allow a longer interval"
            )
        return ScheduleError(
            f"{message}, and its stage `{slowest.name}` takes {slowest.usual_latency:,}",
            hint="allow a longer interval or a larger budget, or narrow that stage's types",
            notes=[Note(str(each)) for each in result.bottlenecks if each.stage == slowest.name][
                :3
            ],
        )
