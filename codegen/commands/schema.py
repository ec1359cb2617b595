"""Print the JSON Schema that lets an editor check and complete a schema file."""

from __future__ import annotations

import argparse

from ..schema.json_schema import json_schema_text
from . import SUCCESS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(options: argparse.Namespace) -> int:
    print(json_schema_text(), end="")
    return SUCCESS
