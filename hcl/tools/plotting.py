"""matplotlib, imported on use."""

from __future__ import annotations

from typing import Any

from hcl.dialect.errors import ToolError


def new_axes(width: float, height: float) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ToolError("plots need matplotlib", hint="pip install matplotlib") from None
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
