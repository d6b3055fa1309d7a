"""What laying out the tiles learns of the counts: a histogram, from which the defaults follow."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints

_DROPPED_BITS = 17
"""Of a float32. Six bits of its fraction are left, so a bin is at most 1.6% wide."""


class Histogram(NamedTuple):
    """Some cells, by the size of their counts."""

    read: int
    """Cells before repeated ones were added up."""
    bins: Ints
    """The leading bits of a count, in ascending order."""
    sizes: Ints
    """The cells in each bin."""

    @classmethod
    def of(cls, read: int, counts: Floats) -> "Histogram":
        sizes = np.bincount(counts.view(np.int32) >> _DROPPED_BITS)
        return cls(read, bins := np.flatnonzero(sizes), sizes[bins])

    @classmethod
    def of_all(cls, parts: Iterable["Histogram"]) -> "Histogram":
        read, sizes = 0, np.zeros(1 << 31 - _DROPPED_BITS, np.int64)
        for part in parts:
            read += part.read
            sizes[part.bins] += part.sizes
        return cls(read, bins := np.flatnonzero(sizes), sizes[bins])

    @property
    def cells(self) -> int:
        return int(self.sizes.sum())

    @property
    def logs(self) -> Doubles:
        """The log of the least count that each bin can hold."""
        return np.log((self.bins.astype(np.int32) << _DROPPED_BITS).view(np.float32), dtype=float)

    def log_at(self, rank: int) -> float:
        """Return the log count of a cell, from 0 for the smallest. The rank may be out of range."""
        ends = np.cumsum(self.sizes)
        return float(self.logs[np.searchsorted(ends[:-1], rank, "right")])
