"""What HeteroCL programs import from `hcl_mlir`: its exception classes, and one helper."""

from hcl.compat.nests import get_affine_loop_nests as get_affine_loop_nests
from hcl_mlir.exceptions import *  # noqa: F403
