"""Compiles several ops' files as one, so that they share the cost of the headers' templates."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

from ..emit.templates import render

# With more, an edit to one op waits longer, and a whole build is hardly quicker.
_FILES_IN_A_BUNDLE = 12


def bundle(families: Mapping[str, str], pattern: str, header: str) -> dict[str, str]:
    """The bundles' texts by name, given each file's family, which stays together.

    `pattern` makes a name of a number. A family's bundle depends on its name, so that
    adding an op leaves the other bundles alone.
    """
    count = 1 << (len(families) // _FILES_IN_A_BUNDLE).bit_length()
    members: dict[int, list[str]] = {}
    for name, family in families.items():
        members.setdefault(zlib.crc32(family.encode()) % count, []).append(name)
    return {
        f"bundles/{pattern.format(number)}": render("bundle.cpp", header=header, files=names)
        for number, names in sorted(members.items())
    }
