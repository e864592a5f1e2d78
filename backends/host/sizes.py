"""Finding the dynamic extents of one call from its arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hcl.backends.host.array import Array
from hcl.backends.host.binding import Parameter
from hcl.dialect import extents, storage
from hcl.dialect.errors import APIError
from hcl.dialect.extents import Extent, Profile
from hcl.dialect.signature import Argument


def shape_of(value: object, argument: Argument) -> tuple[int, ...]:
    if isinstance(value, Array | np.ndarray):
        return value.shape
    return storage.exact_array(value, f"argument `{argument.name}`").shape


def checked_elements(value: object, parameter: Parameter, bounds: Profile) -> Any:
    """The values of a bounded argument as the kernel will see them."""
    seen = storage.decode(parameter.bind(value).buffer, parameter.dtype)
    given = value.asnumpy() if isinstance(value, Array) else storage.exact_array(value, "")
    for values in (given, seen):  # converting may wrap a value into the bounds
        outside = values[np.logical_not((values >= bounds.min) & (values <= bounds.max))]
        if outside.size:
            raise APIError(
                f"argument `{parameter.name}` has the bounds ({bounds.min}, {bounds.max}), "
                f"and was given {outside.flat[0]}"
            )
    return seen


def elements_of(profile: Profile, values: Any) -> dict[Profile, int]:
    """The sizes that the port of a `Dim`, or a bounded argument, holds."""
    if profile.element is None:
        return {profile: int(values)}
    return {replace(profile, element=at): int(each) for at, each in np.ndenumerate(values)}


def corner(shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Selects the part of a capacity that is in use."""
    return (*map(slice, shape), ...)


def solve(
    given: Sequence[tuple[Argument, tuple[int, ...]]],
    elements: Mapping[Profile, int],
    dims: Sequence[Profile],
) -> dict[Profile, int]:
    """Every size, from the shapes of the dynamic arguments that were given."""
    sizes, sources = dict(elements), {each: each.name for each in elements}
    uses = []
    for argument, shape in given:
        if len(shape) != len(argument.shape):
            described = f"shape {shape}" if shape else "a single number"
            raise APIError(
                f"argument `{argument.name}` has shape {argument.shape}, and was given {described}"
            )
        pairs = enumerate(zip(argument.shape, shape, strict=True))
        uses += [(argument, axis, *pair) for axis, pair in pairs if isinstance(pair[0], Extent)]
    for argument, axis, extent, actual in uses:
        if (dim := extents.shown_by(extent)) and dim not in sizes:
            sizes[dim], spare = divmod(actual - extent.form.constant, extent.form.terms[dim])
            sources[dim] = argument.name
            if spare or sizes[dim] not in dim.span:
                raise APIError(
                    f"the dimension `{dim}` goes from {dim.min} to {dim.max}, so "
                    f"{_axis(argument, axis)} cannot be {actual}"
                )
    if missing := [dim for dim in dims if dim not in sizes]:
        raise APIError(
            f"no input shows the size of the dimension `{missing[0]}`",
            hint="pass an array for each result too",
        )
    for argument, axis, extent, actual in uses:
        if extent.at(sizes) != actual:
            known = " and ".join(
                f"`{size}` is {sizes[size]} by argument `{sources[size]}`"
                for size in extents.profiles_in([extent])
            )
            raise APIError(
                f"{known}, so {_axis(argument, axis)} must be {extent.at(sizes)}, not {actual}"
            )
    return sizes


def fixed(argument: Argument, sizes: Mapping[Profile, int]) -> Argument:
    """`argument` for one call."""
    shape = tuple(each.at(sizes) if isinstance(each, Extent) else each for each in argument.shape)
    return replace(argument, shape=shape, profile=None)


def _axis(argument: Argument, axis: int) -> str:
    return f"extent {axis} of argument `{argument.name}`, of shape {argument.shape},"
