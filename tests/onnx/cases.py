"""Small models for every operator. make_fixtures.py stores each with its inputs and ONNX Runtime's outputs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

rng = np.random.default_rng(0)
CASES = {}
NEWEST = onnx.defs.onnx_opset_version()


class Fixed:
    """An input that the model holds as an initializer."""

    def __init__(self, value):
        self.value = np.asarray(value, np.float32 if np.asarray(value).dtype == np.float64 else None)


def f(*dims, low=-2.0, high=2.0):
    return rng.uniform(low, high, dims).astype(np.float32)


def positive(*dims):
    return f(*dims, low=0.1, high=0.9)


def ints(*dims, low=-5, high=6, dtype=np.int64):
    return rng.integers(low, high, dims).astype(dtype)


def u8(*dims):
    return ints(*dims, low=0, high=256, dtype=np.uint8)


def i8(*dims):
    """Of 7 bits, since ONNX Runtime's products saturate on some CPUs."""
    return ints(*dims, low=-60, high=60, dtype=np.int8)


def bools(*dims):
    return rng.random(dims) < 0.5


def given(value, dtype=None):
    return np.asarray(value, dtype)


def add(name, model, inputs):
    CASES[f"{name}_{sum(key.rpartition('_')[0] == name for key in CASES)}"] = model, inputs


def op(name, /, *operands, outputs=1, version=21, **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    inputs = {n: x for n, x in zip(names, operands, strict=True) if n and not isinstance(x, Fixed)}
    fixed = [numpy_helper.from_array(x.value, n) for n, x in zip(names, operands, strict=True) if isinstance(x, Fixed)]
    results = [f"y{i}" for i in range(outputs)]
    declared = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in inputs.items()
    ]
    node = helper.make_node(name, names, results, **attributes)
    graph = helper.make_graph([node], name, declared, [onnx.ValueInfoProto(name=n) for n in results], fixed)
    opsets = [helper.make_opsetid(domain, 1 if domain else version) for domain in sorted({"", node.domain})]
    add(name, helper.make_model(graph, ir_version=10, opset_imports=opsets), inputs)


def text(name, source, *runs):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21, "own": 1]>' + source)
    for inputs in runs:
        add(name, model, inputs)


for name in [
    "Abs",
    "Neg",
    "Ceil",
    "Floor",
    "Round",
    "Sign",
    "Exp",
    "Erf",
    "Sin",
    "Cos",
    "Tan",
    "Atan",
    "Sinh",
    "Cosh",
    "Tanh",
    "Asinh",
    "Relu",
    "Sigmoid",
]:
    op(name, f(5))
for name in [
    "Softplus",
    "Softsign",
    "Mish",
    "HardSwish",
    "HardSigmoid",
    "Elu",
    "Celu",
    "Selu",
    "LeakyRelu",
    "ThresholdedRelu",
    "Gelu",
]:
    op(name, f(6))
for name in ["Log", "Sqrt", "Reciprocal", "Asin", "Acos", "Atanh"]:
    op(name, positive(4))
for name in [
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Max",
    "Min",
    "Sum",
    "Mean",
    "Less",
    "LessOrEqual",
    "Greater",
    "GreaterOrEqual",
    "PRelu",
]:
    op(name, f(2, 3), f(3))
for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal"]:
    op(name, ints(2, 3), ints(3))
for name in ["And", "Or", "Xor"]:
    op(name, bools(2, 3), bools(3))
for name in ["Expm1", "Log1p", "Swish", "LogCumSumExp"]:
    op(name, positive(4), version=NEWEST)
