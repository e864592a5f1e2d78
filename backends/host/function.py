"""The calling rules that every runnable target shares."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from hcl.backends.host import memory
from hcl.backends.host.array import Array
from hcl.backends.host.binding import Binding, Parameter
from hcl.dialect.errors import APIError
from hcl.dialect.signature import Argument
from hcl.dialect.storage import Data


class BuiltFunction(ABC):
    """A kernel that can be called on host data. `signature` lists its arguments."""

    def __init__(self, signature: tuple[Argument, ...]) -> None:
        self.signature = signature
        self._parameters = [Parameter(argument) for argument in signature]
        self._layouts = [parameter.layout for parameter in self._parameters]
        self._results = [at for at, parameter in enumerate(self._parameters) if not parameter.read]
        # The pairs of arguments that must not share memory.
        self._rivals = [
            (first, second)
            for first, second in itertools.combinations(range(len(signature)), 2)
            if self._parameters[first].written or self._parameters[second].written
        ]

    @abstractmethod
    def _run(self, buffers: Sequence[Data]) -> None:
        """Run the kernel on one array per argument, in the layout of `hcl.dialect.storage`.

        Each is C-contiguous, writable and aligned for its elements, and may be empty. One that the
        kernel writes overlaps no other. `memory.address` gives the pointer.
        """

    @abstractmethod
    def reset(self) -> None:
        """Return the state that is kept between calls to its initial values."""

    def __call__(self, *arguments: object) -> Any:
        """Run the kernel. Given every argument, fill the outputs; given the inputs, return them.

        The results are one `Array`, or a tuple if there are several.
        """
        if len(arguments) == len(self._layouts):
            self._call(arguments)
            return None
        if len(arguments) + len(self._results) != len(self._layouts):
            raise self._wrong_count(len(arguments))
        complete, results = list(arguments), []
        for at in self._results:
            parameter = self._parameters[at]
            results.append(Array.zeros(parameter.shape, parameter.dtype))
            complete.insert(at, results[-1])
        self._call(complete)
        return results[0] if len(results) == 1 else tuple(results)

    def _call(self, arguments: Sequence[Any]) -> None:
        # Distinct hcl arrays never overlap, so those of the right layout need no other check.
        ready = [
            each.storage
            for each, layout in zip(arguments, self._layouts)  # noqa: B905 (the keyword is slow)
            if type(each) is Array and each.layout == layout
        ]
        if len(set(map(id, ready))) == len(arguments):
            self._run(ready)
            return
        bindings = list(map(Parameter.bind, self._parameters, arguments))
        self._separate(bindings)
        self._run([binding.buffer for binding in bindings])
        for binding in bindings:
            if binding.write_back is not None:
                binding.write_back()

    def _separate(self, bindings: list[Binding]) -> None:
        """Copy each input that overlaps a written argument, and refuse two that are written."""
        for first, second in self._rivals:
            if not _share_memory(bindings[first], bindings[second]):
                continue
            one, other = self._parameters[first], self._parameters[second]
            if one.written and other.written:
                raise APIError(
                    f"the kernel writes both `{one.name}` and `{other.name}`, "
                    "and the arrays given for them overlap",
                    hint="pass a separate array for each",
                )
            if bindings[first].borrowed and bindings[second].borrowed:
                source = second if one.written else first
                bindings[source] = Binding(memory.aligned_copy(bindings[source].buffer))

    def _wrong_count(self, count: int) -> APIError:
        def listed(parameters: list[Parameter]) -> str:
            names = ", ".join(parameter.name for parameter in parameters)
            return f"{len(parameters)} ({names})" if parameters else "none"

        forms = listed(self._parameters)
        if self._results:
            inputs = [parameter for parameter in self._parameters if parameter.read]
            forms += f", or {listed(inputs)} to return its results"
        plural = "" if count == 1 else "s"
        return APIError(f"the kernel was given {count} argument{plural}, and takes {forms}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} ({', '.join(map(repr, self.signature))})>"


def _share_memory(first: Binding, second: Binding) -> bool:
    if isinstance(first.source, np.ndarray) and isinstance(second.source, np.ndarray):
        return memory.overlap(first.source, second.source)
    return first.source is not None and first.source is second.source
