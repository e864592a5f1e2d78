"""The instructions on bytes that only some CPUs have, and that LLVM does not find by itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from hcl.backends.cpu.jit import Processor

ByteDots: TypeAlias = Mapping[tuple[bool, bool], Mapping[int, str]]
"""LLVM's intrinsics that add up the products of four pairs of bytes in each 32-bit lane.

They are by whether each operand is signed, and then by the bits of a register.
"""

_VNNI = {bits: f"x86.avx512.vpdpbusd.{bits}" for bits in (128, 256, 512)}

# By the feature that a CPU must have.
_BYTE_DOTS: Mapping[str, ByteDots] = {
    "avxvnni": {(False, True): {bits: _VNNI[bits] for bits in (128, 256)}},
    "avx512vnni": {(False, True): _VNNI},
    "dotprod": {
        (True, True): {128: "aarch64.neon.sdot.v4i32.v16i8"},
        (False, False): {128: "aarch64.neon.udot.v4i32.v16i8"},
    },
    "i8mm": {(False, True): {128: "aarch64.neon.usdot.v4i32.v16i8"}},
}

_PSHUFB = {128: "x86.ssse3.pshuf.b.128", 256: "x86.avx2.pshuf.b", 512: "x86.avx512.pshuf.b.512"}
_BYTE_SHUFFLES = {"ssse3": _PSHUFB, "avx2": _PSHUFB, "neon": {128: "aarch64.neon.tbl1.v16i8"}}


def byte_shuffles_of(processor: Processor) -> Mapping[int, str]:
    """The intrinsics that pick each byte from 16 by its place, by the bits of a register."""
    return next((names for feature, names in _BYTE_SHUFFLES.items() if processor.has(feature)), {})


def byte_dots_of(processor: Processor) -> ByteDots:
    found: dict[tuple[bool, bool], Mapping[int, str]] = {}
    for feature, intrinsics in _BYTE_DOTS.items():
        if processor.has(feature):
            found.update(intrinsics)
    return found
