"""Where a model's tensors live: in stages' results, in ROMs, or in arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hcl.dialect.errors import DTypeWarning
from hcl.dialect.names import NameTable
from hcl.dialect.storage import Data
from hcl.dialect.types import FixedPoint, Float, Type
from hcl.lang import session
from hcl.lang.declarative import compute, const_tensor
from hcl.lang.tensor import Tensor
from hcl.onnx.precision import Choices, careful, finite, fitted, limits
from hcl.onnx.problems import Refusal
from hcl.onnx.values import Element, Shape, Value

_MASK = 1e4  # a constant this large is meant to saturate


class Layout:
    """The order in which an activation's dimensions are stored, and its loops run."""

    def __init__(self, channels_last: bool) -> None:
        self.channels_last = channels_last

    def applies(self, rank: int) -> bool:
        return self.channels_last and rank == 4

    def stored(self, items: Sequence[Any]) -> tuple[Any, ...]:
        return self._permuted(items, (0, 2, 3, 1))

    def logical(self, items: Sequence[Any]) -> tuple[Any, ...]:
        return self._permuted(items, (0, 3, 1, 2))

    def _permuted(self, items: Sequence[Any], order: tuple[int, ...]) -> tuple[Any, ...]:
        return tuple(items[axis] for axis in order) if self.applies(len(items)) else tuple(items)


class Memory:
    """The tensors of one trace. `arguments` has the weights by name, if they are passed in."""

    def __init__(
        self,
        layout: Layout,
        choices: Choices,
        inputs: Sequence[str],
        arguments: Mapping[str, Tensor] | None,
    ) -> None:
        self.layout, self._choices, self._arguments = layout, choices, arguments
        self.weights: dict[str, tuple[Data, Type]] = {}  # what derives from initializers
        self.names: set[str] = set()
        self._table = NameTable(inputs)
        self._constants: dict[tuple[int, bool], tuple[Data, Tensor]] = {}
        self._kernel = session.tracer().frame

    def claim(self, name: str) -> str:
        self.names.add(claimed := self._table.claim(name))
        return claimed

    def value(
        self, tensor: Tensor, shape: Shape, dtype: Type, sources: frozenset[str] = frozenset()
    ) -> Value:
        def read(index: Sequence[Any]) -> Any:
            return tensor[self.layout.stored(index)]

        return Value(tensor.name, shape, dtype, tensor.dtype, read, tensor, sources=sources)

    def stage(self, name: str, shape: Shape, element: Element, dtype: Type, held: Type) -> Value:
        def fill(*index: Any) -> Any:
            return element(self.layout.logical(index))

        tensor = compute(self.layout.stored(shape), fill, self.claim(name), held)
        return self.value(tensor, shape, dtype)

    def rom(self, name: str, data: Data, dtype: Type) -> Tensor:
        return self._declare(self.claim(name), data, dtype)

    def needs_tensor(self, value: Value) -> bool:
        """Whether a constant stays a tensor even if one literal could stand for it."""
        is_argument = value.learned and self._arguments is not None
        return is_argument or self._choices.named([value.name]) is not None

    def constant(self, value: Value, exact: bool) -> Tensor:
        """The tensor of a constant, made when it is first read. `exact` asks for fixed point."""
        assert value.data is not None
        key = id(value.data), exact and value.is_real
        if key not in self._constants:
            name = self.claim(value.name)
            data, dtype = self._converted(name, value.data, value, exact)
            if value.learned:
                self.weights[name] = data, dtype
            tensor = (self._arguments or {}).get(name)
            if tensor is None:
                tensor = self._declare(name, data, dtype)
            self._constants[key] = value.data, tensor  # which keeps the key's identity in use
        return self._constants[key][1]

    def _converted(self, name: str, data: Data, value: Value, exact: bool) -> tuple[Data, Type]:
        dtype = self._choices.chosen((name, value.name), value.dtype)
        if not value.is_real or isinstance(dtype, Float) or not (dtype or exact):
            return data, dtype or value.held
        if np.isnan(data).any():
            raise Refusal(f"`{name}` holds a NaN, which fixed point lacks")
        data = finite(data)
        if dtype is None:
            return data, fitted(data)
        assert isinstance(dtype, FixedPoint)
        (low, high), step = limits(dtype), 2.0**-dtype.fracs
        lost = data[(data < low - step) | (data > high + step)]
        if lost.size and np.abs(lost).min() < _MASK:
            DTypeWarning(
                f"`{name}` reaches {lost[np.abs(lost).argmax()]:g}, past the range of {dtype}",
                hint=f"give it more integer bits, with dtype={{{name!r}: ..., '*': ...}}",
            ).warn()
        return data, careful(dtype)

    def _declare(self, name: str, data: Data, dtype: Type) -> Tensor:
        """A ROM, declared before the stage that is being traced rather than within its loops."""
        with session.tracer().block() as frame:
            tensor = const_tensor(data, name, dtype)
        self._kernel.statements += frame.statements
        return tensor