op("Acosh", f(3, low=1, high=4))
op("Not", bools(4))
op("BitwiseNot", u8(4))
op("IsNaN", given([1, np.nan], np.float32))
op("IsInf", given([1, np.inf, -np.inf], np.float32), detect_negative=0)
op("Gelu", f(6), approximate="tanh")
op("GeGLU", f(4), f(4), version=NEWEST)
op("SwiGLU", f(4), f(4), alpha=0.5, version=NEWEST)
op("Shrink", f(6), bias=0.3, lambd=0.7)
op("Div", ints(6), Fixed(-2))
op("Mod", ints(6), Fixed(-3))
op("Mod", f(6), Fixed(0.7), fmod=1)
op("Pow", f(4), Fixed(3.0))
op("Pow", positive(4), ints(4))
op("BitShift", u8(4), ints(4, low=0, high=8, dtype=np.uint8), direction="RIGHT")
op("Where", bools(2, 1), f(3), f())
op("Clip", f(6), None, Fixed(0.5))
op("Clip", f(6), min=-0.5, max=0.5, version=10)
op("Cast", f(5), to=onnx.TensorProto.INT32)
op("CastLike", ints(3), f(1).astype(np.float16))
op("BitCast", f(3), to=onnx.TensorProto.INT32, version=NEWEST)

op("Identity", f(2))
op("Constant", value_ints=[3, -1])
op("ConstantOfShape", given([2, 3]), value=numpy_helper.from_array(given([7])))
op("Shape", f(1, 2, 3), start=-2)
op("Size", f(2, 3))
op("Range", given(10), given(1), given(-4))
op("Range", Fixed(0.5), Fixed(2.0), Fixed(0.4))
op("EyeLike", f(2, 4), k=1)
op("Trilu", f(2, 3, 3), given(-1), upper=0)
op("OneHot", given([[0, -1], [5, 1]]), Fixed(3), f(2), axis=1)
op("Dropout", f(4), Fixed(0.5), outputs=2)
op("Reshape", f(2, 3, 2), given([0, -1]))
op("Reshape", f(0, 3), Fixed([3, 0]), allowzero=1)
op("Flatten", f(2, 3, 2), axis=-1)
op("Squeeze", f(1, 2, 1), axes=[-1], version=11)
op("Unsqueeze", f(2), Fixed([-1, 0]))
op("Transpose", f(2, 3, 2), perm=[2, 0, 1])
op("Expand", f(3, 1), Fixed([2, 1, 2]))
op("Tile", f(2, 2), Fixed([1, 2]))
op("Concat", f(2, 1), f(2, 2), axis=-1)
op("Split", f(7), num_outputs=3, outputs=3)
op("Split", f(2, 3), split=[1, 2], axis=1, outputs=2, version=11)
op("Slice", f(4, 5), given([-1, 1]), Fixed([-(2**31), 2**62]), Fixed([1, 0]), Fixed([-2, 2]))
for mode in ["constant", "edge", "reflect", "wrap"]:
    op("Pad", f(2, 4), Fixed([2, 1]), Fixed(9.0), Fixed([-1]), mode=mode)
op("Pad", f(3, 3), Fixed([-1, 1, 0, -1]))
op("CenterCropPad", f(5, 2), Fixed([2, 5]))
op("DepthToSpace", f(1, 8, 1, 2), blocksize=2, mode="CRD")
op("DepthToSpace", f(1, 8, 1, 2), blocksize=2)
op("SpaceToDepth", f(1, 2, 2, 4), blocksize=2)

op("Gather", f(2, 3), given([[-1, 0]]), axis=1)
op("Gather", f(2, 3), Fixed(-1))
op("GatherElements", f(3, 3), ints(2, 2, low=-3, high=3), axis=1)
op("GatherND", f(2, 3, 2), ints(2, 2, 1, low=-3, high=3), batch_dims=1)
for reduction in ["add", "mul", "max", "min"]:
    op("ScatterElements", f(3, 3), ints(2, 3, low=-3, high=3), f(2, 3), axis=1, reduction=reduction)
op("ScatterND", f(3, 2, 2), given([[2, -1], [0, 0]]), f(2, 2))
op("ScatterND", f(3), given([[1], [1]]), f(2), reduction="mean", version=NEWEST)
op("Scatter", f(3), given([2]), f(1), version=10)
op("TensorScatter", f(2, 3, 1), f(2, 2, 1), given([2, 0]), mode="circular", version=24)
op("ReverseSequence", f(3, 2), given([2, 3]))
op("TopK", f(4, 2), given([2]), axis=0, largest=0, outputs=2)
op("TopK", ints(2, 5), Fixed([3]), outputs=2)
op("NonZero", bools(2, 3))
op("Compress", f(2, 3), given([True, False, True]), axis=1)
op("Unique", given([2**60 + 1, 2**60, -3, 2**60 + 1]), outputs=4)
op("Unique", given([[2, 1, 2], [0, 5, 0]], np.float32), axis=1, sorted=0, outputs=4)
op("NonMaxSuppression", f(1, 8, 4), f(1, 2, 8), Fixed([4]), Fixed([0.1]), Fixed([-1.0]))

