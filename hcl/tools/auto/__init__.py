"""`hcl.autoschedule`: a search over legal primitives, guided by the estimator."""

from hcl.tools.auto.search import autoschedule

__all__ = ["autoschedule"]
