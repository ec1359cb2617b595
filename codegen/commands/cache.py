"""List or clear the cache of built libraries.

The least recently used are removed when it outgrows OPSMITH_CACHE_SIZE. Programs that are running
keep working, whatever is removed.
"""

from __future__ import annotations

import argparse
from datetime import datetime

from opsmith.cache import Record, cache_root

from ..build.eviction import Cached, cached_folders, evict, size_limit
from ..diagnostics import counted
from . import SUCCESS, add_json, print_json, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=("list", "clear"), nargs="?", default="list", help="(default: list)"
    )
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    (_clear if options.action == "clear" else _list)(cached_folders(), options.json)
    return SUCCESS


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MB"


def _row(cached: Cached) -> dict[str, object]:
    record = Record.read(cached.folder)
    used = datetime.fromtimestamp(cached.last_used).astimezone()
    return {
        "folder": str(cached.folder),
        "schema": record.schema if record else None,
        "op": record.op or None if record else None,
        "bytes": cached.size,
        "last_used": used.isoformat(timespec="seconds"),
    }


def _list(folders: list[Cached], as_json: bool) -> None:
    rows, total = [*map(_row, folders)], sum(cached.size for cached in folders)
    root, limit = cache_root(), size_limit()
    if as_json:
        print_json({"folder": str(root), "bytes": total, "limit": limit, "builds": rows})
        return
    for cached, row in zip(folders, rows, strict=True):
        used = datetime.fromtimestamp(cached.last_used)
        what = f"{row['schema'] or cached.folder.relative_to(root)} {row['op'] or ''}".rstrip()
        print(f"{used:%Y-%m-%d %H:%M}  {_megabytes(cached.size):>9}  {what}")
    print(f"{root}: {counted(len(rows), 'build')}, {_megabytes(total)} of {_megabytes(limit)}")


def _clear(folders: list[Cached], as_json: bool) -> None:
    removed = [c for c in progress(folders, lambda c: c.folder.name) if evict(c.folder)]
    freed, kept = sum(cached.size for cached in removed), len(folders) - len(removed)
    if as_json:
        print_json({"removed": len(removed), "bytes": freed, "kept": kept})
    else:
        note = f"; kept {kept} in which a build is running, or which cannot be removed"
        print(f"removed {counted(len(removed), 'build')}, {_megabytes(freed)}{note * bool(kept)}")
