"""matplotlib, imported on use."""

from __future__ import annotations

from typing import Any

from hcl.dialect.errors import APIError, ToolError


def axes_or_new(axes: object, width: float, height: float) -> Any:
    try:
        from matplotlib import pyplot
        from matplotlib.axes import Axes
    except ImportError:
        raise ToolError("plots need matplotlib", hint="pip install matplotlib") from None
    if axes is None:
        return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    if not isinstance(axes, Axes):
        raise APIError(f"`axes` must be one of matplotlib's Axes, not {type(axes).__name__}")
    return axes
