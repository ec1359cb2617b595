"""The `[tool.opsmith]` table of the package that is being built."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from setuptools.errors import SetupError

from ..build.portable import SECOND_ORDER
from ..diagnostics import unknown

_KEYS = ("modules", "gradients", "cuda-archs")


@dataclass(frozen=True)
class Settings:
    # The schema of each module to generate.
    modules: dict[str, Path]
    gradients: int
    cuda_archs: list[int]


def read_settings() -> Settings:
    """A build runs in the package's folder."""
    table = tomllib.loads(Path("pyproject.toml").read_text("utf-8")).get("tool", {})
    table = table.get("opsmith", {})
    for key in table:
        _require(key in _KEYS, unknown("key", key, _KEYS))
    modules, order = table.get("modules"), table.get("gradients", SECOND_ORDER)
    archs = table.get("cuda-archs", [])
    _require(
        isinstance(modules, dict)
        and bool(modules)
        and all(isinstance(schema, str) for schema in modules.values())
        and all(re.fullmatch(r"[a-z]\w*(\.[a-z_]\w*)+", m, re.ASCII | re.I) for m in modules),
        'expected modules = { "my_package._ops" = "native_functions.yaml" }',
    )
    _require(type(order) is int and 0 <= order <= 3, "gradients must be an order from 0 to 3")
    _require(
        isinstance(archs, list) and all(type(arch) is int for arch in archs),
        "cuda-archs must be a list such as [80, 90]",
    )
    return Settings({module: Path(schema) for module, schema in modules.items()}, order, archs)


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise SetupError(f"[tool.opsmith] in pyproject.toml: {message}")
