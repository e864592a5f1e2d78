"""Operators that only rearrange or describe a tensor. They become subscripts or constants."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hcl.dialect.types import UInt
from hcl.lang.tensor import as_shape
from hcl.onnx import reading
from hcl.onnx.node import Node, constant_of
from hcl.onnx.problems import Refusal
from hcl.onnx.values import (
    MOST_FOLDED,
    Index,
    Shape,
    Value,
    axis_of,
    broadcast,
    capacity,
    extent_array,
    is_static,
    narrowed,
    placed,
    product,
    size,
    static,
)


def reshaped(node: Node, x: Value, shape: Shape) -> Value:
    """`x` in another shape. Only the dimensions that merge or split are divided."""
    if shape == x.shape:
        return x
    if x.data is not None and all(map(is_static, shape)) and size(shape) == x.data.size:
        return node.constant(x.data.reshape(shape), x)
    groups = _groups(x.shape, shape)

    def source(index: Index) -> Index:
        result: list[Any] = [0] * x.rank
        for old, new in groups:
            flat = index[new[0]]
            for axis in new[1:]:
                flat = flat * shape[axis] + index[axis]
            for axis in old[:0:-1]:
                flat, result[axis] = flat // x.shape[axis], flat % x.shape[axis]
            result[old[0]] = flat
        return tuple(result)

    return node.view(x, shape, source)


def _groups(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes of two shapes that have equally many elements."""
    if 0 in before and 0 in after:
        return []
    old, new = ([k for k, n in enumerate(shape) if n != 1] for shape in (before, after))
    groups = []
    while old and new:
        ours, theirs = [old.pop(0)], [new.pop(0)]
        while (a := [before[k] for k in ours]) != (b := [after[k] for k in theirs]):
            if product(a) == product(b):
                break
            run, rest = (ours, old) if capacity(a) < capacity(b) else (theirs, new)
            if not rest:
                raise Refusal(f"the shape {before} cannot become {after}")
            run.append(rest.pop(0))
        groups.append((ours, theirs))
    if old or new:
        raise Refusal(f"the shape {before} cannot become {after}")
    return groups


def _extents(node: Node, position: int) -> list[Any]:
    listed = node.known(node.input(position), symbolic=True).reshape(-1).tolist()
    return [int(each) if isinstance(each, np.integer) else each for each in listed]


def _reshape(node: Node) -> Value:
    x, shape = node.input(0), _extents(node, 1)
    if not node.attribute("allowzero"):
        shape = [x.shape[axis_of(k, x.rank)] if n == 0 else n for k, n in enumerate(shape)]
    if -1 in shape:
        free = shape.index(-1)
        shape[free] = _left_over(x.shape, _checked(shape[:free] + shape[free + 1 :]))
    return reshaped(node, x, _checked(shape))


def _left_over(shape: Shape, taken: Shape) -> Any:
    """What -1 stands for beside `taken`, if anything does."""
    left, divisors = list(shape), []
    for extent in taken:
        if extent in left and extent != 0:
            left.remove(extent)
        else:
            divisors.append(extent)
    if not capacity(divisors):
        raise Refusal("-1 has no meaning beside an extent of 0")
    if all(map(is_static, divisors)):
        return product(left) // size(divisors)
    return capacity(left) // capacity(divisors)


def flattened(node: Node, x: Value, axis: int) -> Value:
    return reshaped(node, x, (product(x.shape[:axis]), product(x.shape[axis:])))


def _squeeze(node: Node) -> Value:
    x = node.input(0)
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    axes = {axis_of(axis, x.rank) for axis in node.integers("axes", 1, ones)}
    return reshaped(node, x, tuple(n for axis, n in enumerate(x.shape) if axis not in axes))


def _unsqueeze(node: Node) -> Value:
    x, given = node.input(0), node.integers("axes", 1)
    rank = x.rank + len(given)
    shape = list(x.shape)
    for axis in sorted(axis_of(each, rank) for each in given):
        shape.insert(axis, 1)
    return reshaped(node, x, tuple(shape))


def transposed(node: Node, x: Value, order: Sequence[int]) -> Value:
    if sorted(order) != list(range(x.rank)):
        raise Refusal(f"{list(order)} is no order of {x.rank} axes")
    shape = tuple(x.shape[axis] for axis in order)
    if x.data is not None:
        return node.constant(x.data.transpose(order), x)
    return node.view(x, shape, lambda index: placed(index, order, index))


