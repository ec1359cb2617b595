"""Finding nvcc and choosing architectures, with scripts that stand in for other toolkits."""

import pytest

from opsmith.codegen.build import cuda_toolkit as toolkit
from opsmith.codegen.build.cuda_toolkit import ToolkitError, choose_architectures, find_toolkit


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("OPSMITH_CUDA_ARCHS", raising=False)


def fake_toolkit(home, version):
    """Answers as nvcc does, and has the layout of a system toolkit."""
    libraries = home / "targets" / "x86_64-linux" / "lib"
    libraries.mkdir(parents=True)
    (libraries / "libcudart_static.a").touch()
    nvcc = home / "bin" / "nvcc"
    nvcc.parent.mkdir()
    nvcc.write_text(f"""#!/bin/sh
case $1 in
  --version) echo "Cuda compilation tools, release {version[:4]}, V{version}";;
  --list-gpu-code) printf 'sm_%s\\n' 70 75 80 86 89 90;;
  --dryrun) echo '#$ LIBRARIES=  "-L{libraries}/stubs" "-L{libraries}"' >&2;;
esac
""")
    nvcc.chmod(0o755)
    return home


@pytest.fixture
def version_12(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(fake_toolkit(tmp_path / "a toolkit", "12.4.131")))
    return find_toolkit()


def test_the_wheels_bring_a_whole_toolkit():
    found = find_toolkit()
    assert (found.origin, found.version[0], found.architectures[0]) == ("NVIDIA's wheels", 13, 75)
    assert found.static_runtime.stat().st_size > 0


def test_cuda_home_comes_first(version_12):
    assert (version_12.origin, version_12.version) == ("CUDA_HOME", (12, 4, 131))
    assert version_12.architectures == (75, 80, 86, 89, 90)
    assert version_12.static_runtime.parent.parent.name == "x86_64-linux"


def test_the_path_comes_last(tmp_path, monkeypatch):
    monkeypatch.setattr(toolkit, "_wheel_folders", list)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(ToolkitError, match=r'not found; install it with `pip install "\.\['):
        find_toolkit()
    fake_toolkit(tmp_path, "13.0.88")
    assert find_toolkit().origin == "the PATH"


def test_a_wrong_cuda_home_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(ToolkitError, match="has no bin/nvcc"):
        find_toolkit()
    fake_toolkit(tmp_path, "11.8.89")
    with pytest.raises(ToolkitError, match=r"is CUDA 11\.8\.89; .* version 12 or 13"):
        find_toolkit()


@pytest.mark.parametrize("setting", ["80;90", "9.0 8.0", "sm_90,sm_80;80"])
def test_named_architectures_get_code_and_the_newest_gets_ptx(version_12, monkeypatch, setting):
    monkeypatch.setenv("OPSMITH_CUDA_ARCHS", setting)
    assert version_12.code_flags(choose_architectures(version_12)) == [
        "-gencode=arch=compute_80,code=sm_80",
        "-gencode=arch=compute_90,code=sm_90",
        "-gencode=arch=compute_90,code=compute_90",
    ]


@pytest.mark.parametrize("word", ["70", "120", "hopper", ";"])
def test_other_architectures_are_refused(version_12, monkeypatch, word):
    monkeypatch.setenv("OPSMITH_CUDA_ARCHS", word)
    with pytest.raises(ToolkitError, match=f"has '{word}'; expected 75, 80, 86, 89 or 90"):
        choose_architectures(version_12)


@pytest.mark.parametrize("gpus, expected", [([86, 86], [86]), ([61, 75], [75]), ([120], [90])])
def test_by_default_it_builds_for_the_gpus_found(version_12, monkeypatch, gpus, expected):
    monkeypatch.setattr(toolkit, "find_gpus", lambda: gpus)
    assert choose_architectures(version_12) == expected


@pytest.mark.parametrize("gpus, message", [([], "OPSMITH_CUDA_ARCHS"), ([70], "needs sm_75")])
def test_no_usable_gpu(version_12, monkeypatch, gpus, message):
    monkeypatch.setattr(toolkit, "find_gpus", lambda: gpus)
    with pytest.raises(ToolkitError, match=message):
        choose_architectures(version_12)
