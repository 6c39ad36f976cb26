"""TensorBoard reads our events, and `troupe check` reads those of PyTorch and TensorFlow."""

import json

from support import main, need, troupe, write_data

JOB = """
data: {dir: data}
model: {layers: [flatten, dense: 3]}
train: {epochs: 4, batch_size: 10, consistency: sync, device: cpu}
checkpoint: {every_seconds: end}
simulate: {step_ms: 100, faults: [{type: crash, at: 1.5, node: shard 0}]}
"""


def tensorboard_reads_ours(folder):
    np, events = need("numpy", "tensorboard.backend.event_processing.event_accumulator")
    random = np.random.default_rng(0)
    write_data(
        folder / "data",
        random.integers(0, 256, (100, 4, 4), "uint8"),
        random.integers(0, 3, 100, "uint8"),
    )
    (folder / "job.yaml").write_text(JOB)
    troupe("run", folder / "job.yaml", "--out", folder / "out", "--mode", "simulate")
    summary = json.loads((folder / "out/summary.json").read_text())
    assert summary["recoveries"] == 1
    read = events.EventAccumulator(str(folder / "out/tensorboard")).Reload()
    for metric in ("accuracy", "loss"):
        expected = [
            (10 * point["epoch"], np.float32(point["metrics"][metric]))
            for point in summary["evaluations"]
        ]
        assert [(event.step, event.value) for event in read.Scalars(metric)] == expected
    assert read.Scalars("train/loss")[-1].step == 40


def check(logs, checks, status):
    file = logs.parent / "checks.yaml"
    file.write_text(json.dumps({"checks": checks}))
    return troupe("check", logs, "--checks", file, status=status)


def exactly(value, aggregate="last"):
    return {"aggregate": aggregate, "target": f"{value}..{value}"}


def we_read_pytorch(folder):
    board = need("torch.utils.tensorboard")
    logs = folder / "logs"
    with board.SummaryWriter(str(logs)) as writer:
        for step, accuracy in enumerate([0.5, 0.7, 0.9]):
            writer.add_scalar("Accuracy/test", accuracy, step)
            writer.add_scalar("Accuracy/train", 1.0, step)
            writer.add_scalar("auc", accuracy / 2, step, new_style=True)
            writer.add_scalars("loss", {"val": step, "test": 2 * step}, step)
            for tag, value in (("train/loss", 9), ("f1", 1), ("valF1", 0.25)):
                writer.add_scalar(tag, value, step)
            writer.add_text("note", "text", step)
            writer.add_histogram_raw("weights", 0, 1, 2, 1, 1, [0.5, 1], [1, 1], step)
    check(logs, {"accuracy": exactly(0.9), "custom:auc": exactly(0.35, "median")}, 0)
    check(logs, {"Accuracy/train": exactly(1), "loss_test/loss": exactly(2, "mean")}, 0)
    check(logs, {"accuracy": {"target": "0.95"}}, 1)
    (folder / "all").mkdir()
    nested = logs.rename(folder / "all/train_batch_64")
    check(nested.parent, {"f1": exactly(0.25), "auc": exactly(0.45)}, 0)
    nested.rename(logs)
    check(logs, {"weights": {"target": "0.."}}, 1)
    assert "loss_test/loss or loss_val/loss" in check(logs, {"loss": exactly(2)}, 2)


def we_read_tensorflow(folder):
    np, tf = need("numpy", "tensorflow")
    model = tf.keras.Sequential([tf.keras.layers.Dense(2)])
    model.compile("sgd", tf.keras.losses.SparseCategoricalCrossentropy(True), metrics=["accuracy"])
    x, y = np.random.default_rng(0).random((40, 3)), np.arange(40) % 2
    board = tf.keras.callbacks.TensorBoard(str(folder / "logs"), histogram_freq=1)
    history = model.fit(x, y, validation_split=0.25, epochs=3, callbacks=[board], verbose=0).history
    checks = {
        "tensorflow:loss": exactly(str(np.float32(max(history["val_loss"]))), "max"),
        "tensorflow:accuracy": exactly(str(np.float32(history["val_accuracy"][-1]))),
    }
    assert "validation/epoch_loss, with 3 values" in check(folder / "logs", checks, 0)


main(globals())
