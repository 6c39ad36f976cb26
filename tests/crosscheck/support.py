"""What the cross-checks that run the troupe program share."""

import importlib
import os
import pathlib
import struct
import subprocess
import sys
import tempfile

SKIPPED = 77
os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", CUDA_VISIBLE_DEVICES="", ORT_DISABLE_TELEMETRY="1")
os.environ.update(AWS_EC2_METADATA_DISABLED="true")


def need(*names):
    """Imports these modules, or skips the test."""
    try:
        modules = [importlib.import_module(name) for name in names]
    except ImportError as error:
        print(f"skipped: {error}; see docs/extending.md")
        sys.exit(SKIPPED)
    return modules if len(modules) > 1 else modules[0]


def troupe(*words, status=0):
    """Runs the program named on our command line. Returns all that it printed."""
    done = subprocess.run(
        [sys.argv[1], *map(str, words)], capture_output=True, text=True, timeout=500
    )
    assert status in (done.returncode, None), (words, done.returncode, done.stdout + done.stderr)
    return done.stdout + done.stderr


def write_idx(path, array):
    code = {"uint8": 0x08, "int32": 0x0C, "float32": 0x0D}[array.dtype.name]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    path.write_bytes(header + array.astype(array.dtype.newbyteorder(">")).tobytes())


def write_data(folder, samples, labels):
    """The same samples as both splits of a data set."""
    folder.mkdir(parents=True)
    for split in ("train", "t10k"):
        write_idx(folder / f"{split}-images-idx3-ubyte", samples)
        write_idx(folder / f"{split}-labels-idx1-ubyte", labels)


def main(cases):
    """Runs the case named on our command line, in a scratch folder."""
    with tempfile.TemporaryDirectory() as folder:
        cases[sys.argv[2]](pathlib.Path(folder))