for name in ["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]:
    op("Reduce" + name, positive(2, 3, 2), Fixed([-1, 0]), keepdims=0)
op("ReduceMean", f(2, 3), axes=[1], version=13)
op("ReduceSum", f(2), noop_with_empty_axes=1)
op("ReduceMax", f(2, 0), Fixed([1]))
op("ArgMax", given([[1, 3, 3]], np.float32), axis=1, select_last_index=1)
op("ArgMin", f(3, 2), keepdims=0)
op("CumSum", f(2, 3), given(1), exclusive=1, reverse=1)
op("CumProd", f(4), Fixed(0), version=NEWEST)
for name in ["Softmax", "LogSoftmax", "Hardmax"]:
    op(name, f(2, 2, 2), axis=1)
    op(name, f(2, 2, 2), version=11)
op("NegativeLogLikelihoodLoss", f(3, 3), given([2, 0, 1]), positive(3), ignore_index=1)
op("SoftmaxCrossEntropyLoss", f(2, 3, 2), ints(2, 2, low=0, high=3), reduction="none", outputs=2)

op("LayerNormalization", f(2, 2, 3), f(2, 3), f(2, 3), axis=1, outputs=3)
op("RMSNormalization", f(2, 3), f(3), version=23)
op("InstanceNormalization", f(1, 2, 3), f(2), f(2))
op("GroupNormalization", f(1, 4, 2), f(4), f(4), num_groups=2)
op("BatchNormalization", f(2, 2, 2), f(2), f(2), f(2), positive(2))
op("BatchNormalization", f(2, 2, 2), f(2), f(2), f(2), positive(2), training_mode=1, outputs=3)
op("MeanVarianceNormalization", f(2, 2, 1, 2))
op("LpNormalization", f(2, 3), p=1, axis=0)
op("LRN", f(1, 4, 1, 2), size=3, alpha=0.5)

op("MatMul", f(2, 1, 2, 3), f(2, 3, 2))
op("Gemm", f(3, 2), f(2, 3), f(2), transA=1, transB=1, alpha=0.5, beta=2.0)
op("Einsum", f(2, 2, 3), f(3), equation="...ij, j -> ...i")
op("Det", f(2, 2, 2))
op("GroupedMatMul", f(2, 2), f(3, 2, 2), given([[2], [0]]), f(3, 2), version=NEWEST)
op("Conv", f(1, 4, 4, 3), f(2, 2, 2, 2), f(2), group=2, dilations=[2, 1], strides=[1, 2], pads=[1, 0, 0, 1])
op("Conv", f(1, 1, 5), f(1, 1, 2), auto_pad="SAME_LOWER")
op("ConvTranspose", f(1, 4, 3), f(4, 2, 3), f(4), group=2, strides=[2], pads=[1, 0], output_padding=[1])
op("ConvTranspose", f(1, 1, 3), f(1, 1, 3), strides=[2], auto_pad="SAME_UPPER")
op("CausalConvWithState", f(1, 2, 3), f(2, 1, 2), f(2), f(1, 2, 2), dilation=2, outputs=2, version=NEWEST)
op("DeformConv", f(1, 2, 3, 3), f(2, 2, 2, 2), f(1, 16, 2, 2), f(2), f(1, 8, 2, 2), offset_group=2, version=22)
op("MaxPool", f(1, 2, 4, 3), kernel_shape=[2, 2], strides=[3, 2], ceil_mode=1, storage_order=1, outputs=2)
op("MaxPool", f(1, 1, 5), kernel_shape=[2], dilations=[2], pads=[1, 1], outputs=2)
for counted in 0, 1:
    op("AveragePool", f(1, 1, 6), kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=counted)
op("LpPool", f(1, 1, 4), kernel_shape=[2], p=3)
for name in ["Average", "Max", "Lp"]:
    op(f"Global{name}Pool", f(1, 2, 2, 2))
op("MaxUnpool", f(1, 1, 2), given([[[1, 2]]]), kernel_shape=[2], strides=[2])
op("Col2Im", f(1, 4, 6), Fixed([3, 2]), Fixed([2, 2]), pads=[0, 1, 0, 1])

for transform in ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]:
    op("Resize", f(2, 4), None, Fixed([1.0, 1.5]), mode="linear", coordinate_transformation_mode=transform)
