"""Keeps Python's cycle collector out of the generator's way."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_one_thread = threading.RLock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """The passes make millions of objects and next to no cycles, so collecting only takes time.

    Threads take turns, since the collector is the whole process's, as are the filters for warnings
    that parsing sets and restores.
    """
    with _one_thread:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()
