"""Whole models in their own types, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import hcl
from tests.onnx.models import cnn, expected, has_floats, model_of, normal, quick, run, transformer

IMAGES = normal(2, 3, 10, 10)
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


def test_a_cnn_from_a_file_has_stages_named_after_its_nodes(tmp_path):
    onnx.save(cnn(), tmp_path / "cnn.onnx", save_as_external_data=True, size_threshold=0)
    s = hcl.from_onnx(tmp_path / "cnn.onnx")
    stages = [name for name in s.trace.axes if "." not in name]
    assert " ".join(stages) == "conv1 relu1 pool1 conv2 skip squash pool2 dense softmax"
    s["conv1"].pipeline(3)
    assert_allclose(hcl.build(s)(IMAGES).asnumpy(), expected(cnn(), IMAGES), **CLOSE)


def test_a_transformer_block():
    x = normal(2, 6, 8)
    assert_allclose(run(transformer(), x), expected(transformer(), x), **CLOSE)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_a_model_exported_from_pytorch(tmp_path, dynamo):
    torch = pytest.importorskip("torch")
    if dynamo:
        pytest.importorskip("onnxscript")
    nn = torch.nn
    torch.manual_seed(0)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            layers = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU6(), nn.AvgPool2d(2)
            self.stem = nn.Sequential(*layers, nn.Upsample(scale_factor=2))
            self.block = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
            self.head = nn.Linear(8, 5)

        def forward(self, x):
            tokens = self.stem(x).flatten(2).transpose(1, 2)
            return self.head(self.block(tokens).mean(1)).log_softmax(-1)

    path, example = tmp_path / "net.onnx", (torch.from_numpy(IMAGES),)
    option = {"dynamic_shapes" if dynamo else "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(Net().eval(), example, path, input_names=["x"], dynamo=dynamo, **option)
    model = onnx.load(path)
    wanted = expected(model, IMAGES)
    assert_allclose(run(model, IMAGES, dims={"batch": hcl.Dim("batch", max=4)}), wanted, **CLOSE)
    assert_allclose(run(model, IMAGES, dims={"batch": 2}, dtype="fixed20_14"), wanted, atol=2e-3)


def test_one_build_serves_every_batch_within_the_bounds():
    batch = hcl.Dim("batch", min=1, opt=2, max=4)
    f = hcl.build(hcl.from_onnx(cnn("N"), dims={"N": batch}))
    assert f.signature[0].shape == (batch, 3, 10, 10)
    for count in (1, 4):
        x = normal(count, 3, 10, 10)
        assert_allclose(f(x).asnumpy(), expected(cnn("N"), x), **CLOSE)
    with pytest.raises(hcl.HCLError, match="batch"):
        f(normal(5, 3, 10, 10))


@pytest.mark.parametrize(("dtype", "error"), [(None, 1e-4), (hcl.Fixed(20, 14), 2e-3)])
def test_dims_pass_through_shapes_that_the_model_computes(dtype, error):
    model, dims = transformer("N", "T"), {"N": hcl.Dim("n", max=3), "T": hcl.Dim("t", max=7)}
    f = hcl.build(hcl.from_onnx(model, dtype, dims))
    for x in normal(1, 7, 8), normal(3, 2, 8):
        assert_allclose(f(x).asnumpy(), expected(model, x), atol=error)


@pytest.mark.parametrize("dtype", [None, hcl.Fixed(16, 10), {"x": hcl.Fixed(16, 10)}], ids=str)
def test_a_dim_may_end_a_slice_or_a_range_and_constants_keep_no_floats(dtype):
    model = model_of(
        """(float[T, 3] x) => (float[T, 3] y, float[2, 3] tail, int64[?] odd) {
            length = Shape <end = 1> (x)
            positions = Slice (table, first, length)
            whole = Shape (x)
            tokens = Expand (token, whole)
            y = Sum (x, positions, tokens)
            tail = Slice (y, last_two, far)
            count = Squeeze (length)
            odd = Range (one, count, two)
        }""",
        **{"table": normal(8, 3), "token": normal(3), "one": 1, "two": 2},
        **{"first": [0], "last_two": [-2], "far": [2**63 - 1]},
    )
    s = hcl.from_onnx(model, dtype, {"T": hcl.Dim("t", min=2, max=7)})
    assert has_floats(s) == (dtype is None)
    f = hcl.build(s)
    for x in normal(2, 3), normal(7, 3):
        for found, wanted in zip(f(x), expected(model, x), strict=True):
            assert_allclose(found.asnumpy(), wanted, atol=2e-3)
    (problem,) = hcl.onnx.support(model, dtype, {"T": hcl.Dim("t", min=2, max=9)})
    assert "`t` is within an axis of `8` at only some of the sizes" in problem.reason


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    "rule", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"]
)
def test_resizing_by_any_factor(mode, rule):
    resize = f'Resize <mode = "{mode}", coordinate_transformation_mode = "{rule}">'
    model = model_of(
        f"""(float[1, 2, 5, 10] x) => (float[1, 2, 10, 6] a, float[1, 2, 1, 13] b) {{
            a = {resize} (x, , scales)  b = {resize} (x, , , sizes)
        }}""",
        scales=[1, 1, 2, 0.6],
        sizes=[1, 2, 1, 13],
    )
    x = normal(1, 2, 5, 10)
    s = hcl.from_onnx(model, "fixed16_10", layout="channels_last")
    assert not has_floats(s)
    results = run(model, x), quick(s)(x.transpose(0, 2, 3, 1)), expected(model, x)
    for floats, fixed, wanted in zip(*results, strict=True):
        assert_allclose(floats, wanted, **CLOSE)
        assert_allclose(fixed.asnumpy().transpose(0, 3, 1, 2), wanted, atol=2e-3)


def test_an_image_may_have_dynamic_sides():
    model = model_of(
        """(float[1, 2, H, W] x) => (float[1, 3, 1, 1] y) {
            c = Conv <pads = [1, 1, 1, 1], strides = [2, 1]> (x, w)
            p = MaxPool <kernel_shape = [2, 2]> (c)
            y = GlobalAveragePool (p)
        }""",
        w=normal(3, 2, 3, 3),
    )
    f = hcl.build(hcl.from_onnx(model, dims={d: hcl.Dim(d, min=4, max=9) for d in "HW"}))
    for x in normal(1, 2, 4, 9), normal(1, 2, 7, 5):
        assert_allclose(f(x).asnumpy(), expected(model, x), **CLOSE)


def test_external_weights_are_arguments_so_that_retraining_changes_no_hardware():
    first, second = (hcl.onnx.load(cnn(seed=k), "fixed20_14", weights="external") for k in (0, 1))
    s, retrained = (hcl.create_schedule(each.inputs, each.kernel) for each in (first, second))
    assert hcl.build(s, "vhls") == hcl.build(retrained, "vhls")
    f = hcl.build(s)
    assert [each.name for each in f.signature] == ["x", *second.weights, "softmax"]
    assert set(second.weights) == {"w1", "n_bias", "w2", "b2", "w3", "b3"}
    found = f(IMAGES, *second.weights.values()).asnumpy()
    assert_allclose(found, expected(cnn(seed=1), IMAGES), atol=1e-3)


def test_channels_last_changes_the_storage_and_no_bit():
    last = run(cnn(), IMAGES.transpose(0, 2, 3, 1), dtype="fixed16_10", layout="channels_last")
    assert np.array_equal(last, run(cnn(), IMAGES, dtype="fixed16_10"))


def test_a_channels_last_cnn_streams_layer_to_layer():
    model = model_of(
        """(float[1, 2, 8, 8] x) => (float[1, 4, 4, 4] y) {
            [conv1] a = Conv <pads = [1, 1, 1, 1]> (x, w1)
            [relu] b = Relu (a)
            [conv2] c = Conv <pads = [1, 1, 1, 1]> (b, w2)
            [pool] y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (c)
        }""",
        w1=normal(3, 2, 3, 3, deviation=0.3),
        w2=normal(4, 3, 3, 3, deviation=0.3),
    )
    s = hcl.from_onnx(model, hcl.Fixed(16, 10), layout="channels_last")
    x = normal(1, 2, 8, 8)
    plain = hcl.build(s)(x.transpose(0, 2, 3, 1)).asnumpy()
    assert_allclose(plain.transpose(0, 3, 1, 2), expected(model, x), atol=0.02)
    for tensor, stage in ("relu", "conv2"), ("conv2", "pool"):
        rows = s.reuse_at(tensor, s[stage], s[stage].axis[1])
        s.reuse_at(rows, s[stage], s[stage].axis[2])
    for tensor, stage in ("conv1", "relu"), ("relu", "conv2"), ("conv2", "pool"):
        s.to(tensor, s[stage], fifo_depth=2)
    assert "hls::stream" in hcl.build(s, "vhls")
    assert np.array_equal(hcl.build(s)(x.transpose(0, 2, 3, 1)).asnumpy(), plain)


def pooled(batch):
    return model_of(
        f"""(float[{batch}, 1, 4, 4] x) => (float[{batch}, 3, 2, 2] y) {{
            [conv] a = Conv <pads = [1, 1, 1, 1]> (x, w1)
            [pool] b = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a)
            [mix] y = Conv (b, w2)
        }}""",
        w1=normal(2, 1, 3, 3, deviation=0.3),
        w2=normal(3, 2, 1, 1, deviation=0.3),
    )


def test_autoschedule_balances_layers_that_stream_through_pooling():
    s, x = hcl.from_onnx(pooled(1), "fixed16_10", layout="channels_last"), normal(1, 4, 4, 1)
    plain, board = quick(s)(x).asnumpy(), hcl.Platform.pynq_z2
    rows = s.reuse_at("conv", s["pool"], s["pool"].axis[1])
    s.reuse_at(rows, s["pool"], s["pool"].axis[2])
    s.to("conv", s["pool"], fifo_depth=2)
    s.to("pool", s["mix"], kind="pingpong")
    found = hcl.autoschedule(s, board, interval=400)
    assert hcl.estimate(found, board).interval.worst <= 400 < hcl.estimate(s, board).interval.best
    assert "hls::stream" in hcl.build(found, "vhls")
    assert np.array_equal(quick(found)(x).asnumpy(), plain)


def test_layers_may_pass_through_a_double_buffer():
    s, x = hcl.from_onnx(cnn(), "fixed16_10", layout="channels_last"), IMAGES.transpose(0, 2, 3, 1)
    plain = quick(s)(x).asnumpy()
    s.to("conv1", s["relu1"], fifo_depth=2)
    s.to("relu1", s["pool1"], kind="pingpong")
    assert np.array_equal(quick(s)(x).asnumpy(), plain)


def test_functions_of_the_model_and_branches_on_constants_are_inlined():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21, "my": 1]>
        model (float[3] x) => (float[3] y) <bool flag = {0}> {
            y = If <
                then_branch = a () => (float[3] p) { p = Asin (x) },
                else_branch = b () => (float[3] q) { t = my.twice (x)  q = Neg (t) }
            > (flag)
        }
        <domain: "my", opset_import: ["": 21]> twice (a) => (b) { b = Add (a, a) }"""
    )
    assert run(model, [1, 2, 3]).tolist() == [-2, -4, -6]


def test_a_long_chain_of_views_is_cut_by_stages():
    steps = "\n".join(f"t{k + 1} = Transpose (t{k})" for k in range(41))
    model = model_of(f"(int8[2, 3] t0) => (int8[3, 2] t41) {{ {steps} }}")
    x = np.arange(6).reshape(2, 3)
    assert np.array_equal(run(model, x), x.T)
