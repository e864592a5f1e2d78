"""Neural-network layers, written in the language itself, so that every primitive applies."""

from hcl.op import bnn, nn

__all__ = ["bnn", "nn"]
