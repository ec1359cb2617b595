"""Builds the core, a library and replay.cpp with any toolchain, and replays calls on them."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opsmith.cache import GENERATOR, sources_digest
from opsmith.codegen.build.core import BUILT_INS, CPP_LIBRARY, Core
from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.library import STEM, Project, sources_project
from opsmith.codegen.build.ninja import Graph
from opsmith.codegen.build.reuse import render_reusing
from opsmith.codegen.build.toolchain import Toolchain

from .recording import Recorded
from .targets import Runner
from .wire import Answer, decode_answers, in_bits, in_leading_digits

SAMPLE = Path(__file__).with_name("sample.yaml")


class Crash(Exception):
    """The program ended before it had made every call."""


def build_library(
    toolchain: Toolchain, schema: Path, order: int, isas: Sequence[str], folder: Path
) -> Path:
    sources = render_reusing(schema, isas, folder, sources_digest(GENERATOR), order, forks=True)
    sources_project(sources, toolchain, isas, None, bundled=True).build(folder)
    return folder / toolchain.library_file(STEM)


def build_core(toolchain: Toolchain, folder: Path) -> Path:
    Project({}, Core(toolchain, folder).graph).build(folder)
    return folder / toolchain.library_file(CPP_LIBRARY)


def build_replay(toolchain: Toolchain, core: Path, folder: Path) -> Path:
    graph, name = Graph(), "replay.exe" if toolchain.system == "win32" else "replay"
    flags = [f"-I{RUNTIME / part}" for part in ("", "include", "cpp")]
    command = toolchain.compile_command(*flags, "-O1")
    sources = (Path(__file__).with_name("replay.cpp"), RUNTIME / "core" / "system.cpp")
    objects = [graph.compile("replay", command, str(path), f"{path.stem}.o") for path in sources]
    libraries = toolchain.core_libraries
    graph.link("link", [*toolchain.compiler, "-O2"], [*objects, str(core)], name, *libraries)
    Project({}, graph).build(folder)
    return folder / name


@dataclass(frozen=True)
class Program:
    replay: Path
    core: Path
    library: Path

    def answers(self, calls: Sequence[Recorded], runner: Runner, isa: str) -> list[Answer]:
        """With no `isa`, the core chooses. It raises Crash."""
        # It is deployed as docs/cpp.md says, in a folder whose name no legacy code page can spell.
        with tempfile.TemporaryDirectory(" é$核") as name:
            folder, built_ins = Path(name), BUILT_INS + self.library.suffix
            program = shutil.copy(self.replay, folder)
            shutil.copy(self.core, folder)
            shutil.copy(self.library, folder / built_ins)
            with (folder / "calls").open("wb") as file:
                file.writelines(call.request for call in calls)
            (folder / "answers").touch()
            settings = {"OPSMITH_CPU_ISA": isa, "OPSMITH_NUM_THREADS": "3", "LD_LIBRARY_PATH": "."}
            # A pipe would stay open for as long as Wine's server does.
            with (folder / "log").open("wb") as log:
                status = subprocess.call(
                    [*runner.command, program, built_ins],
                    cwd=folder,
                    env={**os.environ, **runner.environment, **settings},
                    stdout=log,
                    stderr=log,
                )
            if status:
                raise Crash(
                    f"it ended with status {status}: {(folder / 'log').read_text()[-1000:]}"
                )
            return [*decode_answers((folder / "answers").read_bytes())]


def differences(
    calls: Sequence[Recorded], answers: Sequence[Answer], on_same_isa: Sequence[Answer]
) -> list[str]:
    """A call has the recorded bits. One that reduces is close, and has its bits on that ISA."""
    found = []
    for call, answer, peer in zip(calls, answers, on_same_isa, strict=True):
        difference = answer.difference_from(peer if call.reduces else call.answer, in_bits)
        if call.reduces and call.is_tame:
            difference = difference or answer.difference_from(call.answer, in_leading_digits)
        if difference:
            found.append(f"{call.op} ({call.label}): {difference}")
    return found
