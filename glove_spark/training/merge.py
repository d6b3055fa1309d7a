"""The model on the driver, and how the partitions' changes are averaged into it."""

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.kernels.layout import SCALE_AT, Columns, Packed
from glove_spark.kernels.packing import merge, pack
from glove_spark.storage.model import SIDES
from glove_spark.training.recipe import Recipe
from glove_spark.training.shards import Shard, ShardKey, as_slice, shard_ids

_START_LENGTH = 0.8
_START_STREAM = 2**32 - 1
"""Keeps the start's random numbers apart from those of any epoch."""
_ROWS_AT_ONCE = 1024


class Merger:
    """Holds the model between rounds: each side and, where there is momentum, its velocity.

    Threads may work on different shards at once.
    """

    def __init__(self, recipe: Recipe, arrays: dict[str, Packed]) -> None:
        self._dim, self._precision, self.arrays = recipe.dim, recipe.precision, arrays
        self.shard_ids = shard_ids(recipe.grid, recipe.dim)

    @classmethod
    def start(cls, recipe: Recipe) -> "Merger":
        words, dim, at = recipe.grid.words.ids, recipe.dim, Columns(recipe.dim)
        start, random = at.packed_zeros(words), np.random.default_rng([recipe.seed, _START_STREAM])
        for rows in np.split(start, range(_ROWS_AT_ONCE, words, _ROWS_AT_ONCE)):
            rows[:, at.vector] = random.standard_normal((len(rows), dim), np.float32)
            rows[:, at.vector] *= _START_LENGTH / np.sqrt(dim)
            rows[:, at.bias], rows[:, SCALE_AT] = recipe.cold_bias, 1
        # Words and contexts start equal, which is nearer to where they end up.
        arrays: dict[str, Packed] = dict(zip(SIDES, (start, start.copy()), strict=True))
        for side in SIDES if recipe.momentum else ():
            arrays[f"{side}-velocity"] = at.packed_zeros(words, recipe.precision.change)
        return cls(recipe, arrays)

    def parameters(self, side: int) -> Floats:
        """Return the vectors, with the biases as a last column."""
        return self.arrays[SIDES[side]][:, Columns(self._dim).parameters]

    def shard(self, key: ShardKey) -> Packed:
        """Return some rows of the model, as they are sent."""
        rows, ids = self.arrays[SIDES[key.side]], self.shard_ids[key]
        if self._precision.sent == rows.dtype:
            return rows[as_slice(ids)]
        return pack(rows, ids, self._dim, self._precision.sent)

    def apply(self, mean: Shard, momentum: float) -> None:
        """Move each row by the mean change of the replicas that touched it."""
        side = SIDES[mean.key.side]
        velocity = self.arrays[f"{side}-velocity"] if momentum else mean.values  # Then not read.
        ids = self.shard_ids[mean.key]
        merge(mean.values, ids, self._dim, self.arrays[side], velocity, momentum)
