"""`opsmith new`, and the packages that it makes. The tutorial's test builds one in isolation."""

import importlib.metadata
import json
import shutil
import sysconfig
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from setuptools.errors import SetupError

from opsmith.codegen.build.cuda_toolkit import ToolkitError
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.codegen.cli import main
from opsmith.codegen.wheels import backend
from opsmith.codegen.wheels.scaffold import direct_url
from opsmith.codegen.wheels.settings import read_settings
from support.installed import ROOT
from support.schemas import entry, write_schema

QUICK = ("--no-build-isolation", "--no-deps")
NO_COMPILER = {"CXX": "no-such-compiler"}
SCHEMA = (
    entry("cube(Tensor x) -> Tensor", "cubed(x)", "float64", helpers="maths/mine.py")
    + "- func: answer() -> Tensor\n  dtypes: int32\n  shape: (1,)\n  dispatch: {cpu: answer.cpp}\n"
)
SOURCES = {
    "maths/mine.py": "from .deeper import cubed",
    "maths/deeper.py": "def cubed(x):\n    return x * x * x",
    "answer.cpp": '#include "include/a.h"\n'
    "static void answer(opsmith::Context&, opsmith::Tensor<int32_t> out) { out[0] = kAnswer; }",
    "include/a.h": '#include "b.h"',
    "include/b.h": "constexpr int kAnswer = 42;",
}
DERIVATIVE = """
import numpy as np, opsmith, pickle, sys
import my_wheel

def derivative(f, order):
    once = lambda x: opsmith.vjp(f, x)[1](np.ones(1))[0]
    return derivative(once, order - 1) if order else f(np.array([2.0]))[0]
"""


@pytest.fixture(scope="module")
def wheel(installed, tmp_path_factory):
    """Built from an sdist, and installed. Its sources are then removed."""
    top = tmp_path_factory.mktemp("wheel")
    folder = top / "a folder/My-Wheel"
    installed.run("opsmith", "new", folder)
    write_schema(folder, SCHEMA)
    for name, text in SOURCES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    program = f"import opsmith.codegen.wheels.backend as b; b.build_sdist({str(top)!r})"
    installed.python(program, cwd=folder)
    shutil.rmtree(folder)
    installed.run("pip", "wheel", *QUICK, "--no-cache-dir", *top.glob("*.tar.gz"), cwd=top)
    (built,) = top.glob("*.whl")
    installed.run("pip", "install", "--no-deps", built, variables=NO_COMPILER)
    return built


def test_a_wheel_pins_no_python_and_no_framework(wheel, opsmith_wheel):
    platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
    assert wheel.name == f"my_wheel-0.1.0-py3-none-{platform}.whl"
    files = zipfile.Path(wheel)
    metadata = importlib.metadata.PathDistribution(files / "my_wheel-0.1.0.dist-info")
    (required,) = map(Requirement, metadata.requires)
    assert (required.name, required.url) == ("opsmith", opsmith_wheel.as_uri())
    assert "cube" in (files / "my_wheel/_ops/__init__.pyi").read_text()
    assert (files / "my_wheel/py.typed").exists()


def test_a_wheel_runs_to_second_order_on_every_isa_with_no_compiler(wheel, installed):
    program = f"""{DERIVATIVE}
print(*(derivative(my_wheel.cube, order) for order in range(3)), my_wheel.answer()[0])
assert pickle.loads(pickle.dumps(my_wheel.cube)) is my_wheel.cube
assert my_wheel._ops._library._name == "my_wheel"
assert not {{"opsmith.codegen", "jinja2", "yaml", "torch", "jax"}} & set(sys.modules)
"""
    isas = Toolchain.find().isas
    best = installed.python("import opsmith; print(opsmith.cpu_isa())").strip()
    for isa in isas[: isas.index(best) + 1]:
        variables = {**NO_COMPILER, "OPSMITH_CPU_ISA": isa}
        assert installed.python(program, variables=variables) == "8.0 12.0 12.0 42\n"


def test_a_wheel_builds_a_higher_order_from_the_text_that_it_holds(wheel, installed):
    assert installed.python(f"{DERIVATIVE}\nprint(derivative(my_wheel.cube, 3))") == "6.0\n"


