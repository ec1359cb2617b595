"""The headers that hand-written kernels have of their own."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from opsmith.snapshot import read_bytes, real_path

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


def included_headers(source: Path) -> dict[Path, bytes]:
    """The files that `source` includes in quotes, itself or through another, and their contents."""
    headers: dict[Path, bytes] = {}
    source = real_path(source)
    unread = [(source, read_bytes(source))]
    while unread:
        path, content = unread.pop()
        for name in _INCLUDE.findall(content):
            for folder in (path.parent, source.parent):
                with suppress(OSError):
                    header = real_path(folder / name.decode(errors="surrogateescape"))
                    if header not in headers:
                        headers[header] = read_bytes(header)
                        unread.append((header, headers[header]))
    return headers
