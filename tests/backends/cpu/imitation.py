"""Code for a CPU that this one is not: each of its instructions becomes what its manual says."""

import re

from hcl.backends.cpu.jit import Processor, compile_object

AVX512 = Processor("imitated", "+avx2,+avx512bw,+avx512vnni")
ARM = Processor("imitated", "+neon,+dotprod")

# By the instruction: the types of its two operands.
DOTS = {
    "vpdpbusd": ("uint8", "int8"),
    "sdot": ("int8", "int8"),
    "udot": ("uint8", "uint8"),
    "usdot": ("uint8", "int8"),
}
CALL = re.compile(r"call <(\d+) x i\d+> @llvm\.((?:x86|aarch64)\.[\w.]+)\(")


def sums_of_products(lanes, group, bits, extensions, start):
    """Each 32-bit lane adds to `start` the products of its `group` pairs of narrow elements."""
    sums, narrow, wide = (
        f"<{lanes} x i32>",
        f"<{group * lanes} x i{bits}>",
        f"<{group * lanes} x i32>",
    )
    lines = [
        f"%x = {extensions[0]} {narrow} %a to {wide}",
        f"%y = {extensions[1]} {narrow} %b to {wide}",
        f"%products = mul {wide} %x, %y",
        f"%sum0 = add {sums} {start}, zeroinitializer",
    ]
    for n in range(group):
        picks = ", ".join(f"i32 {group * lane + n}" for lane in range(lanes))
        lines.append(f"%term{n} = shufflevector {wide} %products, {wide} poison, {sums} <{picks}>")
        lines.append(f"%sum{n + 1} = add {sums} %sum{n}, %term{n}")
    parameters = [f"{sums} {start}"] * start.startswith("%") + [f"{narrow} %a", f"{narrow} %b"]
    return sums, parameters, [*lines, f"ret {sums} %sum{group}"]


def high_halves(lanes):
    narrow, wide = f"<{lanes} x i16>", f"<{lanes} x i32>"
    lines = [
        f"%x = sext {narrow} %a to {wide}",
        f"%y = sext {narrow} %b to {wide}",
        f"%products = mul {wide} %x, %y",
        f"%high = ashr {wide} %products, splat (i32 16)",
        f"%halves = trunc {wide} %high to {narrow}",
        f"ret {narrow} %halves",
    ]
    return narrow, [f"{narrow} %a", f"{narrow} %b"], lines


def picked_bytes(lanes, least_that_clears):
    """Each byte comes from its own 16 of the table, or is zero if its place is too large."""
    row = f"<{lanes} x i8>"
    lines = [f"%row0 = add {row} zeroinitializer, zeroinitializer"]
    for n in range(lanes):
        lines += [
            f"%place{n} = extractelement {row} %places, i32 {n}",
            f"%low{n} = and i8 %place{n}, 15",
            f"%at{n} = or i8 %low{n}, {n // 16 * 16}",
            f"%entry{n} = extractelement {row} %table, i8 %at{n}",
            f"%clears{n} = icmp uge i8 %place{n}, {least_that_clears}",
            f"%byte{n} = select i1 %clears{n}, i8 0, i8 %entry{n}",
            f"%row{n + 1} = insertelement {row} %row{n}, i8 %byte{n}, i32 {n}",
        ]
    return row, [f"{row} %table", f"{row} %places"], [*lines, f"ret {row} %row{lanes}"]


def definition(name, lanes):
    instruction = name.split(".")[2]
    if instruction in DOTS:
        extensions = ["zext" if dtype == "uint8" else "sext" for dtype in DOTS[instruction]]
        result, parameters, lines = sums_of_products(lanes, 4, 8, extensions, "%start")
    elif instruction.startswith("pmadd"):
        result, parameters, lines = sums_of_products(lanes, 2, 16, ["sext"] * 2, "zeroinitializer")
    elif instruction == "pmulh":
        result, parameters, lines = high_halves(lanes)
    else:
        result, parameters, lines = picked_bytes(lanes, {"pshuf": 128, "tbl1": 16}[instruction])
    head = f"define internal {result} @{name}({', '.join(parameters)}) noinline {{"
    return "\n".join(["", head, *lines, "}", ""])


def compile_or_imitate(text, processor, level=3):
    """Stands in for the compiler's `compile_object`."""
    if processor.name != "imitated":
        return compile_object(text, processor, level)
    for lanes, name in sorted(set(CALL.findall(text))):
        text = text.replace(f"@llvm.{name}(", f"@{name}(") + definition(name, int(lanes))
    return compile_object(text, Processor.host(), 1)