def _transpose(node: Node) -> Value:
    x = node.input(0)
    return transposed(node, x, node.attribute("perm", range(x.rank)[::-1]))


def _expand(node: Node) -> Value:
    x = node.input(0)
    shape = broadcast(x.shape, _checked(_extents(node, 1)))
    return node.view(x, shape, lambda index: narrowed(index, x.shape))


def _checked(extents: Sequence[Any]) -> Shape:
    if any(is_static(each) and each < 0 for each in extents):
        raise Refusal(f"the shape {tuple(extents)} has a negative extent")
    return as_shape(tuple(extents))


def _tile(node: Node) -> Value:
    x, repeats = node.input(0), node.integers("repeats", 1)
    if node.version < 6 or len(repeats) != x.rank:
        raise Refusal("it needs one count for each dimension")
    pairs = list(zip(x.shape, repeats, strict=True))

    def source(index: Index) -> Index:
        return tuple(i if r == 1 else i % max(n, 1) for i, (n, r) in zip(index, pairs, strict=True))

    return node.view(x, _checked([n if r == 1 else static(n) * r for n, r in pairs]), source)


def _sliced(node: Node, x: Value, ranges: dict[int, range]) -> Value:
    def source(index: Index) -> Index:
        moved = (index[axis] * each.step + each.start for axis, each in ranges.items())
        return placed(index, ranges, moved)

    return node.view(x, placed(x.shape, ranges, map(len, ranges.values())), source)


def _slice(node: Node) -> Value:
    x, starts, ends = node.input(0), node.integers("starts", 1), node.integers("ends", 2)
    axes = node.integers("axes", 3, range(len(starts)))
    steps = node.integers("steps", 4, [1] * len(starts))
    if len({len(starts), len(ends), len(axes), len(steps)}) != 1 or 0 in steps:
        raise Refusal("its starts, ends, axes and steps must pair up, and no step be 0")
    ranges = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        extent = x.shape[axis_of(axis, x.rank)]
        if is_static(extent) or (start, step) != (0, 1) or end < extent.max:
            # Unlike Python, a backward slice that starts before the first element takes it.
            taken = range(static(extent))[max(start, -extent) : end : step]
            ranges[axis % x.rank] = (
                taken if len(taken) > 1 else range(taken.start, taken.start + len(taken))
            )
    return _sliced(node, x, ranges)