op("Resize", f(2, 2), None, given([2, 3], np.float32))
op("Resize", f(2, 5), None, None, Fixed([3, 3]), nearest_mode="ceil")
op("Resize", f(2, 5), None, None, Fixed([2, 7]), mode="cubic", exclude_outside=1)
op("Resize", f(2, 9), None, None, Fixed([3]), mode="linear", antialias=1, axes=[1])
op("Resize", f(2, 4), None, None, Fixed([3, 3]), keep_aspect_ratio_policy="not_larger")
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
op("Resize", f(3, 3), Fixed([0.2, 0.1, 1.3, 0.8]), None, Fixed([4, 2]), mode="linear", **CROP)
op("Upsample", f(2, 2), Fixed([1.0, 2.0]), mode="linear", version=9)
for mode, padding, aligned in ("linear", "zeros", 0), ("nearest", "border", 1), ("cubic", "reflection", 0):
    op("GridSample", f(1, 2, 3, 3), f(1, 2, 2, 2), mode=mode, padding_mode=padding, align_corners=aligned)
op("AffineGrid", f(1, 2, 3), Fixed([1, 1, 2, 3]))
BOXES = given([[0.2, 0.5, 3.6, 2.1], [1, 0, 5.5, 4]], np.float32)
op("RoiAlign", f(2, 1, 4, 4), BOXES, given([1, 0]), output_height=2)
op("RoiAlign", f(2, 1, 4, 4), BOXES, given([1, 0]), output_width=2, sampling_ratio=2, version=10)

op("DFT", f(1, 5, 2), given(4), inverse=1)
op("DFT", f(1, 6, 1), onesided=1, version=17)
op("STFT", f(1, 9, 1), Fixed(2), f(4))
for name in ["Hann", "Hamming", "Blackman"]:
    op(name + "Window", given(5), periodic=0)
op("MelWeightMatrix", Fixed(3), Fixed(16), Fixed(8000), Fixed(100.0), Fixed(4000.0))

op("QuantizeLinear", f(2, 3), positive(3) / 50, u8(3))
op("QuantizeLinear", f(2, 4), positive(2, 2) / 50, i8(2, 2), block_size=2)
op("DequantizeLinear", i8(2, 3), positive(2), i8(2), axis=0)
op("DynamicQuantizeLinear", f(6), outputs=3)
op("MatMulInteger", u8(2, 2, 3), Fixed(i8(3, 2)), u8(), Fixed(i8(2)))
op("MatMulInteger", u8(2, 3), u8(2, 3, 2))
op("ConvInteger", u8(1, 2, 3, 3), u8(2, 1, 2, 2), u8(), u8(), group=2, pads=[1, 0, 0, 1])
op("ConvInteger", u8(1, 1, 4), Fixed(u8(2, 1, 2)), u8())
SCALE = Fixed(0.02)
op("QLinearMatMul", u8(2, 3), SCALE, u8(), i8(3, 2), SCALE, i8(), Fixed(0.1), u8())
op("QLinearConv", u8(1, 2, 3), SCALE, u8(), i8(2, 2, 2), positive(2), i8(2) * 0, Fixed(2.0), u8(), pads=[1, 1])
OTHERS, CODING = {"domain": "com.microsoft"}, (SCALE, Fixed(np.uint8(100)))
op("QGemm", u8(2, 3), *CODING, i8(2, 3), positive(2), i8(2), ints(2, dtype=np.int32), transB=1, alpha=0.5, **OTHERS)
op("QGemm", u8(3, 2), *CODING, u8(3, 2), *CODING, None, Fixed(0.1), u8(), transA=1, **OTHERS)
for name in "Add", "Mul":
    op("QLinear" + name, u8(2, 3), *CODING, u8(3), *CODING, Fixed(0.07), Fixed(u8()), **OTHERS)
