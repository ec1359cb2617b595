"""Builds the host executor, and CUDA modules that run on it. It is for tests."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from pathlib import Path

from ..build.cuda_compiler import CudaCompiler
from ..build.folder import RUNTIME, runtime_files
from ..build.library import Project
from ..build.ninja import Graph
from ..build.toolchain import Toolchain
from .modules import link_and_load


class HostExecutor:
    """With `sanitize`, the process must have AddressSanitizer's runtime loaded first."""

    def __init__(self, sanitize: bool = False) -> None:
        toolchain = Toolchain.find()
        sanitizer = ("-fsanitize=address",) if sanitize else ()
        command = toolchain.compile_command(f"-I{RUNTIME / 'cuda' / 'host'}", "-pthread")
        base = CudaCompiler("host" + "-asan" * sanitize, toolchain, (*command,), ("-pthread",))

        project = Project(runtime_files("cuda/host", "*.cpp", "executor"), Graph())
        objects = [base.compile(project.graph, name) for name in project.files]
        self.library = link_and_load(base, project, objects, "executor")

        # Test arrays are small, so unoptimised kernels are done sooner than optimised ones.
        flags = ("-O0", "-fno-strict-aliasing", "-Wno-unknown-pragmas", *sanitizer, "-xc++")
        self.compiler = replace(base, command=(*command, *flags), libraries=(self.library._name,))

    def load_file(self, source: Path) -> ctypes.CDLL:
        """Builds a hand-written `.cu` file."""
        project = Project({source.name: source.read_text("utf-8")}, Graph())
        objects = [self.compiler.compile(project.graph, source.name)]
        return link_and_load(self.compiler, project, objects, source.name)
