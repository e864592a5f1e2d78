"""The operator library against NumPy, with a dynamic batch."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import hcl
from hcl.op import bnn, nn

BATCH = hcl.Dim("batch", min=1, opt=2, max=4)
BIT, BYTE, REAL = hcl.UInt(1), hcl.UInt(8), hcl.Float(64)
NHWC, NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def draw(*shape, low=-9, high=10):
    return np.random.default_rng(shape).integers(low, high, shape)


def bits(*shape):
    return draw(*shape, low=0, high=2)


def schedule(layer, arrays, dtypes="int32"):
    types = dtypes if isinstance(dtypes, list) else [dtypes] * len(arrays)
    shapes = [(BATCH, *arrays[0].shape[1:]), *(each.shape for each in arrays[1:])]
    inputs = [hcl.placeholder(*each) for each in zip(shapes, "ABCDE", types, strict=False)]
    return hcl.create_schedule(inputs, layer)


def run(layer, *arrays, dtypes="int32"):
    return hcl.build(schedule(layer, arrays, dtypes))(*arrays).asnumpy()


def windows(a, size, stride=(1, 1), margins=(0, 0, 0, 0), dilation=(1, 1)):
    a = np.pad(a, [(0, 0), (0, 0), margins[0::2], margins[1::2]])
    reach = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
    view = sliding_window_view(a, reach, axis=(2, 3))
    return view[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolved(a, w, *options):
    return np.einsum("ncyxij,ocij->noyx", windows(a, w.shape[2:], *options), w)


def packed(a, axis):
    return np.packbits(a.astype(np.uint8), axis, bitorder="little")


def same(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(actual, expected)


def test_the_library_has_both_package_names():
    import heterocl.op.bnn
    import heterocl.op.nn

    assert (heterocl.op.nn, heterocl.op.bnn) == (hcl.op.nn, hcl.op.bnn)


def test_pad_surrounds_any_rank_with_a_value():
    a = draw(3, 4, 2)
    found = run(lambda A: nn.pad(A, [1, 0, 2], [0, 1, 1], 7), a)
    same(found, np.pad(a, [(1, 0), (0, 1), (2, 1)], constant_values=7))


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ((), ()),
        ((2, 1, 2), ((2, 2), (1, 1, 1, 1), (2, 2))),
        (([1, 2], [2, 0]), ((1, 2), (2, 0, 2, 0))),
        ((1, [0, 1, 2, 3], (2, 1)), ((1, 1), (0, 1, 2, 3), (2, 1))),
    ],
)
def test_convolutions_take_strides_padding_and_dilation(given, meant):
    a, w = draw(3, 2, 7, 8), draw(4, 2, 3, 2)
    same(run(lambda A, W: nn.conv2d_nchw(A, W, *given), a, w), convolved(a, w, *meant))
    a, w = bits(3, 2, 7, 8), bits(4, 2, 3, 2)
    found = run(lambda A, W: bnn.conv2d_nchw(A, W, *given), a, w, dtypes=BIT)
    same(found, convolved(2 * a - 1, 2 * w - 1, *meant))


def test_a_channels_last_convolution_pads_by_default():
    a, w = draw(2, 3, 5, 6), draw(4, 3, 3, 3)
    found = run(nn.conv2d_nhwc, a.transpose(NHWC), w.transpose(2, 3, 1, 0))
    same(found.transpose(NCHW), convolved(a, w, (1, 1), (1, 1, 1, 1)))


@pytest.mark.parametrize("each", [1, 2])
def test_output_channels_take_the_groups_in_turn(each):
    a, w = draw(2, 3 * each, 5, 5), draw(6, each, 2, 2)
    groups = np.split(a, 3, axis=1)
    expected = np.concatenate([convolved(groups[o % 3], w[o : o + 1]) for o in range(6)], 1)
    same(run(lambda A, W: nn.conv2d_nchw(A, W, groups=3), a, w), expected)


def test_a_convolution_takes_a_dynamic_image():
    side = hcl.Dim("side", min=3, max=8)
    inputs = [hcl.placeholder((1, 2, side, side)), hcl.placeholder((3, 2, 3, 3))]
    f = hcl.build(hcl.create_schedule(inputs, lambda A, W: nn.conv2d_nchw(A, W, 2, 1)))
    for n in (3, 6, 8):
        a, w = draw(1, 2, n, n), draw(3, 2, 3, 3)
        same(f(a, w).asnumpy(), convolved(a, w, (2, 2), (1, 1, 1, 1)))


def test_primitives_apply_to_a_convolution():
    def kernel(A, W):
        return nn.conv2d_nchw(A, W, padding=1)

    a, w = draw(3, 2, 6, 7), draw(4, 2, 3, 3)
    s = schedule(kernel, [a, w])
    conv = kernel.conv2d
    lines = s.reuse_at(kernel.conv2d_pad, s[conv], conv.axis[2])
    s.reuse_at(lines, s[conv], conv.axis[3])
    s[conv].split(conv.axis[0], factor=2)
    s[conv].outline()
    same(hcl.build(s)(a, w).asnumpy(), convolved(a, w, (1, 1), (1, 1, 1, 1)))


def test_an_average_neither_overflows_nor_drops_fractions():
    a = draw(2, 3, 5, 6, low=90, high=128)
    mean = windows(a, (2, 2), (2, 1), (1, 0, 1, 0)).mean((4, 5))
    options = [2, 2], [2, 1], [1, 0]
    same(run(lambda A: nn.avg_pool2d_nchw(A, *options), a, dtypes=hcl.Int(8)), np.trunc(mean))
    for dtype in (hcl.Fixed(10, 2), REAL):
        found = run(lambda A, t=dtype: nn.avg_pool2d_nhwc(A, *options, dtype=t), a.transpose(NHWC))
        same(found.transpose(NCHW), mean)


def test_batch_norm_normalises_along_its_axis():
    a, (gamma, beta, mean, var) = draw(2, 4, 3), draw(4, 3, low=1)
    found = run(lambda *T: nn.batch_norm(*T, axis=-1)[0], a, gamma, beta, mean, var, dtypes=REAL)
    np.testing.assert_allclose(found, (a - mean) / np.sqrt(var + 1e-7) * gamma + beta, rtol=1e-12)


def test_flattening_puts_the_channel_last():
    a = draw(2, 3, 4, 5)
    for layer in (nn.flatten, bnn.flatten):
        same(run(layer, a), a.transpose(NHWC).reshape(2, -1))
    for layer in (nn.flatten_nhwc, bnn.packed_flatten_nhwc):
        same(run(layer, a), a.reshape(2, -1))


def test_dense_multiplies_by_the_transposed_weights():
    a, w, b = draw(3, 5), draw(4, 5), draw(4)
    same(run(nn.dense, a, w), a @ w.T)
    same(run(nn.dense, a, w, b), a @ w.T + b)


def test_binary_padding_adds_zeros_on_both_sides():
    a = bits(2, 2, 3, 3)
    same(run(lambda A: bnn.pad_nchw(A, [1, 2]), a), np.pad(a, [(0, 0), (0, 0), (1, 1), (2, 2)]))
    same(run(lambda A: bnn.pad_nhwc(A, [1, 2]), a), np.pad(a, [(0, 0), (1, 1), (2, 2), (0, 0)]))


def test_packed_convolutions_equal_the_unpacked_one():
    a, w = bits(2, 16, 5, 5), bits(3, 16, 3, 3)
    expected = convolved(2 * a - 1, 2 * w - 1, (1, 1), (1, 1, 1, 1))
    words = packed(a, 1), packed(w, 1)
    found = run(lambda A, W: bnn.packed_conv2d_nchw(A, W, padding=1), *words, dtypes=BYTE)
    same(found, expected)
    last = (each.transpose(NHWC) for each in words)
    found = run(lambda A, W: bnn.packed_conv2d_nhwc(A, W, (1, 1), (1, 1), 1, REAL, 8), *last)
    same(found.transpose(NCHW), expected)


def test_binary_pooling_is_a_bitwise_or():
    a = draw(2, 3, 4, 6, low=0, high=256)
    expected = np.bitwise_or.reduce(windows(a, (2, 2), (2, 2)), (4, 5))
    same(run(lambda A: bnn.max_pool2d_nchw(A, 2, 2), a, dtypes=BYTE), expected)
    found = run(lambda A: bnn.packed_max_pool2d_nhwc(A, [2, 2], [2, 2]), a.transpose(NHWC))
    same(found.transpose(NCHW), expected)


def test_thresholds_give_bits():
    a, t = draw(2, 3, 3, 8), draw(3, 3, 8)
    same(run(bnn.batch_norm_threshold, a, t), a > t)
    same(run(bnn.packed_batch_norm_threshold_nhwc, a, t), packed(a > t, 3))


@pytest.mark.parametrize(("dtype", "error"), [(REAL, 1e-12), (hcl.Fixed(20, 10), 2**-9)])
def test_binary_dense_layers_scale_and_add_the_bias(dtype, error):
    a, w, b = bits(3, 24), bits(8, 24), draw(8) / 4 + 0.125
    score = (2 * a - 1) @ (2 * w - 1).T
    same(run(bnn.dense, a, w, dtypes=BIT), score)
    for layer, arrays, word, count, signs in (
        (bnn.dense, (a, w), BIT, 24, np.asarray),
        (bnn.packed_dense, (packed(a, 1), packed(w, 1)), BYTE, 3, lambda v: packed(v, 1)),
    ):
        expected, types = score * np.sqrt(2 / count) + b, [word, word, dtype]
        np.testing.assert_allclose(run(layer, *arrays, b, dtypes=types), expected, 0, error)
        found = run(lambda *T, f=layer: f(*T, use_relu=True), *arrays, b, dtypes=types)
        same(found, signs(expected > 0))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda A, W: nn.conv2d_nchw(A[0], W), "must have 4 dimensions"),
        (lambda A, W: nn.conv2d_nchw(A, W, groups=2), "in each of 2 groups"),
        (lambda A, W: nn.conv2d_nchw(A, W, strides=0), "the stride must be"),
        (lambda A, W: nn.conv2d_nchw(A, W, padding=[1, 2, 3]), "`padding` must be"),
        (lambda A, W: nn.conv2d_nchw(A, W, dilation=3), "a window of 7 rows does not fit `A`"),
        (lambda A, W: nn.dense(A[0, 0], W[0, 0]), r"`weight` must have shape \(3, 5\)"),
        (lambda A, W: bnn.packed_conv2d_nchw(A, W, bitwidth=40), "cannot hold 40 channels"),
    ],
)
def test_a_wrong_argument_is_refused_at_the_users_line(layer, message):
    with pytest.raises(hcl.HCLError, match=message) as caught:
        schedule(layer, [draw(1, 2, 5, 5), draw(4, 2, 3, 3)])
    assert "test_layers.py" in str(caught.value)
