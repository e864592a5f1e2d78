"""The calling rules that every runnable target shares."""

from __future__ import annotations

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from hcl.backends.host import memory, packets, sizes
from hcl.backends.host.array import Array, host_type
from hcl.backends.host.batch import DataSet, Workers
from hcl.backends.host.binding import Binding, LossWarnings, Parameter
from hcl.backends.host.signature import HostSignature
from hcl.dialect.errors import APIError
from hcl.dialect.extents import Profile
from hcl.dialect.signature import Argument, as_called
from hcl.dialect.storage import Data
from hcl.dialect.views import Direction

_MAX_SPECIALISATIONS = 64  # that a function with dynamic sizes keeps

Column: TypeAlias = tuple[Data, bool]
"""An argument of a batch, and whether it has one item for each call along its first axis."""


class BuiltFunction(ABC):
    """A kernel that can be called on host data. `signature` lists its arguments."""

    _batch_threads = 1
    """How many items of a batch may run at once."""

    def __init__(self, ports: tuple[Argument, ...], confined: Collection[int] = ()) -> None:
        """`ports` is the module's `signature_of`.

        The kernel touches the ports in `confined` only within their current first extent, so
        `_run` may be given a buffer that ends there.
        """
        self.ports = ports
        self.signature = as_called(ports)
        self._confined = confined
        self._is_dynamic = any(port.profile or port.extents or port.length for port in ports)
        self._streams = packets.streams_in(ports)
        self._specialisations: dict[tuple[int, ...], _Specialisation] = {}
        self._host = HostSignature(ports[: len(self.signature)])
        self._losses = LossWarnings()

    @abstractmethod
    def _run(self, buffers: Sequence[Data]) -> None:
        """Run the kernel on one array per port, in the layout of `hcl.dialect.storage`.

        Each is C-contiguous, writable and aligned for its elements, and may be empty. One that the
        kernel writes overlaps no other. `memory.address` gives the pointer.
        """

    @abstractmethod
    def reset(self) -> None:
        """Return the state that is kept between calls to its initial values."""

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        """Run the kernel. Given every argument, fill the outputs; given the inputs, return them.

        The results are one `Array`, or a tuple if there are several. Arguments may be given by
        the names in `signature`.
        """
        host = self._host
        if keywords:
            arguments = host.in_order(arguments, keywords)
        if self._is_dynamic:
            return self._specialised(host.by_position(arguments)).call_and_trim(arguments)
        if len(arguments) == len(host.parameters):
            self._call(arguments)
            return None
        host.positions_for(len(arguments))  # refuses any other number than that of the inputs
        complete, results = host.with_results(arguments)
        self._call(complete)
        return _as_returned(results)

    def batch(self, /, *inputs: object, progress: bool = True, **keywords: object) -> Any:
        """Run the kernel on each item of a data set, and return the results stacked likewise.

        The items lie along a new first axis; an input without one serves them all. They are spread
        over threads, unless the kernel prints or has state. A long run shows a `progress` bar.

        A stream takes a list of packets. It gives one too, and so does a trimmed result.
        """
        host = self._host
        if (count := len(inputs) + len(keywords)) != len(host.inputs):
            names = ", ".join(host.parameters[position].name for position in host.inputs)
            raise APIError(
                f"`batch` takes the kernel's inputs ({names or 'none'}), and was given {count}"
            )
        inputs = host.in_order(inputs, keywords)
        given = host.by_position(inputs)
        for position, length_at in self._streams.items():
            stacked_packets = packets.stacked(given[position], self.ports[position], self._losses)
            given[position], given[length_at] = stacked_packets
        data = DataSet.of(self.ports, given)
        kernel: BuiltFunction = self
        if self._is_dynamic:
            # Only the shape of an item counts, so a view of one zero stands for it.
            item = {at: np.broadcast_to(0, shape) for at, shape in data.item_shapes.items()}
            kernel = self._specialised(given | item)
        stacked = data.stacked_signature(kernel.signature)
        arguments, results = stacked.with_results([given[at] for at in sorted(given)])
        bindings = stacked.bind(arguments, self._losses)
        columns = [
            (binding.buffer, data.is_stacked(position, kernel.signature[position]))
            for position, binding in enumerate(bindings)
        ]
        has_sizes = any(port.profile or port.extents for port in self.ports)
        self._run_batch(kernel if has_sizes else self, columns, data.count, progress)
        _write_back(bindings)
        return _as_returned(packets.cut_each(results, self.ports, stacked.results))

    def _run_batch(
        self, kernel: BuiltFunction, columns: Sequence[Column], count: int, progress: bool
    ) -> None:
        """Run `count` items on `kernel`, which is this function at the items' sizes."""

        def run_item(n: int) -> None:
            kernel._run(
                [buffer[n, ...] if is_stacked else buffer for buffer, is_stacked in columns]
            )

        Workers(run_item, count, self._batch_threads, self._as_batch_worker).run_all(progress)

    def _as_batch_worker(self, stopped: threading.Event) -> AbstractContextManager[None]:
        """Within this, the thread is one of several in a batch. Its calls end once `stopped`."""
        return nullcontext()

    def as_ports(self, arguments: Sequence[object]) -> list[Array]:
        """A new array for each port, at its capacity, that holds what a call would pass it."""
        given = self._host.by_position(arguments)
        sized = self._specialised(given)
        arrays = [Array.zeros(port.shape, host_type(port.dtype)) for port in self.ports]
        for position, value in given.items():
            if position in self._streams:
                arrays[position], length = packets.padded(value, self.ports[position], self._losses)
                arrays[self._streams[position]].storage[...] = length
            elif position in self._host.inputs:
                parameter = Parameter(replace(sized.ports[position], direction=Direction.IN))
                buffer = parameter.bind(value, self._losses).buffer
                arrays[position].storage[sizes.corner(parameter.shape)] = buffer
        for array, size in zip(arrays[len(sized.ports) :], sized.dims, strict=True):
            array.storage[...] = size
        return arrays

    def run_ports(self, arrays: Sequence[Array]) -> None:
        """Run the kernel on arrays like those of `as_ports`, whose sizes are within their bounds.

        Past its current extents, or past the end of its packet, a result is left as zeros.
        """
        self._run([array.storage for array in arrays])
        packets.clear_unsent(self.ports, arrays)
        found: dict[Profile, int] = {}
        for port, array in zip(self.ports, arrays, strict=True):
            if port.profile:
                found |= sizes.elements_of(port.profile, array.asnumpy())
        for port, argument, array in zip(self.ports, self.signature, arrays, strict=False):
            if port.extents and port.direction is Direction.OUT:
                for axis, end in enumerate(sizes.fixed(argument, found).shape):
                    np.moveaxis(array.storage, axis, 0)[end:] = 0

    def _specialised(self, given: Mapping[int, object]) -> _Specialisation:
        """This function at the sizes that some arguments show."""
        shapes = []
        elements = {}
        for position, value in given.items():
            port = self.ports[position]
            if port.extents:
                shapes.append((self.signature[position], sizes.shape_of(value, port)))
            if port.profile:
                seen = sizes.checked_elements(value, self._host.parameters[position], port.profile)
                elements.update(sizes.elements_of(port.profile, seen))
        found = sizes.solve(shapes, elements, [port.dim for port in self.ports if port.dim])
        # The order in which sizes are found depends on which arguments were given.
        key = (len(given), *found.values())
        if (sized := self._specialisations.get(key)) is None:
            if len(self._specialisations) >= _MAX_SPECIALISATIONS:
                self._specialisations.clear()
            sized = self._specialisations[key] = _Specialisation(self, found)
        return sized

    def _call(self, arguments: Sequence[Any]) -> None:
        # Distinct hcl arrays never overlap, so those of the right layout need no other check.
        layouts = self._host.layouts
        ready: list[Data] = []
        distinct = set()
        for argument in arguments:
            if type(argument) is not Array or argument.layout != layouts[len(ready)]:
                break
            storage = argument.storage
            ready.append(storage)
            distinct.add(id(storage))
        if len(distinct) == len(arguments):
            self._run(ready)
            return
        bindings = self._host.bind(arguments, self._losses)
        self._run([binding.buffer for binding in bindings])
        _write_back(bindings)

    def __getstate__(self) -> object:
        """A target that can be pickled overrides this."""
        raise APIError(
            f"a {type(self).__name__} cannot be pickled: it runs a program of this process",
            hint="pickle the schedule and build it where it is needed, or use the simulator",
        )

    def __setstate__(self, state: Any) -> None:
        """Take back `vars(self)`. What follows from the ports is worked out again."""
        vars(self).update(state)
        BuiltFunction.__init__(self, self.ports, self._confined)

    def __copy__(self) -> Self:
        """Another name for the same kernel and the same state."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __repr__(self) -> str:
        return f"<{type(self).__name__} ({', '.join(map(repr, self.signature))})>"


class _Specialisation(BuiltFunction):
    """A function with dynamic sizes, at one set of them.

    Its last ports are the lengths of streams, and of the results that `hcl.trim` cuts.
    """

    def __init__(self, generic: BuiltFunction, found: Mapping[Profile, int]) -> None:
        arguments = [sizes.fixed(argument, found) for argument in generic.signature]
        lengths = [replace(port, length=None) for port in generic.ports if port.length]
        super().__init__((*arguments, *lengths))
        self._generic = weakref.proxy(generic)  # which holds this object
        self._losses = generic._losses
        self._lengths = [port.length for port in generic.ports if port.length]
        self.dims = [
            Array(found[port.dim], port.dtype).storage for port in generic.ports if port.dim
        ]
        # The kernel lays these out at their capacity, so they are copied to a buffer of that shape.
        self._padded = []
        for position, (own, port) in enumerate(zip(self.ports, generic.ports, strict=False)):
            may_end_early = position in generic._confined and own.shape[1:] == port.shape[1:]
            if own.shape != port.shape and not may_end_early:
                self._padded.append(position)

    def reset(self) -> None:
        self._generic.reset()

    def _run(self, buffers: Sequence[Data]) -> None:
        full = [*buffers, *self.dims]
        corners = {}
        for position in self._padded:
            parameter = self._host.parameters[position]
            capacity = self._generic.ports[position].shape
            full[position] = memory.allocate(
                capacity, parameter.dtype, f"{parameter.label}, at its largest shape {capacity}"
            )
            corners[position] = full[position][sizes.corner(parameter.shape)]
            corners[position][...] = buffers[position]
        self._generic._run(full)
        for position, corner in corners.items():
            if self._host.parameters[position].written:
                buffers[position][...] = corner

    def call_and_trim(self, arguments: Sequence[object]) -> Any:
        """Call the kernel, and return its results cut to their lengths.

        If every argument is given, the lengths are returned instead.
        """
        if not self._lengths:
            return self(*arguments)
        first_length = len(self.ports) - len(self._lengths)
        fills_outputs = len(arguments) == first_length
        given = range(first_length) if fills_outputs else self._generic._host.inputs
        complete: dict[int, Any] = dict(zip(given, arguments, strict=True))
        for position, length_at in self._generic._streams.items():
            padded = packets.padded(complete[position], self.ports[position], self._losses)
            complete[position], complete[length_at] = padded
        made = [position for position in self._host.results if position not in complete]
        for position in made:
            complete[position] = self._host.parameters[position].new_array()
        self(*(complete[position] for position in sorted(complete)))
        counts = []
        for position, length in enumerate(self._lengths, first_length):
            if position in made:
                port = self.ports[length.position]
                counts.append(int(np.asarray(complete[position])))
                packets.check(port.shape, counts[-1], length, port.name)
                if not fills_outputs:
                    whole = complete[length.position]
                    complete[length.position] = packets.cut(whole, counts[-1], length, port.name)
        returned = [complete[position] for position in made if position < first_length]
        return _as_returned(returned or counts)


def _write_back(bindings: Sequence[Binding]) -> None:
    for binding in bindings:
        if binding.write_back is not None:
            binding.write_back()


def _as_returned(results: Sequence[object]) -> Any:
    """No result is None, one is itself, and several are a tuple."""
    if len(results) > 1:
        return tuple(results)
    return results[0] if results else None
