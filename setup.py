"""Runs the generator and ninja when the package is built. The metadata is in pyproject.toml."""

import importlib
import importlib.util
import shutil
import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
SCHEMA = "native_functions.yaml"
FOLDERS = {
    "opsmith": "runtime",
    "opsmith.codegen": "codegen",
    "opsmith.kernels": "kernels",
    "opsmith.templates": "templates",
}


def import_from_checkout(name: str) -> None:
    spec = importlib.util.spec_from_file_location(name, ROOT / FOLDERS[name] / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


class BuildWithNinja(build_ext):
    def run(self) -> None:
        import_from_checkout("opsmith")
        import_from_checkout("opsmith.codegen")
        prebuilt = importlib.import_module("opsmith.codegen.build.prebuilt")
        in_checkout = self.inplace or self.editable_mode
        package = ROOT / "runtime" if in_checkout else Path(self.build_lib, "opsmith")
        # A checkout also wants `generated/`, which only a real build fills.
        prebuilt.provide_binaries(package, reuse=not in_checkout)
        prebuilt.write_stub(package)


class BuildWithSchema(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return
        package = Path(self.build_lib, "opsmith")
        shutil.rmtree(package, ignore_errors=True)  # It may hold modules that have since gone.
        super().run()
        self.copy_file(SCHEMA, str(package / SCHEMA))


setup(
    package_dir=FOLDERS,
    packages=[
        *FOLDERS,
        *(f"{top}.{name}" for top, folder in FOLDERS.items() for name in find_packages(folder)),
    ],
    package_data={
        "opsmith": ["include/**/*", "cuda/**/*", "cpp/opsmith/*", "cmake/*.cmake"],
        "opsmith.kernels": ["README.md"],
        "opsmith.templates": ["**/*.j2"],
    },
    data_files=[("share/cmake/Opsmith", ["runtime/cmake/prefix/OpsmithConfig.cmake"])],
    include_package_data=False,
    ext_modules=[Extension("opsmith._core", sources=[])],
    cmdclass={"build_ext": BuildWithNinja, "build_py": BuildWithSchema},
)
