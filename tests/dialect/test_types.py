import pickle

import pytest

import hcl
from hcl.dialect.types import as_type, spelling
from tests.cases import refused

MODES = hcl.Fixed(8, 4, rounding="RND_CONV", overflow="Sat")


@pytest.mark.parametrize(
    ("dtype", "text", "shown"),
    [
        (hcl.Int(), "int", "Int(32)"),
        (hcl.UInt(2047), "uint2047", "UInt(2047)"),
        (hcl.Fixed(12, 4), "fixed12_4", "Fixed(12, 4)"),
        (hcl.UFixed(3), "ufixed3_0", "UFixed(3, 0)"),
        (hcl.Float(64), "float64", "Float(64)"),
        (MODES, "fixed8_4_rnd_conv_sat", 'Fixed(8, 4, rounding="rnd_conv", overflow="sat")'),
    ],
)
def test_a_type_equals_its_string_and_survives_a_round_trip(dtype, text, shown):
    assert dtype == text
    assert repr(dtype) == shown
    assert as_type(spelling(dtype)) == pickle.loads(pickle.dumps(dtype)) == dtype


def test_types_differ_by_class_and_by_mode():
    assert hcl.Fixed(8, 0) != hcl.Int(8)
    assert hcl.Index() != hcl.UInt(32)
    assert hcl.Fixed(8, 4) != MODES
    assert hcl.Fixed(8, 4) != hcl.Fixed(8, 4, rounding="trn")  # they convert floats differently


def test_the_helpers_of_heterocl():
    pair = hcl.Struct({"a": "int3", "b": hcl.Struct({"c": hcl.Float(16)})})
    assert (pair.bits, pair.a, pair["b"].c.exponent) == (19, hcl.Int(3), 5)
    assert [hcl.dtype_to_str(t) for t in (pair, hcl.Fixed(7), MODES)] == ["uint19", "int7", MODES]
    assert (hcl.get_bitwidth("fixed9_2"), hcl.get_fractional_bitwidth("float")) == (9, 23)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: hcl.Int(2048), hcl.DTypeError, "from 1 to 2047"),
        (lambda: hcl.Int(0), hcl.DTypeError, "from 1 to 2047"),
        (lambda: hcl.UInt(2.0), hcl.DTypeError, "must be an integer"),
        (lambda: hcl.Fixed(300, 256), hcl.DTypeError, "from 0 to 255"),
        (lambda: hcl.Float(8), hcl.APIError, "no Float(8)"),
        (lambda: hcl.dtype_to_hcl("double"), hcl.DTypeError, "not a type"),
        (lambda: hcl.Fixed(8, 4, rounding="AP_RND"), hcl.DTypeError, "unknown rounding"),
        (lambda: hcl.UFixed(8, 4, overflow="wrap_sm"), hcl.DTypeError, "needs a sign"),
    ],
)
def test_a_malformed_type_is_refused(make, error, message):
    with refused(error, message, "lambda"):
        make()
