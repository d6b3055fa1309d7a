"""A partition's copy of a stripe: packed rows to a kernel's `Stripe`, and back to their changes."""

from collections.abc import Iterator, Sequence

import numpy as np

from glove_spark.arrays import Doubles, Floats
from glove_spark.kernels.interface import BIAS, PENALIZED, TRAINED, VECTOR, Stripe
from glove_spark.kernels.layout import Columns, with_slots
from glove_spark.training.recipe import Recipe
from glove_spark.training.shards import Shard, ShardKey


class Replica:
    def __init__(
        self,
        recipe: Recipe,
        partition: int,
        side: int,
        shards: Sequence[Floats],
        anchors: Sequence[Floats] = (),
    ) -> None:
        """A row of `anchors` is a vector, and in place of a bias 1 if the word is held to it."""
        axis, number = recipe.grid[side], recipe.grid.stripes_of(partition)[side]
        self._key, self._partition = ShardKey(side, number, 0), partition
        self._columns = at = Columns(recipe.dim)
        self._bias, self._slots, self._shards = at.padded_bias[side], axis.slots(number), shards

        rows = axis.blocks * axis.block_size
        by_row, correction = np.zeros((rows, 2), np.float32), np.zeros((rows, 2), np.float32)
        for slots, shard in with_slots(self._slots, shards):
            by_row[slots] = shard[:, [at.vector_moment, at.bias_moment]]
            correction[slots, 1] = shard[:, at.correction]
        moments = at.zeros(0 if recipe.optimizer == "row-adam" else rows)
        if len(moments):
            moments[:, at.vector], moments[:, self._bias] = by_row[:, :1], by_row[:, 1]

        # Penalties are for an epoch, so they are divided among all of a row's tiles.
        tiles, masks = axis.blocks * recipe.grid[1 - side].stripes, at.zeros(4)
        masks[[TRAINED, VECTOR], at.vector] = masks[[TRAINED, BIAS], self._bias] = 1
        masks[PENALIZED, at.vector] = recipe.l2 / tiles
        pulls = np.zeros(rows if anchors else 0, np.float32)
        for slots, shard in with_slots(self._slots, anchors):
            pulls[slots] = shard[:, at.bias] * recipe.anchor / tiles
        self.stripe = Stripe(
            parameters=at.pad(rows, self._slots, shards, side),
            first_moments=at.zeros(len(moments)),
            second_moments=moments,
            row_moments=by_row,
            visit_scales=np.zeros(rows, np.float32),
            bias_correction=correction,
            masks=masks,
            block_sizes=np.bincount(self._slots // axis.block_size, minlength=axis.blocks),
            anchors=at.pad(len(pulls), self._slots, anchors),
            pulls=pulls,
        )

    def shift_biases(self, offsets: Doubles, cold: float) -> None:
        """Move the biases that are still at their `cold` start."""
        biases = self.stripe.parameters[:, self._bias]
        biases += offsets * (biases == np.float32(cold))

    def changes(self) -> Iterator[Shard]:
        """Yield the new packed rows less the old, and a last column: 1 where a row took a step."""
        at, stripe, start = self._columns, self.stripe, 0
        if len(moments := stripe.second_moments):
            stripe.row_moments[:] = np.c_[
                moments[:, at.vector].mean(axis=1), moments[:, self._bias]
            ]
        for slots, old in with_slots(self._slots, self._shards):
            parameters = stripe.parameters[slots]
            new = np.empty((len(slots), at.packed_width + 1), np.float32)
            new[:, at.vector], new[:, at.bias] = parameters[:, at.vector], parameters[:, self._bias]
            new[:, [at.vector_moment, at.bias_moment]] = stripe.row_moments[slots]
            new[:, at.correction] = stripe.bias_correction[slots, 1]
            new[:, -1] = touched = stripe.bias_correction[slots, 0] > 0
            new[:, :-1] -= old
            new[~touched] = 0
            yield Shard(self._key._replace(start=start), self._partition, new)
            start += len(slots)
