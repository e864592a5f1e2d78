"""Time the simulator beside other versions of each kernel, after checking equal bits."""

import argparse
import os
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import compiling, measure, report, scaling
from benchmarks.cases import KERNELS, all_cases, application_cases
from benchmarks.versions import APPLICATION_VERSIONS, KERNEL_VERSIONS


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        default=["*"],
        help=f"any of {', '.join(KERNELS)}, a schedule such as conv-tiled, "
        f"a seeded shape such as fir-2, overheads, {', '.join(scaling.MEASURES)}, "
        f"{', '.join(compiling.MEASURES)}, "
        "applications, their group studied or held-out, one of them such as mixer, "
        "or a pattern such as 'gemm*' (default: all)",
    )
    parser.add_argument("--versions", nargs="+", choices=KERNEL_VERSIONS, default=KERNEL_VERSIONS)
    parser.add_argument("--seed", type=int, default=0, help="chooses the seeded shapes")
    parser.add_argument("--rounds", type=int, default=5, help="the best of this many counts")
    parser.add_argument("--plot", type=Path, help="a file for a plot of the ratios")
    options = parser.parse_args()
    options.versions = [version for version in KERNEL_VERSIONS if version in options.versions]
    names = ["overheads", *scaling.MEASURES, *compiling.MEASURES]
    names += [case.name for case in all_cases(options.seed)]
    names += ["applications", "studied", "held-out", *(case.name for case in application_cases())]
    for pattern in options.cases:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"there is no case {pattern!r}; choose from {', '.join(names)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return options


def print_table(cases, versions, rounds):
    """Time `cases`, with a row for each as it ends. Gives each case paired with its times."""
    results = []
    if cases:
        print(report.header(versions))
    for case in cases:
        times = measure.times_of(case, versions, rounds)
        print(report.row(case, times), flush=True)
        results.append((case, times))
    for line in report.summary(results):
        print(line)
    return results


def run(options):
    def chosen(name):
        return any(fnmatch(name, pattern) for pattern in options.cases)

    if chosen("overheads"):  # first, while nothing is warm
        print(f"Tracing, scheduling and building the example: {measure.example_build():.3f} s")
        print(f"One call of a tiny kernel: {1e6 * measure.tiny_call(options.rounds):.2f} us")
    for name, lines in compiling.MEASURES.items():
        for line in lines(options.rounds) if chosen(name) else ():
            print(line, flush=True)
    for name, describe in scaling.MEASURES.items():
        if chosen(name):
            print(describe(options.rounds), flush=True)
    applications = [
        case
        for case in application_cases()
        if chosen("applications") or chosen(case.group) or chosen(case.name)
    ]
    print_table(applications, APPLICATION_VERSIONS, options.rounds)
    kernels = [case for case in all_cases(options.seed) if chosen(case.name)]
    results = print_table(kernels, options.versions, options.rounds)
    if options.plot and results and report.speedups(results[0][1]):
        report.plot(results, options.plot)
        print(f"Wrote {options.plot}")


def main():
    options = parse()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["HCL_CACHE_DIR"] = empty  # time today's compiler, never what an old one left
        try:
            run(options)
        except measure.Mismatch as mismatch:
            sys.exit(str(mismatch))


if __name__ == "__main__":
    main()
