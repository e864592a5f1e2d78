"""The calls that a test bench repeats, with the simulator's results.

hcl-vectors 1
call
in 0 2          the argument's position, and its number of elements
ff              each element as it is stored, in hexadecimal
03
out 1 2
...
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hcl.backends import cpu
from hcl.backends.host.array import Array, host_type
from hcl.backends.host.function import BuiltFunction
from hcl.dialect import extents, ops, rewrite, storage, views
from hcl.dialect.builder import Builder
from hcl.dialect.errors import HCLError, PassWarning
from hcl.dialect.module import Module
from hcl.dialect.ops import Failure, Predicate
from hcl.dialect.signature import Argument
from hcl.dialect.types import BufferType, Float, number
from hcl.dialect.views import Direction
from hcl.passes.lowering.base import Pass, run_passes

FILE = "vectors.dat"
HEADER = "hcl-vectors 1\n"

_MAX_TRIPS = 1 << 24
_COUNT = number(True, 64)


def record(simulator: BuiltFunction, arrays: Sequence[Array]) -> str:
    """Run one call on `arrays`, and give its text."""
    listed = list(enumerate(zip(simulator.ports, arrays, strict=True)))
    text = [_section("in", n, a) for n, (each, a) in listed if each.direction is not Direction.OUT]
    simulator.run_ports(arrays)
    text += [_section("out", n, a) for n, (each, a) in listed if each.direction is not Direction.IN]
    return "".join(["call\n", *text])


def _section(kind: str, position: int, array: Array) -> str:
    size = storage.element_bytes(array.dtype)
    octets = np.frombuffer(array.storage.tobytes(), np.uint8).reshape(-1, size)[:, ::-1]
    elements = octets.tobytes().hex("\n", size) + "\n" if len(octets) else ""
    return f"{kind} {position} {len(octets)}\n{elements}"


def invent(integer: Module) -> list[str]:
    """Calls on seeded random inputs: over each type's whole range, and then small and positive.

    Inputs on which the program fails, or seems not to end, are passed over.
    """
    simulator = cpu.compile_module(run_passes(integer, [_QuietAndFinite()]))
    accepted: list[int] = []
    for choice in range(len(_RANGES)):
        # A failed call leaves state behind, so each attempt starts over.
        if len(accepted) < 2 and _replay(simulator, [*accepted, choice]) is not None:
            accepted.append(choice)
    if not accepted:
        PassWarning(
            "the program fails on every input that hcl made up, so the test bench has no vectors",
            hint="pass some as hcl.build(s, target, vectors=[(a, b), ...])",
        ).warn()
    return _replay(simulator, accepted) or []


_RANGES = (None, (0, 8), (1, 4), (1, 2), (0, 1))


def _replay(simulator: BuiltFunction, choices: Sequence[int]) -> list[str] | None:
    simulator.reset()
    try:
        return [record(simulator, list(_inputs(simulator.ports, each))) for each in choices]
    except HCLError:
        return None


def _inputs(signature: Sequence[Argument], choice: int) -> Iterator[Array]:
    random, limits = np.random.default_rng(choice), _RANGES[choice]
    for argument in signature:
        shape, dtype = argument.shape, host_type(argument.dtype)
        if argument.direction is Direction.OUT:
            yield Array.zeros(shape, dtype)
        elif size := argument.profile:
            yield Array(np.full(shape, (size.max, size.opt, size.min)[min(choice, 2)]), dtype)
        elif limits is not None:
            yield Array(random.integers(*limits, shape), dtype)
        elif isinstance(dtype, Float):
            yield Array(random.uniform(-4, 4, shape), dtype)
        else:
            count, limbs = math.prod(shape), storage.words(dtype)
            raws = random.integers(0, 2**64, count, np.uint64)
            for _ in range(limbs - 1):
                raws = raws.astype(object) << 64 | random.integers(0, 2**63, count).astype(object)
            yield Array.from_raw(raws.reshape(shape), dtype)


@dataclass(frozen=True)
class _QuietAndFinite(Pass):
    """Print nothing, make every failure an error, and stop loops that run on for their data."""

    name: ClassVar[str] = "quiet-and-finite"

    def apply(self, module: Module) -> None:
        for op in views.walk(module.op, ops.PRINT.name):
            rewrite.erase(op)
        for op in views.walk(module.op, ops.FAIL.name):
            views.set_attributes(op, {"kind": Failure.ERROR.value})
        for function in module.functions:
            found = views.walk(function.op, views.WHILE_OP, "scf.for")
            if loops := [loop for loop in found if not extents.is_sized(loop)]:
                builder = Builder.at_start(function.body)
                trips = builder.alloc("trips", BufferType((), _COUNT))
                builder.store(builder.constant(0, _COUNT), trips, [])
            for loop in loops:
                builder = Builder.at_start(views.blocks(loop)[-1])
                operands = [builder.load(trips, []), builder.constant(1, _COUNT)]
                count = builder.apply(ops.ADD, operands, _COUNT)
                builder.store(count, trips, [])
                limit = builder.constant(_MAX_TRIPS, _COUNT)
                with builder.when(builder.compare(Predicate.GT, count, limit)):
                    builder.print(["a loop runs on"], Failure.ERROR)
