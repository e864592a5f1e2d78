"""Synthesis reports: finding, reading, querying and showing them."""

from hcl.backends.vitis.report.csynth import ReportError, check_current, find_report, sources_in
from hcl.backends.vitis.report.figures import RESOURCES, Figures, Loop, Span
from hcl.backends.vitis.report.report import Report

__all__ = [
    "RESOURCES",
    "Figures",
    "Loop",
    "Report",
    "ReportError",
    "Span",
    "check_current",
    "find_report",
    "sources_in",
]
