"""A random call of each primitive. A new primitive is one more row of `MOVES`."""

import itertools
import math

from hcl.dialect import views
from hcl.passes.schedule.draft import Draft, names_in

MOVES = {
    "split": lambda c: c.stage.split(c.loop(), **{c.one("factor", "nparts"): c.factor()}),
    "tile": lambda c: c.stage.tile(*c.nested(2), c.factor(), c.factor()),
    "reorder": lambda c: c.stage.reorder(*c.shuffled(c.nested(c.one(2, 2, 3, 4)))),
    "fuse": lambda c: c.stage.fuse(*c.nested(c.one(2, 2, 3))),
    "unroll": lambda c: c.stage.unroll(c.loop(), c.one(0, 2, 3)),
    "pipeline": lambda c: c.stage.pipeline(c.loop(), c.one(1, 2)),
    "parallel": lambda c: c.stage.parallel(c.loop()),
    "compute_at": lambda c: c.neighbour().compute_at(c.stage, c.loop()),
    "inline": lambda c: c.neighbour().inline(),
    "outline": lambda c: c.stage.outline(c.one(None, c.loop())),
    "outline group": lambda c: c.s.outline([c.neighbour(), c.stage]),
    "outline unify": lambda c: c.s.outline(*c.alike(), unify=True),
    "reuse_at": lambda c: c.s.reuse_at(c.used("hcl.load"), c.stage, c.loop()),
    "buffer_at": lambda c: c.s.buffer_at(c.used("hcl.store"), c.stage, c.loop()),
    "partition": lambda c: c.s.partition(c.tensor(), c.one(0, 1, 2), c.one(0, 1, 2), c.factor()),
    "store_in": lambda c: c.s.store_in(c.tensor(), c.one("bram", "uram", "rom", "registers")),
    "reshape": lambda c: c.s.reshape(*c.reshaped()),
    "reform": lambda c: c.s.reform(c.tensor(), "nhwc"),
    "replace": lambda c: c.s.replace(c.tensor(), c.used("hcl.load", "hcl.store")),
    "to": lambda c: c.s.to(c.used("hcl.load"), c.stage, c.one(-1, 1, 2)),
    "to pingpong": lambda c: c.s.to(c.used("hcl.load"), c.stage, kind="pingpong"),
    "dataflow": lambda c: c.stage.dataflow(c.loop()),
    "systolic": lambda c: c.stage.systolic(c.one(None, 1, 2, 3), c.one(1, 2, 3)),
}
FAVOURED = {
    "to": 4,
    "compute_at": 6,
    "inline": 2,
    "outline unify": 2,
    "reuse_at": 4,
    "reorder": 3,
    "buffer_at": 3,
    "split": 2,
    "fuse": 2,
}
AMONG_STAGES = {"compute_at", "inline", "outline group", "outline unify", "replace"}


class Chooser:
    """Arguments for one call, most of them plausible, around one stage of the schedule `s`."""

    def __init__(self, s, rng):
        self.s, self.rng = s, rng
        self.draft = Draft(s.module, "fuzz")
        self.stages = [name for kind, name in names_in(s.module) if kind == "stage"]
        self.stage = s[max(rng.choices(self.stages, k=self.one(1, 2)), key=self.stages.index)]
        self.op = self.draft.stage(self.stage.name)
        self.loops = views.walk(self.op, *views.FOR_OPS)

    def one(self, *options):
        return self.rng.choice(options)

    def shuffled(self, items):
        return self.rng.sample(items, len(items))

    def factor(self):
        return self.one(1, 2, 2, 3, 4, 5)

    def loop(self):
        return views.name_of(self.rng.choice(self.loops)) if self.loops else "none"

    def nested(self, count):
        """Loops that are each directly within the one before, where the stage has so many."""
        chains = [
            [each for each in (op, *views.ancestors(op)) if each in self.loops][:count]
            for op in self.loops
        ]
        chains = [chain for chain in chains if len(chain) == count]
        if not chains:
            return [self.loop() for _ in range(count)]
        return [views.name_of(op) for op in reversed(self.rng.choice(chains))]

    def neighbour(self):
        """A stage, mostly the one just before."""
        others = [name for name in self.stages if name != self.stage.name] or self.stages
        before = self.stages[self.stages.index(self.stage.name) - 1]
        return self.s[self.one(before, self.rng.choice(others))]

    def alike(self):
        """Two stages or more, which have the same ops if any do."""
        kinds = {}
        for name in self.stages:
            kind = tuple(op.name for op in views.walk(self.draft.stage(name)))
            kinds.setdefault(kind, []).append(name)
        groups = [names for names in kinds.values() if len(names) > 1]
        if not groups:
            return self.neighbour(), self.stage
        return self.shuffled(self.rng.choice(groups))[: self.one(2, 3)]

    def used(self, *accesses):
        """A tensor that the stage loads or stores."""
        buffers = [views.Access(op).buffer for op in views.walk(self.op, *accesses)]
        names = [buffer.name for buffer in buffers if buffer.shape]
        return self.rng.choice(names) if names else self.tensor()

    def buffers(self):
        names = [name for kind, name in names_in(self.s.module) if kind == "tensor"]
        return [self.draft.buffer(name) for name in names]

    def tensor(self, rank=None):
        """Any tensor; one of this rank, if there is one."""
        buffers = self.buffers()
        return self.rng.choice([b for b in buffers if len(b.shape) == rank] or buffers).name

    def of_one_type(self):
        """A local and another tensor, of the same shape and type if any two are."""
        pairs = [
            (old.name, new.name)
            for old, new in itertools.permutations(self.buffers(), 2)
            if old.type == new.type and old.kind == "local"
        ]
        return self.rng.choice(pairs) if pairs else (self.tensor(), self.tensor())

    def reshaped(self):
        """A tensor, and another shape of the same size."""
        name = self.tensor()
        size = math.prod(self.draft.buffer(name).shape)
        first = self.rng.choice([n for n in range(1, size + 1) if size % n == 0])
        return name, self.one((size,), (first, size // first), (1, first, 1, size // first))
