"""Quantised models become integer hardware."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnxruntime import quantization

import hcl
from tests.onnx.models import cnn, expected, has_floats, model_of, normal, quick, run


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches):
        self.batches = iter(batches)

    def get_next(self):
        return next(({"x": x} for x in self.batches), None)


def quantised(model, x, folder, **options):
    onnx.save(model, folder / "float.onnx")
    quantization.quantize_static(
        folder / "float.onnx", folder / "int.onnx", Calibration([x]), **options
    )
    return onnx.load(folder / "int.onnx")


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_model_quantised_by_onnx_runtime_has_floats_only_at_its_ends(tmp_path, per_channel):
    x = normal(8, 3, 10, 10)
    model = quantised(cnn(8), x, tmp_path, per_channel=per_channel)
    wanted = expected(model, x)
    s = hcl.from_onnx(model)
    found = quick(s)(x).asnumpy()
    assert_allclose(found, wanted, atol=1.01 / 255)
    # An average of levels is often a tie, which floats break by chance. Up to there, levels agree.
    front = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    front = front.extract_model(["x"], ["t_QuantizeLinear_Output"])
    assert (run(front, x) == expected(front, x)).mean() > 0.995
    network = hcl.onnx.load(model)
    hcl.create_schedule(network.inputs, network.kernel)
    assert [getattr(network.kernel, name).dtype for name in ("conv1", "dense")] == [hcl.Int(8)] * 2
    stages = [getattr(network.kernel, name) for name in s.trace.axes]
    assert [isinstance(each.dtype, hcl.Float) for each in stages].count(True) == 1

    s = hcl.from_onnx(model, hcl.Fixed(24, 18), layout="channels_last")
    assert not has_floats(s)
    assert_allclose(quick(s)(x.transpose(0, 2, 3, 1)).asnumpy(), wanted, atol=2.01 / 255)


def test_the_operator_form_of_that_tool_matches_in_cpp_too(tmp_path):
    model = model_of(
        """(float[2, 2, 6, 6] x) => (float[2, 4] y) {
            c = Conv <pads = [1, 1, 1, 1]> (x, w, b)
            r = Relu (c)
            p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
            f = Reshape (p, rows)
            y = MatMul (f, m)
        }""",
        w=normal(3, 2, 3, 3),
        b=normal(3),
        m=normal(27, 4),
        rows=[2, -1],
    )
    x, kinds = normal(2, 2, 6, 6), quantization.QuantType
    options = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": kinds.QUInt8}
    model = quantised(model, x, tmp_path, weight_type=kinds.QUInt8, **options)
    assert {"QLinearConv", "QLinearMatMul"} <= {node.op_type for node in model.graph.node}
    for target in None, "csim":
        assert np.array_equal(
            hcl.build(hcl.from_onnx(model), target)(x).asnumpy(), expected(model, x)
        )


@pytest.mark.parametrize("levels", ["QInt8", "QUInt8"])
def test_the_operators_of_that_tools_own_domain_become_integer_hardware(tmp_path, levels):
    model = model_of(
        """(float[8, 2, 6, 6] x) => (float[8, 4] y) {
            a = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1> (x)
            b = Sigmoid (a)
            c = Mul (b, x)
            d = LeakyRelu <alpha = 0.3> (c)
            [sum] e = Add (d, a)
            f = Concat <axis = 1> (e, b)
            g = GlobalAveragePool (f)
            h = Flatten (g)
            i = Gemm <transB = 1, alpha = 2.0> (h, w, bias)
            y = Softmax (i)
        }""",
        w=normal(4, 4),
        bias=normal(4),
    )
    x, kind = normal(8, 2, 6, 6), quantization.QuantType[levels]
    options = {"activation_type": kind, "weight_type": kind, "per_channel": levels == "QInt8"}
    model = quantised(
        model, x, tmp_path, quant_format=quantization.QuantFormat.QOperator, **options
    )
    assert sum(node.domain == "com.microsoft" for node in model.graph.node) == 9
    assert_allclose(run(model, x), expected(model, x), atol=1.01 / 255)
    s = hcl.from_onnx(model, hcl.Fixed(24, 18))
    assert not has_floats(s) and "sum_quant" in s.trace.axes


def test_a_dynamically_quantised_model_finds_its_zero_points_as_it_runs(tmp_path):
    model = model_of(
        """(float[2, 2, 4, 4] x) => (float[2, 4] y) {
            c = Conv <pads = [1, 1, 1, 1]> (x, w)  f = Flatten (c)  y = MatMul (f, m)
        }""",
        w=normal(3, 2, 3, 3),
        m=normal(48, 4),
    )
    source, path = tmp_path / "float.onnx", tmp_path / "int.onnx"
    onnx.save(model, source)
    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    x = normal(2, 2, 4, 4)
    assert_allclose(run(path, x), expected(onnx.load(path), x), rtol=1e-6)
    assert "quantise the model statically" in hcl.onnx.support(path, "fixed16_8")[0].reason


TIES = np.array([5.5, 2.5, 1.75, 1.25, 1, -1, -1.25, -1.75, -2.5, -5.5, 40, -40])


@pytest.mark.parametrize(
    ("mode", "levels"),
    [
        ("ROUND", [6, 2, 2, 1, 1, -1, -1, -2, -2, -6]),
        ("ceil", [6, 3, 2, 2, 1, -1, -1, -1, -2, -5]),
        ("FLOOR", [5, 2, 1, 1, 1, -1, -2, -2, -3, -6]),
        ("UP", [6, 3, 2, 2, 1, -1, -2, -2, -3, -6]),
        ("DOWN", [5, 2, 1, 1, 1, -1, -1, -1, -2, -5]),
        ("HALF_UP", [6, 3, 2, 1, 1, -1, -1, -2, -3, -6]),
        ("HALF_DOWN", [5, 2, 2, 1, 1, -1, -1, -2, -2, -5]),
    ],
)
def test_qonnx_rounds_floats_fixed_point_and_weights_alike(mode, levels):
    quant = f'qonnx.custom_op.general.Quant <narrow = 1, rounding_mode = "{mode}">'
    model = model_of(
        f"""(float[12] x) => (float[12] a, float[12] b) {{
            a = {quant} (x, scale, zero, bits)
            b = {quant} (w, scale, zero, bits)
        }}""",
        w=TIES / 4,
        scale=0.25,
        zero=0.0,
        bits=4.0,
    )
    for dtype in None, hcl.Fixed(12, 6):
        assert (np.array(run(model, TIES / 4, dtype=dtype)) * 4).tolist() == [[*levels, 7, -7]] * 2


def test_a_qonnx_network_multiplies_its_levels():
    q = "qonnx.custom_op.general"
    w1, w2, scales = normal(6, 8), normal(3, 6), np.linspace(0.3, 0.6, 6, dtype="f4")[:, None]
    model = model_of(
        f"""(float[5, 8] x) => (float[5, 3] y) {{
            [inputs] a = {q}.Quant (x, step, zero, four)
            q1 = {q}.Quant <narrow = 1> (w1, scales, zero, three)
            h = Gemm <transB = 1> (a, q1, b)
            [hidden] r = Relu (h)
            c = {q}.Quant <signed = 0> (r, step, zero, three)
            q2 = {q}.BipolarQuant (w2, step)
            y = Gemm <transB = 1> (c, q2)
        }}""",
        **{"w1": w1, "w2": w2, "b": normal(6), "scales": scales},
        **{"step": 0.375, "zero": 0.0, "three": 3.0, "four": 4.0},
    )
    x = hcl.asarray(normal(5, 8), "fixed16_12").asnumpy()

    def quant(values, scale, low, high):
        return np.clip(np.rint(values / scale), low, high) * scale

    hidden = quant(x, 0.375, -8, 7) @ quant(w1, scales, -3, 3).T + normal(6)
    wanted = quant(hidden, 0.375, 0, 7) @ (np.sign(w2) * 0.375).T
    assert_allclose(run(model, x), wanted, atol=1e-6)
    network = hcl.onnx.load(model, {"x": "fixed16_12", "y": "fixed16_8"})
    s = hcl.create_schedule(network.inputs, network.kernel)
    held = [getattr(network.kernel, name).dtype for name in ("inputs", "w1", "hidden", "w2")]
    assert held == [hcl.Int(4), hcl.Int(3), hcl.UInt(3), hcl.UInt(1)]
    assert not has_floats(s)
    assert np.array_equal(quick(s)(x).asnumpy(), wanted)
