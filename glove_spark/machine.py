"""How much memory, and how many threads, a process or a job may use."""

import math
import os
import resource
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

THREADS = min(4, os.cpu_count() or 1)
"""For work on the driver, where memory soon sets the pace."""

FREED_BYTES = 256 << 20
"""What a worker's allocator may keep for its next arrays."""

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def machine_memory() -> int:
    """Return the bytes that all processes share: the machine's, or its container's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # No such control group, or no limit in it.
            limits.append(int(Path(file).read_text()))
    return min(limits)


def address_space() -> float:
    """Return this process's own limit, which is how Spark applies ``executor.pyspark.memory``."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return math.inf if limit == resource.RLIM_INFINITY else limit


def pays_for_idle_pages() -> bool:
    """Say whether pages count against this process even though the system may take them back.

    They do under a limit on address space, and in a YARN container, which is judged by its RSS.
    """
    return address_space() < math.inf or "CONTAINER_ID" in os.environ


class MemoryBudget(NamedTuple):
    """The bytes that a job may use."""

    driver: float
    executor: float
    """Shared by the tasks that run at once on one machine."""
    worker: float
    """The address space of one Python worker."""
    tasks: int
    """How many run at once on one machine."""
    local: bool
    """Whether the driver and the tasks share their machine."""
    in_driver: bool = False
    """Whether the driver's own threads train, and no worker does."""
    threads: int = 1
    """Of one task."""
