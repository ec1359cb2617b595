"""How many CPUs a build can keep busy. The core knows too, but the first build has no core."""

from __future__ import annotations

import math
from contextlib import suppress
from pathlib import Path

from ..system import allowed_cpus

# A container sees its own control group at the top. Each version has the quota and then its period.
_GROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def available_cpus(group: Path = _GROUP) -> int:
    cpus = allowed_cpus()
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # With no limit, the quota is "max" or -1.
            quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
            if quota > 0:
                cpus = min(cpus, math.ceil(quota / period))
    return cpus
