"""Making the functions that `outline` asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from hcl.dialect import views
from hcl.dialect.directives import Outline
from hcl.dialect.module import Module
from hcl.dialect.names import NameTable
from hcl.dialect.views import Loop, Operation
from hcl.passes.lowering.base import Pass
from hcl.passes.lowering.extraction import extract_function


@dataclass(frozen=True)
class OutlineStages(Pass):
    """Make a function of each stage, and of each loop's body, that is marked with `Outline`.

    Expects that no `hcl.break` leaves them. Leaves no such mark, and callees before their callers.
    """

    name: ClassVar[str] = "outline-stages"

    def apply(self, module: Module) -> None:
        names = NameTable(function.name for function in module.functions)
        for site, outline in outlined_sites(module):
            Outline.set_all(site, [])
            statements = (
                [site] if site.name == views.STAGE_OP else views.operations(Loop(site).body)
            )
            if statements:
                extract_function(statements, names.claim(outline.function))


def outlined_sites(module: Module) -> list[tuple[Operation, Outline]]:
    """The stages and loops that are marked, each before those within it."""
    sites = views.walk(module.op, views.STAGE_OP, *views.FOR_OPS)
    return [(site, outline) for site in sites for outline in Outline.all_on(site)]
