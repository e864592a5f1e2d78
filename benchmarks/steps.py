"""What each step of the simulator's tuning gains: the cases that it acts on, timed without it."""

import re
from functools import partial
from unittest import mock

import hcl
from benchmarks import idioms, measure
from benchmarks.cases import all_cases, application_cases
from hcl.backends.cpu import compile_module, compiler
from hcl.backends.cpu.tuning import STEPS

PAYS = 1.1  # a smaller ratio may be noise


def _text(tuning):
    """A step that only notes which loops are parallel has not acted."""
    return re.sub(r"hcl.cpu.is_parallel = \w+(, )?", "", tuning.module.plain_text())


def watched(step, acted):
    """`step`, which adds itself to the set `acted` once it has changed a module."""

    def run(tuning):
        before = step not in acted and _text(tuning)
        step(tuning)
        if before and _text(tuning) != before:
            acted.add(step)

    return run


def _call_with(steps, module, case):
    with mock.patch.object(compiler, "STEPS", steps):
        return partial(compile_module(module, threads=1, tune=True), *case.arguments())


def gains_on(case, rounds):
    """For each step that acts on `case`, the time without it over the time with it."""
    module = hcl.lower(case.design(), integer=True)
    acted = set()
    whole = _call_with([watched(step, acted) for step in STEPS], module, case)
    for step in filter(acted.__contains__, STEPS):
        without = _call_with([other for other in STEPS if other is not step], module, case)
        times = measure.best_times({"with": whole, "without": without}, rounds)
        yield step, times["without"] / times["with"]


def steps(rounds):
    cases = [case for case in all_cases(0) if not case.seeded]
    cases += [case for case in application_cases() if case.group == "studied"]
    cases += idioms.CASES
    gains = {step: {} for step in STEPS}
    for case in cases:
        for step, gain in gains_on(case, min(rounds, 2)):
            gains[step][case.name] = gain
    for step, by_case in gains.items():
        ranked = sorted(by_case, key=by_case.get, reverse=True)
        paid = [name for name in ranked if by_case[name] >= PAYS]
        lost = [name for name in ranked if by_case[name] <= 1 / PAYS]
        listed = ", ".join(f"{name} {by_case[name]:.2f}x" for name in [*paid[:4], *lost])
        yield f"{step.__name__} acts on {len(ranked)} cases and pays on {len(paid)}: {listed}"
