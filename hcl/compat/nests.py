"""`hcl_mlir.get_affine_loop_nests`."""

from __future__ import annotations

from typing import Any

from hcl.ir import transform


def get_affine_loop_nests(func: object) -> list[list[dict[str, Any]]]:
    """As in `hcl.ir.transform`, with each loop as `{"name": name, "body": loop}`."""
    nests = transform.get_affine_loop_nests(func)
    return [[{"name": name, "body": loop} for name, loop in nest] for nest in nests]
