"""Synthesis reports: finding, reading, querying and showing them."""

from hcl.backends.vitis.report.csynth import SOURCES, ReportError, check_current, find_report
from hcl.backends.vitis.report.figures import RESOURCES, Figures, Loop, Span
from hcl.backends.vitis.report.report import Report

__all__ = [
    "RESOURCES",
    "SOURCES",
    "Figures",
    "Loop",
    "Report",
    "ReportError",
    "Span",
    "check_current",
    "find_report",
]
