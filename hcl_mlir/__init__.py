"""What HeteroCL programs import from `hcl_mlir`: its exception classes."""

from hcl_mlir.exceptions import *  # noqa: F403
