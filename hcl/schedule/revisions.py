"""A module as an earlier one and the parts that primitives have changed since."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hcl.dialect import views
from hcl.dialect.directives import Route
from hcl.dialect.errors import InternalError
from hcl.dialect.extents import Profile
from hcl.dialect.module import Module
from hcl.dialect.views import Operation
from hcl.passes.analysis import calls
from hcl.passes.lowering.outlining import outlined_sites
from hcl.passes.transform.draft import Name, name_of_op, names_within
from hcl.schedule.excerpts import Excerpt, context_of, stretch_around, users_of
from hcl.schedule.parts import Part, PartKey, assemble, parts_of


@dataclass(frozen=True)
class Reach:
    """How much of a program a primitive must see."""

    changed: Sequence[Name] = ()
    """The stages that it rewrites or moves, and the tensors whose directives it sets."""
    followed: Sequence[Name] = ()
    """More such names. It also needs every use of those tensors, and of those stages' locals."""
    read: Sequence[Name] = ()
    """What it only looks up, and expects those stages to have or to use."""


@dataclass(frozen=True)
class Edits:
    """A whole module, the parts that it has by now, and where each name is. It is never changed."""

    base: Module
    originals: Mapping[PartKey, Part]
    parts: dict[PartKey, Part]
    functions: Mapping[str, Operation]
    homes: dict[Name, PartKey | None]
    """The part that has each name, or None for one in another function."""
    taken: frozenset[str]
    """Those names without their kinds, and any that the changes removed."""
    promised: frozenset[str]
    """The names of the functions, and of those that `outline` will make."""
    routes: dict[tuple[str, str], Route]
    marks: Mapping[str, object]
    """The attributes of the module itself."""
    is_sized_at_run_time: bool

    @staticmethod
    def none_to(module: Module) -> Edits:
        base = module.clone()  # which nothing else reads while an excerpt is cut from it
        parts = parts_of(base, {})
        functions = {function.name: function.op for function in base.functions}
        homes: dict[Name, PartKey | None] = {}
        for function in functions.values():
            if function != functions[views.TOP]:
                homes.update(dict.fromkeys(map(name_of_op, names_within(function))))
        for key, part in parts.items():
            homes.update(dict.fromkeys(part.names, key))
        return Edits(
            base,
            originals=parts,
            parts=parts,
            functions=functions,
            homes=homes,
            taken=frozenset(name for _, name in homes),
            promised=frozenset([*functions, *_outlined(base)]),
            routes=_routes(base),
            marks=views.attributes(base.op),
            is_sized_at_run_time=any(map(Profile.on, base.top.parameters)),
        )

    def is_parameter(self, tensor: str) -> bool:
        key = self.homes.get(("tensor", tensor))
        return key is not None and self.parts[key].is_parameter

    def excerpt(self, reach: Reach) -> Excerpt | None:
        """An excerpt with all that is within `reach`, or None if that takes the whole module.

        So it does for a name that is unknown or in another function. So it does for a tensor that
        is passed to a function, because its other callers must follow any change.
        """
        members = []
        for name in (*reach.changed, *reach.followed):
            key = self.homes.get(name)
            if key is None or (name[0] == "tensor" and self._is_passed(name[1], key)):
                return None
            members.append(key)
            if name in reach.followed:
                members += self._users_of_product(key)
        stretch = stretch_around(self.parts, members)
        context = context_of(self.parts, stretch, members)
        in_view = stretch.keys() | context.keys()
        if not in_view.issuperset(map(self.homes.get, reach.read)):
            return None
        return Excerpt.cut(context, stretch, self.functions, self.marks)

    def after(self, excerpt: Excerpt) -> tuple[Edits, set[Name]]:
        """These edits with those of `excerpt`, and the names that it did away with."""
        finished = excerpt.finish()
        before = excerpt.context | excerpt.stretch
        old_names = {name for part in before.values() for name in part.names}
        new_homes = {name: key for key, part in finished.items() for name in part.names}
        gone = old_names - new_homes.keys()
        homes = self.homes | new_homes
        for name in gone:
            del homes[name]
        routes = self.routes
        for ends, route in _routes(excerpt.module).items():
            routes = routes.copy()
            routes.pop(ends, None)  # so that it comes last
            routes[ends] = route
        later = replace(
            self,
            parts=self._parts_after(excerpt, finished),
            homes=homes,
            taken=self.taken.union(name for _, name in new_homes),
            promised=self.promised.union(_outlined(excerpt.module)),
            routes=routes,
            marks=views.attributes(excerpt.module.op),
        )
        return later, gone

    def applied(self) -> Module:
        """A new module with all the changes."""
        module = assemble(self.base, self.originals, self.parts)
        Route.set_all(module.top.op, list(self.routes.values()))
        views.set_attributes(module.op, self.marks)
        module.verify(after="the primitives")
        return module

    def _parts_after(self, excerpt: Excerpt, finished: dict[PartKey, Part]) -> dict[PartKey, Part]:
        """The context keeps its places, and all else of `finished` takes that of the stretch."""
        keys = list(self.parts)
        values = list(self.parts.values())
        start = keys.index(next(iter(excerpt.stretch))) if excerpt.stretch else 0
        replaced = slice(start, start + len(excerpt.stretch))
        stretch = {key: part for key, part in finished.items() if key not in excerpt.context}
        keys[replaced] = stretch
        values[replaced] = stretch.values()
        parts = dict(zip(keys, values, strict=True))
        for key, old in excerpt.context.items():
            if key not in finished:
                del parts[key]
            elif old.is_declaration and not old.declares_the_same(finished[key]):
                parts[key] = finished[key]
        for key, old in (excerpt.context | excerpt.stretch).items():
            if key not in parts and old.values and users_of(key, parts):
                raise InternalError("a primitive removed what is used beyond its excerpt")
        return parts

    def _users_of_product(self, key: PartKey) -> list[PartKey]:
        """The parts that use a declaration, or any local that a statement may write."""
        part = self.parts[key]
        if part.is_declaration:
            return users_of(key, self.parts)
        products = [written for written in part.writes if self.parts[written].is_local]
        return [user for product in products for user in users_of(product, self.parts)]

    def _is_passed(self, tensor: str, key: PartKey) -> bool:
        if self.parts[key].is_declaration:
            return any(key in self.parts[user].passes for user in users_of(key, self.parts))
        declarations = views.walk(self.parts[key].site, *views.BUFFER_OPS)
        return any(
            views.name_of(op) == tensor and calls.is_passed(op.result) for op in declarations
        )


class Revision(Module):
    """A schedule's module. One that is made of edits is put together only when its ops are needed.

    So a run of primitives takes time in step with its length, and not with its square.
    """

    def __init__(self, source: Module | Edits) -> None:
        self._edits = source if isinstance(source, Edits) else None
        self._is_pinned = False
        if isinstance(source, Module):
            self.op = source.op

    @cached_property
    def op(self) -> Operation:
        """Of two threads that put it together at once, both get the first one's."""
        op = vars(self).setdefault("op", self.edits.applied().op)
        self._edits = None  # later edits start from this module, and the excerpts are freed
        return op

    @property
    def edits(self) -> Edits:
        """A pinned module is read afresh each time, since its user may have changed it."""
        edits = self._edits or Edits.none_to(self)
        self._edits = None if self._is_pinned else edits
        return edits

    def pinned(self) -> Module:
        super().pinned()
        self._is_pinned = True
        self._edits = None
        return self


def _outlined(module: Module) -> list[str]:
    return [mark.function for _, mark in outlined_sites(module)]


def _routes(module: Module) -> dict[tuple[str, str], Route]:
    return {(route.tensor, route.consumer): route for route in Route.all_on(module.top.op)}
