"""Importing ONNX models. The package `onnx` is loaded on first use."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from hcl.dialect.errors import ToolError
from hcl.dialect.types import TypeLike
from hcl.onnx.problems import Problem, UnsupportedModel
from hcl.program import create_schedule
from hcl.schedule import Schedule
from hcl.scheme import Scheme

if TYPE_CHECKING:
    from onnx import ModelProto

    from hcl.onnx.network import Network

__all__ = ["Problem", "UnsupportedModel", "from_onnx", "load", "support"]

Model: TypeAlias = "ModelProto | str | os.PathLike[str]"
Dtype: TypeAlias = TypeLike | Mapping[str, TypeLike] | Scheme | None


def load(
    model: Model,
    dtype: Dtype = None,
    dims: Mapping[str, object] | None = None,
    *,
    constants: Mapping[str, object] | None = None,
    weights: str = "constant",
    layout: str = "channels_first",
) -> Network:
    """A model as a kernel and its placeholders. The arguments are those of `from_onnx`."""
    if importlib.util.find_spec("onnx") is None:
        raise ToolError("the package `onnx` is missing", hint="pip install 'hcl-fpga[onnx]'")
    from hcl.onnx.network import Network

    return Network(model, dtype, dims, constants, weights, layout)


def from_onnx(
    model: Model,
    dtype: Dtype = None,
    dims: Mapping[str, object] | None = None,
    *,
    constants: Mapping[str, object] | None = None,
    weights: str = "constant",
    layout: str = "channels_first",
) -> Schedule:
    """The schedule of an ONNX model, with stages named after its nodes.

    | Argument | Meaning |
    |---|---|
    | `model` | A path or a `ModelProto` |
    | `dtype` | The type of real-valued tensors: one for all, a dict by name, or a scheme |
    | `dims` | An integer or an `hcl.Dim` for each symbolic dimension |
    | `constants` | Values for inputs, which then are no arguments |
    | `weights` | `"constant"` for ROMs, or `"external"` for arguments after the inputs |
    | `layout` | `"channels_last"` stores every activation of rank 4 as N, H, W, C |
    """
    network = load(model, dtype, dims, constants=constants, weights=weights, layout=layout)
    return create_schedule(network.inputs, network.kernel)


def support(
    model: Model,
    dtype: Dtype = None,
    dims: Mapping[str, object] | None = None,
    *,
    constants: Mapping[str, object] | None = None,
    weights: str = "constant",
    layout: str = "channels_first",
) -> list[Problem]:
    """Every node that `from_onnx` would refuse, and why. Nothing is built."""
    network = load(model, dtype, dims, constants=constants, weights=weights, layout=layout)
    return network.problems
