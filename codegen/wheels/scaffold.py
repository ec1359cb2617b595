"""The files of a new package."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Sequence

from opsmith.snapshot import HOME

from ..emit.templates import render
from ..schema.json_schema import json_schema_text


def installed_from() -> str | None:
    """The URL of this very Opsmith, as pip takes it. A repository's is pinned to its commit."""
    for distribution in importlib.metadata.distributions(name="opsmith"):
        if text := distribution.read_text("direct_url.json"):
            return direct_url(json.loads(text))
    return HOME.as_uri() if (HOME / "pyproject.toml").exists() else None


def direct_url(origin: dict[str, object]) -> str:
    url = str(origin["url"])
    if isinstance(vcs := origin.get("vcs_info"), dict):
        # Before version 24, pip refuses a repository's URL that has no host.
        url = f"{vcs['vcs']}+{re.sub('^file:///', 'file://localhost/', url)}@{vcs['commit_id']}"
    return f"{url}#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else url


def package_files(name: str, package: str, url: str, cuda_archs: Sequence[int]) -> dict[str, str]:
    templates = {
        "native_functions.yaml": "native_functions.yaml",
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        ".gitignore": "gitignore",
        f"src/{package}/__init__.py": "__init__.py",
        "tests/test_ops.py": "test_ops.py",
    }
    context = {"name": name, "package": package, "cuda_archs": list(cuda_archs)}
    requirement = json.dumps(f"opsmith @ {url}", ensure_ascii=False)
    return {
        **{
            path: render(f"project/{template}", requirement=requirement, **context)
            for path, template in templates.items()
        },
        "opsmith.schema.json": json_schema_text(),
        f"src/{package}/py.typed": "",
    }
