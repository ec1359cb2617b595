"""One version of a schema, from a file or from git."""

from __future__ import annotations

import ast
import errno
import os
import subprocess
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from opsmith.snapshot import Snapshot

from ..diagnostics import Mistakes, SchemaError, Source, Text, gathered
from ..language.library import compile_schema
from ..language.modules import Modules
from ..language.names import reached
from ..language.syntax import Snippet, is_docstring
from ..schema import keys
from ..schema.includes import included_headers
from ..schema.model import Entry, OpKind
from ..schema.reader import entry_nodes, read_entry, read_signatures
from ..schema.signature import Signature


class NoSuchVersion(LookupError):
    pass


@dataclass(frozen=True)
class Declared:
    signature: Signature
    # None where only signatures are read.
    entry: Entry | None = None
    # By name, what its body reaches in helper files. None if they cannot be read.
    helpers: Mapping[str, set[str]] | None = field(default_factory=dict)
    # The name and content of each header that its hand-written kernels include.
    headers: frozenset[tuple[str, bytes]] = frozenset()
    # The names in a composed op's body that mean the schema's own ops, and not built-in ones.
    callees: frozenset[str] = frozenset()


class Revision(Snapshot):
    """A schema and its helper files, as git has them."""

    def __init__(self, revision: str, path: str, folder: Path) -> None:
        """`path` is as in git's `REVISION:PATH`, for git run in `folder`."""
        self._folder, self._revision = folder, revision
        if self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}") is None:
            raise NoSuchVersion(f"'{revision}' is neither a file nor a revision that git has here")
        if path.startswith(("./", "../")):
            path = (self._git("rev-parse", "--show-prefix") or "").rstrip("\n") + path
        self._root, self._path = Path(f"{revision}:"), os.path.normpath(path)
        # By path in the repository.
        self._read: dict[str, str] = {}
        super().__init__(self._root / self._path)
        if isinstance(self.ask("text", self.given), int):
            raise NoSuchVersion(f"revision '{revision}' has no file '{self._path}'")

    def ask(self, kind: str, path: Path) -> str | int:
        if kind == "real":
            return os.path.relpath(path, self.schema.parent)
        name = Path(os.path.relpath(path, self._root)).as_posix()
        spec = f"{self._revision}:{name}"
        if name.startswith("../"):  # Outside the repository.
            return "no" if kind == "folder" else errno.ENOENT
        if kind == "folder":
            return "yes" if self._git("cat-file", "-t", spec) == "tree\n" else "no"
        if name not in self._read and (content := self._git("cat-file", "blob", spec)) is not None:
            self._read[name] = content
        return self._read.get(name, errno.ENOENT)

    def write(self, folder: Path) -> Path:
        """Puts the files that have been read into `folder`, and gives the schema's path there."""
        for name, content in self._read.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode(errors="surrogateescape"))
        return folder / self._path

    def _git(self, *words: str) -> str | None:
        done = subprocess.run(["git", *words], cwd=self._folder, capture_output=True)
        return None if done.returncode else done.stdout.decode(errors="surrogateescape")


def read_version(files: Snapshot, signatures_only: bool) -> list[Declared]:
    """A file in which no op has a key that only Opsmith knows, like PyTorch's, gives signatures."""
    with files.in_use() as path:
        nodes = entry_nodes(Source.read(path))
        own_keys = keys.KEYS.keys() - {keys.FUNC.name, keys.DISPATCH.name}
        written = (node.mapping("an op", Mistakes()) for node in nodes if node.is_mapping)
        if signatures_only or all(own_keys.isdisjoint(fields) for fields in written):
            return [Declared(signature) for signature in read_signatures(nodes)]
        modules, version, above = Modules(), list[Declared](), set[str]()
        for entry in gathered(read_entry, nodes):
            uses = _helpers(entry, modules), _headers(entry), _callees(entry, above)
            version.append(Declared(entry.signature, entry, *uses))
            above |= {entry.signature.name, *(alias.value for alias in entry.aliases)}
        return version


def check_ops(files: Snapshot, names: Collection[str]) -> None:
    """Raises their mistakes. A version with one cannot be loaded, which fails every old call."""
    with files.in_use() as path:
        compile_schema(path, lambda entry: entry.signature.name in names)


def canonical(code: Text | ast.AST) -> str:
    """The same for code that differs only in layout, comments or docstrings."""
    tree = ast.Module(Snippet.parse(code).statements, []) if isinstance(code, Text) else code
    match tree:
        case ast.Module(body=[ast.Return(value=ast.expr() as value)]):
            return ast.dump(ast.Module([ast.Expr(value)], []))
        case ast.FunctionDef(args=arguments, body=body, decorator_list=decorators):
            parts = [arguments, *decorators, *(s for s in body if not is_docstring(s))]
            return "\n".join(map(ast.dump, parts))
    return ast.dump(tree)


def _headers(entry: Entry) -> frozenset[tuple[str, bytes]]:
    found = (included_headers(source.path) for source in entry.sources.values())
    return frozenset((path.name, text) for headers in found for path, text in headers.items())


def _callees(entry: Entry, above: set[str]) -> frozenset[str]:
    if entry.kind is not OpKind.COMPOSE or not entry.body:
        return frozenset()
    nodes = ast.walk(ast.Module(Snippet.parse(entry.body).statements, []))
    return frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node.id in above)


def _helpers(entry: Entry, modules: Modules) -> dict[str, set[str]] | None:
    if not entry.helpers:
        return {}
    with suppress(SchemaError):
        definitions: dict[str, set[str]] = {}
        texts = filter(None, (entry.body, entry.error_scale, *entry.derivatives.values()))
        code = [statement for text in texts for statement in Snippet.parse(text).statements]
        for name, found in reached(modules, [*map(modules.helper_file, entry.helpers)], code):
            definitions.setdefault(name, set()).add(canonical(found.node))
        return definitions
    return None