op("QLinearConcat", Fixed(0.07), Fixed(u8()), u8(2), *CODING, u8(3), *CODING, axis=0, **OTHERS)
for name in "Sigmoid", "LeakyRelu", "GlobalAveragePool":
    op("QLinear" + name, u8(1, 2, 3), *CODING, Fixed(0.013), Fixed(u8()), **OTHERS)
op("QLinearAveragePool", u8(1, 1, 4), *CODING, Fixed(0.013), Fixed(u8()), kernel_shape=[3], **OTHERS)
op("QLinearSoftmax", u8(2, 3), *CODING, Fixed(1 / 256), Fixed(np.uint8(0)), axis=-1, opset=13, **OTHERS)
op("Pack", u8(2, 5) % 3, radix=3, group_size=2, version=NEWEST)
op("Unpack", u8(2), Fixed(5), bits=3, version=NEWEST)

LENGTHS = given([3, 1], np.int32)
op("RNN", f(3, 2, 2), f(1, 2, 2), f(1, 2, 2), hidden_size=2, direction="reverse", activations=["Relu"], outputs=2)
for after in 0, 1:
    op(
        "GRU",
        f(3, 2, 2),
        f(1, 6, 2),
        f(1, 6, 2),
        f(1, 12),
        LENGTHS,
        hidden_size=2,
        linear_before_reset=after,
        outputs=2,
    )
BOTH = f(2, 8, 2), f(2, 8, 2), f(2, 16), LENGTHS, f(2, 2, 2), f(2, 2, 2), f(2, 6)
op("LSTM", f(3, 2, 2), *BOTH, hidden_size=2, direction="bidirectional", clip=2.5, outputs=3)
HEADS = {"q_num_heads": 2, "kv_num_heads": 1}
PAST = f(1, 1, 1, 2), f(1, 1, 1, 2)
op("Attention", f(1, 2, 4), f(1, 2, 2), f(1, 2, 2), f(2, 3), *PAST, is_causal=1, outputs=3, version=23, **HEADS)
op("Attention", f(1, 1, 3, 2), f(1, 1, 3, 2), f(1, 1, 3, 2), left_window_size=1, softcap=2.0, version=25)
op("RotaryEmbedding", f(1, 1, 2, 4), f(3, 2), f(3, 2), given([[2, 0]]), interleaved=1, version=23)
op("LinearAttention", f(1, 3, 4), f(1, 3, 2), f(1, 3, 2), None, f(1, 3, 1), f(1, 3, 1), outputs=2, version=29, **HEADS)

