"""Edits a schema and loads it, with a mishap at each step in turn, and checks the load after that.

Its arguments are the mishap, the schema's path, and its text with a place for a number. It prints
how many loads it spoiled.
"""

import errno
import itertools
import os
import resource
import signal
import sys
from pathlib import Path

import numpy  # noqa: F401 (once, and not in each child)

import opsmith.codegen.build.cache

mishap, schema, text = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
SPOILED = 3


def takes_room(event, arguments):
    return event == "open" and arguments[2] & os.O_CREAT


def changes_files(event, arguments):
    return event in ("os.rename", "os.remove", "subprocess.Popen")


def from_step(step, counts, act):
    steps = itertools.count()
    sys.addaudithook(lambda *event: counts(*event) and next(steps) >= step and act())


def kill(step):
    from_step(step, changes_files, lambda: os.kill(os.getpid(), signal.SIGKILL))


def full_disk(step):
    def refuse():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    from_step(step, takes_room, refuse)


def size_limit(step):
    """This one reaches ninja, the compiler and the linker too."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000 * 3**step,) * 2)


def load_in_a_child(value, prepare=lambda: None):
    """Whether it loaded. A wrong result, a crash or a hang fails the whole program."""
    schema.write_text(text.format(value))
    if (child := os.fork()) == 0:
        signal.alarm(120)
        prepare()
        try:
            os._exit(int(opsmith.load(schema).f()[0] != value))
        except (OSError, opsmith.codegen.build.ninja.BuildError):
            os._exit(SPOILED)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, SPOILED, -signal.SIGKILL), code
    return code == 0


schema.write_text(text.format(0))
opsmith.load(schema)
for step in itertools.count():
    if load_in_a_child(step + 1, lambda step=step: globals()[mishap](step)):
        break
    assert load_in_a_child(step + 1)
print(step)
