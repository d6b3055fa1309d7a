"""The count matrix in memory."""

from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Ints
from glove_spark.errors import GloveError

RECORD = np.dtype([("word", "<i4"), ("context", "<i4"), ("count", "<f8")])
"""One cell by itself. Stanford's files have the same layout, with ids that start at 1."""


class Rows(NamedTuple):
    """Rows of the count matrix. Row k has the cells from ``offsets[k]`` to ``offsets[k + 1]``."""

    words: Ints
    offsets: Ints
    contexts: Ints
    counts: Doubles | Ints

    def require_within(self, words: int, contexts: int) -> None:
        """Check the ids, which the kernels do not."""
        for used, ids in ((self.words, words), (self.contexts, contexts)):
            if len(used) and not 0 <= used.min() <= used.max() < ids:
                raise GloveError("The counts do not match their vocabulary. Count again.")

    def tally(self, triangular: bool) -> tuple[int, float]:
        """Count the cells of the whole matrix that these rows stand for, and sum them."""
        cells, total = len(self.counts), float(self.counts.sum())
        if not triangular:
            return cells, total
        last = self.offsets[1:] - 1
        diagonal = self.counts[last[self.contexts[last] == self.words]]
        return 2 * cells - len(diagonal), 2 * total - float(np.sum(diagonal))
