"""Checks what the generator makes of the cases that it accepts."""

from __future__ import annotations

import re
import subprocess
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.codegen.emit.description import describe
from opsmith.codegen.emit.library import render_library
from opsmith.codegen.ir.op import Op
from opsmith.codegen.stubs import render_stub
from opsmith.rules.description import read_description

# A compiler's memory grows with each.
_FILES_IN_A_BATCH = 40
_FLAGS = {
    "ops": [],
    "cpu": [],
    "cuda": [f"-I{RUNTIME / 'cuda' / 'host'}", "-Wno-unknown-pragmas"],
}


class Sources:
    """The C++ and CUDA of many cases, which are compiled together."""

    def __init__(self) -> None:
        # By folder, and then by text: the first case that gave it, and its op's slug.
        self._texts: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)

    def __len__(self) -> int:
        return sum(map(len, self._texts.values()))

    def add(self, case: str, ops: Sequence[Op]) -> None:
        """Raises if their Python does not load."""
        with warnings.catch_warnings(action="error"):
            own = [op for op in ops if not op.entry.signature.name.startswith("_")]
            compile(render_stub(own), "<the stub>", "exec")
            for op in ops:
                read_description(describe(op), op.entry.signature.full_name)
        for sources in render_library(ops, ()).ops:
            for path, text in sources.files().items():
                folder = path.partition("/")[0]
                # Whether a hand-written kernel fits its signature is for its author.
                if folder == "ops" or not sources.op.entry.sources:
                    self._texts[folder].setdefault(text, (case, sources.slug))

    def complaints(self, folder: Path, isa: str) -> dict[str, str]:
        """What the compiler says, by case."""
        toolchain, found = Toolchain.find(), dict[str, str]()
        for kind, texts in self._texts.items():
            files = [(text, *origin) for text, origin in texts.items()]
            flags = ["-fsyntax-only", f"-I{RUNTIME / 'include'}", *_FLAGS[kind]]
            command = toolchain.compile_command(*flags, isa=isa if kind == "cpu" else "baseline")
            for start in range(0, len(files), _FILES_IN_A_BATCH):
                batch = files[start : start + _FILES_IN_A_BATCH]
                found |= _compiled(command, batch, folder / f"{kind}.cpp")
        return found


def _compiled(
    command: Sequence[str], files: Sequence[tuple[str, str, str]], path: Path
) -> dict[str, str]:
    parts = []
    for number, (text, case, slug) in enumerate(files):
        # Many cases have ops of one name.
        renamed = re.sub(rf"\b(of|cuda)_{slug}\b", rf"\g<0>_case{number}", text)
        parts.append(f'#line 1 "case {case}"\n{renamed}')
    path.write_text("\n".join(parts), encoding="utf-8")
    run = subprocess.run([*command, path], capture_output=True, errors="replace", check=False)
    if not (run.returncode or run.stderr):
        return {}
    lines: dict[str, str] = defaultdict(str)
    case = "unknown"
    for line in run.stderr.splitlines(keepends=True):
        if place := re.match(r"case ([^:]+):", line):
            case = place[1]
        lines[case] += line
    return lines
