"""ONNX files that leave room for a wrong guess give the right numbers, or are refused.

usage: onnx_edge_cases.py TROUPE CASE
"""

import copy
import importlib
import warnings

from onnx_support import assert_close, exported, initializers, np, onnx, predict, runtime, train
from support import main, need, troupe

torch = need("torch")
nn = torch.nn
random = np.random.default_rng(0)
torch.manual_seed(0)
STEP_COUNT = 3


class Module(nn.Module):
    """A module from a function of itself and its input."""

    def __init__(self, function, buffers=(), **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            (self.register_buffer if name in buffers else self.__setattr__)(name, member)

    def forward(self, x):
        return self.function(self, x)


def export_for_training(net, x, file):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            copy.deepcopy(net),
            (torch.from_numpy(x),),
            file,
            input_names=["x"],
            dynamo=False,
            do_constant_folding=False,
            training=torch.onnx.TrainingMode.TRAINING,
        )


def write_model(file, text, opset=18, **tensors):
    parser = importlib.import_module("onnx.parser")
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')
    for name, array in tensors.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, file)
    return file


def compare_training(directory, name, net, x, is_exported=False, rate=0.2, **settings):
    """After a few steps, the export gives the scores of the same steps in PyTorch."""
    y = np.arange(len(x)) % 3
    if not is_exported:
        export_for_training(net, x, directory / f"{name}.onnx")
        # Tracing has moved the running statistics in the file.
        stored = initializers(directory / f"{name}.onnx")
        net.load_state_dict({key: torch.tensor(value) for key, value in stored.items()}, False)
    model, sgd = {"onnx": f"{name}.onnx", **settings}, {"type": "sgd", "lr": rate}
    run = train(directory, name, model, x, y, epochs=STEP_COUNT, optimizer=sgd)
    optimizer = torch.optim.SGD(net.train().parameters(), rate)
    for _ in range(STEP_COUNT):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(torch.from_numpy(x)), torch.from_numpy(y)).backward()
        optimizer.step()
    expected = net.eval()(torch.from_numpy(x)).detach().numpy()
    assert_close(exported(run).run(None, {"x": x})[0], expected, 1e-4, name)


def assign_to_slices(self, x):
    hidden = self.first(x)
    hidden[:, 0] = hidden[:, 1].tanh()
    hidden[:, 2::2] = 2 * hidden[:, 1::2][:, :2]
    return self.last(hidden)


def layers(directory):
    x = 3 + random.standard_normal((9, 4), "float32")
    norms = nn.Sequential(
        *(nn.BatchNorm1d(4, momentum=0.6), nn.Linear(4, 1), nn.Tanh()),
        *(nn.BatchNorm1d(1, momentum=0.02), nn.Linear(1, 3)),
    )
    compare_training(directory, "norms", norms, x)
    block = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))
    compare_training(directory, "shared", nn.Sequential(block, block, nn.Linear(4, 3)), x)
    slices = Module(assign_to_slices, first=nn.Linear(4, 6), last=nn.Linear(6, 3))
    compare_training(directory, "slices", slices, x)
    x[2] = 0
    length = Module(lambda self, x: x[:, :3] * self.map(x).norm(dim=1, keepdim=True) / 9)
    length.map = nn.Linear(4, 2, bias=False)
    compare_training(directory, "length", length, x)
    padded = nn.Sequential(nn.Embedding(6, 2, padding_idx=4), nn.Flatten(), nn.Linear(10, 3))
    compare_training(directory, "padded", padded, random.integers(0, 6, (9, 5)))


def undetermined_initializers(directory):
    x, y = random.standard_normal((9, 4), "float32"), np.arange(9) % 3
    net = Module(
        lambda self, x: self.head((x - self.centre) @ self.projection) / self.temperature,
        buffers=["projection"],
        projection=torch.randn(4, 5),
        centre=nn.Parameter(torch.randn(4)),
        temperature=nn.Parameter(torch.tensor([2.0])),
        head=nn.Linear(5, 3),
    )
    export_for_training(net, x, directory / "net.onnx")
    output = train(directory, "refused", {"onnx": "net.onnx"}, x, y, status=2)
    assert "`centre`, `projection`, `temperature`." in output, output
    compare_training(directory, "net", net, x, learn=["centre", "temperature"], freeze="projection")

    with torch.no_grad():
        net.head.bias[0] = -torch.inf
    export_for_training(net, x, directory / "net.onnx")
    model = {"onnx": "net.onnx", "freeze": ["centre", "temperature", "projection"]}
    assert "`head.bias` holds" in train(directory, "refused", model, x, y, status=2)


