"""Whether some stores are sure to write all of a set of elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hcl.dialect.affine import Affine, Variable, variables_of
from hcl.dialect.views import Buffer
from hcl.passes.analysis import solver
from hcl.passes.analysis.conditions import Condition, all_of, any_of, at_most, equal, less
from hcl.passes.analysis.nest import Nest, Reference


def element_of(buffer: Buffer) -> list[Affine]:
    """Variables that stand for the subscripts of any one element of `buffer`."""
    return [Affine.variable((buffer, dimension)) for dimension in range(len(buffer.shape))]


def within(buffer: Buffer) -> Condition:
    """That `element_of(buffer)` is one of its elements."""
    pairs = zip(element_of(buffer), buffer.shape, strict=True)
    return all_of(*(all_of(at_most(0, index), less(index, extent)) for index, extent in pairs))


def touches(access: Reference) -> Condition:
    """That `access` may run, and be to `element_of` its buffer."""
    pairs = zip(access.indices, element_of(access.buffer), strict=True)
    return access.scope.assuming(all_of(*(equal(*pair) for pair in pairs)))


def are_written(
    buffer: Buffer, wanted: Condition, stores: Sequence[Reference], fixed: Iterable[Variable] = ()
) -> bool:
    """True only if `stores` write each element that is `wanted`, for any values of `fixed`."""
    written = any_of(*(touches(store) for store in stores if store.is_exact))
    return solver.is_covered(wanted, written, [*variables_of(element_of(buffer)), *fixed])


def overwrites(nest: Nest, buffer: Buffer) -> bool:
    """True only if each run of a function writes all of `buffer`, and reads none of it."""
    if nest.reads(buffer) or nest.effects:
        return False
    numbers = list(nest.root.regions[0].blocks[0].arguments)
    return are_written(buffer, within(buffer), nest.writes(buffer), numbers)
