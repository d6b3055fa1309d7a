"""Keeping a worker's replicas' memory for its next task.

On a virtual machine, fresh pages can take a tenth of a round. Between tasks the pages are marked as
free, so the system takes them whenever it needs them.
"""

import mmap
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.kernels.layout import aligned_zeros
from glove_spark.machine import pays_for_idle_pages

_MADV_FREE = 8 if sys.platform == "linux" else mmap.MADV_FREE
"""Pythons that were built for old Linux systems, such as conda's, lack the name."""

_unclaimed = ContextVar("unclaimed", default=frozenset[int]())
"""The sides whose memory the present task has yet to take."""
_kept: dict[int, mmap.mmap] = {}
"""For each side."""


@contextmanager
def recycling() -> Iterator[None]:
    """Let the replicas of one task have the memory of those before."""
    _unclaimed.set(frozenset(() if pays_for_idle_pages() else (0, 1)))
    try:
        yield
    finally:
        _unclaimed.set(frozenset())
        for pages in _kept.values():
            with suppress(OSError):  # Some sandboxes lack it.
                pages.madvise(_MADV_FREE)


def replica_zeros(side: int, rows: int, width: int) -> Floats:
    """Only a task's first replica of a side gets the kept memory, so that no two share it."""
    if side not in _unclaimed.get():
        return aligned_zeros(rows, width)
    _unclaimed.set(_unclaimed.get() - {side})
    if len(_kept.get(side, b"")) != (size := 4 * rows * width):
        _kept[side] = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):  # Only Linux has huge pages, and not every one.
            _kept[side].madvise(mmap.MADV_HUGEPAGE)
    zeros = np.frombuffer(_kept[side], np.float32).reshape(rows, width)
    zeros.fill(0)
    return zeros


def forget() -> None:
    _kept.clear()
