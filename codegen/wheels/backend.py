"""setuptools' build backend, which also arranges for CUDA when that is asked for."""

from __future__ import annotations

import importlib.metadata
import os
import re
from collections.abc import Mapping

from setuptools import build_meta
from setuptools.build_meta import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

from ..build.cuda_toolkit import ToolkitError, find_toolkit
from .settings import read_settings

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

_Config = Mapping[str, str | list[str] | None] | None


def _cuda_archs(config_settings: _Config) -> str:
    """From `pip -C cuda-archs=...`, else the environment, else pyproject.toml."""
    given = (config_settings or {}).get("cuda-archs", os.environ.get("OPSMITH_CUDA_ARCHS"))
    if isinstance(given, str):
        return given.strip()
    return ";".join(map(str, given or read_settings().cuda_archs))


def get_requires_for_build_wheel(config_settings: _Config = None) -> list[str]:
    required = build_meta.get_requires_for_build_wheel(config_settings)
    try:
        if _cuda_archs(config_settings):
            find_toolkit()
    except ToolkitError:
        declared = (line.partition(";") for line in importlib.metadata.requires("opsmith") or ())
        required += [name for name, _, marker in declared if re.search(r"extra == .cuda", marker)]
    return required


def build_wheel(
    wheel_directory: str, config_settings: _Config = None, metadata_directory: str | None = None
) -> str:
    os.environ["OPSMITH_CUDA_ARCHS"] = _cuda_archs(config_settings)
    return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
