"""A design's figures as tables, in text and in HTML."""

from __future__ import annotations

from html import escape

from hcl.backends.vitis.report.figures import Figures, Span
from hcl.backends.vitis.report.query import COLUMNS, MISSING, Cell, Row, cell

Table = list[list[str]]
"""Rows of cells, the headings first."""

# No colour of text or background is set, so the page's theme decides both.
_RULE = "padding:0.15em 0.7em;border-bottom:1px solid rgba(128,128,128,0.4)"


def as_text(figures: Figures) -> str:
    blocks = [_title(figures), *map(_aligned, _tables(figures)), "\n".join(_remarks(figures))]
    return "\n\n".join(filter(None, blocks))


def as_html(figures: Figures) -> str:
    parts = [f"<p><strong>{escape(_title(figures))}</strong></p>"]
    for headings, *rows in _tables(figures):
        body = "".join(_html_row(row, "td") for row in rows)
        parts.append(
            '<table style="border-collapse:collapse;margin:0.6em 0">'
            f"<thead>{_html_row(headings, 'th')}</thead><tbody>{body}</tbody></table>"
        )
    parts += [f"<p>{escape(remark)}</p>" for remark in _remarks(figures)]
    return f"<div>{''.join(parts)}</div>"


def _title(figures: Figures) -> str:
    design = f"of {figures.top} on {figures.part}"
    if figures.is_estimate:
        return f"Estimate {design} (not synthesised)"
    return f"Synthesis report {design}" + (f" (HLS {figures.version})" if figures.version else "")


def _tables(figures: Figures) -> list[Table]:
    timing = [
        ["Timing", "Best", "Worst"],
        ["Latency (cycles)", *_ends(figures.latency)],
        ["Interval (cycles)", *_ends(figures.interval)],
    ]
    periods = (figures.target_clock_ns, figures.clock_ns)
    clock = [
        ["Clock", "Target", "Estimated"],
        ["Period (ns)", *("-" if each is None else f"{each:g}" for each in periods)],
    ]
    area = [["Resource", "Used", "Available", "Share"]]
    for name, used in figures.resources.items():
        most = figures.available.get(name)
        share = f"{used / most:.1%}" if most else "-"
        area.append([name, f"{used:,}", "-" if most is None else f"{most:,}", share])
    loops = [[row.label, *map(_shown, row.cells)] for row in map(Row.of, figures.loops)]
    return [timing, clock, area, *([[["Loop", *COLUMNS], *loops]] if loops else [])]


def _remarks(figures: Figures) -> list[str]:
    remarks = []
    if figures.exceeded:
        remarks.append(
            f"Does not fit: it needs more {' and '.join(figures.exceeded)} than there is."
        )
    if figures.clock_ns and figures.target_clock_ns and figures.clock_ns > figures.target_clock_ns:
        remarks.append("The estimated clock period misses the target.")
    return [*remarks, *figures.notes]


def _ends(span: Span) -> list[str]:
    return [_shown(cell(Span(end, end))) for end in span]


def _shown(value: Cell) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_shown, value))
    return f"{int(value):,}" if value.isdecimal() else "-" if value == MISSING else "?"


def _aligned(table: Table) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in table
    )


def _html_row(row: list[str], tag: str) -> str:
    cells = (
        f'<{tag} style="{_RULE};text-align:{"right" if index else "left"}">{escape(text)}</{tag}>'
        for index, text in enumerate(row)
    )
    return f"<tr>{''.join(cells)}</tr>"
