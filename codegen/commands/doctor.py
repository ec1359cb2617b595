"""Say what was found on this machine, and how to get what was not."""

from __future__ import annotations

import argparse

from ..inspection.doctor import doctor
from . import FINDING, SUCCESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(options: argparse.Namespace) -> int:
    return SUCCESS if doctor() else FINDING
