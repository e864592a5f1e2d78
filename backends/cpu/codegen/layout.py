"""Where the buffers lie that are too large for the stack, or that outlive a call."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from hcl.dialect import storage
from hcl.dialect.types import BufferType
from hcl.dialect.views import Buffer

REGISTER_BYTES = 256
"""A variable up to this size is left for LLVM to keep in registers."""

STACK_BUFFER_BYTES = 4096
"""A larger local lies in the arena."""

STACK_BYTES = 1 << 17
"""The most that the locals of a whole module take from the stack."""

_ALIGNMENT = 64


def size_of(buffer: BufferType) -> int:
    return math.prod(buffer.shape) * storage.element_bytes(buffer.element)


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


@dataclass
class Region:
    """Buffers that lie one after another, each in bytes of its own."""

    size: int = 0
    contents: list[tuple[int, storage.Data]] = field(default_factory=list)

    def reserve(self, size: int) -> int:
        offset, self.size = self.size, self.size + aligned(size)
        return offset

    def place(self, buffer: Buffer) -> int:
        """Reserve room for a constant or for state, and keep its initial contents."""
        offset = self.reserve(size_of(buffer.type))
        data = np.array(buffer.data).reshape(-1).view(np.uint8)
        if data.any():
            self.contents.append((offset, data))
        return offset

    def fill(self, memory: storage.Data) -> None:
        """Write the initial contents into zeroed bytes."""
        for offset, data in self.contents:
            memory[offset : offset + data.size] = data


@dataclass
class Layout:
    arena: Region = field(default_factory=Region)
    state: Region = field(default_factory=Region)
    constants: Region = field(default_factory=Region)
    stack: Region = field(default_factory=Region)
