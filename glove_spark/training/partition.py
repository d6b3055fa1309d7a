"""One partition's round: stripes of the model in, their changes out. Spark is not involved."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.training.biases import bias_offsets
from glove_spark.training.grid import Axis
from glove_spark.training.kernel import (
    OPTIMIZERS,
    PENALIZED,
    TRAINED,
    Rule,
    Scratch,
    Side,
    train_tiles,
)
from glove_spark.training.merge import CARRIED, COSTS, Key, Reply, reply_spans
from glove_spark.training.recipe import UNSEEN_SAMPLES, Recipe
from glove_spark.training.simd import LANES, aligned_zeros, as_rows
from glove_spark.training.tiles import Tiles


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
    tiles: Tiles,
    stripes: tuple[Floats, Floats],
    threads: int,
) -> Iterator[Reply]:
    """Train copies of two stripes. The result is the same for any number of threads."""
    replicas = [Replica(recipe, partition, side, stripes[side]) for side in (0, 1)]
    if round_.first_step == 0:
        for replica, offsets in zip(replicas, bias_offsets(recipe, tiles, threads), strict=True):
            replica.shift_biases(offsets)
    costs = train_steps(recipe, round_, partition, tiles, [r.side for r in replicas], threads)
    yield Reply(COSTS, partition, costs)
    for replica in replicas:
        yield from replica.changes()


def train_steps(
    recipe: Recipe, round_: Round, partition: int, tiles: Tiles, sides: list[Side], threads: int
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
    )
    columns = grid.contexts.block_size
    scratches = [
        Scratch(
            as_rows(aligned_zeros(columns, _width(recipe.dim))),
            aligned_zeros(columns),
            np.zeros(columns, np.int32),
        )
        for _ in range(threads)
    ]
    costs, tile_costs = np.zeros(len(round_.rates)), np.zeros(grid.blocks**2)
    with ThreadPoolExecutor(threads) as pool:
        for done, rate in enumerate(round_.rates):
            epoch, step = divmod(round_.first_step + done, grid.blocks)
            if done == 0 or step == 0:
                random = np.random.default_rng([recipe.seed, epoch, partition])
                order = diagonals(grid.blocks, random)
                dice = random.integers(2**31, size=grid.blocks**2)
            shared = (tiles, sides[0], sides[1], rule, rate, dice)
            jobs = [
                pool.submit(train_tiles, share, *shared, scratch, tile_costs)
                for share, scratch in zip(
                    np.array_split(order[step], threads), scratches, strict=True
                )
            ]
            for job in jobs:
                job.result()
            costs[done] = tile_costs[order[step]].sum()
    return costs


def diagonals(blocks: int, random: np.random.Generator) -> Ints:
    """Order an epoch's tiles as the diagonals of a shuffled matrix: (steps, tiles of that step).

    The tiles of one diagonal share no row and no column, so threads need no locks, and how they
    divide the work changes nothing.
    """
    rows, columns, shifts = (random.permutation(blocks) for _ in range(3))
    return rows * blocks + columns[(shifts[:, None] + np.arange(blocks)) % blocks]


def _width(dim: int) -> int:
    return math.ceil((dim + 2) / LANES) * LANES


class Replica:
    """A stripe, unpacked into the kernel's layout. `merge` describes its packed columns."""

    def __init__(self, recipe: Recipe, partition: int, side: int, stripe: Floats) -> None:
        axis: Axis = recipe.grid[side]
        number, dim = recipe.grid.stripes_of(partition)[side], recipe.dim
        self._key, self._partition, self._stripe = Key(side, number, 0), partition, stripe
        self._dim, self._bias, self._slots = dim, dim + side, axis.slots(number)

        rows, width, slots = axis.blocks * axis.block_size, _width(dim), self._slots
        parameters, first, second = (aligned_zeros(rows, width) for _ in range(3))
        warmth = aligned_zeros(rows, 2)
        parameters[slots, :dim] = stripe[:, :dim]
        parameters[slots, self._bias] = stripe[:, dim]
        parameters[slots, dim + 1 - side] = 1
        second[slots, :dim] = stripe[:, dim + 1, None]
        second[slots, self._bias] = stripe[:, dim + 2]
        warmth[slots, 1] = stripe[:, dim + 3]
        self._parameters, self._second = parameters, second

        masks = aligned_zeros(2, width)
        masks[TRAINED, :dim] = masks[TRAINED, self._bias] = 1
        # The penalty is for an epoch, so it is divided among all of a row's tiles.
        masks[PENALIZED, :dim] = recipe.l2 / (axis.blocks * recipe.grid[1 - side].stripes)
        sizes = np.bincount(slots // axis.block_size, minlength=axis.blocks)
        self.side = Side(
            as_rows(parameters), as_rows(first), as_rows(second), warmth, as_rows(masks), sizes
        )

    def shift_biases(self, offsets: Doubles) -> None:
        self._parameters[:, self._bias] += offsets

    def changes(self) -> Iterator[Reply]:
        """Yield the stripe's new columns less its old, and 1 in the rows that took a step."""
        dim = self._dim
        for span in reply_spans(len(self._stripe), dim):
            slots = self._slots[span]
            parameters, second = self._parameters[slots], self._second[slots]
            warmth = self.side.warmth[slots]
            new = np.empty((len(slots), dim + 1 + CARRIED + 1), np.float32)
            new[:, :dim] = parameters[:, :dim]
            new[:, dim] = parameters[:, self._bias]
            new[:, dim + 1] = second[:, :dim].mean(axis=1)
            new[:, dim + 2] = second[:, self._bias]
            new[:, dim + 3] = warmth[:, 1]
            new[:, -1] = touched = warmth[:, 0] > 0
            new[:, :-1] -= self._stripe[span]
            new[~touched] = 0
            yield Reply(self._key._replace(start=span.start), self._partition, new)
