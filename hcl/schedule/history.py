"""The primitives that a schedule has taken, as Python that would take them again."""

from __future__ import annotations

import ast
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, cast

from hcl.dialect.highlight import code_html
from hcl.dialect.source import SourceLine
from hcl.schedule.partitions import Partition


@dataclass(frozen=True)
class Step:
    """One primitive. It prints as a call on a schedule named `s`, with handles as their names."""

    primitive: str
    stage: str | None
    arguments: tuple[str, ...]  # each as Python
    line: SourceLine

    def values(self) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the named arguments, with handles as their names."""
        call = cast(ast.Call, ast.parse(f"f({', '.join(self.arguments)})", mode="eval").body)
        named = {str(each.arg): _value(each.value) for each in call.keywords}
        return list(map(_value, call.args)), named

    def __repr__(self) -> str:
        receiver = "s" if self.stage is None else f"s[{self.stage!r}]"
        return f"{receiver}.{self.primitive}({', '.join(self.arguments)})"


class History(tuple[Step, ...]):
    """Steps in order. It prints one a line."""

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return code_html(repr(self), "python")


class StatedFalse:
    """Stands for an option that was False where that is not its default, so that it is spelled."""

    def __repr__(self) -> str:
        return "False"


def spelled(arguments: Sequence[object], options: Mapping[str, object]) -> tuple[str, ...]:
    """The arguments of a call as Python. Options that are None or False are left out."""
    given = {name: v for name, v in options.items() if v is not None and v is not False}
    return (*map(_spelling, arguments), *(f"{name}={_spelling(v)}" for name, v in given.items()))


def _value(spelling: ast.expr) -> object:
    if isinstance(spelling, ast.Attribute):
        return Partition[spelling.attr]
    return ast.literal_eval(spelling)


def _spelling(value: object) -> str:
    if isinstance(value, Partition):
        return f"hcl.Partition.{value.name}"
    if isinstance(value, Enum):
        return repr(value.value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelling, value))}]"
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return str(int(value))
    name = getattr(value, "name", None)
    return repr(name if isinstance(name, str) else value)
