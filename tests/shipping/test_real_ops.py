"""Three ops of public projects, from `opsmith new` to a wheel that runs under torch.compile."""

import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def test_a_wheel_of_real_ops_matches_pytorch(installed, tmp_path):
    pytest.importorskip("torch")
    folder = tmp_path / "real_ops"
    installed.run("opsmith", "new", folder)
    shutil.copy(HERE / "real_ops.yaml", folder / "native_functions.yaml")
    settings = folder / "pyproject.toml"
    first_order = settings.read_text().replace("[tool.opsmith]", "[tool.opsmith]\ngradients = 1")
    settings.write_text(first_order)
    installed.run("pip", "wheel", "--no-build-isolation", "--no-deps", folder, cwd=tmp_path)
    installed.run("pip", "install", "--no-deps", *tmp_path.glob("*.whl"))

    caller = ("python", "-I", HERE / "real_ops_caller.py", "aot_eager")
    matched = installed.run(*caller, variables={"CXX": "no-such-compiler"})
    assert {*matched.split()} == {"causal_conv1d", "sigmoid_focal_loss", "deformable_attention"}
