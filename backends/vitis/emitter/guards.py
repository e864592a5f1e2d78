"""Operands that might be a fault.

For C simulation each is wrapped in a call that returns it or stops the kernel, and the `Site`
knows the error to raise. Nothing else differs from the text that goes to Vitis.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from hcl.backends.vitis.emitter.expression import Expr, Traits
from hcl.dialect import ops, views
from hcl.dialect.errors import BoundsError, HCLError, SimulationError
from hcl.dialect.interval import Interval
from hcl.dialect.source import SourceLine
from hcl.dialect.types import Float
from hcl.dialect.views import Buffer, Operation


@dataclass(frozen=True)
class Site:
    """A place where the kernel can stop. Without an `error`, the call just returns."""

    error: type[HCLError] | None
    line: SourceLine | None
    text: str | None = None  # or else what the kernel printed for it
    is_subscript: bool = False  # then `text` follows its value


@dataclass
class Guards:
    enabled: bool
    sites: list[Site] = field(default_factory=list)

    def number(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def subscript(self, op: Operation, buffer: Buffer, axis: int, index: Expr) -> Expr:
        extent = buffer.shape[axis]
        if index.span.within(Interval(0, extent - 1)):
            return index
        text = f"is outside axis {axis} of `{buffer.name}`, of extent {extent}"
        site = Site(BoundsError, views.line_of(op), text, is_subscript=True)
        return self._guarded(index, "within", site, extent - 1)

    def operands(self, op: Operation, operands: list[Expr]) -> list[Expr]:
        """The operands of an op on numbers, with the one that might be a fault guarded."""
        row = ops.OPS[op.name]
        if row.effect is not ops.Effect.FAULT:
            return operands
        first, line = operands[0], views.line_of(op)
        if row is ops.CAST:
            if not first.is_float or isinstance(views.type_of(op.result), Float):
                return operands
            text = "NaN or infinity was converted to an integer or fixed-point type"
            return [self._guarded(first, "finite", Site(SimulationError, line, text))]
        second = operands[1]
        if row in (ops.SHL, ops.SHR):
            if second.span.low < 0:
                site = Site(SimulationError, line, "a shift amount is negative")
                second = self._guarded(second, "not_negative", site)
        elif row in (ops.GET_BITS, ops.SET_BITS):
            bits = views.type_of(op.operands[0]).bits
            last = bits - views.type_of(op.result if row is ops.GET_BITS else op.operands[2]).bits
            if not second.span.within(Interval(0, last)):
                site = Site(BoundsError, line, f"a bit or slice lies outside its {bits}-bit value")
                second = self._guarded(second, "within", site, last)
        elif not first.is_float and 0 in second.span:
            second = self._guarded(
                second, "not_zero", Site(SimulationError, line, "division by zero")
            )
        return [first, second, *operands[2:]]

    def _guarded(self, expr: Expr, check: str, site: Site, *limits: int) -> Expr:
        text = expr.text
        if self.enabled:
            text = f"hcl_csim::{check}({', '.join(map(str, (text, *limits, self.number(site))))})"
        traits = expr.traits | Traits(faults=True)
        return Expr(text, expr.binding, expr.type, expr.span, traits, expr.native, expr.plain)