text(
    "dequantised",
    """g (uint8[1, 2, 3] x, int8[2, 2, 2] k, int8[2, 3] w) => (float[1, 2, 3] y, float[2, 2] z)
    <float s = {0.02}, uint8 p = {117}, float[2] t = {0.03, 0.01}, int8[2] q = {3, -2}, int64[1] a = {0}> {
        xf = DequantizeLinear(x, s, p)
        kf = DequantizeLinear <axis = 0> (k, t, q)
        y = Conv <pads = [1, 0]> (xf, kf)
        rows = Squeeze(x, a)
        rf = DequantizeLinear(rows, s, p)
        wf = DequantizeLinear <axis = 0> (w, t, q)
        z = Gemm <transB = 1> (rf, wf)
    }""",
    {"x": u8(1, 2, 3), "k": i8(2, 2, 2), "w": i8(2, 3)},
)
text(
    "narrow_types",
    """g (float[4] x) => (float[4] y, float[4] z) <float s = {0.25}> {
        f = Cast <to = 17> (x)
        y = Cast <to = 1> (f)
        q = QuantizeLinear <output_dtype = 22> (x, s)
        z = DequantizeLinear(q, s)
    }""",
    {"x": given([0.3, -1000, 1.6, 500], np.float32)},
)
text(
    "branches",
    """g (bool c, float[2] x) => (float[2] same, float[n] different) {
        same = If(c) <then_branch = t () => (float[2] a) { a = Neg(x) },
                      else_branch = e () => (float[2] b) { b = Exp(x) }>
        different = If(c) <then_branch = t () => (float[2] d) { d = Abs(same) },
                           else_branch = e () => (float[4] h) { h = Concat <axis = 0> (x, same) }>
    }""",
    *({"c": given(c), "x": f(2)} for c in (True, False)),
)
text(
    "loops",
    """g (int64 n, float[2] x) => (float[2] y, float[3, 2] ys, float[2] z, float[2] w, float[k, 2] ws, float[m] grown)
    <int64 three = {3}, bool yes = {1}, float bound = {20}> {
        y, ys = Loop(three, yes, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
            d = Identity(c)
            r = Cast <to = 1> (i)
            t = Add(s, r)
            u = Mul(t, x)
        }>
        z = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
            d = Identity(c)
            t = Sin(s)
        }>
        w, ws = Loop("", yes, x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
            t = Add(s, s)
            u = Neg(s)
            l = ReduceL1 <keepdims = 0> (t)
            d = Less(l, bound)
        }>
        grown = Loop(n, yes, z) <body = b (int64 i, bool c, float[j] s) => (bool d, float[l] t) {
            d = Identity(c)
            t = Concat <axis = 0> (s, y)
        }>
    }""",
    *({"n": given(n), "x": f(2)} for n in (0, 2)),
)
text(
    "scans",
    """g (float[2] s, float[2, 3] x) => (float[2] y, float[2, 3] ys, int64[3] counts) {
        y, ys = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                            scan_output_axes = [-1], body = b (float[2] a, float[2] e) => (float[2] t, float[2] u) {
            t = Add(a, e)
            u = Mul(t, s)
        }>
        counts = Scan(ys) <num_scan_inputs = 1, scan_input_axes = [1], body = b (float[2] e) => (int64 n) {
            r = Relu(e)
            found = NonZero(r)
            n = Size(found)
        }>
    }""",
    {"s": f(2), "x": f(2, 3)},
)
text(
    "sequences",
    """g (float[3, 2] x, int64 i) => (float[2, 3] y, float[2] z, int64 n, bool has, float[2] got) {
        rows = SplitToSequence <keepdims = 0> (x)
        z = SequenceAt(rows, i)
        fewer = SequenceErase(rows)
        more = SequenceInsert(fewer, z, i)
        mapped = SequenceMap(more, z) <body = b (float[2] a, float[2] c) => (float[2] d) { d = Mul(a, c) }>
        y = ConcatFromSequence <axis = 1, new_axis = 1> (mapped)
        none = SequenceEmpty()
        n = SequenceLength(none)
        one = SequenceConstruct(z)
        maybe = Optional(one)
        has = OptionalHasElement(maybe)
        again = OptionalGetElement(maybe)
        got = ConcatFromSequence <axis = 0> (again)
    }""",
    {"x": f(3, 2), "i": given(-2)},
)
text(
    "functions",
    """g (float[4] x) => (float[4] y, float[n] z) {
        y = own.Leak <slope = 0.5> (x)
        z = own.Positives(y)
    }
    <domain: "own", opset_import: ["": 21]>
    Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }
    <domain: "own", opset_import: ["": 21, "own": 1]>
    Positives (a) => (d) {
        b = own.Leak(a)
        zero = Constant <value_float = 0.0> ()
        c = Less(b, zero)
        d = Compress(b, c)
    }""",
    {"x": given([1, -2, 3, -4], np.float32)},
)
text(
    "shape_arithmetic",
    """g (float[batch, length] x) => (float[length, batch] y)
    <int64[1] last = {-1}, int64[1] first = {-3}, int64[1] a = {0}> {
        shape = Shape(x)
        turned = Slice(shape, last, first, a, last)
        y = Reshape(x, turned)
    }""",
    {"x": f(2, 3)},
)
