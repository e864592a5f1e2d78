"""What a stage primitive costs, among two convolutions and among a hundred."""

import time

from benchmarks.primitives import layers

PRIMITIVES = {
    "compute_at": lambda s, first, second: s[first].compute_at(s[second], 3),
    "inline": lambda s, first, second: s[first].inline(),
    "outline": lambda s, first, second: s[first].outline(),
    "outline of two": lambda s, first, second: s.outline([first, second]),
    "unify": lambda s, first, second: s.outline(first, second, unify=True),
}


def stage_times(stages, rounds):
    """The best CPU seconds of each primitive on the middle two of so many stages."""
    s = layers(stages)
    pair = f"layer{stages // 2 - 1}", f"layer{stages // 2}"
    times = {name: [] for name in PRIMITIVES}
    for name, apply in [*PRIMITIVES.items()] * rounds:
        twin = s.copy()
        start = time.process_time()
        apply(twin, *pair)
        times[name].append(time.process_time() - start)
    return {name: min(each) for name, each in times.items()}
