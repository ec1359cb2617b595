"""`opsmith doctor`: what was found on this machine, and what to do about what was not."""

from __future__ import annotations

import ctypes
import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import opsmith
from opsmith.cache import cache_root

from ..build.cuda_toolkit import choose_architectures, find_gpus, find_toolkit, load_driver
from ..build.ninja import BuildError, find_ninja
from ..build.toolchain import Toolchain
from ..diagnostics import listing
from ..system import join_command
from .disassembly import find_tool

_OLDEST_TORCH = (2, 10)


class _Absent(Exception):
    """Says what is missing, and what to do about it."""


@dataclass(frozen=True)
class _Probe:
    subject: str
    find: Callable[[], str]
    # Whether building and calling an op on this machine needs it.
    needed: bool = True


@dataclass(frozen=True)
class Finding:
    subject: str
    found: bool
    needed: bool
    # What was found, or what to do about it.
    text: str


def examine() -> Iterator[Finding]:
    for probe in _probes():
        try:
            found, text = True, probe.find()
        except (_Absent, BuildError, ImportError, OSError, ValueError) as error:
            found, text = False, str(error)
        yield Finding(probe.subject, found, probe.needed, text)


def _probes() -> list[_Probe]:
    # The GPU's tools matter only to someone who has one, or who builds for one.
    for_gpu = bool(os.environ.get("OPSMITH_CUDA_ARCHS", "").strip()) or _has_gpu()
    return [
        _Probe("Python", lambda: f"{platform.python_version()} on {platform.machine()}"),
        _Probe("C++ compiler", _compiler),
        _Probe("ninja", lambda: f"{_version(find_ninja())}, at {find_ninja()}"),
        _Probe("instruction set", lambda: opsmith.cpu_isa() + _chosen_by("OPSMITH_CPU_ISA")),
        _Probe(
            "threads", lambda: f"{opsmith.get_num_threads()}{_chosen_by('OPSMITH_NUM_THREADS')}"
        ),
        _Probe("cache", _cache),
        _Probe("CUDA toolkit", _toolkit, for_gpu),
        _Probe(
            "disassembler", lambda: listing(map(find_tool, ("cuobjdump", "nvdisasm")), "and"), False
        ),
        _Probe("NVIDIA driver", _driver, _has_gpu()),
        _Probe("GPUs", _gpus, False),
        _Probe("architectures", _architectures, for_gpu),
        _Probe("NumPy", partial(_package, "numpy", "every install needs it")),
        _Probe("PyTorch", _torch, False),
        _Probe("CuPy", partial(_package, "cupy", "only CuPy's arrays need it"), False),
        _Probe("ml_dtypes", partial(_package, "ml_dtypes", "NumPy needs it for bfloat16"), False),
    ]


def _chosen_by(variable: str) -> str:
    return f", from {variable}" if os.environ.get(variable) else ""


def _version(*program: str) -> str:
    finished = subprocess.run([*program, "--version"], capture_output=True, text=True, check=False)
    return finished.stdout.partition("\n")[0]


def _compiler() -> str:
    toolchain = Toolchain.find()
    command = toolchain.compile_command("-fsyntax-only", "-xc++", "-")
    trial = subprocess.run(
        command, input="#include <utility>\n", capture_output=True, text=True, check=False
    )
    if trial.returncode:
        reason = trial.stderr.partition("\n")[0]
        raise _Absent(f"it cannot compile C++17 ({reason}); check CXX and CXXFLAGS")
    return f"{join_command(toolchain.compiler)}: {_version(*toolchain.compiler)}"


def _cache() -> str:
    try:
        with tempfile.TemporaryFile(dir=cache_root()):
            return f"{cache_root()}{_chosen_by('OPSMITH_CACHE_DIR')}"
    except OSError as error:
        raise _Absent(f"{error}; name a writable folder in OPSMITH_CACHE_DIR") from None


def _toolkit() -> str:
    toolkit = find_toolkit()
    return f"{'.'.join(map(str, toolkit.version))}, from {toolkit.origin}: {toolkit.nvcc}"


def _driver() -> str:
    version = ctypes.c_int()
    try:
        load_driver().cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        raise _Absent(
            "not found; running on a GPU needs it, and building for one does not"
        ) from None
    major, minor = version.value // 1000, version.value % 1000 // 10
    with suppress(BuildError):
        if (wanted := find_toolkit().version[0]) > major:
            raise _Absent(
                f"it runs CUDA up to {major}.{minor}, and the toolkit is {wanted}; update the "
                f"driver, or set CUDA_HOME to a toolkit of version {major}"
            )
    return f"runs CUDA up to {major}.{minor}"


def _has_gpu() -> bool:
    try:
        return bool(find_gpus())
    except BuildError:
        return False


def _gpus() -> str:
    if gpus := find_gpus():
        return ", ".join(f"sm_{number}" for number in gpus)
    raise _Absent("none is visible; if there is one, check nvidia-smi and CUDA_VISIBLE_DEVICES")


def _architectures() -> str:
    chosen = ", ".join(f"sm_{number}" for number in choose_architectures(find_toolkit()))
    return chosen + _chosen_by("OPSMITH_CUDA_ARCHS")


def _package(module: str, purpose: str) -> str:
    """Its version, with no import, since that can take seconds."""
    if not importlib.util.find_spec(module):
        raise _Absent(f"not installed; {purpose}")
    # CuPy's distributions are named for their version of CUDA.
    for distribution in importlib.metadata.distributions():
        if re.fullmatch(rf"{module}(_cuda\w+)?", (distribution.name or "").replace("-", "_")):
            return distribution.version
    return "of an unknown version"


def _torch() -> str:
    version = _package("torch", "only tensors need it")
    numbers = tuple(map(int, re.findall(r"\d+", version)))
    if numbers and numbers < _OLDEST_TORCH:
        raise _Absent(f"{version} is too old; install {'.'.join(map(str, _OLDEST_TORCH))} or later")
    return version
