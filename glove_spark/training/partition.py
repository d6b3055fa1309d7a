"""One partition's round: stripes of the model in, their changes out. Spark is not involved."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Floats, Ints
from glove_spark.kernels.cpu import CpuKernel
from glove_spark.kernels.interface import OPTIMIZERS, Kernel, Rule, Step
from glove_spark.kernels.layout import Columns
from glove_spark.kernels.packing import add_changes, pack
from glove_spark.kernels.row_sums import bias_offsets, row_sums, visit_scales
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.training.recipe import UNSEEN_SAMPLES, Recipe
from glove_spark.training.replica import Replica
from glove_spark.training.shards import COSTS, Shard, ShardKey, Stripes, Values

_LONGEST_WITHOUT_OVERLAP = 128


class Round(NamedTuple):
    """The work between two merges: some steps, each of which trains one diagonal of tiles."""

    first_step: int
    """Counted from the start of training. An epoch has `Grid.blocks` steps."""
    rates: Floats
    """The learning rate of each step."""


@dataclass(frozen=True)
class Training:
    """The `Work` of one round: training replicas, and averaging their changes."""

    recipe: Recipe
    round: Round
    make_kernel: Callable[[int], Kernel] = CpuKernel

    @property
    def dim(self) -> int:
        return self.recipe.dim

    @property
    def row_bytes(self) -> int:
        return Columns(self.dim).packed_bytes(self.recipe.precision.sent)

    def __call__(
        self, partition: int, files: TileFiles, sent: Stripes, constants: Stripes, threads: int
    ) -> Iterator[Shard]:
        """Train replicas of two stripes. The `constants` are their anchors, if they have any."""
        recipe, grid, targets = self.recipe, self.recipe.grid, self.recipe.targets
        replicas = [Replica(recipe, partition, n, sent[n], constants[n]) for n in (0, 1)]
        sums = row_sums(grid, targets, files, threads)
        for replica, own, other in zip(replicas, sums, reversed(grid), strict=True):
            replica.stripe.visit_scales[:] = recipe.visit_scale * visit_scales(own, other)
            if self.round.first_step == 0:
                replica.shift_biases(bias_offsets(own, other, targets), recipe.cold_bias)
        steps = list(schedule(recipe, self.round, partition))
        kernel = self.make_kernel(threads)
        costs = kernel.train(steps, files, replicas[0].stripe, replicas[1].stripe, rule_of(recipe))
        yield Shard(COSTS, partition, costs)
        for replica in replicas:
            yield from replica.changes()

    def add(self, key: ShardKey, total: Values | None, values: Values) -> Values:
        if key == COSTS:
            return values if total is None else total + values
        if total is None:
            total = Columns(self.dim).packed_zeros(len(values))
        add_changes(values, self.dim, total)
        return total

    def finish(self, key: ShardKey, total: Values) -> Values:
        if key == COSTS:
            return total
        kind = self.recipe.precision.sent
        return pack(total, self.dim, kind)


def rule_of(recipe: Recipe) -> Rule:
    grid, targets = recipe.grid, recipe.targets
    # Each sample stands for all the pairs of its row in the tile that were not sampled.
    tiles = grid.blocks * grid.contexts.stripes
    samples = max(1, round(UNSEEN_SAMPLES / tiles))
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
