"""Runs ONNX's own test cases through `troupe predict`.

usage: onnx_cases.py TROUPE conformance|write_table
"""

import collections
import re
import subprocess
import sys
from pathlib import Path

from support import SKIPPED, main, need, troupe

np, onnx = need("numpy", "onnx")
CASES = Path("/usr/share/libonnx-testdata/data")
TABLE = Path(__file__).parents[2] / "docs/onnx-operators.md"
if not CASES.exists():
    print("skipped: Debian's libonnx-testdata is not installed")
    sys.exit(SKIPPED)


def tensors(case, kind):
    files = sorted(
        case.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda file: (len(file.name), file)
    )
    return [onnx.numpy_helper.to_array(onnx.load_tensor(str(file))) for file in files]


def passes(case, model, folder):
    """False if the case is refused cleanly. A wrong answer or a crash is an error."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    for earlier_output in folder.glob("output_*.npy"):
        earlier_output.unlink()
    words = [sys.argv[1], "predict", case / "model.onnx", "--out", folder]
    if all(value.type.HasField("tensor_type") for value in inputs):
        for index, (value, array) in enumerate(zip(inputs, tensors(case, "input"), strict=True)):
            np.save(folder / f"{index}.npy", array)
            words += ["--input", f"{value.name}={folder}/{index}.npy"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    if done.returncode == 2 and done.stderr.startswith("error: "):
        print(case.name, done.stderr.strip().replace(str(case), ""))
        return False
    assert done.returncode == 0, (done.returncode, done.stderr)
    for index, expected in enumerate(tensors(case, "output")):
        actual = np.load(folder / f"output_{index}.npy")
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
            actual.dtype,
            actual.shape,
        )
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7)
    return True


def results(suite, folder):
    """Each case's operators, and whether it passes."""
    found, errors = [], []
    for case in sorted((CASES / suite).iterdir()):
        model = onnx.load(str(case / "model.onnx"))
        try:
            found.append(({node.op_type for node in model.graph.node}, passes(case, model, folder)))
        except AssertionError as error:
            errors.append(f"WRONG {case.name}: {' '.join(str(error).split())[:400]}")
    assert not errors, "\n".join(errors)
    return found


def supported(folder):
    """Found by giving the program every operator at once."""
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    names |= {"Attention", "RMSNormalization", "Swish"}
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(name, [], []) for name in names], "all", [], []
    )
    onnx.save(onnx.helper.make_model(graph), str(folder / "all.onnx"))
    said = troupe("predict", folder / "all.onnx", "--out", folder, status=2)
    return sorted(names - set(re.findall(r"\w+", said.split("not supported:")[1])))


def table(folder):
    found = results("node", folder)
    passed = sum(did_pass for _, did_pass in found)
    assert passed >= 520
    counts = collections.Counter((*names, did_pass) for names, did_pass in found if len(names) == 1)
    cells = [
        f"{name} | {counts[name, True]} of {total}"
        if (total := counts[name, True] + counts[name, False])
        else f"{name} |"
        for name in supported(folder)
    ]
    height = -(-len(cells) // 3)
    rows = ["| " + " | ".join([*cells[row::height], "|"][:3]) + " |" for row in range(height)]
    return "\n".join(
        [
            "# ONNX operators\n",
            f"`troupe predict` passes {passed} of the {len(found)} node cases of ONNX 1.12, at the",
            "suite's own tolerance. It refuses all the others with exit status 2. The counts are",
            "of the cases that use that operator alone. This command writes the page:\n",
            "    tests/crosscheck/python tests/crosscheck/onnx_cases.py \\",
            "      build/bin/troupe write_table\n",
            "| operator | cases " * 3 + "|",
            "|---" * 6 + "|",
            *rows,
            "",
        ]
    )


def write_table(folder):
    TABLE.write_text(table(folder))


def conformance(folder):
    assert table(folder) == TABLE.read_text(), "the table in the docs is out of date"
    for suite in ("pytorch-converted", "pytorch-operator", "simple"):
        assert any(did_pass for _, did_pass in results(suite, folder))


main(globals())
