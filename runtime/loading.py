"""Opens a library: from its schema, building what is stale, or from an installed package."""

import functools
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from opsmith._core import cpu_isa
from opsmith.forks import holding_off_forks
from opsmith.library import Library, installed_library
from opsmith.snapshot import PACKAGED_ANSWERS, Snapshot
from opsmith.system import library_file


def load(schema: str | os.PathLike[str], *, name: str | None = None) -> Library:
    """The ops that a schema declares, built for this machine if they are stale.

    `schema` is a file's path, or the YAML itself, whose helper files are then looked for in the
    working folder. A mistake raises a ValueError that gives its file, line and column. `name`
    defaults to the package that holds the file, or else to its folder's name and its own; for a
    string, to "inline_" and the name of its first op.
    """
    if name is not None and not (name.isascii() and name.isidentifier()):
        raise ValueError(f"load: name must be an ASCII identifier, but is {name!r}")
    if isinstance(schema, str) and ("\n" in schema or "func:" in schema):
        first_op = re.search(r"""^[^#\n]*func["']?:\W*(\w+)""", schema, re.ASCII | re.MULTILINE)
        name = name or f"inline_{first_op[1] if first_op else 'ops'}"
        return _load(name, Snapshot.of_text(Path(f"<{name}>"), schema))
    path = Path(schema)
    return _load(name or _default_name(path.resolve()), Snapshot(path))


def _load(name: str, snapshot: Snapshot) -> Library:
    binary = _binary(snapshot)
    kept = snapshot.copy()
    return _open(name, binary, kept, functools.partial(_load, name, kept), installed=False)


def open_packaged(name: str, module: str, file: str, schema: str) -> Library:
    """What the module that Opsmith generates for a wheel calls. `file` is its own."""
    folder, reopen = Path(file).parent, functools.partial(installed_library, module)
    snapshot = Snapshot(folder / schema, json.loads((folder / PACKAGED_ANSWERS).read_bytes()))
    return _open(name, folder / library_file("library"), snapshot, reopen, installed=True)


def _open(
    name: str, binary: Path, snapshot: Snapshot, reopen: Callable[[], Library], installed: bool
) -> Library:
    sources = repr(sorted(snapshot.texts().items()))
    library = Library(name, binary, snapshot.schema, reopen, installed=installed, sources=sources)
    vars(library)["_snapshot"] = snapshot
    return library


def snapshot_of(library: Library) -> Snapshot:
    """The files that `library` was built from. The built-in one's are part of Opsmith."""
    snapshot: Snapshot = vars(library).get("_snapshot") or Snapshot(library._schema)
    return snapshot.copy()


def build_derived(library: Library, name: str, overload: str) -> Path:
    """A binary with just that derived op, from the text that `library` was built from."""
    return _binary(snapshot_of(library), (name, overload))


@holding_off_forks()
def _binary(snapshot: Snapshot, derived: tuple[str, str] | None = None) -> Path:
    # Imported here, so that a program which only calls built ops never pays for them.
    from opsmith.cache import find_binary, schema_folder

    if binary := find_binary(schema_folder(snapshot, cpu_isa(), derived), snapshot):
        return binary
    from opsmith.codegen.build.cache import build_schema

    return build_schema(snapshot, cpu_isa(), derived)


def _default_name(schema: Path) -> str:
    words: list[str] = []
    folder = schema.parent
    while (folder / "__init__.py").exists() and folder != folder.parent:
        words.insert(0, folder.name)
        folder = folder.parent
    if not words:
        words = [folder.name, schema.stem]
    elif schema.stem != "native_functions":  # Several schemas may share a package.
        words.append(schema.stem)
    return re.sub(r"^(?=\d)|\W", "_", "_".join(words), flags=re.ASCII)
