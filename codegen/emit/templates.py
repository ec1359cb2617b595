"""Jinja, set up for C++ and ninja files."""

from __future__ import annotations

import functools
from pathlib import Path

import jinja2

from . import literals

TEMPLATES = Path(__file__).resolve().parents[2] / "templates"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cpp_string"] = literals.string
    return environment


def render(template: str, **context: object) -> str:
    return _environment().get_template(f"{template}.j2").render(context)