def folded_initializers(directory):
    """The older exporter's defaults transpose each use of a matrix on its own."""
    shared = nn.Linear(4, 4)
    projected = Module(lambda self, x: x @ self.map.T, buffers=["map"], map=torch.randn(4, 4))
    x, y = random.standard_normal((9, 2, 4), "float32"), np.arange(9) % 3
    for body, message in (
        (nn.Sequential(shared, nn.Tanh(), shared), "untied"),
        (projected, "model.learn"),
    ):
        net = nn.Sequential(body, nn.Flatten(), nn.Linear(8, 3)).eval()
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(net, (torch.from_numpy(x),), directory / "net.onnx", dynamo=False)
        assert message in train(directory, "refused", {"onnx": "net.onnx"}, x, y, status=2)


def merged_initializers(directory):
    """As tf2onnx writes a new model: one tensor of zeros for all biases of a size."""
    twice, once = nn.Linear(3, 3), nn.Linear(3, 3)
    for layer in (twice, once):
        nn.init.zeros_(layer.bias)
    text = """model (float[N, 3] x) => (float[N, 3] y) {
        a = MatMul(x, twice)  b = Add(a, zeros)  c = Tanh(b)
        d = MatMul(c, twice)  e = Add(d, zeros)  f = MatMul(e, once)  y = Add(f, zeros) }"""
    kernels = {"twice": twice.weight.detach().numpy().T, "once": once.weight.detach().numpy().T}
    write_model(directory / "net.onnx", text, zeros=np.zeros(3, "float32"), **kernels)
    net = nn.Sequential(twice, nn.Tanh(), twice, once)
    compare_training(directory, "net", net, random.standard_normal((9, 3), "float32"), True)


def random_masks(directory):
    def drop_samples(self, x):
        mask = torch.empty(x.shape[0], 1).bernoulli_(0.25) / 0.25 if self.training else 1
        return self.head(x * mask)

    net = Module(drop_samples, head=nn.Linear(400, 3, bias=False))
    x, y = np.eye(400, dtype="float32"), np.arange(400) % 3
    export_for_training(net, x, directory / "net.onnx")
    run = train(directory, "run", {"onnx": "net.onnx"}, x, y, optimizer={"type": "sgd", "lr": 1})
    (scores,) = exported(run).run(None, {"x": x})
    # Each sample has a column of weights to itself, which moves only if the sample was kept.
    steps = np.abs(scores - net.head.weight.detach().numpy().T).sum(1) * len(x)
    assert 70 < (steps > 0.1).sum() < 130, steps
    # A kept sample is scaled by 4, and its softmax gradient has a 1-norm of about 4 / 3.
    assert abs(steps[steps > 0.1].mean() - 4 * 4 / 3) < 0.1, steps


def compare_prediction(directory, text, opset=18, tensors=None, **inputs):
    file = write_model(directory / "net.onnx", text, opset, **(tensors or {}))
    (expected,) = runtime.InferenceSession(file).run(None, inputs)
    assert_close(predict(file, directory, **inputs)[0], expected, 1e-5, text)


def refuse_prediction(directory, text, x, **tensors):
    np.save(directory / "x.npy", x)
    file = write_model(directory / "net.onnx", text, **tensors)
    return troupe("predict", file, "--input", directory / "x.npy", "--out", directory, status=2)


def predictions(directory):
    signature = "model (float[N, 2] x) => (float[N, 2] y)"
    # The first batches are alike, so no trial on those can show that the rows are mixed.
    x = np.ones((1500, 2), "float32")
    x[-100:] = random.standard_normal((100, 2)) * 5
    indices = {"zero": [0], "last": [-1], "far": [-(10**9)], "cap": [1000]}
    for body in (
        "m = ReduceMax(x, zero)  y = Sub(x, m)",
        "y = Softmax<axis = 0>(x)",
        "y = Slice(x, last, far, zero, last)",
        "y = Slice(x, zero, cap, zero)",
        "n = Shape<end = 1>(x)  f = Cast<to = 1>(n)  y = Div(x, f)",
        "n = Shape<end = 1>(x)  c = Max(n, cap)  f = Cast<to = 1>(c)  y = Div(x, f)",
        "t = Transpose(x)  g = MatMul(t, x)  y = MatMul(x, g)",
    ):
        compare_prediction(directory, f"{signature} {{ {body} }}", tensors=indices, x=x)
    fixed = "model (float[4, 2] x) => (float[4, 2] y) { y = Softmax<axis = 0>(x) }"
    for samples in (x, x[:1]):
        assert "exactly 4 samples" in refuse_prediction(directory, fixed, samples)

    ids = np.zeros((700, 1), "int64")
    ids[600] = -9
    for operator in ("Gather", "GatherElements", "GatherND"):
        text = f"model (int64[N, 1] x) => (float[N] y) {{ y = {operator}(table, x) }}"
        output = refuse_prediction(directory, text, ids, table=np.ones((8, 1), "float32"))
        assert "index -9" in output, output

    heads = {name: random.standard_normal((1, 1, 3, 2), "float32") for name in "qkv"}
    mask = np.array([[-np.inf, 0, 0], [0, 0, 0], [-np.inf] * 3], "float32")
    text = """model (float[1, 1, 3, 2] q, float[1, 1, 3, 2] k, float[1, 1, 3, 2] v)
        => (float[1, 1, 3, 2] y) { y = Attention<is_causal = 1>(q, k, v, mask) }"""
    (actual,) = predict(
        write_model(directory / "net.onnx", text, 23, mask=mask), directory, **heads
    )
    assert not actual[0, 0, ::2].any() and np.isfinite(actual).all() and actual[0, 0, 1].all()


