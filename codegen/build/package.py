"""Builds Opsmith's own binaries from a checkout: the Python module and the built-in library."""

from __future__ import annotations

import importlib.util
import sysconfig
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy

from opsmith.cache import GENERATOR, sources_digest
from opsmith.system import library_file

from ..dtypes import ARRAY_DTYPES
from ..emit.library import ISA_NAMES
from ..emit.templates import render
from ..schema import parameters
from .core import BUILT_INS, CPP_LIBRARY, Core
from .cuda_compiler import requested_nvcc
from .folder import RUNTIME, locked, replace_file
from .ledger import run_checked
from .library import LIBRARY, Project, sources_project
from .ninja import BuildError
from .reuse import render_reusing
from .toolchain import Toolchain

_CHECKOUT = RUNTIME.parent
_GENERATED = _CHECKOUT / "generated"
_RUNTIME_BUILD = _GENERATED / "runtime"
# Higher derivatives are built when they are first used.
_ORDER = 1
_MODULE = "_core"
MODULE_FILE = _MODULE + sysconfig.get_config_var("EXT_SUFFIX")


def build_package(package: Path) -> None:
    """Builds in `generated/`, and puts the binaries into the folder `package`."""
    toolchain = Toolchain.find()
    with locked(_GENERATED), ThreadPoolExecutor() as pool:
        # The compilers have work from the start. The thread only waits for them, so it holds no
        # lock that the generator's forked processes need.
        project = runtime_project(toolchain, _RUNTIME_BUILD)
        project.write(_RUNTIME_BUILD)
        runtime = pool.submit(run_checked, _RUNTIME_BUILD, project.files, show_progress=True)
        project = library_project(_CHECKOUT / "native_functions.yaml", toolchain, toolchain.isas)
        runtime.result()
        project.build(_GENERATED, show_progress=True)
        replace_file(package / library_file(BUILT_INS), (_GENERATED / LIBRARY).read_bytes())
        for name in (MODULE_FILE, library_file(CPP_LIBRARY)):
            replace_file(package / name, (_RUNTIME_BUILD / name).read_bytes())


def library_project(schema: Path, toolchain: Toolchain, isas: Sequence[str]) -> Project:
    version = sources_digest(GENERATOR)
    sources = render_reusing(schema, isas, _GENERATED, version, _ORDER, forks=True)
    return sources_project(sources, toolchain, isas, requested_nvcc(), bundled=True)


def _pybind11_headers() -> str:
    """PyTorch carries a copy, which serves on a machine where nothing can be installed."""
    for package in ("pybind11", "torch"):
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            folder = Path(spec.origin).with_name("include")
            if (folder / "pybind11").is_dir():
                return str(folder)
    raise BuildError("pybind11's headers were not found; install them with 'pip install pybind11'")


def runtime_project(toolchain: Toolchain, folder: Path) -> Project:
    """The core, linked into the Python module and into the library that C++ callers use."""
    core = Core(toolchain, folder)
    headers = (sysconfig.get_path("include"), numpy.get_include(), _pybind11_headers())
    command = core.command(*(f"-isystem{folder}" for folder in headers))
    limits = ("PARAMETERS", "OPERANDS", "RESULTS")
    module = render(
        "module.cpp",
        module=_MODULE,
        dtypes=ARRAY_DTYPES,
        isas=ISA_NAMES,
        limits={"DIMS": parameters.MAX_DIMS}
        | {name: 2 * getattr(parameters, f"MAX_{name}") for name in limits},
    )
    objects = core.compiled("python", command, "python")
    objects.append(core.graph.compile("python", command, "module.cpp", "objects/module.cpp.o"))
    core.link("link_module", objects, MODULE_FILE, *toolchain.python_libraries)
    return Project({"module.cpp": module}, core.graph)
