"""Make a package of ops, ready for pip to build."""

from __future__ import annotations

import argparse
import keyword
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ..system import join_command
from ..wheels.scaffold import installed_from, package_files
from . import SUCCESS, WrongCall, add_json, print_json

# A package of such a name would hide one that its ops need.
_NEEDED = "opsmith numpy torch jax cupy yaml jinja2 ninja filelock platformdirs mpmath ml_dtypes"
_TAKEN = {*_NEEDED.split(), "setuptools", "pip", "pytest", *sys.stdlib_module_names}


def _url(word: str) -> str:
    if re.fullmatch(r"[a-z][a-z0-9+.-]*://\S+", word):
        return word
    if word and Path(word).exists():
        return Path(word).resolve().as_uri()
    raise argparse.ArgumentTypeError(f"'{word}' is neither a URL nor a path that exists")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="NAME", help="a new or empty folder, which names the package"
    )
    parser.add_argument(
        "--opsmith",
        type=_url,
        metavar="PATH_OR_URL",
        help="where the package gets Opsmith (default: where this one was installed from)",
    )
    parser.add_argument(
        "--cuda-archs",
        type=int,
        nargs="+",
        default=[],
        metavar="ARCH",
        help="have wheels hold GPU kernels for these architectures, such as 80 90",
    )
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    folder: Path = options.folder
    name = folder.resolve().name
    package = _package_named(name)
    if folder.exists() and (not folder.is_dir() or {p.name for p in folder.iterdir()} - {".git"}):
        raise WrongCall(f"'{folder}' exists already, and is not an empty folder")
    if not (url := options.opsmith or installed_from()):
        raise WrongCall(
            "the installer did not record where Opsmith came from; "
            "give its wheel, folder or URL as --opsmith"
        )
    if url.startswith("file:") and not Path(unquote(urlsplit(url).path)).exists():
        print(
            f"opsmith: warning: pip will look for Opsmith at {url}, which is gone", file=sys.stderr
        )
    files = package_files(name, package, url, options.cuda_archs)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    if options.json:
        print_json({"folder": str(folder), "package": package, "opsmith": url, "files": [*files]})
    else:
        place = join_command([str(folder) if folder.is_absolute() else f"./{folder}"])
        print(f"Made the package {package}. Its ops are in {folder / 'native_functions.yaml'}.")
        print(f"To work on it: pip install --no-build-isolation --no-deps -e {place}")
    return SUCCESS


def _package_named(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]([\w-]*[A-Za-z0-9])?", name, re.ASCII):
        raise WrongCall(
            f"'{name}' cannot name a package: use letters, digits, '_' and '-', as in my_ops"
        )
    package = name.lower().replace("-", "_")
    if keyword.iskeyword(package) or package in _TAKEN:
        raise WrongCall(f"Python or a library has the name '{package}'; try {package}_ops")
    return package