def nearest_resizes(directory):
    """Integer arithmetic is the oracle."""
    sizes = [(old, new) for old in (7, 14, 26, 49) for new in range(1, 60)]
    outputs = ", ".join(f"float[M] y{index}" for index in range(len(sizes)))
    body = " ".join(
        f"""x{index} = Slice(x, zero, size{old})
        y{index} = Resize<nearest_mode = "floor", coordinate_transformation_mode = "asymmetric">
            (x{index}, "", "", size{new})"""
        for index, (old, new) in enumerate(sizes)
    )
    tensors = {f"size{size}": [size] for size in range(60)}
    text = f"model (float[49] x) => ({outputs}) {{ {body} }}"
    file = write_model(directory / "net.onnx", text, zero=[0], **tensors)
    actual = predict(file, directory, x=np.arange(49, dtype="float32"))
    for (old, new), sources in zip(sizes, actual, strict=True):
        assert (sources == np.arange(new) * old // new).all(), (old, new, sources)


def make_random_layer(shape):
    """A layer for inputs of `shape`, [batch, channels, width]."""
    channels, width = shape[1:]
    count = int(random.choice([1, 1, 2, 5]))
    kernel = int(random.integers(1, min(width, 3) + 1))
    functions = [
        lambda _, x: x.transpose(1, 2),
        lambda _, x: torch.cat([x, x.sin()], 1),
        lambda _, x: x - x.mean(2, keepdim=True) / 2,
        lambda _, x: x.softmax(1) + x,
        lambda _, x: x.cumsum(2).flip(2),
        lambda _, x: x @ x.transpose(1, 2) / width,
        lambda _, x: nn.functional.interpolate(x, size=width + 2),
        lambda _, x: nn.functional.pad(x, (1, 0)),
        lambda _, x: x - x.mean(0, keepdim=True) / 2,
    ]
    choices = [
        lambda: nn.Conv1d(channels, count, kernel, padding=kernel // 2),
        lambda: nn.ConvTranspose1d(channels, count, kernel),
        lambda: nn.Linear(width, count),
        lambda: nn.BatchNorm1d(channels, momentum=random.uniform(0.05, 0.9)),
        lambda: nn.PReLU(channels),
        lambda: nn.AvgPool1d(kernel, 1),
        lambda: nn.Sequential(nn.MaxPool1d(kernel, 1), nn.GELU()),
        *(lambda function=function: Module(function) for function in functions),
    ]
    return random.choice(choices)()


def random_graphs(directory):
    """They agree with ONNX Runtime on more rows than a batch, and train as in PyTorch."""
    for index in range(40):
        shape = (6, *random.choice([1, 1, 2, 3, 7], 2))
        x = random.standard_normal(shape, "float32")
        net = nn.Sequential()
        with torch.no_grad():
            for _ in range(4):
                net.append(make_random_layer(net.eval()(torch.from_numpy(x)).shape))
            size = net.eval()(torch.from_numpy(x))[0].numel()
        net.extend([nn.Flatten(), nn.Linear(size, 3)])
        # Products of a tensor with itself diverge at a higher rate.
        compare_training(directory, f"net{index}", net, x, rate=0.01)

        file = directory / f"dynamic{index}.onnx"
        with warnings.catch_warnings(action="ignore"):
            axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
            torch.onnx.export(net.eval(), (torch.from_numpy(x),), file, dynamo=False, **axes)
        many = random.standard_normal((777, *shape[1:]), "float32")
        (expected,) = runtime.InferenceSession(file).run(None, {"x": many})
        assert_close(predict(file, directory, x=many)[0], expected, 1e-4, net)


main(globals())
