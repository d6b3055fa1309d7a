"""Sums over each row and column of a partition, and what training takes from them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.kernels.grid import Axis, Grid
from glove_spark.kernels.jit import kernel
from glove_spark.kernels.tile_files import TileFiles, Tiles
from glove_spark.threads import map_ahead


class Targets(NamedTuple):
    """What predictions are drawn towards."""

    mean_log: float
    """The weighted mean of the targets, from which the biases start."""
    log_range: tuple[float, float]
    """A log count outside this range is taken for its nearer end."""
    unseen_log: float
    """The target of a pair that was never seen."""
    unseen_pair_weight: float


def row_sums(grid: Grid, targets: Targets, files: TileFiles, threads: int) -> list[Doubles]:
    """Return, for each side, (rows, 3): the sums of ``f * (log X - mean_log)``, of f and of 1."""
    both = files.remembered("row-sums", partial(_add_up, grid, targets, files, threads))
    return np.split(both.reshape(-1, 3), [grid.blocks * grid.words.block_size])


def _add_up(grid: Grid, targets: Targets, files: TileFiles, threads: int) -> Doubles:
    blocks = np.arange(grid.blocks)
    sums = [np.zeros((axis.blocks, axis.block_size, 3)) for axis in grid]

    def add(share: Ints) -> None:
        for order, tiles in files.visit(share):
            _add_tiles(tiles, targets.mean_log, targets.log_range, sums[0], sums[1], order)

    for shift in blocks:  # One diagonal at a time, so that threads share no row.
        diagonal = blocks * len(blocks) + np.roll(blocks, shift)
        list(map_ahead(add, np.array_split(diagonal, threads), threads))
    return np.concatenate(sums, axis=None)


def bias_offsets(sums: Doubles, other: Axis, targets: Targets) -> Doubles:
    """Return how far each row's mean target lies above the mean of all.

    Most of a log count is explained by how frequent its two words are. Biases that know this from
    the first step spare the vectors from learning it, and then unlearning it.
    """
    above, weight, cells = sums.T
    unseen = targets.unseen_pair_weight * np.maximum(other.ids // other.stripes - cells, 0)
    above = above + unseen * (targets.unseen_log - targets.mean_log)
    return np.asarray(above / np.maximum(weight + unseen, 1e-30))


def visit_scales(sums: Doubles, other: Axis) -> Floats:
    """Return sqrt(cells) / weight of each whole row, so that a rare word keeps its light cells."""
    _, weight, cells = sums.T * other.stripes
    return np.asarray(np.sqrt(cells) / np.maximum(weight, 1e-20), np.float32)


@kernel
def _add_tiles(
    tiles: Tiles,
    mean: float,
    bounds: tuple[float, float],
    words: Doubles,
    contexts: Doubles,
    order: Ints,
) -> None:
    """Sum ``f * (log X - mean)``, ``f`` and 1 into (blocks, rows, 3) for each side."""
    blocks, height, _ = words.shape
    for tile in order:
        rows, columns = words[tile // blocks], contexts[tile % blocks]
        offsets = tiles.offsets[(tile - tiles.first) * height :]
        for row in range(height):
            for at in range(offsets[row], offsets[row + 1]):
                cell = tiles.cells[at]
                above = cell["weight"] * (min(max(cell["log"], bounds[0]), bounds[1]) - mean)
                for sums in (rows[row], columns[cell["column"]]):
                    sums[0] += above
                    sums[1] += cell["weight"]
                    sums[2] += 1
