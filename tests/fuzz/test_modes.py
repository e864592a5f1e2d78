"""Every rounding and overflow mode, on every value of small types, against AMD's headers."""

import subprocess
from functools import partial

import numpy as np
import pytest

import hcl
from hcl.backends.vitis.csim.toolchain import Toolchain
from tests.fuzz.programs import arithmetic
from tests.fuzz.programs.arithmetic import OVERFLOWS, ROUNDINGS, Type

COUNT = 256
SIGNED, UNSIGNED = (partial(Type, "fixed", signed=signed) for signed in (True, False))
MODES = [
    (signed, rounding, overflow)
    for signed in (True, False)
    for rounding in ROUNDINGS
    for overflow in OVERFLOWS[: 4 + signed]  # `wrap_sm` needs a sign
]


def targets(bits, fracs):
    return [Type("fixed", bits, signed, fracs, *modes) for signed, *modes in MODES]


# Each source has three bits to round away, or one, and two or more to overflow.
CASES = [
    (SIGNED(8, fracs=4), targets(3, 1)),
    (UNSIGNED(8, fracs=4), targets(3, 1)),
    (Type("float", 32), targets(3, 1)),
    (SIGNED(8, fracs=3), targets(1, 2)),
]


def values_of(source):
    """Every value of a fixed-point type. Floats step as `Fixed(8, 4)` does."""
    low = -COUNT // 2 * source.signed
    return np.arange(low, low + COUNT) / 2 ** (source.fracs or 4)


def cpp(dtype):
    if dtype.kind == "float":
        return "float"
    modes = f", AP_{dtype.rounding}, AP_{dtype.overflow}".upper() * bool(dtype.rounding)
    return f"ap_{'u' * (not dtype.signed)}fixed<{dtype.bits}, {dtype.whole}{modes}>"


def in_hcl(dtype):
    return eval(str(dtype), {"hcl": hcl})


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    """What plain C++ assignments give: for each case, a row of values for each target."""
    lines = [
        "#include <cstdio>",
        "#include <ap_fixed.h>",
        "template <class Source, class Target> void row(double first, double step) {",
        f"  for (int n = 0; n < {COUNT}; ++n) {{",
        "    Source source = first + n * step;",
        "    Target target = source;",
        '    std::printf("%.17g ", target.to_double());',
        "  }",
        "}",
        "int main() {",
    ]
    for source, types in CASES:
        first, second = values_of(source)[:2]
        lines += [f"row<{cpp(source)}, {cpp(each)}>({first}, {second - first});" for each in types]
    folder, toolchain = tmp_path_factory.mktemp("modes"), Toolchain.find()
    (folder / "modes.cpp").write_text("\n".join([*lines, "}"]))
    subprocess.run(toolchain.command(folder / "modes.cpp", "-o", folder / "modes"), check=True)
    printed = subprocess.run([folder / "modes"], check=True, capture_output=True).stdout
    return np.array(printed.split(), float).reshape(len(CASES), len(MODES), COUNT)


def assert_as_the_headers(rows, headers):
    conversions = [f"{source} to {each}" for source, types in CASES for each in types]
    expected = headers.reshape(-1, COUNT)
    for conversion, row, wanted in zip(conversions, rows, expected, strict=True):
        assert list(row) == list(wanted), conversion


@pytest.mark.parametrize(("target", "integer"), [(None, False), ("csim", False), ("csim", True)])
def test_a_store_converts_as_the_headers_do(headers, target, integer):
    def kernel(*tensors):
        return tuple(
            hcl.compute((COUNT,), lambda i: tensor[i], dtype=in_hcl(each))
            for tensor, (_, types) in zip(tensors, CASES, strict=True)
            for each in types
        )

    inputs = [hcl.placeholder((COUNT,), dtype=in_hcl(source)) for source, _ in CASES]
    function = hcl.build(hcl.create_schedule(inputs, kernel), target, integer=integer)
    results = function(*(values_of(source) for source, _ in CASES))
    assert_as_the_headers([each.asnumpy() for each in results], headers)


@pytest.mark.parametrize("given", [np.asarray, np.float32, np.ndarray.tolist])
def test_asarray_converts_as_the_headers_do(headers, given):
    rows = [
        hcl.asarray(given(values_of(source)), in_hcl(each)).asnumpy()
        for source, types in CASES
        for each in types
    ]
    assert_as_the_headers(rows, headers)


def test_the_model_of_the_random_programs_converts_as_the_headers_do(headers):
    rows = [
        [arithmetic.convert(value, each) for value in values_of(source).tolist()]
        for source, types in CASES
        for each in types
    ]
    assert_as_the_headers(rows, headers)
