"""Reads the GPU machine code in an object file, through cuobjdump and nvdisasm."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..build.cuda_toolkit import ToolkitError, find_toolkit

_USAGE = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)")
_INSTRUCTION = re.compile(r"\s+/\*\w+\*/\s+(?:@(\S+)\s+)?([\w.]+)\s*(.*?)\s*(?:\(\*.*)?;")
_ACCESS_SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16, "256": 32}


@dataclass(frozen=True)
class Instruction:
    # The predicate under which it runs, such as "!P0".
    guard: str
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    # The out-of-line function that it is part of, or "" in the kernel's own code.
    function: str

    def __str__(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @property
    def array_bytes(self) -> int:
        """What it moves to or from an array. A constant table is no array."""
        if self.opcode not in ("LDG", "LDGSTS", "STG", "LD", "ST") or "CONSTANT" in self.modifiers:
            return 0
        return next((_ACCESS_SIZES[word] for word in self.modifiers if word in _ACCESS_SIZES), 4)

    @property
    def stores(self) -> bool:
        return self.opcode.startswith("ST")

    @property
    def target(self) -> str:
        """The label that a branch goes to."""
        return self.operands[-1].strip("`()")


@dataclass
class MachineKernel:
    # Without namespaces or parameters, such as "pointwise_wide<Kernel<Float32Body>, 2>".
    name: str
    registers: int
    # Spilled registers, and arrays that could not stay in registers.
    local_bytes: int
    shared_bytes: int
    # The slug of the op that it was rendered for, if any.
    owner: str = ""
    instructions: list[Instruction] = field(default_factory=list)
    # The position of the instruction that follows each label.
    labels: dict[str, int] = field(default_factory=dict)


def find_tool(name: str) -> str:
    """One of the programs that read machine code. Any recent version reads any toolkit's."""
    folders = [str(find_toolkit().nvcc.parent), *os.get_exec_path()]
    if program := shutil.which(name, path=os.pathsep.join(folders)):
        return program
    raise ToolkitError(
        f"{name} was not found beside nvcc or on the PATH; it comes with NVIDIA's full toolkit, "
        'and with `pip install ".[cuda]"` in a clone of Opsmith'
    )


def read_kernels(binary: Path) -> list[MachineKernel]:
    """The kernels of an object that was compiled for one architecture."""
    with tempfile.TemporaryDirectory() as folder:
        _run(find_tool("cuobjdump"), "--extract-elf", "all", binary.absolute(), cwd=folder)
        (code,) = Path(folder).iterdir()
        usage = _USAGE.findall(_run(find_tool("cuobjdump"), "--dump-resource-usage", code))
        listing = _run(find_tool("nvdisasm"), "--print-code", code)
    names = _run("c++filt", "--no-params", *(found[0] for found in usage)).splitlines()
    kernels = {
        symbol: MachineKernel(
            _without_namespaces(name), int(used), int(stack) + int(local), int(shared), _owner(name)
        )
        for name, (symbol, used, stack, shared, local) in zip(names, usage, strict=True)
    }
    _add_instructions(kernels, listing)
    return list(kernels.values())


def _add_instructions(kernels: Mapping[str, MachineKernel], listing: str) -> None:
    for symbol, text in re.findall(r"^\.text\.(\S+):\n((?:(?!//-).*\n)*)", listing, re.MULTILINE):
        kernel, function = kernels[symbol], ""
        for line in text.splitlines():
            if found := _INSTRUCTION.match(line):
                opcode, *modifiers = found[2].split(".")
                operands = found[3].replace(".reuse", "").replace(" ", "").split(",")
                kernel.instructions.append(
                    Instruction(found[1] or "PT", opcode, (*modifiers,), (*operands,), function)
                )
            elif line.startswith("$"):
                function = line.removesuffix(":").rpartition("$")[2]
            elif line.endswith(":"):
                kernel.labels[line.removesuffix(":")] = len(kernel.instructions)
    if missing := [kernel.name for kernel in kernels.values() if not kernel.instructions]:
        raise ToolkitError(f"cannot read nvdisasm's listing of {missing[0]}")


def _owner(name: str) -> str:
    return found[1] if (found := re.search(r"opsmith::cuda_(\w+)::", name)) else ""


def _without_namespaces(name: str) -> str:
    return re.sub(r"(\w+|\(anonymous namespace\))::", "", name).replace(" >", ">")


def _run(*command: str | Path, cwd: str | None = None) -> str:
    try:
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout
    except subprocess.CalledProcessError as error:
        raise ToolkitError(f"{command[0]} failed: {error.stderr.strip()}") from None
