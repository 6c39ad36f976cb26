"""What the ONNX cross-checks share."""

import json
import shutil

from support import need, troupe

np, onnx, runtime = need("numpy", "onnx", "onnxruntime")
runtime.disable_telemetry_events()


def assert_close(actual, expected, tolerance, what):
    error = np.linalg.norm(actual - expected) / (np.linalg.norm(expected) + 1e-4)
    assert actual.shape == expected.shape and error < tolerance, (what, error)


def predict(model, directory, **inputs):
    arguments = []
    for name, array in inputs.items():
        np.save(directory / f"{name}.npy", array)
        arguments += ["--input", f"{name}={directory}/{name}.npy"]
    shutil.rmtree(directory / "predicted", ignore_errors=True)
    output = troupe("predict", model, *arguments, "--out", directory / "predicted")
    return [
        np.load(directory / f"predicted/output_{index}.npy")
        for index in range(output.count("output_"))
    ]


def exported(run):
    """The run's model, checked, and a session of ONNX Runtime for it."""
    troupe("export", run, "--onnx", run / "export.onnx")
    onnx.checker.check_model(str(run / "export.onnx"), full_check=True)
    return runtime.InferenceSession(str(run / "export.onnx"), providers=["CPUExecutionProvider"])


def train(directory, name, model, x, y, status=0, **settings):
    """Returns the run's directory, or the output if `status` is that of a failure."""
    np.save(directory / "x.npy", x)
    np.save(directory / "y.npy", y)
    files = {
        f"{split}_{kind}": f"{file}.npy"
        for split in ("train", "test")
        for kind, file in (("images", "x"), ("labels", "y"))
    }
    job = {
        "cluster": {"workers": 1, "shards": 2},
        "data": {"format": "npy", "shuffle": False, **files},
        "model": model,
        "train": {"batch_size": len(x), "precision": "fp32", "device": "cpu", **settings},
    }
    (directory / "job.yaml").write_text(json.dumps(job))
    output = troupe("run", directory / "job.yaml", "--out", directory / name, status=status)
    return output if status else directory / name


def initializers(file):
    return {
        tensor.name: onnx.numpy_helper.to_array(tensor)
        for tensor in onnx.load(str(file)).graph.initializer
    }
