"""Keeps a fork from catching another thread in the midst of a first use.

Importing, generating and starting compilers take locks and open pipes. A child would inherit those
with no thread to release them, so a fork waits for such work to end.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from opsmith.system import at_fork

_entrance = threading.RLock()
# By thread: a lock that it holds for as long as it holds off forks.
_holding: "dict[int, threading.Lock]" = {}


@contextmanager
def holding_off_forks() -> Iterator[None]:
    """The work must not use `logging`, whose lock a waiting fork may already have taken."""
    thread = threading.get_ident()
    if thread in _holding:
        yield
        return
    with (lock := threading.Lock()):
        try:
            with _entrance:
                _holding[thread] = lock
            yield
        finally:
            _holding.pop(thread, None)


def _wait_for_other_threads() -> None:
    _entrance.acquire()
    for thread, lock in _holding.copy().items():
        if thread != threading.get_ident():
            with lock:
                pass


at_fork(
    before=_wait_for_other_threads,
    after_in_parent=_entrance.release,
    after_in_child=_entrance.release,
)

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that Python 3.11's takes, which a child could inherit."""

        def __init__(self, function: Callable[[Any], Any]) -> None:
            super().__init__(function)
            self.lock = nullcontext()
