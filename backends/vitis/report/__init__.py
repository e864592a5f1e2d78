"""Synthesis reports: finding, reading, querying and showing them."""

from hcl.backends.vitis.report.csynth import ReportError, find_report
from hcl.backends.vitis.report.figures import RESOURCES, Figures, Loop, Span
from hcl.backends.vitis.report.report import Report

__all__ = ["RESOURCES", "Figures", "Loop", "Report", "ReportError", "Span", "find_report"]
