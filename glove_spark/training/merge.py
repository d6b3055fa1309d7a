"""The model on the driver, and how the partitions' changes are averaged into it."""

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.kernels.layout import BIAS_AT, SCALE_AT, Columns, Packed
from glove_spark.kernels.packing import merge, pack, parameters_of, rounded
from glove_spark.storage.model import SIDES
from glove_spark.threads import read_ahead
from glove_spark.training.recipe import Recipe
from glove_spark.training.shards import Shard, ShardKey, as_slice, shard_ids
from glove_spark.training.warm import MatchedWords

_START_LENGTH = 0.8
_START_STREAM = 2**32 - 1
"""Keeps the start's random numbers apart from those of any epoch."""
_ROWS_AT_ONCE = 1024


class Merger:
    """Holds the model between rounds: each side and, where there is momentum, its velocity.

    They are packed rows, in the order of their ids. Threads may work on different shards at once.
    """

    def __init__(self, recipe: Recipe, arrays: dict[str, Packed]) -> None:
        self._dim, self._sent, self.arrays = recipe.dim, recipe.precision.sent, arrays
        self.shard_ids = shard_ids(recipe.grid, recipe.dim)

    @classmethod
    def start(cls, recipe: Recipe, known: MatchedWords | None = None) -> "Merger":
        arrays, at, cold = dict[str, Packed](), Columns(recipe.dim), _cold_start(recipe)
        kinds, is_lone = recipe.precision, recipe.grid.partitions == 1
        # Words and contexts start equal, which is nearer to where they end up.
        for side, name in enumerate(SIDES):
            start = cold.copy() if side == 0 and (known or is_lone) else cold
            if known:
                known.apply(side, start[:, at.parameters])
            arrays[name] = start if is_lone else pack(start, recipe.dim, kinds.kept)
            if recipe.momentum:
                arrays[f"{name}-velocity"] = at.packed_zeros(len(cold), kinds.sent)
        return cls(recipe, arrays)

    def parameters(self, side: int, span: slice = slice(None)) -> Floats:
        """Return the vectors of some consecutive ids, with the biases as a last column."""
        rows = self.arrays[SIDES[side]][span]
        if rows.dtype == np.float32:
            return rows[:, Columns(self._dim).parameters]
        return parameters_of(rows, self._dim)

    def is_finite(self) -> bool:
        """Rounding makes the scale of a row NaN, if any of its numbers was not finite."""
        sides = (self.arrays[side] for side in SIDES)
        floats = (x if x.dtype == np.float32 else x.view(np.float32)[:, BIAS_AT:] for x in sides)
        return all(np.isfinite(side.sum()) for side in floats)

    def shard(self, key: ShardKey) -> Packed:
        """Return rows as they are sent. Only changes come back, so the rounding does not add up."""
        rows, ids = self.arrays[SIDES[key.side]], self.shard_ids[key]
        if rows.dtype == self._sent:
            return rows[as_slice(ids)]
        return rounded(rows, ids, self._dim, self._sent)

    def apply(self, mean: Shard, momentum: float) -> None:
        """Move each row by the mean change of the replicas that touched it."""
        name, ids = SIDES[mean.key.side], self.shard_ids[mean.key]
        velocity = self.arrays[f"{name}-velocity"] if momentum else mean.values  # Then not read.
        merge(mean.values, self._dim, self.arrays[name], ids, velocity, momentum)

    def swap_sides(self) -> None:
        """Take the words for the contexts, which fit symmetric counts exactly as well."""
        words, contexts = SIDES
        self.arrays[words], self.arrays[contexts] = self.arrays[contexts], self.arrays[words]

    def stop(self) -> None:
        """Free the velocity, which only further rounds need."""
        self.arrays = {side: self.arrays[side] for side in SIDES}


def _cold_start(recipe: Recipe) -> Floats:
    words, dim, at = recipe.grid.words.ids, recipe.dim, Columns(recipe.dim)
    start, random = at.packed_zeros(words), np.random.default_rng([recipe.seed, _START_STREAM])
    groups = np.split(start, range(_ROWS_AT_ONCE, words, _ROWS_AT_ONCE))
    drawn = read_ahead(random.standard_normal((len(rows), dim), np.float32) for rows in groups)
    for rows, numbers in zip(groups, drawn, strict=True):
        rows[:, at.vector] = numbers
        rows[:, at.vector] *= _START_LENGTH / np.sqrt(dim)
        rows[:, at.bias], rows[:, SCALE_AT] = recipe.cold_bias, 1
    return start
