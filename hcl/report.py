"""Synthesis reports."""

from hcl.backends.vitis.report import Loop, Report, ReportError, Span
from hcl.compat.report import Displayer

__all__ = ["Displayer", "Loop", "Report", "ReportError", "Span"]
