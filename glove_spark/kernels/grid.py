"""How the count matrix is cut up.

Words and contexts are dealt into *stripes* by ``id % stripes``, which spreads the frequent ones
evenly. A *partition* is one stripe of words against one of contexts::

                  contexts: even   odd
    words: even             [ 0 ] [ 1 ]      Partition 1 needs the even words' vectors and
           odd              [ 2 ] [ 3 ]      the odd contexts', which is half of the model.

With P partitions a row of the model has about sqrt(P) replicas to average, instead of P.

Each stripe is dealt in the same way into `blocks` *blocks*. One block of words against one of
contexts is a *tile*, which is a mini-batch, so a row takes up to `blocks` steps in an epoch.
"""

import math
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Ints


class Axis(NamedTuple):
    """The words' or the contexts' side of the matrix."""

    ids: int
    stripes: int
    blocks: int

    @property
    def block_size(self) -> int:
        """Rows of the largest block. Others may have one fewer, and are padded."""
        return math.ceil(self.ids / (self.stripes * self.blocks))

    def place(self, ids: Ints) -> tuple[Ints, Ints, Ints]:
        """Return each id's stripe, its block in that stripe, and its row in that block."""
        rank, stripe = np.divmod(ids, self.stripes)
        row, block = np.divmod(rank, self.blocks)
        return stripe, block, row

    def slots(self, stripe: int) -> Ints:
        """Return where a stripe's rows go in an array that keeps each block together."""
        _, block, row = self.place(np.arange(stripe, self.ids, self.stripes))
        return np.asarray(block * self.block_size + row)


class Grid(NamedTuple):
    """Both sides: ``grid[0]`` is the words, and ``grid[1]`` the contexts."""

    words: Axis
    contexts: Axis

    @property
    def partitions(self) -> int:
        return self.words.stripes * self.contexts.stripes

    @property
    def blocks(self) -> int:
        return self.words.blocks

    @property
    def has_momentum(self) -> bool:
        """Whether rows have enough replicas for the merge to need it."""
        return self.partitions >= 4

    @property
    def index_type(self) -> np.dtype[np.unsignedinteger]:
        """The type of a row number within a block."""
        largest = max(self.words.block_size, self.contexts.block_size)
        return np.dtype(np.uint16 if largest <= 1 << 16 else np.uint32)

    def partitions_with(self, side: int, stripe: int) -> range:
        """Return the partitions that have a replica of a stripe."""
        across = self.contexts.stripes
        if side == 0:
            return range(stripe * across, (stripe + 1) * across)
        return range(stripe, self.partitions, across)

    def stripes_of(self, partition: int) -> tuple[int, int]:
        return divmod(partition, self.contexts.stripes)


def squarest(partitions: int) -> tuple[int, int]:
    """Factor a number of partitions into stripes of words and of contexts."""
    narrow = max(n for n in range(1, math.isqrt(partitions) + 1) if partitions % n == 0)
    return partitions // narrow, narrow


def make_grid(words: int, partitions: int, blocks: int, contexts: int | None = None) -> Grid:
    wide, narrow = squarest(partitions)
    return Grid(Axis(words, wide, blocks), Axis(contexts or words, narrow, blocks))
