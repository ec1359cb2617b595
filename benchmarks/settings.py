"""What a run measures, and how a process is held to its threads and instruction set."""

import multiprocessing
import os
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# How each library is held to an instruction set. SciPy's functions are scalar, and the kernels that
# XLA takes from outside libraries cannot be held.
ISA_VARIABLES = {
    "avx2": {
        "OPSMITH_CPU_ISA": "avx2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "TORCHINDUCTOR_CPP_MARCH": "x86-64-v3",
        "NUMBA_CPU_NAME": "x86-64-v3",
        "NUMBA_CPU_FEATURES": "",
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        # NumPy 2.4 renamed its targets, and ignores the names that it does not know.
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F AVX512CD AVX512_KNL AVX512_KNM AVX512_SKX "
        "AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR",
    }
}


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    seed: int = 0
    isa: str | None = None
    # Multiplies every size, and the time spent on each case.
    scale: float = 1.0
    # A regular expression that picks cases by their labels.
    only: str = ""
    # Its ops stand in for the built-in functions of the same names.
    schema: Path | None = None

    def scaled(self, count: float) -> int:
        return max(round(count * self.scale), 8)

    def wants(self, label: str) -> bool:
        return re.search(self.only, label) is not None

    def confine_process(self) -> None:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-self.threads :])
        pools = [f"{name}_NUM_THREADS" for name in ("OPSMITH", "OMP", "MKL", "NUMBA")]
        os.environ.update(dict.fromkeys([*pools, "PJRT_NPROC"], str(self.threads)))
        # No case uses BLAS, whose threads would only spin.
        os.environ.update(OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")
        if self.isa:
            os.environ.update(ISA_VARIABLES[self.isa])


def run_confined(settings: Settings, function: str, *arguments: object) -> Any:
    """Calls one of this package's functions with the settings, in a process held to them."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        return worker.submit(_call_confined, settings, function, *arguments).result()


def _call_confined(settings: Settings, function: str, *arguments: object) -> Any:
    # The function is imported only now, since the array libraries size their pools as they load.
    settings.confine_process()
    return pkgutil.resolve_name(f"{__package__}.{function}")(settings, *arguments)
