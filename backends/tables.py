"""Tables under a title, in text and in HTML. Every cell is plain text."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

Table = list[list[str]]
"""Rows of cells, the headings first."""

# No colour of text or background is set, so the page's theme decides both.
_RULE = "padding:0.15em 0.7em;border-bottom:1px solid rgba(128,128,128,0.4)"


def as_text(title: str, tables: Iterable[Table], remarks: Iterable[str] = ()) -> str:
    return "\n\n".join(filter(None, [title, *map(_aligned, tables), "\n".join(remarks)]))


def as_html(title: str, tables: Iterable[Table], remarks: Iterable[str] = ()) -> str:
    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    for headings, *rows in tables:
        body = "".join(_html_row(row, "td") for row in rows)
        parts.append(
            '<table style="border-collapse:collapse;margin:0.6em 0">'
            f"<thead>{_html_row(headings, 'th')}</thead><tbody>{body}</tbody></table>"
        )
    parts += [f"<p>{escape(remark)}</p>" for remark in remarks]
    return f"<div>{''.join(parts)}</div>"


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
