"""From a trace to a module of the `hcl` dialect."""

from hcl.lang.emit.program import build_module

__all__ = ["build_module"]
