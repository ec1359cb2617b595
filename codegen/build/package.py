"""Builds Opsmith's own binaries from a checkout: the Python module and the built-in library."""

from __future__ import annotations

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

import numpy

from ..cuda.compiler import requested_nvcc
from ..dtypes import ARRAY_DTYPES
from ..emit.library import ISA_NAMES
from ..emit.templates import render
from ..language.library import compile_schema
from ..schema import parameters
from .folder import RUNTIME, replace_file
from .library import LIBRARY, Project, library_project, locked
from .ninja import BuildError, run_ninja
from .toolchain import Toolchain

_CHECKOUT = RUNTIME.parent
_GENERATED = _CHECKOUT / "generated"
_MODULE = "_core"


def build_package(package: Path) -> None:
    """Builds in `generated/`, and puts the two binaries into the folder `package`."""
    toolchain = Toolchain.find()
    ops = compile_schema(_CHECKOUT / "native_functions.yaml")
    project = library_project(ops, toolchain, toolchain.isas, requested_nvcc())
    module = _add_module(project, toolchain)
    with locked(_GENERATED):
        project.write(_GENERATED)
        run_ninja(_GENERATED, show_progress=True)
        for built, installed in ((module, module), (LIBRARY, "_builtins.so")):
            replace_file(package / installed, (_GENERATED / built).read_bytes())


def _pybind11_headers() -> str:
    """PyTorch carries a copy, which serves on a machine where nothing can be installed."""
    for package in ("pybind11", "torch"):
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            folder = Path(spec.origin).with_name("include")
            if (folder / "pybind11").is_dir():
                return str(folder)
    raise BuildError("pybind11's headers were not found; install them with 'pip install pybind11'")


def _add_module(project: Project, toolchain: Toolchain) -> str:
    graph, runtime = project.graph, os.path.relpath(RUNTIME, _GENERATED)
    flags = ("-Iinclude", f"-I{runtime}", "-pthread")

    def compiled(rule: str, command: list[str], folder: str) -> list[str]:
        names = sorted(f"{folder}/{path.name}" for path in (RUNTIME / folder).glob("*.cpp"))
        return [
            graph.compile(rule, command, f"{runtime}/{name}", f"objects/{rule}/{Path(name).name}.o")
            for name in names
        ]

    objects = compiled("core", toolchain.compile_command(*flags), "core")
    for isa in toolchain.isas:
        objects += compiled(f"core_{isa}", toolchain.compile_command(*flags, isa=isa), "core/simd")

    headers = (sysconfig.get_path("include"), numpy.get_include(), _pybind11_headers())
    command = toolchain.compile_command(*flags, *(f"-isystem{folder}" for folder in headers))
    limits = ("PARAMETERS", "OPERANDS", "RESULTS")
    project.files["module.cpp"] = render(
        "module.cpp",
        module=_MODULE,
        dtypes=ARRAY_DTYPES,
        isas=ISA_NAMES,
        limits={"DIMS": parameters.MAX_DIMS}
        | {name: 2 * getattr(parameters, f"MAX_{name}") for name in limits},
    )
    objects += compiled("python", command, "python")
    objects.append(graph.compile("python", command, "module.cpp", "objects/module.cpp.o"))

    # Python's own symbols come from the interpreter that imports the module.
    from_interpreter = ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()
    command = toolchain.link_command("-pthread", *from_interpreter)
    name = _MODULE + sysconfig.get_config_var("EXT_SUFFIX")
    return graph.link("link_module", command, objects, name, "-ldl")
