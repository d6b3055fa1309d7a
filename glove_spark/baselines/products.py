"""Multiplying one partition of the transformed counts by a dense matrix. Spark is not involved."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glove_spark.arrays import Floats, Ints, Records
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.jit import inline, kernel
from glove_spark.kernels.layout import Columns, with_slots
from glove_spark.kernels.simd import as_rows, load, store
from glove_spark.kernels.tile_files import TileFiles, Tiles
from glove_spark.threads import map_ahead
from glove_spark.training.shards import Shard, ShardKey, Stripes, Values, shard_ids

TRANSFORMS = ("raw", "sqrt", "log", "ppmi")
_RAW, _SQRT, _LOG, _PPMI = range(4)


@dataclass(frozen=True)
class Product:
    """A x M for `side` 0, whose result has a row for each word, or A' x M for `side` 1."""

    grid: Grid
    transform: str
    side: int
    dim: int

    @property
    def row_bytes(self) -> int:
        return 4 * self.dim

    def add(self, key: ShardKey, total: Values | None, values: Values) -> Values:
        return values if total is None else total + values

    def finish(self, key: ShardKey, total: Values) -> Values:
        return total

    def __call__(
        self, partition: int, files: TileFiles, sent: Stripes, constants: Stripes, threads: int
    ) -> Iterator[Shard]:
        """`sent` has the other side's rows of M. PMI is log X less the two sides' `constants`."""
        grid, side, own = self.grid, self.side, self.grid.stripes_of(partition)
        slots = [axis.slots(stripe) for axis, stripe in zip(grid, own, strict=True)]
        sizes = [axis.blocks * axis.block_size for axis in grid]
        columns = Columns(self.dim)
        dense = [columns.pad(*each) for each in zip(sizes, slots, sent, strict=True)]
        less = [np.zeros(size, np.float32) for size in sizes]
        for each in (0, 1):
            for own_slots, shard in with_slots(slots[each], constants[each]):
                less[each][own_slots] = shard
        transform, (words, contexts) = TRANSFORMS.index(self.transform), map(as_rows, dense)
        numbers = np.arange(grid.blocks**2).reshape(grid.blocks, -1)

        def multiply(line: Ints) -> None:  # A line of tiles has its block of the result to itself.
            for order, tiles in files.visit(line):
                _multiply(
                    order, tiles, transform, side, words, contexts, less[0], less[1], grid.blocks
                )

        list(map_ahead(multiply, np.ascontiguousarray(numbers.T if side else numbers), threads))
        for key, ids in shard_ids(grid, self.dim).items():
            if key[:2] == (side, own[side]):
                rows = slots[side][key.start :][: len(ids)]
                yield Shard(key, partition, dense[side][rows, columns.vector])


@inline
def _transformed(log: np.float32, transform: int) -> np.float32:
    if transform == _PPMI:
        return log
    if transform == _SQRT:
        return np.float32(math.exp(log * np.float32(0.5)))
    return np.float32(math.exp(log) if transform == _RAW else math.log1p(math.exp(log)))


@kernel
def _multiply(
    order: Ints,
    tiles: Tiles,
    transform: int,
    side: int,
    words: Records,
    contexts: Records,
    word_shifts: Floats,
    context_shifts: Floats,
    blocks: int,
) -> None:
    height, width = len(words) // blocks, len(contexts) // blocks
    for tile in order:
        top, left = tile // blocks * height, tile % blocks * width
        offsets = tiles.offsets[(tile - tiles.first) * height :]
        for row in range(height):
            if offsets[row] == offsets[row + 1]:
                continue
            word = load(words, top + row)
            for at in range(offsets[row], offsets[row + 1]):
                column = left + tiles.cells[at]["column"]
                log = tiles.cells[at]["log"] - word_shifts[top + row] - context_shifts[column]
                value = _transformed(log, transform)
                if value <= 0:
                    continue
                if side == 0:
                    word = word + load(contexts, column) * value
                else:
                    store(contexts, column, load(contexts, column) + word * value)
            if side == 0:
                store(words, top + row, word)
