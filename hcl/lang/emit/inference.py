"""The type of each expression within one function, worked out again under a scheme."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

from hcl.dialect import rules
from hcl.dialect.errors import HCLError
from hcl.dialect.types import Type, number
from hcl.lang import nodes, values
from hcl.lang.nodes import Node, Symbol, Variable


class TensorType(NamedTuple):
    """A function whose parameter was retyped sees the caller's elements through that type."""

    stored: Type
    seen: Type


class Types:
    def __init__(
        self,
        retyped: Mapping[str, Type],
        stores: Mapping[Variable, int],
        symbols: Mapping[Symbol, Type],
        tensors: Mapping[Variable, TensorType],
        result_of: Callable[[nodes.Call], Type],
    ) -> None:
        self._retyped, self._stores, self._result_of = retyped, stores, result_of
        self._nodes: dict[Node, Type] = dict(symbols.items())
        self._tensors = dict(tensors)

    def tensor(self, variable: Variable) -> TensorType:
        if variable not in self._tensors:
            if variable.like:
                dtype = functools.reduce(rules.common, map(self.of, variable.like))
            else:
                dtype = self._retyped.get(variable.key, variable.dtype)
            self._tensors[variable] = TensorType(dtype, dtype)
        return self._tensors[variable]

    def of(self, root: Node) -> Type:
        for node in nodes.postorder(root, self._nodes):
            if isinstance(node, nodes.Call):
                self._nodes[node] = self._result_of(node)
                continue
            try:
                self._nodes[node] = self._infer(node, [self._nodes[each] for each in node.operands])
            except HCLError as error:  # a scheme gave an operand a type that the operator refuses
                raise type(error)(error.message, node.line, hint=error.hint) from None
        return self._nodes[root]

    def _infer(self, node: Node, operands: list[Type]) -> Type:
        match node:
            case nodes.Load() | nodes.Computed():
                return self.tensor(node.variable).seen
            case nodes.Apply():
                if operands != [each.dtype for each in node.operands]:
                    return node.operator.rule(*operands)
            case nodes.Cast():
                rules.check_conversion(operands[0], node.dtype)
            case nodes.Bitcast():
                values.check_bitcast(operands[0], node.dtype)
            case nodes.WithBits():
                rules.require_integer(*operands)
                return operands[0]
            case nodes.Bits():
                rules.require_integer(*operands)
                holds = all(self._stores.get(each, 0) <= 1 for each in node.assumes)
                whole = operands[0].bits
                return number(False, min(node.width, whole) if node.width and holds else whole)
        return node.dtype
