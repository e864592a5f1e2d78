"""C++ statements as a small tree, and its text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

COLUMNS = 100
INDENT = "  "

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\w<[^()]*?>(?=[ (])|[][()]|[,;] | [-+*/%=?:|&^!<>]+(?= )')
_OPERATORS = ("= += -= *=", "? :", "||", "&&", "| ^ &", "== != < <= > >=", "+ -", "* / %")
_LOOSENESS = {f" {symbol}": rank for rank, row in enumerate(_OPERATORS) for symbol in row.split()}


@dataclass(frozen=True)
class Verbatim:
    """Lines that are never broken: comments, pragmas and tables."""

    text: str


@dataclass(frozen=True)
class Block:
    head: str
    body: Sequence[Statement]


@dataclass(frozen=True)
class Branch:
    condition: str
    then: Sequence[Statement]
    otherwise: Sequence[Statement] = ()


@dataclass(frozen=True)
class Simulated:
    """A statement that synthesis does not see."""

    statement: Statement


Statement: TypeAlias = str | Verbatim | Block | Branch | Simulated
BLANK = Verbatim("")


def pragma(text: str) -> Verbatim:
    return Verbatim(f"#pragma HLS {text}")


def comment(text: str) -> Verbatim:
    """A one-line comment. No character in it can end the line or join the next one to it."""
    kept = "".join(c if c.isprintable() and c not in "\\?" else "_" for c in text)
    return Verbatim(f"// {kept}")


def render(statements: Sequence[Statement]) -> str:
    return "\n".join(_lines(statements, ""))


def _lines(statements: Sequence[Statement], indent: str) -> Iterator[str]:
    for is_simulated, run in itertools.groupby(statements, lambda s: isinstance(s, Simulated)):
        if is_simulated:
            yield "#ifndef __SYNTHESIS__"
        for each in run:
            yield from _statement(each.statement if isinstance(each, Simulated) else each, indent)
        if is_simulated:
            yield "#endif"


def _statement(statement: Statement, indent: str) -> Iterator[str]:
    inner = indent + INDENT
    match statement:
        case str():
            yield from _broken(statement, indent)
        case Verbatim(text):
            yield from (indent + line if line else "" for line in text.split("\n"))
        case Block(head, body):
            yield from _broken(head + " {", indent)
            yield from _lines(body, inner)
            yield indent + "}"
        case Branch():
            opening = "if"
            while True:
                yield from _broken(f"{opening} ({statement.condition}) {{", indent)
                yield from _lines(statement.then, inner)
                rest = statement.otherwise
                if len(rest) != 1 or not isinstance(rest[0], Branch):
                    break
                opening, statement = "} else if", rest[0]
            if rest:
                yield indent + "} else {"
                yield from _lines(rest, inner)
            yield indent + "}"


def _broken(text: str, indent: str) -> Iterator[str]:
    """A long line, broken after its outermost and loosest operators or commas."""
    start, lead = 0, indent
    places = _breaks(text) if len(indent) + len(text) > COLUMNS else []
    while len(lead) + len(text) - start > COLUMNS:
        room = COLUMNS - len(lead)
        fitting = [place for place in places if start + room // 3 < place[2] <= start + room]
        if not fitting:
            break
        *_, end = min(fitting, key=lambda place: (place[0], place[1], -place[2]))
        yield lead + text[start:end]
        start, lead = end + 1, indent + 2 * INDENT
    yield lead + text[start:]


def _breaks(text: str) -> list[tuple[int, int, int]]:
    """The depth, the rank and the position of each space at which a line may end."""
    found, depth = [], 0
    for token in _TOKEN.finditer(text):
        word = token[0]
        depth += (word in "([") - (word in ")]")
        if word in (", ", "; "):
            found.append((depth, -1, token.end() - 1))
        elif word in _LOOSENESS:
            found.append((depth, _LOOSENESS[word], token.end()))
    return found
