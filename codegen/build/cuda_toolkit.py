"""Finds nvcc, and decides which GPU architectures it builds for."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..diagnostics import listing
from .ninja import BuildError

OLDEST_ARCHITECTURE = 75
_VERSIONS = (12, 13)
_INSTALL = (
    'install it with `pip install ".[cuda]"` in a clone of Opsmith, '
    f"or set CUDA_HOME to a toolkit of version {listing(_VERSIONS)}"
)
# CUdevice_attribute: the two halves of a compute capability.
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


class ToolkitError(BuildError):
    """The CUDA toolkit is missing, or cannot build what was asked for."""


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    origin: str
    version: tuple[int, ...]
    architectures: tuple[int, ...]
    static_runtime: Path

    def code_flags(self, architectures: Sequence[int]) -> list[str]:
        """Machine code for each architecture, and PTX from which later GPUs make their own."""
        flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]
        newest = max(architectures)
        return [*flags, f"-gencode=arch=compute_{newest},code=compute_{newest}"]


def find_toolkit() -> Toolkit:
    """The toolkit in CUDA_HOME if that is set, else in NVIDIA's wheels, else on the PATH."""
    if home := os.environ.get("CUDA_HOME"):
        if not (nvcc := shutil.which("nvcc", path=Path(home) / "bin")):
            raise ToolkitError(
                f"CUDA_HOME is {home}, which has no bin/nvcc; correct it or unset it"
            )
        return _inspect(nvcc, "CUDA_HOME")
    for folder in _wheel_folders():
        if nvcc := shutil.which("nvcc", path=folder):
            return _inspect(nvcc, "NVIDIA's wheels")
    if nvcc := shutil.which("nvcc"):
        return _inspect(nvcc, "the PATH")
    raise ToolkitError(f"GPU kernels are built with nvcc, which was not found; {_INSTALL}")


def _wheel_folders() -> Iterator[Path]:
    # The wheels have held nvcc itself since version 13.
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        yield Path(folder) / "cu13" / "bin"


def _ask(nvcc: str, *arguments: str) -> str:
    try:
        result = subprocess.run([nvcc, *arguments], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ToolkitError(f"{nvcc} does not run ({error}); {_INSTALL}") from None
    return result.stdout + result.stderr


@functools.cache
def _inspect(nvcc: str, origin: str) -> Toolkit:
    found = re.search(r"\bV(\d+)\.(\d+)\.(\d+)", _ask(nvcc, "--version"))
    version = tuple(map(int, found.groups())) if found else (0,)
    if version[0] not in _VERSIONS:
        described = f"CUDA {'.'.join(map(str, version))}" if found else "of an unknown version"
        raise ToolkitError(f"{nvcc}, from {origin}, is {described}; {_INSTALL}")
    codes = {int(code) for code in re.findall(r"sm_(\d+)", _ask(nvcc, "--list-gpu-code"))}
    architectures = tuple(sorted(code for code in codes if code >= OLDEST_ARCHITECTURE))
    return Toolkit(Path(nvcc), origin, version, architectures, _static_runtime(nvcc))


def _static_runtime(nvcc: str) -> Path:
    # nvcc knows its own folders, even behind a wrapper script or in a distribution's layout. The
    # wheels keep their libraries in lib, where it does not look.
    settings = _ask(nvcc, "--dryrun", "-x", "cu", "-c", os.devnull)
    tops = re.findall(r"^#\$ TOP=(.*)$", settings, re.MULTILINE)
    searched = [a or b for a, b in re.findall(r'"-L([^"]+)"|(?<!")-L(\S+)', settings)]
    for folder in [*map(Path, searched), *(Path(top) / "lib" for top in tops)]:
        if (archive := folder / "libcudart_static.a").is_file():
            return archive.resolve()
    raise ToolkitError(f"the toolkit of {nvcc} has no libcudart_static.a; {_INSTALL}")


def choose_architectures(toolkit: Toolkit) -> list[int]:
    """Those in OPSMITH_CUDA_ARCHS, or else those of this machine's GPUs."""
    if setting := os.environ.get("OPSMITH_CUDA_ARCHS", "").strip():
        words = re.findall(r"[^;,\s]+", setting) or [setting]
        return sorted({_parse_architecture(word, toolkit) for word in words})
    if not (gpus := find_gpus()):
        raise ToolkitError(
            "no NVIDIA GPU was found to build for; name the architectures in OPSMITH_CUDA_ARCHS, "
            'such as "80;90"'
        )
    if max(gpus) < OLDEST_ARCHITECTURE:
        raise ToolkitError(
            f"this GPU is sm_{max(gpus)}, and Opsmith needs sm_{OLDEST_ARCHITECTURE} or later"
        )
    # A GPU that the toolkit does not know runs the code or the PTX of the last before it.
    usable = (gpu for gpu in gpus if gpu >= OLDEST_ARCHITECTURE)
    return sorted({max(known for known in toolkit.architectures if known <= gpu) for gpu in usable})


def _parse_architecture(word: str, toolkit: Toolkit) -> int:
    found = re.fullmatch(r"(?:sm_)?(\d+)\.?(\d)", word)
    if not found or (number := int(found[1] + found[2])) not in toolkit.architectures:
        raise ToolkitError(
            f"OPSMITH_CUDA_ARCHS has '{word}'; expected {listing(toolkit.architectures)}"
        )
    return number


def load_driver() -> ctypes.CDLL:
    """Raises OSError where there is none."""
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def find_gpus() -> list[int]:
    """The architecture of each visible GPU, such as 90. It creates no context on any."""
    try:
        driver = load_driver()
    except OSError:
        return []

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        if status := driver[function](ctypes.byref(answer), *arguments):
            raise ToolkitError(f"the NVIDIA driver's {function} failed with status {status}")
        return answer.value

    if driver.cuInit(0) != 0:
        return []
    devices = [ask("cuDeviceGet", number) for number in range(ask("cuDeviceGetCount"))]
    return [
        10 * ask("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
        + ask("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
        for device in devices
    ]
