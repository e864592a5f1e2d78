"""The calling rules that every runnable target shares."""

from __future__ import annotations

import itertools
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from hcl.backends.host import memory, sizes
from hcl.backends.host.array import Array, host_type
from hcl.backends.host.batch import run_batch
from hcl.backends.host.binding import Binding, Parameter
from hcl.dialect.errors import APIError, BoundsError
from hcl.dialect.extents import Profile
from hcl.dialect.signature import Argument, as_called
from hcl.dialect.storage import Data
from hcl.dialect.views import Direction

_MOST_REMEMBERED = 64  # combinations of sizes


class BuiltFunction(ABC):
    """A kernel that can be called on host data. `signature` lists its arguments."""

    _batch_threads = 1

    def __init__(self, ports: tuple[Argument, ...], confined: Collection[int] = ()) -> None:
        """`ports` is the module's `signature_of`.

        For those in `confined`, `_run` takes a buffer that ends at its dynamic first extent.
        """
        self.ports, self._confined = ports, confined
        self.signature = signature = as_called(ports)
        self._is_dynamic = any(each.profile or each.extents or each.length for each in ports)
        self._sized: dict[tuple[int, ...], _Sized] = {}
        self._parameters = [Parameter(argument) for argument in ports[: len(signature)]]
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
        """Run the kernel on one array per port, in the layout of `hcl.dialect.storage`.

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
        if self._is_dynamic:
            return self._sized_for(self._by_position(arguments)).trimmed(arguments)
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

    def batch(self, *inputs: object, progress: bool = True) -> Any:
        """Run the kernel on each item of a data set, and return the results stacked likewise.

        The items lie along a new first axis; an input without one serves them all. They are spread
        over threads, unless the kernel prints or has state. A long run shows a `progress` bar.
        """
        return run_batch(self, inputs, progress)

    def _among_others(self, stopped: threading.Event) -> AbstractContextManager[None]:
        """Calls from this thread are one share of a batch, and end early once it is `stopped`."""
        return nullcontext()

    def as_ports(self, arguments: Sequence[object]) -> list[Array]:
        """A new array for each port, at its capacity, that holds what a call would pass it."""
        given = self._by_position(arguments)
        sized = self._sized_for(given)
        arrays = [Array.zeros(port.shape, host_type(port.dtype)) for port in self.ports]
        for at, value in given.items():
            if self._parameters[at].read:
                parameter = Parameter(replace(sized.ports[at], direction=Direction.IN))
                arrays[at].storage[sizes.corner(parameter.shape)] = parameter.bind(value).buffer
        for array, size in zip(arrays[len(sized.ports) :], sized.dims, strict=True):
            array.storage[...] = size
        return arrays

    def run_ports(self, arrays: Sequence[Array]) -> None:
        """Run the kernel on arrays like those of `as_ports`, whose sizes are within their bounds.

        Past its current extents, a result is left as zeros.
        """
        self._run([each.storage for each in arrays])
        found: dict[Profile, int] = {}
        for port, array in zip(self.ports, arrays, strict=True):
            if port.profile:
                found |= sizes.elements_of(port.profile, array.asnumpy())
        for port, argument, array in zip(self.ports, self.signature, arrays, strict=False):
            if port.extents and port.direction is Direction.OUT:
                for axis, end in enumerate(sizes.fixed(argument, found).shape):
                    np.moveaxis(array.storage, axis, 0)[end:] = 0

    def _by_position(self, arguments: Sequence[object]) -> dict[int, object]:
        positions = list(range(len(self.signature)))
        if len(arguments) != len(positions):
            positions = [at for at in positions if at not in self._results]
            if len(arguments) != len(positions):
                raise self._wrong_count(len(arguments))
        return dict(zip(positions, arguments, strict=True))

    def _sized_for(self, given: Mapping[int, object]) -> _Sized:
        """The static function that this one is, at the sizes that some arguments show."""
        shapes, elements = [], {}
        for at, value in given.items():
            port = self.ports[at]
            if port.extents:
                shapes.append((self.signature[at], sizes.shape_of(value, port)))
            if port.profile:
                seen = sizes.checked_elements(value, self._parameters[at], port.profile)
                elements.update(sizes.elements_of(port.profile, seen))
        found = sizes.solve(shapes, elements, [port.dim for port in self.ports if port.dim])
        # The order in which sizes are found depends on which arguments were given.
        key = len(given), *found.values()
        if (sized := self._sized.get(key)) is None:
            if len(self._sized) >= _MOST_REMEMBERED:
                self._sized.clear()
            sized = self._sized[key] = _Sized(self, found)
        return sized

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


class _Sized(BuiltFunction):
    """A dynamic function at one set of sizes. The lengths of trimmed results are results too."""

    def __init__(self, whole: BuiltFunction, found: Mapping[Profile, int]) -> None:
        self._whole = weakref.proxy(whole)
        self._lengths = [port.length for port in whole.ports if port.length]
        lengths = [replace(port, length=None) for port in whole.ports if port.length]
        super().__init__((*(sizes.fixed(each, found) for each in whole.signature), *lengths))
        self.dims = [Array(found[port.dim], port.dtype).storage for port in whole.ports if port.dim]
        self._padded = [
            at
            for at, (own, port) in enumerate(zip(self.ports, whole.ports, strict=False))
            if own.shape != port.shape
            and not (at in whole._confined and own.shape[1:] == port.shape[1:])
        ]

    def reset(self) -> None:
        self._whole.reset()

    def _run(self, buffers: Sequence[Data]) -> None:
        full, corners = [*buffers, *self.dims], {}
        for at in self._padded:
            full[at] = memory.allocate(self._whole.ports[at].shape, self._parameters[at].dtype)
            corners[at] = full[at][sizes.corner(self.ports[at].shape)]
            corners[at][...] = buffers[at]
        self._whole._run(full)
        for at, corner in corners.items():
            if self._parameters[at].written:
                buffers[at][...] = corner

    def trimmed(self, arguments: Sequence[object]) -> Any:
        """Call it. Results come back cut; given every argument, the lengths come back instead."""
        if not self._lengths:
            return self(*arguments)
        own = len(self.ports) - len(self._lengths)
        complete = list(arguments)
        returned = [] if len(arguments) == own else self._results[: -len(self._lengths)]
        for at in [*returned, *range(own, len(self.ports))]:
            complete.insert(at, Array.zeros(self.ports[at].shape, self._parameters[at].dtype))
        self(*complete)
        counts = [int(np.asarray(each)) for each in complete[own:]]
        for length, count in zip(self._lengths, counts, strict=True):
            at, port = length.position, self.ports[length.position]
            if not 0 <= count <= port.shape[length.axis]:
                raise BoundsError(
                    f"cannot trim dimension {length.axis} of `{port.name}`, "
                    f"whose shape is {port.shape}, to the length {count}"
                )
            if isinstance(result := complete[at], Array) and returned:
                part = result.storage[(slice(None),) * length.axis + (slice(count),)]
                complete[at] = Array.from_storage(part, result.dtype)
        results = [complete[at] for at in returned] or list(counts)
        return results[0] if len(results) == 1 else tuple(results)


def _share_memory(first: Binding, second: Binding) -> bool:
    if isinstance(first.source, np.ndarray) and isinstance(second.source, np.ndarray):
        return memory.overlap(first.source, second.source)
    return first.source is not None and first.source is second.source
