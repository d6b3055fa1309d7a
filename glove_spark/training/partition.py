"""One partition's round: stripes of the model in, their changes out. Spark is not involved."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Floats, Ints
from glove_spark.kernels.cpu import CpuKernel
from glove_spark.kernels.interface import OPTIMIZERS, Kernel, Rule, Step
from glove_spark.kernels.row_sums import bias_offsets, row_sums, visit_scales
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.training.recipe import UNSEEN_SAMPLES, Recipe
from glove_spark.training.replica import Replica
from glove_spark.training.shards import COSTS, Shard

_LONGEST_WITHOUT_OVERLAP = 128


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
    make_kernel: Callable[[int], Kernel] = CpuKernel,
) -> Iterator[Shard]:
    """Train replicas of two stripes, which come in shards."""
    replicas = [Replica(recipe, partition, side, stripes[side], anchors[side]) for side in (0, 1)]
    grid, targets = recipe.grid, recipe.targets
    sums = files.remembered("row-sums", partial(row_sums, grid, targets, files, threads))
    for replica, own, other in zip(replicas, sums, reversed(grid), strict=True):
        replica.stripe.visit_scales[:] = recipe.visit_scale * visit_scales(own, other)
        if round_.first_step == 0:
            replica.shift_biases(bias_offsets(own, other, targets), recipe.cold_bias)
    kernel = make_kernel(threads)
    steps, (words, contexts) = list(schedule(recipe, round_, partition)), replicas
    yield Shard(
        COSTS, partition, kernel.train(steps, files, words.stripe, contexts.stripe, rule_of(recipe))
    )
    for replica in replicas:
        yield from replica.changes()


def rule_of(recipe: Recipe) -> Rule:
    grid, targets = recipe.grid, recipe.targets
    # Each sample stands for all the pairs of its row in the tile that were not sampled.
    tiles = grid.blocks * grid.contexts.stripes
    samples = math.ceil(UNSEEN_SAMPLES / tiles)
    return Rule(
        recipe.dim,
        OPTIMIZERS.index(recipe.optimizer),
        samples if recipe.unseen_weight else 0,
        # Overlapping samples are still in the cache. That is worth their noise only for long rows.
        1 if recipe.optimizer == "row-adam" and recipe.dim > _LONGEST_WITHOUT_OVERLAP else samples,
        np.float32(targets.unseen_log),
        np.float32(targets.unseen_pair_weight * max(1, grid.contexts.ids / tiles / samples)),
        np.float32(targets.log_range[0]),
        np.float32(targets.log_range[1]),
        np.float32(recipe.least_share),
    )


def schedule(recipe: Recipe, round_: Round, partition: int) -> Iterator[Step]:
    """Draw a round's steps from the seed and the epoch, so that a resumed run gets the same."""
    blocks = recipe.grid.blocks
    for done, rate in enumerate(round_.rates):
        epoch, step = divmod(round_.first_step + done, blocks)
        if done == 0 or step == 0:
            random = np.random.default_rng([recipe.seed, epoch, partition])
            order, sample_starts = diagonals(blocks, random), random.integers(2**31, size=blocks**2)
        yield Step(order[step], rate, epoch, sample_starts)


def diagonals(blocks: int, random: np.random.Generator) -> Ints:
    """Order an epoch's tiles as the diagonals of a shuffled matrix: (steps, tiles of that step)."""
    rows, columns, shifts = (random.permutation(blocks) for _ in range(3))
    return rows * blocks + columns[(shifts[:, None] + np.arange(blocks)) % blocks]
