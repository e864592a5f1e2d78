"""The choices that tuning makes and the code generator follows.

Choices about loops and accesses are attributes, which travel with an op when it is copied.
Choices about values are made last, and are a `Plan`. With none, a module is translated literally.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from hcl.backends.cpu.codegen.code import Form, integer
from hcl.backends.cpu.codegen.instructions import ByteDots
from hcl.dialect import storage, views
from hcl.dialect.encoding import Value
from hcl.dialect.extents import EXTENTS
from hcl.dialect.integers import ceil_div
from hcl.dialect.interval import Interval
from hcl.dialect.module import Module
from hcl.dialect.types import Float
from hcl.dialect.views import Access, Buffer, BufferKind, Operation
from hcl.passes.analysis.conditions import UNKNOWN, condition_of, leaves
from hcl.passes.analysis.ranges import Ranges

IN_BOUNDS = "hcl.cpu.in_bounds"
"""On a load, a store or an op on numbers that needs no check."""

PROVED = {IN_BOUNDS: True}
"""The attributes of such an op."""

ALARM = "hcl.cpu.alarm"
"""On a store that seldom runs, and sets a flag that no iteration reads, so it orders none."""

LANES = "hcl.cpu.lanes"
"""On a loop from 0 to a constant, whose iterations are the lanes of a vector."""

UNIFORM = "hcl.cpu.uniform"
"""On a local within a vector that would be the same in all lanes, which therefore share it."""

TRANSPOSES = "hcl.cpu.transposes"
"""On a loop from 0 within a vector, which only copies a run of elements to or from a local."""

FOLDS = "hcl.cpu.folds"
"""On a loop that only takes some vectors of partial results into totals: the name of its op."""

ROLLED = "hcl.cpu.rolled"
"""On a loop whose body fills the registers already, so that unrolling would spill them."""

THREADED = "hcl.cpu.threaded"
"""On a loop whose iterations are shared out among threads."""

FULL_SIZE = "hcl.cpu.full_size"
"""On a parameter of a fragment that stands for a local, a constant or state of its program."""


@dataclass
class Plan:
    """The form of each value and buffer, and the ranges that justify them."""

    ranges: Ranges
    forms: dict[Value, Form] = field(default_factory=dict)
    """The form that suffices for a value, if it is not that of its type."""
    demanded: dict[Value, int] = field(default_factory=dict)
    """The values of which only so many low bits are read. Their other bits may be wrong."""
    unwrapped: dict[Value, Form] = field(default_factory=dict)
    """The local buffers whose elements are wrapped when they are loaded, not when stored."""
    held: dict[Value, Form] = field(default_factory=dict)
    """The locals whose elements are held in a narrower or a wider form than that of their type."""
    halved: set[Value] = field(default_factory=set)
    """The shifted products that are computed in 16-bit lanes alone."""
    register_bits: int = 128
    """The bits of a vector register."""
    is_x86: bool = False
    """Whether x86's own multiplications may be used."""
    byte_dots: ByteDots = field(default_factory=dict)
    byte_shuffles: Mapping[int, str] = field(default_factory=dict)
    has_dynamic_shapes: bool = False

    def form(self, value: Value) -> Form:
        return self.forms.get(value) or Form.of(views.type_of(value))

    def may_be_short(self, buffer: Buffer) -> bool:
        """Whether the memory of `buffer` could end before its capacity does."""
        return self.has_dynamic_shapes and is_argument(buffer)

    def can_speculate(self, access: Access) -> bool:
        """Whether `access` stays within its memory even where its guards do not hold."""
        return not (self.may_be_short(access.buffer) or may_overrun(access, self.ranges))

    def element(self, buffer: Buffer) -> Form:
        """How the elements of a buffer lie in memory."""
        dtype = buffer.element
        if isinstance(dtype, Float):
            return Form.of(dtype)
        stored = integer(8 * storage.element_bytes(dtype), dtype.signed)
        return self.unwrapped.get(buffer.value) or self.held.get(buffer.value, stored)

    def registers(self, lanes: int, bits: int) -> int:
        """How many a vector takes, whose lanes have `bits` bits."""
        return ceil_div(padded(lanes) * bits, self.register_bits)

    def has_masks(self, bits: int) -> bool:
        """Whether one instruction loads or stores some lanes of `bits` bits, and not others."""
        return self.register_bits == 512 or (self.register_bits == 256 and bits >= 32)

    def size(self, buffer: Buffer) -> int:
        """The bytes of a buffer. One within a vector takes so many in each lane."""
        return math.prod(buffer.shape) * self.element(buffer).bits // 8


def has_dynamic_shapes(module: Module) -> bool:
    return any(EXTENTS in views.attributes(port) for port in module.top.parameters)


def is_argument(buffer: Buffer) -> bool:
    """Whether `buffer` may be an array of the caller's."""
    return buffer.kind is BufferKind.PARAMETER and not views.attribute(buffer.value, FULL_SIZE)


def is_on_data(branch: Operation) -> bool:
    """Whether no analysis can tell when `branch` is taken, so that all allow for both sides."""
    return set(leaves(condition_of(branch.operands[0]))) == {UNKNOWN}


def padded(lanes: int) -> int:
    """The length of the vector that holds `lanes` lanes: LLVM takes any other apart."""
    return 1 << (lanes - 1).bit_length()


def needs_check(access: Access, ranges: Ranges) -> list[int]:
    """The dimensions whose subscripts must be checked as the kernel runs."""
    return [] if IN_BOUNDS in access.op.attributes else may_overrun(access, ranges)


def may_overrun(access: Access, ranges: Ranges) -> list[int]:
    """The dimensions whose subscripts could leave the buffer, were it not for guards."""
    return [
        dimension
        for dimension, extent in enumerate(access.buffer.shape)
        if not ranges.span(access.indices[dimension]).within(Interval(0, extent - 1))
    ]
