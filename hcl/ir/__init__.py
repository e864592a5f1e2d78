"""For users' own primitives."""

from hcl.ir import transform

__all__ = ["transform"]
