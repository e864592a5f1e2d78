"""Vitis HLS C++, its C simulation, and board projects."""

from hcl.backends.vitis.emitter import emit

__all__ = ["emit"]
