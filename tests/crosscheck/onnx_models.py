"""Models from PyTorch and Keras give their outputs and gradients, and ONNX Runtime runs ours."""

import copy
import json
import sys
from pathlib import Path

from onnx_support import assert_close, exported, initializers, np, onnx, predict, train
from support import main, need, troupe

sys.path.append(str(Path(__file__).parents[2] / "bench"))
random = np.random.default_rng(0)
BATCH = 6


def compare_with_pytorch(folder, name, net, x, exports):
    """One step of plain SGD, at a rate of 1, shows the gradients that reached the shards."""
    torch, nets = need("torch", "torch_nets")
    with torch.no_grad():
        for tensor in net.state_dict().values():
            if tensor.dim() == 1:
                tensor += torch.rand_like(tensor) / 5
    y = random.integers(0, 10, len(x))
    trained = copy.deepcopy(net).double().train()
    inputs = torch.from_numpy(x)
    scores = trained(inputs.double() if inputs.is_floating_point() else inputs)
    torch.nn.functional.cross_entropy(scores, torch.from_numpy(y)).backward()
    torch.optim.SGD(trained.parameters(), 1).step()
    for index, (rows, options) in enumerate(exports):
        what, file = (name, rows, options), folder / f"{name}{index}.onnx"
        nets.export(net, inputs[:rows], str(file), **options)
        model = {"onnx": file.name, "learn": nets.list_own_parameters(net)}
        run = train(folder, file.stem, model, x, y, optimizer={"type": "sgd", "lr": 1})
        session = exported(run)
        before, after = initializers(run / "model.source.onnx"), initializers(run / "export.onnx")
        for key, start in net.state_dict().items():
            if "num_batches" not in key and (key in before or "running" not in key):
                expected = trained.state_dict()[key].numpy() - start.numpy()
                assert_close(after[key] - before[key], expected, 5e-3, (what, key))
        expected = copy.deepcopy(trained).float().eval()(inputs).detach().numpy()
        (ours,) = predict(run, folder, x=x)
        assert_close(ours, expected, 5e-2, what)
        assert_close(session.run(None, {"x": x[:rows]})[0], ours[:rows], 1e-3, what)


def compare_all(folder, exports, oldest_for_transformer):
    torch, nets = need("torch", "torch_nets")
    torch.manual_seed(0)
    images = random.standard_normal((BATCH, 3, 64, 64), "float32")
    compare_with_pytorch(folder, "resnet", nets.resnet18(), images, exports[:2])
    compare_with_pytorch(folder, "mobile", nets.mobilenet(), images, exports)
    exports = [entry for entry in exports if entry[1]["opset"] >= oldest_for_transformer]
    compare_with_pytorch(
        folder, "transformer", nets.Transformer(), random.integers(0, 1000, (BATCH, 32)), exports
    )


def older_exporter(folder):
    exports = [(2, 17, True), (1, 14, False), (2, 11, True), (4, 14, False)]
    compare_all(
        folder,
        [
            (rows, {"dynamo": False, "opset": opset, "is_dynamic": free})
            for rows, opset, free in exports
        ],
        14,
    )


def newer_exporter(folder):
    need("onnxscript")
    exports = [(2, 20, True), (1, 18, False), (2, 23, True)]
    compare_all(
        folder,
        [
            (rows, {"dynamo": True, "opset": opset, "is_dynamic": free})
            for rows, opset, free in exports
        ],
        18,
    )


def plain_exports(folder):
    """As most people export: in evaluation mode, for a batch of one, with all defaults."""
    torch, nets = need("torch", "torch_nets")
    torch.manual_seed(0)
    images = random.standard_normal((100, 3, 32, 32), "float32")
    # With gradients on, PyTorch does not take its fused path, which the older exporter lacks.
    for net, x in (
        (nets.mobilenet(), images),
        (nets.Transformer(), random.integers(0, 1000, (300, 32))),
    ):
        file = folder / f"{type(net).__name__}.onnx"
        torch.onnx.export(net.eval(), (torch.from_numpy(x[:1]),), str(file), input_names=["x"])
        assert_close(
            predict(file, folder, x=x)[0],
            net(torch.from_numpy(x)).detach().numpy(),
            1e-4,
            file.name,
        )
        y = (x.reshape(len(x), -1)[:, 0] > np.median(x)).astype("int64")
        assert "optimize=False" in train(folder, "refused", {"onnx": file.name}, x, y, status=2)
        model = {"onnx": file.name, "allow_missing_parameters": True}
        run = train(folder, file.stem, model, x, y, batch_size=16, epochs=8, precision="auto")
        losses = [
            point["metrics"]["loss"]
            for point in json.loads((run / "summary.json").read_text())["evaluations"]
        ]
        assert losses[-1] < 0.7 * losses[0], losses


