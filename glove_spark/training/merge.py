"""The model on the driver, and how the partitions' changes are averaged into it.

A row of the model has these columns::

    vector (dim) | bias | second moment of the vector | of the bias | 1 - beta2^t

The last three carry the optimiser from round to round; restarting it costs ten points of analogies.
One second moment for a whole vector does as well as one for each number, at half the traffic.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glove_spark.arrays import Floats
from glove_spark.storage.model import SIDES
from glove_spark.training.grid import Grid
from glove_spark.training.recipe import Recipe
from glove_spark.training.sizes import CARRIED, piece_rows

_START_LENGTH = 0.8
_START_STREAM = 2**32 - 1
"""Keeps the start's random numbers apart from those of any epoch."""


class Key(NamedTuple):
    """Names the rows of a stripe from `start` on."""

    side: int
    stripe: int
    start: int


COSTS = Key(-1, 0, 0)
"""The key of the reply that holds each step's cost."""


class Reply(NamedTuple):
    """A piece of a round's result: changes to some rows, then a column that counts replicas."""

    key: Key
    partition: int
    values: NDArray[Any]


def piece_ids(grid: Grid, dim: int) -> Iterator[tuple[Key, slice]]:
    """Cut each stripe into pieces that Spark moves with ease. An empty stripe has none."""
    rows = piece_rows(dim)
    for side, (ids, stripes, _) in enumerate(grid):
        for stripe in range(stripes):
            for start in range(0, len(range(stripe, ids, stripes)), rows):
                first = stripe + start * stripes
                yield Key(side, stripe, start), slice(first, first + rows * stripes, stripes)


def add_up(replies: Iterable[Reply]) -> Iterator[Reply]:
    """Sum the replicas of each piece in partition order, so that the bits never vary."""
    for _, same in groupby(sorted(replies, key=lambda r: r[:2]), key=lambda r: r.key):
        first, *others = same
        yield first._replace(values=sum((other.values for other in others), first.values))


class Merger:
    """Holds the model between rounds: each side and, where there is momentum, its velocity."""

    def __init__(self, recipe: Recipe, arrays: dict[str, Floats]) -> None:
        self._recipe, self.arrays = recipe, arrays

    @classmethod
    def start(cls, recipe: Recipe) -> "Merger":
        words, dim = recipe.grid.words.ids, recipe.dim
        start = np.zeros((words, dim + 1 + CARRIED), np.float32)
        random = np.random.default_rng([recipe.seed, _START_STREAM])
        start[:, :dim] = random.standard_normal((words, dim), np.float32)
        start[:, :dim] *= _START_LENGTH / np.sqrt(dim)
        start[:, dim] = recipe.cold_bias
        # Words and contexts start equal, which is nearer to where they end up.
        arrays: dict[str, Floats] = dict(zip(SIDES, (start, start.copy()), strict=True))
        for side in SIDES if recipe.momentum else ():
            arrays[f"{side}-velocity"] = np.zeros((words, dim + 1), np.float32)
        return cls(recipe, arrays)

    def parameters(self, side: int) -> Floats:
        """Return the vectors, with the biases as a last column."""
        return self.arrays[SIDES[side]][:, : self._recipe.dim + 1]

    def stripe(self, side: int, stripe: int, part: str = "") -> Floats:
        return self.arrays[SIDES[side] + part][stripe :: self._recipe.grid[side].stripes]

    def pieces(self) -> Iterator[tuple[Key, Floats]]:
        """Cut up the model as the replies will be."""
        for key, ids in piece_ids(self._recipe.grid, self._recipe.dim):
            yield key, self.arrays[SIDES[key.side]][ids]

    def apply(self, summed: Reply, momentum: float) -> None:
        """Move each row by the mean change of the replicas that touched it."""
        side, stripe, start = summed.key
        span = slice(start, start + len(summed.values))
        change = summed.values[:, :-1] / np.maximum(summed.values[:, -1:], 1)
        if momentum:  # Nesterov's, with the mean change in place of a gradient step.
            velocity = self.stripe(side, stripe, "-velocity")[span]
            moved = change[:, : self._recipe.dim + 1]
            velocity *= momentum
            velocity += moved
            moved += momentum * velocity
        self.stripe(side, stripe)[span] += change
