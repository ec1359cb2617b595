"""A library for C++ programs to link to, with its header, and a depfile for their build system."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from opsmith.snapshot import Snapshot

from ..emit.templates import render
from ..ir.op import Op
from ..language.library import compile_schema, ops_by_name
from ..schema.model import Entry
from .folder import locked, replace_file
from .library import STEM, library_project
from .toolchain import Toolchain

# C++'s keywords, and the macros that an op might be named as.
_RESERVED = re.compile(
    "align(as|of)|(and|not|or|xor)(_eq)?|asm|auto|bit(and|or)|bool|break|case|catch|char(8|16|32)_t"
    "|char|class|compl|concept|const(eval|expr|init)?|(const|dynamic|reinterpret|static)_cast"
    "|continue|co_(await|return|yield)|decltype|default|delete|do|double|else|enum|explicit|export"
    "|extern|false|float|for|friend|goto|if|inline|int|long|mutable|namespace|new|noexcept|nullptr"
    "|operator|private|protected|public|register|requires|return|short|signed|sizeof|static"
    "|static_assert|struct|switch|template|this|thread_local|throw|true|try|type(def|id|name|of)"
    "|union|unsigned|using|virtual|void|volatile|wchar_t|while"
    "|assert|defined|errno|linux|unix|std(in|out|err)?|NULL|EOF|NAN|INFINITY"
)


def build_for_cpp(snapshot: Snapshot, name: str, folder: Path, show_progress: bool) -> Path:
    with snapshot.in_use() as schema:
        ops = compile_schema(schema)
    # Each library has an entry point of its own, so that a program can link to several.
    entry_point, toolchain = f"opsmith_get_library_{name}", Toolchain.find()
    flags = (*toolchain.user_flags, f"-Dopsmith_get_library={entry_point}")
    project = library_project(ops, replace(toolchain, user_flags=flags), toolchain.isas)
    project.files[f"{name}.h"] = _header(name, entry_point, ops)
    binary = folder / toolchain.library_file(f"lib{name}")
    with locked(folder):
        headers = project.build(folder, show_progress)
        replace_file(binary, (folder / toolchain.library_file(STEM)).read_bytes())
        binary.touch()  # Make runs a rule again for as long as its target is older than an input.
        replace_file(folder / f"{name}.d", _depfile(binary, [*snapshot.files(), *headers]))
    return binary


def _spelled(name: str, taken: Iterable[str]) -> str:
    if _RESERVED.fullmatch(name):
        while name in taken:
            name += "_"
    return name


def _result_count(overloads: Sequence[Entry]) -> str:
    counts = {sum(result.returned for result in entry.results) for entry in overloads}
    return str(counts.pop()) if len(counts) == 1 else "::opsmith::kAnyCount"


def _comment(line: str) -> str:
    """A backslash at its end, or the trigraph for one, would join the next line to it."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    return visible.replace("??/", "?? /").rstrip("\\ ")


def _header(name: str, entry_point: str, ops: Sequence[Op]) -> str:
    named = ops_by_name(op.entry for op in ops)
    functions = [
        {
            "spelled": _spelled(op_name, named),
            "name": overloads[0].signature.name,
            "count": _result_count(overloads),
            "comments": [
                _comment(line)
                for entry in overloads
                for line in f"{entry.signature}\n{entry.doc}".strip().splitlines()
            ],
        }
        for op_name, overloads in named.items()
    ]
    namespace = _spelled(name, [name])
    return render("library.h", namespace=namespace, entry_point=entry_point, functions=functions)


def _depfile(target: Path, inputs: Iterable[Path | str]) -> bytes:
    def escaped(path: Path | str) -> str:
        return re.sub(r"[ #]", r"\\\g<0>", str(Path(path).absolute())).replace("$", "$$")

    return os.fsencode(" \\\n  ".join([f"{escaped(target)}:", *map(escaped, inputs)]) + "\n")
