"""`bind_op`: what the operations of a stage are built from. No value changes."""

from __future__ import annotations

from hcl.dialect import ops, views
from hcl.dialect.directives import Binding
from hcl.dialect.types import Float
from hcl.dialect.views import Operation
from hcl.passes.schedule.draft import Draft, listing

# From UG1399. Not every float core exists in each precision, or on each part.
_EXACT = {"fabric": 4, "dsp": 4}  # the greatest latency of each
_INTEGER_CORES = {ops.ADD: _EXACT, ops.SUB: {**_EXACT, "dsp": 0}, ops.MUL: _EXACT}
_FLOAT_CORES = {
    **dict.fromkeys((ops.ADD, ops.SUB), ("fabric", "meddsp", "fulldsp", "primitivedsp")),
    ops.MUL: ("fabric", "meddsp", "fulldsp", "maxdsp", "primitivedsp"),
    **dict.fromkeys((ops.DIV, ops.MATH["sqrt"]), ("fabric",)),
    **dict.fromkeys((ops.MATH["exp"], ops.MATH["log"]), ("fabric", "meddsp", "fulldsp")),
}
_PRECISIONS = {16: "h", 32: "f", 64: "d"}


def bind_op(draft: Draft, stage: Operation, binding: Binding) -> None:
    """Mark each such operation in `stage`, so that the mark follows it through later rewrites."""
    found: dict[str, list[Operation]] = {}
    for op in views.walk(stage, *(row.name for row in _FLOAT_CORES)):
        if (name := _core_of(op)) is not None:
            found.setdefault(name, []).append(op)
    if binding.op not in found:
        raise draft.refuse(
            binding.op,
            f"the stage `{views.name_of(stage)}` has no such operation",
            f"its operations are: {listing(found) or 'none'}; subscripts and calls do not count",
        )
    first = found[binding.op][0]
    row, is_float = ops.OPS[first.name], isinstance(views.type_of(first.result), Float)
    choices = _FLOAT_CORES[row] if is_float else tuple(_INTEGER_CORES[row])
    if binding.impl is not None and binding.impl not in choices:
        reason = f"it has no implementation {binding.impl!r}"
        raise draft.refuse(binding.op, reason, f"choose from: {listing(choices)}")
    if not is_float and (binding.latency or 0) > (
        most := _INTEGER_CORES[row][binding.impl or "fabric"]
    ):
        raise draft.refuse(binding.op, f"its latency is {most} at most, not {binding.latency}")
    for op in found[binding.op]:
        binding.put_on(op)


def _core_of(op: Operation) -> str | None:
    """What Vitis HLS calls `op`, if that can be bound."""
    dtype, row, stem = views.type_of(op.result), ops.OPS[op.name], str(op.name).removeprefix("hcl.")
    if not isinstance(dtype, Float):
        return stem if row in _INTEGER_CORES else None
    is_widened = dtype.bits == 16 and row.function is not None  # C++ computes it in `float`
    return _PRECISIONS[32 if is_widened else dtype.bits] + stem
