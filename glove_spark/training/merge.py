"""The model on the driver, and how the partitions' changes are averaged into it."""

from bisect import bisect_left

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.kernels.layout import SCALE_AT, Columns, Packed
from glove_spark.kernels.packing import merge, pack, parameters_of
from glove_spark.storage.model import SIDES
from glove_spark.training.recipe import Recipe
from glove_spark.training.shards import Shard, ShardKey, as_slice, shard_ids
from glove_spark.training.warm import MatchedWords

_START_LENGTH = 0.8
_START_STREAM = 2**32 - 1
"""Keeps the start's random numbers apart from those of any epoch."""
_ROWS_AT_ONCE = 1024


class Merger:
    """Holds the model between rounds: each side and, where there is momentum, its velocity.

    The rows are packed as they are sent, shard after shard, so sending one copies nothing. Threads
    may work on different shards at once.
    """

    def __init__(self, recipe: Recipe, arrays: dict[str, Packed]) -> None:
        self._dim, self.arrays = recipe.dim, arrays
        self.shard_ids, self._spans = shard_ids(recipe.grid, recipe.dim), dict[ShardKey, slice]()
        ends = [0, 0]
        for key, ids in self.shard_ids.items():
            self._spans[key] = slice(ends[key.side], ends[key.side] + len(ids))
            ends[key.side] += len(ids)

    @classmethod
    def start(cls, recipe: Recipe, known: MatchedWords | None = None) -> "Merger":
        model, at, cold = cls(recipe, {}), Columns(recipe.dim), _cold_start(recipe)
        kinds, is_lone = recipe.precision, recipe.grid.partitions == 1
        # Words and contexts start equal, which is nearer to where they end up.
        for side, name in enumerate(SIDES):
            start = cold.copy() if side == 0 and (known or is_lone) else cold
            if known:
                known.apply(side, start[:, at.parameters])
            model.arrays[name] = start if is_lone else at.packed_zeros(len(cold), kinds.model)
            for key, ids in model.shard_ids.items():
                if key.side == side and not is_lone:
                    rows = np.ascontiguousarray(start[as_slice(ids)])
                    model.shard(key)[:] = pack(rows, recipe.dim, kinds.model)
            if recipe.momentum:
                model.arrays[f"{name}-velocity"] = at.packed_zeros(len(cold), kinds.change)
        return model

    def parameters(self, side: int, span: slice = slice(None)) -> Floats:
        """Return the vectors of some consecutive ids, with the biases as a last column."""
        rows, at = self.arrays[SIDES[side]], Columns(self._dim)
        if rows.dtype == np.float32:  # A lone partition's, so they are in order too.
            return rows[span, at.parameters]
        start, stop, _ = span.indices(len(rows))
        found = np.empty((stop - start, at.parameters.stop), np.float32)
        for key, ids in self.shard_ids.items():
            within = slice(bisect_left(ids, start), bisect_left(ids, stop))
            if key.side == side and (own := ids[within]):
                places = slice(own.start - start, own[-1] - start + 1, own.step)
                found[places] = parameters_of(self.shard(key)[within], self._dim)
        return found

    def is_finite(self) -> bool:
        shards = (parameters_of(self.shard(key), self._dim) for key in self.shard_ids)
        return all(np.isfinite(shard.sum()) for shard in shards)

    def shard(self, key: ShardKey, part: str = "") -> Packed:
        return self.arrays[SIDES[key.side] + part][self._spans[key]]

    def apply(self, mean: Shard, momentum: float) -> None:
        """Move each row by the mean change of the replicas that touched it."""
        velocity = self.shard(mean.key, "-velocity") if momentum else mean.values  # Then not read.
        merge(mean.values, self._dim, self.shard(mean.key), velocity, momentum)

    def stop(self) -> None:
        """Free the velocity, which only further rounds need."""
        self.arrays = {side: self.arrays[side] for side in SIDES}


def _cold_start(recipe: Recipe) -> Floats:
    words, dim, at = recipe.grid.words.ids, recipe.dim, Columns(recipe.dim)
    start, random = at.packed_zeros(words), np.random.default_rng([recipe.seed, _START_STREAM])
    for rows in np.split(start, range(_ROWS_AT_ONCE, words, _ROWS_AT_ONCE)):
        rows[:, at.vector] = random.standard_normal((len(rows), dim), np.float32)
        rows[:, at.vector] *= _START_LENGTH / np.sqrt(dim)
        rows[:, at.bias], rows[:, SCALE_AT] = recipe.cold_bias, 1
    return start