def _split(node: Node) -> list[Value]:
    x, count = node.input(0), len(node.outputs)
    axis = axis_of(node.attribute("axis", 0), x.rank)
    extent = static(x.shape[axis])
    most = -(-extent // count)
    lengths = node.integers(
        "split", 1, [min(most, max(extent - k * most, 0)) for k in range(count)]
    )
    if (
        node.attribute("num_outputs", count) != count
        or len(lengths) != count
        or sum(lengths) != extent
        or min(lengths) < 0
    ):
        raise Refusal(f"{extent} elements do not split into {count} outputs of {lengths}")
    ends = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [_sliced(node, x, {axis: range(*each)}) for each in ends]


def _depth_to_space(node: Node) -> Value:
    x, side = node.input(0), node.attribute("blocksize")
    depth_first = node.choice("mode", {"DCR": True, "CRD": False}, "DCR")
    batch, channels, height, width = x.shape
    depth = static(channels) // side**2

    def source(index: Index) -> Index:
        n, c, y, x = index
        within = y % side * side + x % side
        return n, within * depth + c if depth_first else c * side**2 + within, y // side, x // side

    return node.view(x, (batch, depth, static(height) * side, static(width) * side), source)


def _space_to_depth(node: Node) -> Value:
    x, side = node.input(0), node.attribute("blocksize")
    depth_first = node.choice("mode", {"DCR": True, "CRD": False}, "DCR")
    batch, depth, height, width = x.shape[0], *map(static, x.shape[1:])

    def source(index: Index) -> Index:
        n, c, y, x = index
        within, c = (c // depth, c % depth) if depth_first else (c % side**2, c // side**2)
        return n, c, y * side + within // side, x * side + within % side

    return node.view(x, (batch, depth * side**2, height // side, width // side), source)


def _resize(node: Node) -> Value:
    """Nearest neighbours by whole factors, wherever that repeats each element."""
    x = node.input(0)
    node.choice("mode", {"nearest": None})
    node.irrelevant("cubic_coeff_a", "exclude_outside", "extrapolation_value")
    rule = (
        node.attribute("coordinate_transformation_mode", "asymmetric"),
        node.attribute("nearest_mode", "floor"),
    )
    centred = rule[0] in ("half_pixel", "pytorch_half_pixel") and rule[1].startswith("round_")
    if not centred and rule != ("asymmetric", "floor"):
        raise Refusal(
            f"coordinate_transformation_mode={rule[0]!r} is not supported "
            f"with nearest_mode={rule[1]!r}"
        )
    axes = [axis_of(axis, x.rank) for axis in node.attribute("axes", range(x.rank))]
    factors = node.integers("scales", 2 if node.version > 10 else 1)
    if not factors and node.optional(3):
        wanted = zip(_extents(node, 3), (x.shape[axis] for axis in axes), strict=False)
        factors = [1 if new == old else static(new) / max(static(old), 1) for new, old in wanted]
    if len(factors or ()) != len(axes) or not all(each >= 1 and each % 1 == 0 for each in factors):
        raise Refusal(f"only whole factors are supported, one for each axis, not {factors}")
    grown = {axis: int(by) for axis, by in zip(axes, factors, strict=True) if by != 1}
    shape = placed(x.shape, grown, (static(x.shape[axis]) * by for axis, by in grown.items()))
    return node.view(x, shape, lambda i: placed(i, grown, (i[k] // by for k, by in grown.items())))


def _dropout(node: Node) -> list[Value]:
    node.irrelevant("ratio", "seed")
    x, training = node.input(0), node.optional(2)
    trains = node.known(training).any() if training else not node.attribute("is_test", 1)
    if trains and ((ratio := node.optional(1)) is None or node.known(ratio).any()):
        raise Refusal("training mode draws random numbers")
    ones = node.bound(constant_of(node.name, np.ones((), np.uint8), UInt(1)))
    return [x, node.view(ones, x.shape, lambda _: ())]


def _shape(node: Node) -> Value:
    extents = node.input(0).shape[node.attribute("start") : node.attribute("end")]
    return node.constant(extent_array((len(extents),), extents))


def _constant(node: Node) -> Value:
    if (tensor := node.attribute("value")) is not None:
        return node.constant(reading.array_of(tensor)[0])
    for name in ("value_int", "value_ints", "value_float", "value_floats"):
        if (numbers := node.attribute(name)) is not None:
            return node.constant(reading.native(numbers, node.outputs[0].dtype))
    raise Refusal("only dense numbers are supported")


def _constant_of_shape(node: Node) -> Value:
    tensor = node.attribute("value")
    fill = np.zeros(1, np.float32) if tensor is None else reading.array_of(tensor)[0]
    if fill.size != 1:
        raise Refusal("its value must have one element")
    return node.view(node.constant(fill.reshape(())), _checked(_extents(node, 0)), lambda _: ())


def _foldable(count: float) -> int:
    if not count <= MOST_FOLDED:
        raise Refusal(f"it would make a constant of more than {MOST_FOLDED:,} elements")
    return int(count)


def _range(node: Node) -> Value:
    node.irrelevant("stash_type")  # it is computed in doubles
    start, limit, step = (node.known(each).item() for each in node.inputs)
    if not step or not all(map(math.isfinite, (start, limit, step))):
        raise Refusal(f"there is no range from {start} to {limit} by {step}")
    count = _foldable(max(-((start - limit) // step), 0))
    return node.constant(reading.native(start + np.arange(count) * step, node.outputs[0].dtype))


def _eye(node: Node) -> Value:
    node.irrelevant("dtype")  # which is inferred
    rows, columns = map(static, node.input(0).shape)
    _foldable(rows * columns)
    eye = np.eye(rows, columns, node.attribute("k"), bool)
    return node.constant(reading.native(eye, node.outputs[0].dtype))


OPERATORS: dict[str, Callable[[Node], Value | list[Value]]] = {
    "Identity": lambda node: node.input(0),
    "Dropout": _dropout,
    "Reshape": _reshape,
    "Flatten": lambda node: flattened(node, node.input(0), node.attribute("axis")),
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": _tile,
    "Slice": _slice,
    "Split": _split,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Resize": _resize,
    "Upsample": _resize,
    "Shape": _shape,
    "Size": lambda node: node.constant(extent_array((), [product(node.input(0).shape)])),
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "EyeLike": _eye,
}
