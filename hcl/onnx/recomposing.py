"""Recognising a Softmax or a normalisation that is spelled out.

In fixed point each of its steps would round, and squares or exponentials would saturate. The last
node is replaced, and those before it stay for any other reader.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from hcl.dialect.storage import Data
from hcl.onnx import reading
from hcl.onnx.problems import Refusal

_MOST_AXES = 8


class _Mismatch(Exception):
    """The nodes are not of the form that is sought."""


def _require(condition: object) -> None:
    if not condition:
        raise _Mismatch


class _Makers:
    """What gives each value of a graph. Every question raises `_Mismatch` if it has no answer."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._nodes = {name: node for node in graph.node for name in node.output}
        inputs = {each.name for each in graph.input}  # `constants=` can override these
        self._tensors = {each.name: each for each in graph.initializer if each.name not in inputs}
        for name, node in self._nodes.items():
            if self.is_a(name, "Constant") and node.attribute:
                self._tensors[name] = node.attribute[0].t
        described = (*graph.input, *graph.value_info, *graph.output)
        self.ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in described}

    def is_a(self, name: str, operator: str) -> bool:
        node = self._nodes.get(name)
        return node is not None and node.op_type == operator and not reading.domain_of(node)

    def operands(self, name: str, operator: str, count: int = 2) -> Sequence[str]:
        _require(self.is_a(name, operator))
        node = self._nodes[name]
        _require(len(node.input) == count and not node.attribute)
        return node.input

    def operand(self, name: str, operator: str) -> str:
        return self.operands(name, operator, 1)[0]

    def small(self, name: str) -> Data:
        _require(name in self._tensors and np.prod(self._tensors[name].dims) <= _MOST_AXES)
        try:
            return reading.array_of(self._tensors[name])[0]
        except Refusal:
            raise _Mismatch from None

    def scalar(self, name: str) -> Data:
        _require((data := self.small(name)).ndim == 0)
        return data

    def reduced(self, name: str, operator: str) -> tuple[str, list[int]]:
        """The input and the axes of a reduction that keeps its dimensions."""
        _require(self.is_a(name, operator) and self._nodes[name].input)
        x, *given = self._nodes[name].input
        settings = {each.name: each for each in self._nodes[name].attribute}
        _require("keepdims" not in settings or settings["keepdims"].i)
        axes = settings["axes"].ints if "axes" in settings else []
        return x, sorted(self.small(given[0]).reshape(-1).tolist() if any(given) else axes)


def recomposed(graph: onnx.GraphProto) -> list[NodeProto]:
    makers = _Makers(graph)
    return [each for node in graph.node for each in _joined(node, makers)]


def _joined(last: NodeProto, makers: _Makers) -> list[NodeProto]:
    for form in (_softmax, _normalisation) if len(last.output) == 1 else ():
        with contextlib.suppress(_Mismatch):
            return form(last, makers)
    return [last]


def _in_place_of(last: NodeProto, operator: str, *inputs: str, **settings: float) -> NodeProto:
    node = helper.make_node(operator, inputs, last.output, last.name, domain=reading.NEWEST)
    node.attribute.extend(helper.make_attribute(*each) for each in settings.items())
    return node


def _softmax(last: NodeProto, makers: _Makers) -> list[NodeProto]:
    """`exp(d) / sum(exp(d))` or `d - log(sum(exp(d)))`, where `d` is `x - max(x)`."""
    is_log = last.op_type == "Sub"
    first, total = makers.operands(last.output[0], "Sub" if is_log else "Div")
    exp, axes = makers.reduced(makers.operand(total, "Log") if is_log else total, "ReduceSum")
    below = makers.operand(exp, "Exp")
    x, peak = makers.operands(below, "Sub")
    _require(makers.reduced(peak, "ReduceMax") == (x, axes) and len(axes) == 1)
    _require(first == (below if is_log else exp))
    return [_in_place_of(last, "LogSoftmax" if is_log else "Softmax", x, axis=axes[0])]


def _normalisation(last: NodeProto, makers: _Makers) -> list[NodeProto]:
    """`d / sqrt(mean(d * d) + epsilon)` over the last axes, where `d` may be `x - mean(x)`."""
    d, root = _quotient(last.output[0], makers)
    variance, epsilon = makers.operands(makers.operand(root, "Sqrt"), "Add")
    square, axes = makers.reduced(variance, "ReduceMean")
    end = makers.ranks.get(d, 0) if axes and axes[0] >= 0 else 0
    _require(_squared(square, makers) == d and axes and axes == list(range(end - len(axes), end)))
    floor = makers.scalar(epsilon)
    _require(floor.dtype == np.float32 and floor > 0)
    operator, x = "RMSNormalization", d
    with contextlib.suppress(_Mismatch):
        whole, mean = makers.operands(d, "Sub")
        _require(makers.reduced(mean, "ReduceMean") == (whole, axes))
        operator, x = "LayerNormalization", whole
    gain, one = f"{last.output[0]}.gain", numpy_helper.from_array(np.ones_like(floor))
    return [
        helper.make_node("Constant", [], [gain], value=one),
        _in_place_of(last, operator, x, gain, axis=axes[0], epsilon=floor.item()),
    ]


def _quotient(name: str, makers: _Makers) -> Sequence[str]:
    if makers.is_a(name, "Div"):
        return makers.operands(name, "Div")
    dividend, inverse = makers.operands(name, "Mul")
    if makers.is_a(inverse, "Reciprocal"):
        return dividend, makers.operand(inverse, "Reciprocal")
    one, divisor = makers.operands(inverse, "Div")
    _require(makers.scalar(one) == 1)
    return dividend, divisor


def _squared(name: str, makers: _Makers) -> str:
    is_product = makers.is_a(name, "Mul")
    base, other = makers.operands(name, "Mul" if is_product else "Pow")
    _require(other == base if is_product else makers.scalar(other) == 2)
    return base