def what_learns(folder):
    """With default exports, the parameters learn and nothing else does."""
    torch = need("torch")
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.rand(1, 3, 1, 1))
            self.register_buffer("spread", torch.rand(1, 3, 1, 1) + 0.2)
            self.register_buffer("mask", torch.ones(6, 6).tril())
            self.body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.GroupNorm(2, 4), nn.PReLU())
            self.head = nn.Sequential(nn.Flatten(), nn.Linear(144, 1), nn.Sigmoid())

        def forward(self, x):
            return self.head(self.body((x - self.mean) / self.spread) * self.mask).squeeze(1)

    torch.manual_seed(0)
    net, x, y = Net().eval(), torch.rand(16, 3, 8, 8), torch.arange(16) % 2
    torch.onnx.export(net, (x,), str(folder / "net.onnx"), input_names=["x"])
    optimizer = torch.optim.SGD(net.parameters(), 0.2)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy(net(x), y.float()).backward()
        optimizer.step()
    channels_last = x.permute(0, 2, 3, 1).numpy()
    model = {"onnx": "net.onnx", "loss": "binary_cross_entropy", "allow_missing_parameters": True}
    run = train(
        folder,
        "run",
        model,
        channels_last,
        y.numpy(),
        epochs=3,
        optimizer={"type": "sgd", "lr": 0.2},
    )
    assert_close(predict(run, folder, x=channels_last)[0], net(x).detach().numpy(), 1e-4, "outputs")


def keras_model(folder):
    tf, _ = need("tensorflow", "tf2onnx")
    layers = tf.keras.layers
    net = tf.keras.Sequential(
        [
            tf.keras.Input((12, 12, 3), name="x"),
            *(layers.Conv2D(8, 3, padding="same", activation="relu"), layers.BatchNormalization()),
            *(
                layers.MaxPooling2D(),
                layers.DepthwiseConv2D(3),
                layers.Flatten(),
                layers.Dense(4, "softmax"),
            ),
        ]
    )
    pixels, y = random.integers(0, 256, (40, 12, 12, 3), "uint8"), random.integers(0, 4, 40)
    x = pixels.astype("float32") / 255
    expected = net(x).numpy()
    net.export(str(folder / "net.onnx"), format="onnx", verbose=False)
    assert_close(predict(folder / "net.onnx", folder, x=x)[0], expected, 1e-4, "keras")
    run = train(
        folder,
        "run",
        {"onnx": "net.onnx"},
        pixels,
        y,
        epochs=60,
        optimizer={"type": "adam", "lr": 0.01},
    )
    (ours,) = predict(run, folder, x=pixels)
    assert (ours.argmax(1) == y).all() and np.allclose(ours.sum(1), 1)
    assert_close(exported(run).run(None, {"x": x})[0], ours, 1e-4, "keras")


def our_exports(folder):
    pixels, y = random.integers(0, 256, (40, 12, 12), "uint8"), random.integers(0, 4, 40)
    layers = [
        {"conv": {"filters": 5, "kernel": 4, "padding": "same"}},
        "batch_norm",
        "gelu",
        {"max_pool": 2},
    ]
    layers += [{"conv": {"filters": 6, "kernel": 3, "stride": 2, "padding": "same"}}, "silu", "elu"]
    layers += [
        {"avg_pool": {"size": 2, "padding": "same"}},
        "flatten",
        {"dense": 9},
        "batch_norm",
        "leaky_relu",
    ]
    layers += ["tanh", {"dropout": 0.1}, "sigmoid", {"dense": 4}]
    for name, model in (("layers", {"layers": layers}), ("own", {"type": "every_op"})):
        if name == "own":
            sys.argv[1] = sys.argv[3]
        run = train(folder, name, model, pixels, y, epochs=5)
        (scores,) = exported(run).run(None, {"input": pixels[..., None].astype("float32") / 255})
        losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(len(y)), y]
        assert (
            abs(losses.mean() - json.loads((run / "summary.json").read_text())["metrics"]["loss"])
            < 1e-4
        ), name
        assert_close(predict(run, folder, input=pixels)[0], scores, 1e-4, name)


