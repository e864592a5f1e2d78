"""Models for the tests, in ONNX's own text, and ONNX Runtime as their judge."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import hcl
from hcl.backends import cpu


def model_of(text, opset=21, **initializers):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "qonnx.custom_op.general": 1]>'
    model = onnx.parser.parse_model(f"{header} model {text}")
    for name, values in initializers.items():
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype == float else values
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    if "qonnx" not in text:
        del model.opset_import[1]
    return model


def normal(*shape, seed=0, deviation=1.0):
    return np.random.default_rng([seed, *shape]).normal(0, deviation, shape).astype(np.float32)


def expected(model, *arrays):
    """The results of each node as the standard defines it, with nothing fused."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")  # or int8 sums can saturate
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    names = [each.name for each in session.get_inputs()]
    results = session.run(None, dict(zip(names, arrays, strict=True)))
    return results[0] if len(results) == 1 else results


def quick(schedule):
    """The simulator without its tuning, which builds several times sooner."""
    return cpu.compile_module(hcl.lower(schedule, integer=True), tune=False)


def run(model, *arrays, **options):
    results = quick(hcl.from_onnx(model, **options))(*arrays)
    return [each.asnumpy() for each in results] if type(results) is tuple else results.asnumpy()


def has_floats(schedule):
    code = hcl.build(schedule, "vhls")
    return any(word in code for word in ("float", "double", "half"))


def statistics(prefix, channels, seed=0):
    gain, bias, mean, spread = (normal(channels, seed=seed + k, deviation=0.3) for k in range(4))
    arrays = {"gain": 1 + gain, "bias": bias, "mean": mean, "var": 0.5 + spread**2}
    return {f"{prefix}_{name}": array for name, array in arrays.items()}


def cnn(batch=2, seed=0):
    return model_of(
        f"""(float[{batch}, 3, 10, 10] x) => (float[{batch}, 5] y) {{
            [conv1] c1 = Conv <pads = [1, 1, 1, 1]> (x, w1)
            [norm1] n1 = BatchNormalization (c1, n_gain, n_bias, n_mean, n_var)
            [relu1] r1 = Relu (n1)
            [pool1] p1 = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r1)
            [conv2] c2 = Conv <pads = [2, 2, 2, 2], dilations = [2, 2], group = 2> (p1, w2, b2)
            [skip] s = Add (c2, p1)
            [squash] t = Sigmoid (s)
            [pool2] p2 = AveragePool <
                kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]
            > (t)
            [flatten] f = Flatten (p2)
            [dense] d = Gemm <transB = 1> (f, w3, b3)
            [softmax] y = Softmax (d)
        }}""",
        w1=normal(4, 3, 3, 3, seed=seed, deviation=0.2),
        w2=normal(4, 2, 3, 3, seed=seed, deviation=0.2),
        b2=normal(4, seed=seed, deviation=0.2),
        w3=normal(5, 36, seed=seed, deviation=0.3),
        b3=normal(5, seed=seed, deviation=0.2),
        **statistics("n", 4, seed),
    )


def transformer(batch=2, length=6):
    """One block with two heads and a causal mask, whose shapes come from `Shape`."""
    heads = "".join(
        f"""{p}0 = MatMul (n, w{p})
            {p}1 = Reshape ({p}0, split)
            {p} = Transpose <perm = {order}> ({p}1)
        """
        for p, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]))
    )
    return model_of(
        f"""(float[{batch}, {length}, 8] x) => (float[{batch}, {length}, 8] y) {{
            whole = Shape (x)
            lead = Shape <end = 2> (x)
            split = Concat <axis = 0> (lead, heads)
            n = LayerNormalization (x, gain, bias)
            {heads}
            products = MatMul (q, k)
            scores = Div (products, root)
            masked = Add (scores, mask)
            attention = Softmax (masked)
            mixed = MatMul (attention, v)
            back = Transpose <perm = [0, 2, 1, 3]> (mixed)
            joined = Reshape (back, whole)
            residual = Add (x, joined)
            up = MatMul (residual, w1)
            active = Gelu (up)
            down = MatMul (active, w2)
            y = Add (residual, down)
        }}""",
        heads=np.array([2, -1]),
        root=2.0,
        mask=np.triu(np.full((6, 6), -np.inf), 1) if length == 6 else 0.0,
        gain=1 + normal(8, deviation=0.2),
        bias=normal(8, seed=1, deviation=0.2),
        w1=normal(8, 16, deviation=0.3),
        w2=normal(16, 8, deviation=0.3),
        **{f"w{p}": normal(8, 8, seed=k, deviation=0.3) for k, p in enumerate("qkv")},
    )