def test_a_failed_build_says_why(installed, tmp_path):
    folder = tmp_path / "broken"
    installed.run("opsmith", "new", folder)
    said = installed.run("pip", "wheel", *QUICK, "--config-settings=cuda-archs=10", folder, code=1)
    assert "Opsmith cannot build the ops" in said
    assert "has '10'; expected 75" in said or "nvcc, which was not found" in said

    write_schema(folder, entry("f(Tensor x) -> Tensor", "sigmod(x)"))
    said = installed.run("pip", "install", *QUICK, "-e", folder, code=1)
    assert "native_functions.yaml:4:5: error: unknown name 'sigmod'" in said


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    """A new package, as the working folder."""
    assert main(["new", str(tmp_path / "mine"), "--cuda-archs", "80", "90", "--json"]) == 0
    monkeypatch.chdir(tmp_path / "mine")
    return json.loads(capsys.readouterr().out)


def test_a_new_package_names_the_checkout_that_made_it(project, tmp_path):
    declared = tomllib.loads((tmp_path / "mine/pyproject.toml").read_text())
    named = [f"opsmith @ {ROOT.resolve().as_uri()}"]
    assert declared["build-system"]["requires"] == declared["project"]["dependencies"] == named
    assert all((tmp_path / "mine" / name).exists() for name in project["files"])
    assert main(["check"]) == 0


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        ({"url": "file:///a%20b", "dir_info": {"editable": True}}, "file:///a%20b"),
        ({"url": "https://example.org/o.whl", "archive_info": {}}, "https://example.org/o.whl"),
        (
            {"url": "ssh://git@example.org/o", "vcs_info": {"vcs": "git", "commit_id": "ab12"}},
            "git+ssh://git@example.org/o@ab12",
        ),
        (
            {"url": "file:///o", "vcs_info": {"vcs": "git", "commit_id": "f"}, "subdirectory": "s"},
            "git+file://localhost/o@f#subdirectory=s",
        ),
    ],
)
def test_where_opsmith_came_from(origin, url):
    assert Requirement(f"opsmith @ {direct_url(origin)}").url == url


def test_an_opsmith_that_has_moved_gets_a_warning(tmp_path, capsys):
    assert main(["new", str(tmp_path / "a"), "--opsmith", (tmp_path / "gone.whl").as_uri()]) == 0
    assert "gone.whl, which is gone" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["2fast", "my ops", "ops-", "é", "class", "numpy", "json", "full"])
def test_a_name_that_will_not_do_is_refused(name, tmp_path, capsys):
    write_schema(tmp_path / "full", "Someone's work.")
    assert main(["new", str(tmp_path / name)]) == 2
    assert f"{name}'" in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*")] == ["full", "native_functions.yaml"]


def test_an_isolated_build_asks_for_nvcc_only_when_it_needs_it(project, monkeypatch):
    def lacking():
        raise ToolkitError

    declared = ["numpy>=2", 'cuda-toolkit[nvcc]==13.0.*; extra == "cuda"', 'jax; extra == "bench"']
    monkeypatch.setattr(importlib.metadata, "requires", lambda name: declared)
    monkeypatch.setattr(backend.build_meta, "get_requires_for_build_wheel", lambda config: [])
    monkeypatch.setattr(backend, "find_toolkit", lacking)
    monkeypatch.delenv("OPSMITH_CUDA_ARCHS", raising=False)
    assert backend.get_requires_for_build_wheel() == ["cuda-toolkit[nvcc]==13.0.*"]
    assert backend.get_requires_for_build_wheel({"cuda-archs": ""}) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cuda-archs", "cuda_archs", "did you mean 'cuda-archs'"),
        ("[80, 90]", '"80"', "must be a list"),
        ("cuda-archs = [80, 90]", "gradients = true", "an order from 0 to 3"),
        ("mine._ops", "../mine", "expected modules"),
    ],
)
def test_wrong_settings_are_explained(project, tmp_path, old, new, message):
    path = tmp_path / "mine/pyproject.toml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SetupError, match=message):
        read_settings()


def test_an_op_is_named_without_its_file(project, capsys):
    assert main(["test", "swigl"]) == 2
    assert "did you mean 'swiglu'?" in capsys.readouterr().err
    assert main(["bench", "other.yaml", "swiglu"]) == 2
    assert "there is no file 'other.yaml'" in capsys.readouterr().err
