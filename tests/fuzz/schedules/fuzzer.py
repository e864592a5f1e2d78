"""Random schedules: each step is refused and changes nothing, or keeps the program's bits."""

import random
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field

import hcl
from hcl.backends import cpu
from hcl.dialect import views
from hcl.dialect.errors import ScheduleError
from hcl.tools.reference import Reference
from hcl.tools.verify import Comparison
from tests.fuzz.schedules.corpus import CORPUS, schedule_of
from tests.fuzz.schedules.moves import FAVOURED, MOVES, Chooser, Hopeless

STEPS_PER_EPISODE = 12
MOST_OPERATIONS = 1500  # an episode ends once its program is this large
PROVED_LATE = ("to", "dataflow", "systolic", "vectorize")  # then `lower` may refuse any step


@dataclass
class Tally:
    tried: Counter = field(default_factory=Counter)
    accepted: Counter = field(default_factory=Counter)
    runs: Counter = field(default_factory=Counter)  # by target
    failures: list = field(default_factory=list)

    def __str__(self):
        counts = [(name, self.accepted[name], self.tried[name]) for name in MOVES]
        counts.append(("all", self.accepted.total(), self.tried.total()))
        rows = [f"{name:16}{kept:8}{tried - kept:8}" for name, kept, tried in counts]
        runs = ", ".join(f"{count} {target}" for target, count in self.runs.items())
        head = f"{'':16}accepted refused"
        return "\n".join([head, *rows, f"compared: {runs}", f"failures: {len(self.failures)}"])


def _is_small(s):
    return len(views.walk(s.module.op)) < MOST_OPERATIONS


class Fuzzer:
    """Every accepted step runs in the untuned simulator. An episode's last schedule also runs in
    the tuned one and in C simulation, in one episode of `tuned` and one of `csim`."""

    def __init__(self, seed, tuned=2, csim=17):
        self.seed, self.every = seed, {"tuned": tuned, "csim": csim}
        self.tally = Tally()
        self.kernels = {}

    def episode(self, number):
        """One series of steps on one kernel, which only the seed and `number` decide."""
        rng = random.Random(f"{self.seed}:{number}")
        name = list(CORPUS)[number % len(CORPUS)]
        s = self._kernel(name)[0].copy()
        move = None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", hcl.PassWarning)
                last = self.tally.tried.total() + STEPS_PER_EPISODE
                while self.tally.tried.total() < last and _is_small(s):
                    [move] = rng.choices(list(MOVES), [FAVOURED.get(each, 1) for each in MOVES])
                    if self._step(s, move, rng):
                        self._compare(name, s, "untuned")
                for target, every in self.every.items():
                    if every and number % every == 0:
                        self._compare(name, s, target)
        except Exception:
            self.tally.failures.append(
                f"--seed {self.seed} --episode {number}, on {name}, at {move}:\n"
                f"{s.history}\n{s}\n{traceback.format_exc()}"
            )

    def _kernel(self, name):
        if name not in self.kernels:
            s = schedule_of(name)
            reference = Reference(s.module)
            self.kernels[name] = s, reference.signature, reference.sampled(self.seed)
        return self.kernels[name]

    def _step(self, s, move, rng):
        before, state = (str(s.module), s.history), s._state
        try:
            MOVES[move](Chooser(s, rng))
        except Hopeless:
            return False
        except hcl.HCLError:
            self.tally.tried[move] += 1
            assert (str(s.module), s.history) == before, "a refusal changed the schedule"
            return False
        self.tally.tried[move] += 1
        if any(step.primitive in PROVED_LATE for step in s.history):
            try:
                hcl.lower(s)
            except ScheduleError:
                s._state = state
                return False
        self.tally.accepted[move] += 1
        return True

    def _compare(self, name, s, target):
        _, signature, outcomes = self._kernel(name)
        if target == "untuned":
            function = cpu.compile_module(hcl.lower(s, integer=True), tune=False)
        else:
            function = hcl.build(s, "csim" if target == "csim" else None)
        self.tally.runs[target] += 1
        verdict = Comparison(signature, s.module, function).of(outcomes)
        assert verdict, f"{target}: {verdict}"
