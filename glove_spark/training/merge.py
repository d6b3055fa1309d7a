"""The model on the driver, and how the partitions' changes are averaged into it."""

from collections.abc import Iterator

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.kernels.layout import Columns
from glove_spark.storage.model import SIDES
from glove_spark.training.recipe import Recipe
from glove_spark.training.shards import Shard, ShardKey, shard_ids

_START_LENGTH = 0.8
_START_STREAM = 2**32 - 1
"""Keeps the start's random numbers apart from those of any epoch."""


class Merger:
    """Holds the model between rounds: each side and, where there is momentum, its velocity."""

    def __init__(self, recipe: Recipe, arrays: dict[str, Floats]) -> None:
        self._recipe, self._columns, self.arrays = recipe, Columns(recipe.dim), arrays

    @classmethod
    def start(cls, recipe: Recipe) -> "Merger":
        words, dim, at = recipe.grid.words.ids, recipe.dim, Columns(recipe.dim)
        start = np.zeros((words, at.packed_width), np.float32)
        random = np.random.default_rng([recipe.seed, _START_STREAM])
        start[:, at.vector] = random.standard_normal((words, dim), np.float32)
        start[:, at.vector] *= _START_LENGTH / np.sqrt(dim)
        start[:, at.bias] = recipe.cold_bias
        # Words and contexts start equal, which is nearer to where they end up.
        arrays: dict[str, Floats] = dict(zip(SIDES, (start, start.copy()), strict=True))
        for side in SIDES if recipe.momentum else ():
            arrays[f"{side}-velocity"] = np.zeros(start[:, at.parameters].shape, np.float32)
        return cls(recipe, arrays)

    def parameters(self, side: int) -> Floats:
        """Return the vectors, with the biases as a last column."""
        return self.arrays[SIDES[side]][:, self._columns.parameters]

    def stripe(self, side: int, stripe: int, part: str = "") -> Floats:
        return self.arrays[SIDES[side] + part][stripe :: self._recipe.grid[side].stripes]

    def shards(self) -> Iterator[tuple[ShardKey, Floats]]:
        """Cut the model into shards."""
        for key, ids in shard_ids(self._recipe.grid, self._recipe.dim):
            yield key, self.arrays[SIDES[key.side]][ids]

    def apply(self, summed: Shard, momentum: float) -> None:
        """Move each row by the mean change of the replicas that touched it."""
        side, stripe, start = summed.key
        span = slice(start, start + len(summed.values))
        change = summed.values[:, :-1] / np.maximum(summed.values[:, -1:], 1)
        if momentum:  # Nesterov's, with the mean change in place of a gradient step.
            velocity = self.stripe(side, stripe, "-velocity")[span]
            moved = change[:, self._columns.parameters]
            velocity *= momentum
            velocity += moved
            moved += momentum * velocity
        self.stripe(side, stripe)[span] += change
