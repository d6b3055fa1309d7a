"""Where the biases start.

Most of a log count is explained by how frequent its two words are. Biases that know this from the
first step spare the vectors from learning it, and then unlearning it.
"""

from functools import partial

import numpy as np

from glove_spark.arrays import Doubles, Ints
from glove_spark.jit import kernel
from glove_spark.threads import map_ahead
from glove_spark.training.recipe import Recipe
from glove_spark.training.tiles import Tiles


def bias_offsets(recipe: Recipe, tiles: Tiles, threads: int) -> list[Doubles]:
    """Return, for each side, how far each row's mean log count lies above the mean of all."""
    blocks = np.arange(recipe.grid.blocks)
    sums = [np.zeros((axis.blocks, axis.block_size, 2)) for axis in recipe.grid]
    add = partial(_add_tiles, tiles, recipe.mean_log, *sums)
    for shift in blocks:  # One diagonal at a time, so that threads share no row.
        diagonal = blocks * len(blocks) + np.roll(blocks, shift)
        list(map_ahead(add, np.array_split(diagonal, threads), threads))
    return [(side[..., 0] / np.maximum(side[..., 1], 1e-30)).ravel() for side in sums]


@kernel
def _add_tiles(tiles: Tiles, mean: float, words: Doubles, contexts: Doubles, order: Ints) -> None:
    """Sum ``f * (log X - mean)`` and ``f`` into (blocks, rows, 2) for each side."""
    blocks, height, _ = words.shape
    for tile in order:
        rows, columns = words[tile // blocks], contexts[tile % blocks]
        offsets = tiles.offsets[tile * height :]
        for row in range(height):
            row_above = row_weight = 0.0
            for at in range(offsets[row], offsets[row + 1]):
                cell = tiles.cells[at]
                above = cell["weight"] * (cell["log"] - mean)
                columns[cell["column"], 0] += above
                columns[cell["column"], 1] += cell["weight"]
                row_above, row_weight = row_above + above, row_weight + cell["weight"]
            rows[row, 0] += row_above
            rows[row, 1] += row_weight
