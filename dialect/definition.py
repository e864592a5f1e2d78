"""The dialect in IRDL, written out from the op table, and contexts that have it loaded."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any

from mlir import ir
from mlir.dialects import irdl

from hcl.dialect.ops import OPS, Op

# The bindings look for this module whenever they wrap one of our ops or types, and remember only
# success. Without it, failed imports take most of the time of every pass.
sys.modules.setdefault("mlir.dialects.hcl", ModuleType("mlir.dialects.hcl"))

_TYPES = """
  irdl.type @fixed {
    %width = irdl.base "#builtin.integer"
    %fracs = irdl.base "#builtin.integer"
    irdl.parameters(width: %width, fracs: %fracs)
  }
  irdl.type @ufixed {
    %width = irdl.base "#builtin.integer"
    %fracs = irdl.base "#builtin.integer"
    irdl.parameters(width: %width, fracs: %fracs)
  }
  irdl.type @buffer {
    %shape = irdl.base "#builtin.array"
    %element = irdl.any
    irdl.parameters(shape: %shape, element: %element)
  }
  irdl.type @stream {
    %lanes = irdl.base "#builtin.integer"
    %element = irdl.any
    irdl.parameters(lanes: %lanes, element: %element)
  }
"""

_CONSTRAINTS = {
    "bool": "irdl.is i1",
    "index": "irdl.is index",
    "buffer": "irdl.parametric @hcl::@buffer<%shape, %T>",
    "stream": "irdl.parametric @hcl::@stream<%shape, %T>",
    "depth": 'irdl.base "#builtin.integer"',
    "words": 'irdl.base "#builtin.integer"',
    "map": 'irdl.base "#builtin.affine_map"',
    "data": 'irdl.base "#builtin.dense_int_or_fp_elements"',
    "value": "irdl.any",
}
_TEXT = 'irdl.base "#builtin.string"'
_VARIADICITY = {"*": "variadic ", "?": "optional "}


def _define(op: Op) -> str:
    constraints: dict[str, str] = {}

    def declare(items: str) -> str:
        declared = []
        for name, _, spec in (item.partition(":") for item in items.split()):
            kind = spec.rstrip("*?")
            if kind in ("buffer", "stream"):
                constraints.update(shape="irdl.any", T="irdl.any")
            constraints[kind] = _CONSTRAINTS.get(kind, "irdl.any")
            declared.append(f"{name}: {_VARIADICITY.get(spec[-1], '')}%{kind}")
        return ", ".join(declared)

    operands, _, results = op.signature.partition("->")
    uses = [f"irdl.operands({declare(operands)})", f"irdl.results({declare(results)})"]
    if op.attributes:
        constraints.update({name: _CONSTRAINTS.get(name, _TEXT) for name in op.attributes})
        attributes = ", ".join(f'"{name}" = %{name}' for name in op.attributes)
        uses.append(f"irdl.attributes {{{attributes}}}")
    lines = [f"%{name} = {constraint}" for name, constraint in constraints.items()] + uses
    body = "".join(f"    {line}\n" for line in lines)
    return f"  irdl.operation @{op.name.removeprefix('hcl.')} {{\n{body}  }}\n"


@functools.cache
def irdl_source() -> str:
    """The whole definition, as `mlir-opt --irdl-file` takes it."""
    return f"irdl.dialect @hcl {{{_TYPES}{''.join(map(_define, OPS.values()))}}}\n"


class Context(ir.Context):  # type: ignore[misc]
    """An MLIR context with the dialect loaded. Only dropping it frees the constants made in it."""

    def __init__(self) -> None:
        super().__init__(load_on_create_dialects=["func", "affine", "scf"])
        self.enable_multithreading(False)
        # Types and attributes are uniqued, so each is decoded once. The keys are their hashes:
        # the objects themselves would keep this context alive for ever.
        self.decoded: dict[int, Any] = {}
        self.pinned: list[ir.Operation] = []  # see `Module.pinned`
        with self, ir.Location.unknown():
            irdl.load_dialects(ir.Module.parse(irdl_source()))
