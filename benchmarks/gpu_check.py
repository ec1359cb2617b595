"""`make gpu-check`: builds a checkout, tests it on the GPU and benchmarks it there.

It installs nothing and needs no network: it uses this Python's packages and the nvcc that it finds.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "gpu-check"

_PACKAGES = (
    *("setuptools", "jinja2", "yaml", "numpy", "pytest"),
    *("torch", "cupy", "jax", "scipy", "mpmath", "ml_dtypes"),
)
_TOTAL_SECONDS = 480
_TEST_SECONDS = 300
# For the benchmark's imports, its last case and its report.
_SPARE_SECONDS = 50


def gpu_architectures() -> list[str]:
    """Such as "9.0". Opsmith cannot be asked, since it is not built yet."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        return sorted(set(subprocess.check_output(query, text=True).split()))
    except (OSError, subprocess.CalledProcessError):
        return []


def missing_requirement() -> str | None:
    """The build reports a missing compiler, nvcc or ninja itself."""
    if not gpu_architectures():
        return "there is no NVIDIA GPU here, or nvidia-smi cannot reach it"
    if absent := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        return f"{sys.executable} cannot import {', '.join(absent)}; name another in PYTHON="
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return f"{sys.executable} has no Python.h; install its development headers"
    if not python({}, "-c", "import torch; raise SystemExit(not torch.cuda.is_available())"):
        return "PyTorch cannot reach the GPU; it needs a build for CUDA that suits the driver"
    return None


def python(variables: Mapping[str, str], *arguments: str, seconds: float | None = None) -> bool:
    """Runs this Python at the top of the checkout, with the package that `build` makes."""
    path = os.pathsep.join(filter(None, [str(FOLDER / "site"), os.environ.get("PYTHONPATH")]))
    shared = {"PYTHONPATH": path, "OPSMITH_CACHE_DIR": str(FOLDER / "cache")}
    environment = {**os.environ, **shared, **variables}
    try:
        command = [sys.executable, *arguments]
        return not subprocess.call(command, cwd=ROOT, env=environment, timeout=seconds)
    except subprocess.TimeoutExpired:
        print(f"gpu-check: stopped after {seconds:.0f} s", file=sys.stderr)
        return False


def build(variables: Mapping[str, str]) -> bool:
    """Lays the package out as a wheel would, with the GPU kernels in it."""
    shutil.rmtree(FOLDER / "site", ignore_errors=True)
    return python(variables, "setup.py", "-q", "build", f"--build-lib={FOLDER / 'site'}")


def main() -> int:
    start = time.monotonic()

    def announce(step: str) -> None:
        print(f"\n# {step} (at {time.monotonic() - start:.0f} s)\n", flush=True)

    if reason := missing_requirement():
        print(f"gpu-check: {reason}.", file=sys.stderr)
        return 1
    chosen = os.environ.get("OPSMITH_CUDA_ARCHS") or ";".join(gpu_architectures())
    for_gpus = {"OPSMITH_CUDA_ARCHS": chosen}
    announce("Building")
    if not build(for_gpus):
        print("gpu-check: the build failed.", file=sys.stderr)
        return 1
    python(for_gpus, "-m", "opsmith.codegen", "doctor")

    announce("Testing on the GPU")
    pytest = ("-m", "pytest", "-q", "--tb=short", "--maxfail=20", "-m", "gpu", "tests/cuda")
    # With no architectures named, the tests' own ops are built on first use, and share services.
    passed = python({}, *pytest, seconds=_TEST_SECONDS)

    # Even after a failure, since each case checks its own result.
    announce("Benchmarking")
    left = max(_TOTAL_SECONDS - _SPARE_SECONDS - (time.monotonic() - start), _SPARE_SECONDS)
    measured = python({}, "-m", "benchmarks.gpu", f"--seconds={left:.0f}")

    announce(
        f"The tests {'passed' if passed else 'FAILED'}, and "
        f"the benchmark {'ran' if measured else 'FAILED'}"
    )
    return 0 if passed and measured else 1


if __name__ == "__main__":
    sys.exit(main())
