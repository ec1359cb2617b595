"""Print the folder that CMake's find_package(Opsmith) needs as Opsmith_DIR."""

from __future__ import annotations

import argparse

from ..build.folder import RUNTIME
from . import SUCCESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    print(RUNTIME / "cmake")
    return SUCCESS
