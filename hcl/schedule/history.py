"""The primitives that a schedule has taken, as Python that would take them again."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from hcl.dialect.source import SourceLine


@dataclass(frozen=True)
class Step:
    """One primitive. It prints as a call on a schedule named `s`, with handles as their names."""

    primitive: str
    stage: str | None
    arguments: tuple[str, ...]  # each as Python
    line: SourceLine

    def __repr__(self) -> str:
        receiver = "s" if self.stage is None else f"s[{self.stage!r}]"
        return f"{receiver}.{self.primitive}({', '.join(self.arguments)})"


class History(tuple[Step, ...]):
    """Steps in order. It prints one a line."""

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))


def spelled(arguments: Sequence[object], options: Mapping[str, object]) -> tuple[str, ...]:
    """The arguments of a call as Python. Options that are None or False are left out."""
    given = {name: v for name, v in options.items() if v is not None and v is not False}
    return (*map(_spelling, arguments), *(f"{name}={_spelling(v)}" for name, v in given.items()))


def _spelling(value: object) -> str:
    if isinstance(value, Enum):
        return repr(value.value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelling, value))}]"
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return str(int(value))
    name = getattr(value, "name", None)
    return repr(name if isinstance(name, str) else value)