def recommender_exports(folder):
    rows = [(row % 20, row % 23, int(row % 3 == 0)) for row in range(400)]
    (folder / "log.csv").write_text(
        "user,item,label\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    )
    data = {"format": "csv", "train": "log.csv", "test": "log.csv", "cache": "cache"}
    tower = {"layers": [{"dense": 6}, "relu", {"dense": 4}]}
    models = {
        "click": {"width": 4, "features": ["user", "item"], **tower},
        "two_tower": {"width": 4, "user": tower, "item": tower},
    }
    for name, model in models.items():
        job = {
            "data": data,
            "model": {name: model},
            "train": {"epochs": 3, "batch_size": 50, "device": "cpu"},
        }
        (folder / "job.yaml").write_text(json.dumps(job))
        troupe("run", folder / "job.yaml", "--out", folder / name)
        session = exported(folder / name)
        inputs = {
            value.name: random.random((7, value.shape[1]), "float32")
            for value in session.get_inputs()
        }
        for ours, theirs in zip(
            predict(folder / name, folder, **inputs), session.run(None, inputs), strict=True
        ):
            assert_close(ours, theirs, 1e-4, name)

    troupe("export", folder / "click", "--embeddings", folder / "rows", "--format", "npy")
    tables = []
    for column, table in enumerate(("user", "item")):
        ids = (folder / f"rows/{table}.ids.txt").read_text().split()
        tables.append(
            np.load(folder / f"rows/{table}.npy")[[ids.index(str(row[column])) for row in rows]]
        )
    logits = predict(folder / "click/export.onnx", folder, features=np.hstack(tables))[0][:, 0]
    loss = np.mean(np.logaddexp(0, logits) - logits * np.array(rows)[:, 2])
    assert (
        abs(loss - json.loads((folder / "click/summary.json").read_text())["metrics"]["loss"])
        < 1e-4
    )


def bad_files(folder):
    make, floats = onnx.helper, onnx.TensorProto.FLOAT
    (folder / "in").mkdir()
    (folder / "secret").write_bytes(bytes(16))
    (folder / "in/link").symlink_to(folder / "secret")
    (folder / "in/short").write_bytes(bytes(8))
    np.save(folder / "x.npy", np.ones(4, "float32"))

    def refusal(nodes, tensors=(), cut=0):
        ends = [[make.make_tensor_value_info(name, floats, [4])] for name in "xy"]
        model = make.make_model(
            make.make_graph(nodes, "bad", *ends, tensors), opset_imports=[make.make_opsetid("", 17)]
        )
        data = model.SerializeToString()
        (folder / "in/bad.onnx").write_bytes(data[: len(data) - cut])
        return troupe(
            "predict",
            folder / "in/bad.onnx",
            "--input",
            folder / "x.npy",
            "--out",
            folder / "out",
            status=2,
        )

    def wholes(*numbers):
        return [onnx.numpy_helper.from_array(np.array(numbers), "w")]

    add = [make.make_node("Add", ["x", "w"], ["y"])]
    assert "cut off" in refusal(add, cut=20)
    assert "cycle" in refusal(
        [make.make_node("Relu", ["b"], ["y"]), make.make_node("Relu", ["y"], ["b"])]
    )
    assert "LSTM, TopK" in refusal(
        [make.make_node("TopK", ["x"], ["a"]), make.make_node("LSTM", ["a"], ["y"])]
    )
    assert "`colour`" in refusal([make.make_node("Relu", ["x"], ["y"], colour=1)])
    assert "limit" in refusal([make.make_node("Expand", ["x", "w"], ["y"])], wholes(1 << 40, 4))
    assert "limit" in refusal(
        [make.make_node("ConstantOfShape", ["w"], ["y"])], wholes(1 << 20, 1 << 20)
    )
    assert "too large" in refusal([make.make_node("Tile", ["x", "w"], ["y"])], wholes(1 << 60))
    assert "does not hold" in refusal(
        add, [onnx.TensorProto(name="w", data_type=floats, dims=[1 << 40])]
    )
    for location, message in (
        ("../secret", "outside"),
        (str(folder / "secret"), "outside"),
        ("link", "outside"),
        ("short", "does not hold"),
        ("none", "not a file"),
    ):
        tensor = onnx.TensorProto(
            name="w", data_type=floats, dims=[4], data_location=onnx.TensorProto.EXTERNAL
        )
        tensor.external_data.add(key="location", value=location)
        assert message in refusal(add, [tensor]), location
    assert "beyond fp32" in refusal(add, wholes(1e200))
    assert not (folder / "out").exists()


main(globals())
