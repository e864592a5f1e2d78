"""The table and the plot. A speed-up is another version's time over hcl's: above 1, hcl wins."""

from statistics import geometric_mean

LABELS = {"ap_fixed": "ap_fixed, g++ -O3", "numba": "Numba loops", "tuned": "tuned C++"}
NAME = 16
COLUMN = 13


def speedups(times):
    if "hcl" not in times:
        return {}
    return {version: time / times["hcl"] for version, time in times.items() if version != "hcl"}


def header(versions):
    cells = [f"{version} ms" for version in versions]
    cells += [f"vs {version}" for version in speedups(dict.fromkeys(versions, 1))]
    return _line("", cells)


def row(case, times):
    cells = [f"{1000 * seconds:.4f}" for seconds in times.values()]
    cells += [f"{ratio:.2f}x" for ratio in speedups(times).values()]
    return f"{_line(case.name, cells)}   {' '.join(f'{k}={v}' for k, v in case.sizes.items())}"


def _line(name, cells):
    return name.ljust(NAME) + "".join(cell.rjust(COLUMN) for cell in cells)


def summary(results):
    """Lines about several cases at once. `results` pairs each case with its times."""
    yield from _means("seeded shapes", [times for case, times in results if case.seeded])
    for group in dict.fromkeys(case.group for case, _ in results if case.group):
        members = [times for case, times in results if case.group == group]
        yield from _means(f"{group} applications", members)
    ours = {case.name: times["hcl"] for case, times in results if "hcl" in times}
    for case, _ in results:
        if case.unscheduled in ours:
            ratio = ours[case.name] / ours[case.unscheduled]
            yield f"{case.name} takes {ratio:.2f} times as long as {case.unscheduled}"


def _means(title, members):
    """A line for each version that hcl is compared with, over the times of several cases."""
    for version in speedups(members[0]) if members else ():
        ratios = [speedups(times)[version] for times in members]
        yield (
            f"{len(ratios)} {title} against {version}: "
            f"geometric mean {geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x"
        )


def plot(results, path):
    from matplotlib.figure import Figure

    ratios = {case.name: speedups(times) for case, times in results}
    versions = list(next(iter(ratios.values())))
    figure = Figure(figsize=(9, 1.6 + 0.45 * len(ratios)), layout="constrained")
    axes = figure.add_subplot(xscale="log")
    height = 0.84 / len(versions)
    for at, version in enumerate(versions):
        values = [case[version] for case in ratios.values()]
        places = [n + (at + 0.5) * height - 0.42 for n in range(len(values))]
        bars = axes.barh(places, [v - 1 for v in values], height, left=1, label=LABELS[version])
        axes.bar_label(bars, [f"{v:.{0 if v >= 10 else 2}f}" for v in values], padding=2, size=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.07, y=0.01)
    axes.set_yticks(range(len(ratios)), ratios)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("How many times faster hcl is, on one thread and with equal bits")
    figure.legend(loc="outside upper center", ncols=len(versions), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
