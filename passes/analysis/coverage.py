"""Whether some stores are sure to write all of a set of elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hcl.dialect.affine import Affine, Variable, variables_of
from hcl.dialect.views import Buffer
from hcl.passes.analysis import solver
from hcl.passes.analysis.conditions import (
    TRUE,
    Condition,
    all_of,
    any_of,
    equal,
    in_shape,
    precedes,
    renamed,
    variables_in,
)
from hcl.passes.analysis.nest import Nest, Reference
from hcl.passes.analysis.scope import LOOP_OPS, Scope, profile_of, within_bounds


def element_of(buffer: Buffer) -> list[Affine]:
    """Variables that stand for the subscripts of any one element of `buffer`."""
    return [Affine.variable((buffer, dimension)) for dimension in range(len(buffer.shape))]


def within(buffer: Buffer) -> Condition:
    """The condition that `element_of(buffer)` is one of its elements."""
    return in_shape(element_of(buffer), buffer.shape)


def touches(access: Reference) -> Condition:
    """The condition that `access` may run, and touch `element_of` its buffer."""
    pairs = zip(access.indices, element_of(access.buffer), strict=True)
    return access.scope.assuming(all_of(*(equal(*pair) for pair in pairs)))


def are_written(
    buffer: Buffer, wanted: Condition, stores: Sequence[Reference], fixed: Iterable[Variable] = ()
) -> bool:
    """True only if `stores` write each element that is `wanted`, for any values of `fixed`."""
    written = any_of(*(touches(store) for store in stores if store.is_exact))
    sizes = list(filter(profile_of, variables_in(written)))  # it must hold at each of them
    wanted = all_of(wanted, within_bounds(sizes))
    return solver.is_covered(wanted, written, [*variables_of(element_of(buffer)), *fixed, *sizes])


def overwrites(nest: Nest, buffer: Buffer) -> bool:
    """True only if each run of a function writes all of `buffer`, and reads none of it."""
    if nest.reads(buffer) or nest.effects:
        return False
    numbers = list(nest.root.regions[0].blocks[0].arguments)
    return are_written(buffer, within(buffer), nest.writes(buffer), numbers)


def is_written_each_time(nest: Nest, buffer: Buffer, wanted: Condition) -> bool:
    """True only if each iteration of the loop `nest.root` writes every element that is `wanted`."""
    return _is_written(nest, buffer, nest.scope.inside(nest.loops[0]).assuming(wanted), None)


def is_written_first(nest: Nest, read: Reference, among: Condition = TRUE) -> bool:
    """True only if `read` sees nothing that was stored before its iteration of `nest.root`.

    The root may also be a function, of which one call then counts as an iteration. Only the
    elements that meet the condition `among` count.
    """
    return _is_written(nest, read.buffer, all_of(touches(read), among), read)


def _is_written(nest: Nest, buffer: Buffer, wanted: Condition, before: Reference | None) -> bool:
    """Whether one iteration of `nest.root` writes all that is `wanted`.

    With `before`, only the stores that run before that read count.
    """
    root_loops = 1 if nest.root.name in LOOP_OPS else 0
    depth = len(nest.scope.loops) + root_loops
    # The inner counters of a store get new names, apart from the same counters in `wanted`.
    own = {loop.counter: ("writing", loop.counter) for loop in nest.loops[root_loops:]}

    def writing(variable: Variable) -> Affine:
        return Affine.variable(own.get(variable, variable))

    covers = []
    for store in nest.writes(buffer):
        # Whatever decides that the loop runs at all decides it for `wanted` too.
        scope = Scope(store.loops[depth:], store.scope.guard)
        if store.is_in_call or store.unknown_dimensions or not scope.is_exact:
            continue
        meet = (equal(*pair) for pair in zip(store.indices, element_of(buffer), strict=True))
        cover = renamed(all_of(scope.domain, *meet), writing)
        if before is not None:
            pairs = zip(store.loops[depth:], before.loops[depth:], strict=False)
            shared = [loop for loop, other in pairs if loop == other]
            first = [*(writing(loop.counter) for loop in shared), Affine(store.position)]
            second = [*(loop.index for loop in shared), Affine(before.position)]
            cover = all_of(cover, precedes(first, second))
        covers.append(cover)
    written = any_of(*covers)
    hidden = set(own.values())
    fixed = [
        variable
        for side in (wanted, written)
        for variable in variables_in(side)
        if variable not in hidden
    ]
    return solver.is_covered(wanted, written, fixed)
