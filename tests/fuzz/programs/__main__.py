"""The long run: `python -m tests.fuzz.programs --help`."""

import argparse
import faulthandler
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial

from tests.fuzz.programs.check import BUILDS, check
from tests.fuzz.programs.generator import generate
from tests.fuzz.programs.shrink import shrink

PATIENCE = 1800  # seconds for a batch, after which its process is taken to hang


def run_batch(seeds, statements, cpp_every, budget):
    """How many of `seeds` went through g++, and a script for each that failed."""
    faulthandler.enable()
    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    programs = {seed: generate(seed, statements) for seed in seeds}
    compiled = [seed for seed in seeds if cpp_every and seed % cpp_every == 0]
    failures = check([programs[seed] for seed in seeds if seed not in compiled], ["simulator"])
    failures += check([programs[seed] for seed in compiled], list(BUILDS))
    scripts = []
    for failure in failures:
        seed = next(seed for seed in seeds if programs[seed] is failure.program)
        builds = budget if failure.target == "simulator" else budget // 10
        scripts.append(f"# seed {seed}\n{shrink(failure, budget=builds).script()}\n")
    faulthandler.cancel_dump_traceback_later()
    return len(compiled), scripts


def main():
    parser = argparse.ArgumentParser(description="Hold hcl to an exact model on random programs.")
    option = partial(parser.add_argument, type=int, metavar="N")
    option("--first", default=0, help="the first seed")
    option("--count", default=20_000, help="the number of programs")
    option("--statements", default=3, help="the most at the top level of a program")
    option("--cpp-every", default=10, help="compile every Nth as C++ too, in both forms; 0: none")
    option("--processes", default=os.cpu_count())
    option("--shrink", default=400, help="builds to spend on a failure; a tenth of that for C++")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    size = min(200, 20 * options.cpp_every or 200)
    batches = [seeds[n : n + size] for n in range(0, len(seeds), size)]
    work = partial(
        run_batch, statements=options.statements, cpp_every=options.cpp_every, budget=options.shrink
    )
    began, done, compiled, failed = time.monotonic(), 0, 0, 0
    with ProcessPoolExecutor(options.processes) as pool:
        try:
            for batch, (count, scripts) in zip(batches, pool.map(work, batches), strict=True):
                done, compiled, failed = done + len(batch), compiled + count, failed + len(scripts)
                print(*scripts, f"# {done} done, {failed} failed", sep="\n", flush=True)
        except BrokenProcessPool:
            sys.exit(f"a process crashed or hung, at seed {seeds[done]} or soon after")
    print(
        f"Seeds {seeds.start} to {seeds.stop - 1}: {done} programs, {compiled} of them through g++ "
        f"in both forms, {failed} failed. {time.monotonic() - began:.0f} s, "
        f"{sum(os.times()[:4]):.0f} s of CPU."
    )
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
