"""Recognising a Softmax that is spelled out, whose steps would each round."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import onnx
from onnx import helper, numpy_helper

from hcl.onnx import reading


def recomposed(graph: onnx.GraphProto, opset: int) -> Sequence[onnx.NodeProto]:
    """The graph's nodes, with one for each `exp(d) / sum(exp(d))` and `d - log(sum(exp(d)))`.

    Here `d` is `x - max(x)` along one axis. The nodes before it stay, for any other reader.
    """
    makers = {name: node for node in graph.node for name in node.output}
    tensors = {each.name: each for each in graph.initializer} | {
        name: node.attribute[0].t
        for name, node in makers.items()
        if node.op_type == "Constant" and node.attribute
    }

    def maker(name: str, operator: str) -> onnx.NodeProto | None:
        node = makers.get(name)
        is_standard = node and node.input and not reading.domain_of(node)
        return node if node and is_standard and node.op_type == operator else None

    def axis(node: onnx.NodeProto) -> int | None:
        settings = {each.name: each for each in node.attribute}
        if "keepdims" in settings and not settings["keepdims"].i:
            return None
        axes = list(settings["axes"].ints) if "axes" in settings else []
        tensor = tensors.get(node.input[1]) if len(node.input) > 1 else None
        if tensor and tensor.dims == [1] and (len(tensor.raw_data) == 8 or tensor.int64_data):
            axes = numpy_helper.to_array(tensor).tolist()
        return axes[0] if len(axes) == 1 else None

    return (
        [_joined(node, maker, axis) or node for node in graph.node] if opset >= 13 else graph.node
    )


def _joined(
    last: onnx.NodeProto,
    maker: Callable[[str, str], onnx.NodeProto | None],
    axis: Callable[[onnx.NodeProto], int | None],
) -> onnx.NodeProto | None:
    if len(last.input) != 2 or len(last.output) != 1 or last.attribute or reading.domain_of(last):
        return None
    log = maker(last.input[1], "Log") if last.op_type == "Sub" else None
    total = maker(log.input[0] if log else last.input[1], "ReduceSum")
    if not total or not (log or last.op_type == "Div"):
        return None
    exp = maker(total.input[0], "Exp")
    below = maker(exp.input[0], "Sub") if exp else None
    peak = maker(below.input[-1], "ReduceMax") if below else None
    if not (exp and below and peak) or peak.input[0] != below.input[0]:
        return None
    if (
        last.input[0] != (below if log else exp).output[0]
        or axis(peak) is None
        or axis(peak) != axis(total)
    ):
        return None
    operator = "LogSoftmax" if log else "Softmax"
    return helper.make_node(operator, peak.input[:1], last.output, last.name, axis=axis(peak))
