"""One partition's round: stripes of the model in, their changes out. Spark is not involved."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.training.biases import bias_offsets
from glove_spark.training.grid import Axis
from glove_spark.training.kernel import (
    OPTIMIZERS,
    PENALIZED,
    TRAINED,
    VECTOR,
    Rule,
    Scratch,
    Side,
    train_tiles,
)
from glove_spark.training.merge import COSTS, Key, Reply
from glove_spark.training.recipe import UNSEEN_SAMPLES, Recipe
from glove_spark.training.simd import aligned_zeros, as_rows
from glove_spark.training.sizes import CARRIED, padded_width
from glove_spark.training.tile_files import TileFiles


class Round(NamedTuple):
    """The work between two merges: some steps, each of which trains one diagonal of tiles."""

    first_step: int
    """Counted from the start of training. An epoch has `Grid.blocks` steps."""
    rates: Floats
    """The learning rate of each step."""


def train_partition(
    recipe: Recipe,
    round_: Round,
    partition: int,
    files: TileFiles,
    stripes: Sequence[Sequence[Floats]],
    anchors: Sequence[Sequence[Floats]],
    threads: int,
) -> Iterator[Reply]:
    """Train copies of two stripes, given in pieces. The number of threads changes no bit."""
    replicas = [Replica(recipe, partition, side, stripes[side], anchors[side]) for side in (0, 1)]
    if round_.first_step == 0:
        for replica, offsets in zip(replicas, bias_offsets(recipe, files, threads), strict=True):
            replica.shift_biases(offsets, recipe.cold_bias)
    costs = train_steps(recipe, round_, partition, files, [r.side for r in replicas], threads)
    yield Reply(COSTS, partition, costs)
    for replica in replicas:
        yield from replica.changes()


def train_steps(
    recipe: Recipe, round_: Round, partition: int, files: TileFiles, sides: list[Side], threads: int
) -> Doubles:
    """Train `sides` in place, and return each step's ``sum(f * error^2)``."""
    grid = recipe.grid
    # Each sample stands for all the pairs of its row in the tile that were not sampled.
    steps = grid.blocks * grid.contexts.stripes
    samples = math.ceil(UNSEEN_SAMPLES / steps)
    rule = Rule(
        OPTIMIZERS.index(recipe.optimizer),
        samples if recipe.unseen_weight else 0,
        np.float32(recipe.unseen_log),
        np.float32(recipe.unseen_pair_weight * max(1, grid.contexts.ids / steps / samples)),
        *map(np.float32, recipe.log_range),
    )
    columns = grid.contexts.block_size
    scratches = [
        Scratch(
            as_rows(aligned_zeros(columns, padded_width(recipe.dim))),
            aligned_zeros(columns),
            np.zeros(columns, np.int32),
        )
        for _ in range(threads)
    ]
    costs, tile_costs = np.zeros(len(round_.rates)), np.zeros(grid.blocks**2)

    def train(rate: np.float32, dice: Ints, share: Ints, scratch: Scratch) -> None:
        for order, tiles in files.visit(share):
            train_tiles(order, tiles, sides[0], sides[1], rule, rate, dice, scratch, tile_costs)

    with ThreadPoolExecutor(threads) as pool:
        for done, rate in enumerate(round_.rates):
            epoch, step = divmod(round_.first_step + done, grid.blocks)
            if done == 0 or step == 0:
                random = np.random.default_rng([recipe.seed, epoch, partition])
                order = diagonals(grid.blocks, random)
                dice = random.integers(2**31, size=grid.blocks**2)
            shares = np.array_split(order[step], threads)
            list(pool.map(partial(train, rate, dice), shares, scratches))
            costs[done] = tile_costs[order[step]].sum()
    return costs


def diagonals(blocks: int, random: np.random.Generator) -> Ints:
    """Order an epoch's tiles as the diagonals of a shuffled matrix: (steps, tiles of that step).

    The tiles of one diagonal share no row and no column, so threads need no locks, and how they
    divide the work changes nothing.
    """
    rows, columns, shifts = (random.permutation(blocks) for _ in range(3))
    return rows * blocks + columns[(shifts[:, None] + np.arange(blocks)) % blocks]


class Replica:
    """A stripe, unpacked into the kernel's layout. `merge` describes its packed columns."""

    def __init__(
        self,
        recipe: Recipe,
        partition: int,
        side: int,
        stripe: Sequence[Floats],
        anchors: Sequence[Floats] = (),
    ) -> None:
        axis: Axis = recipe.grid[side]
        number, dim = recipe.grid.stripes_of(partition)[side], recipe.dim
        self._key, self._partition = Key(side, number, 0), partition
        self._dim, self._bias, self._slots = dim, dim + side, axis.slots(number)
        self._pieces = list(zip(accumulate(map(len, stripe), initial=0), stripe, strict=False))

        rows, width = axis.blocks * axis.block_size, padded_width(dim)
        parameters, first, second = (aligned_zeros(rows, width) for _ in range(3))
        warmth = aligned_zeros(rows, 2)
        for start, piece in self._pieces:
            slots = self._slots[start : start + len(piece)]
            parameters[slots, :dim] = piece[:, :dim]
            parameters[slots, self._bias] = piece[:, dim]
            parameters[slots, dim + 1 - side] = 1
            second[slots, :dim] = piece[:, dim + 1, None]
            second[slots, self._bias] = piece[:, dim + 2]
            warmth[slots, 1] = piece[:, dim + 3]
        self._parameters, self._second = parameters, second

        masks = aligned_zeros(3, width)
        masks[TRAINED, :dim] = masks[TRAINED, self._bias] = 1
        # Penalties are for an epoch, so they are divided among all of a row's tiles.
        tiles = axis.blocks * recipe.grid[1 - side].stripes
        masks[PENALIZED, :dim] = recipe.l2 / tiles
        held, pulls = (
            aligned_zeros(rows if anchors else 1, width),
            aligned_zeros(rows if anchors else 0),
        )
        for (start, _), piece in zip(self._pieces, anchors, strict=False):
            slots = self._slots[start : start + len(piece)]
            held[slots, :dim], pulls[slots] = piece[:, :dim], piece[:, dim] * recipe.anchor / tiles
        masks[VECTOR, :dim] = 1
        sizes = np.bincount(self._slots // axis.block_size, minlength=axis.blocks)
        self.side = Side(
            as_rows(parameters),
            as_rows(first),
            as_rows(second),
            warmth,
            as_rows(masks),
            sizes,
            as_rows(held),
            pulls,
        )

    def shift_biases(self, offsets: Doubles, cold: float) -> None:
        biases = self._parameters[:, self._bias]
        biases += offsets * (biases == np.float32(cold))

    def changes(self) -> Iterator[Reply]:
        """Yield the stripe's new columns less its old, and 1 in the rows that took a step."""
        dim = self._dim
        for start, old in self._pieces:
            slots = self._slots[start : start + len(old)]
            parameters, second = self._parameters[slots], self._second[slots]
            warmth = self.side.warmth[slots]
            new = np.empty((len(slots), dim + 1 + CARRIED + 1), np.float32)
            new[:, :dim] = parameters[:, :dim]
            new[:, dim] = parameters[:, self._bias]
            new[:, dim + 1] = second[:, :dim].mean(axis=1)
            new[:, dim + 2] = second[:, self._bias]
            new[:, dim + 3] = warmth[:, 1]
            new[:, -1] = touched = warmth[:, 0] > 0
            new[:, :-1] -= old
            new[~touched] = 0
            yield Reply(self._key._replace(start=start), self._partition, new)
