"""What a built function takes, as read from the parameters of `top`."""

from __future__ import annotations

from dataclasses import dataclass

from hcl.dialect.module import Module
from hcl.dialect.types import Type
from hcl.dialect.views import Buffer, Direction


@dataclass(frozen=True)
class Argument:
    """One argument of a built function. `direction` equals `"in"`, `"out"` or `"inout"`."""

    name: str
    shape: tuple[int, ...]
    dtype: Type
    direction: Direction

    def __repr__(self) -> str:
        return f"{self.direction} {self.name}: {self.dtype}{list(self.shape)}"


def signature_of(module: Module) -> tuple[Argument, ...]:
    """The arguments in their declared types, before and after fixed-to-integer alike."""
    buffers = map(Buffer, module.top.parameters)
    return tuple(Argument(each.name, each.shape, each.declared, each.direction) for each in buffers)
