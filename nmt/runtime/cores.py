"""How many CPU cores this process may use."""

import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def _quota(root: Path) -> float:
    """The container's CPU limit in cores, from cgroup v2 or v1. Neither the core count nor the affinity shows it."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if (root / names[0]).exists():
            quota, period = " ".join((root / name).read_text() for name in names).split()
            return math.inf if quota in {"max", "-1"} else int(quota) / int(period)
    return math.inf


def allowed_cores(cgroup: Path = CGROUP) -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(visible, _quota(cgroup))))
