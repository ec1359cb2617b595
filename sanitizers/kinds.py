"""What it takes to build for each sanitizer, and to run Python under it."""

import os
import subprocess
from dataclasses import dataclass

from opsmith.codegen.build.toolchain import Toolchain


@dataclass(frozen=True)
class Sanitizer:
    checks: str
    # GCC's library, which must be loaded before any other.
    runtime: str
    options: dict[str, str]

    def build_settings(self) -> dict[str, str]:
        flags = f"-fsanitize={self.checks} -fno-sanitize-recover=all"
        return {"CXXFLAGS": f"{flags} -O1 -g1", "LDFLAGS": flags}

    def settings(self) -> dict[str, str]:
        """For a Python process that builds and runs sanitized code."""
        return self.build_settings() | self.options | {"LD_PRELOAD": self.preloaded()}

    def preloaded(self) -> str:
        """Exceptions are intercepted only if the C++ library is loaded with the sanitizer's."""
        return " ".join(map(_compilers_library, (self.runtime, "libstdc++.so")))


def _compilers_library(name: str) -> str:
    command = [*Toolchain.find().compiler, f"-print-file-name={name}"]
    return os.fsdecode(subprocess.check_output(command)).strip()


SANITIZERS = {
    "address": Sanitizer(
        "address,undefined,float-cast-overflow",
        "libasan.so",
        # Python leaves much allocated at exit, so leaks have a test of their own.
        {
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
            "UBSAN_OPTIONS": "print_stacktrace=1",
        },
    ),
    "thread": Sanitizer(
        "thread",
        "libtsan.so",
        # Libraries that were not built for it, such as PyTorch's, would give false alarms.
        {
            "TSAN_OPTIONS": "halt_on_error=1:allocator_may_return_null=1:die_after_fork=0"
            ":ignore_noninstrumented_modules=1"
        },
    ),
}
