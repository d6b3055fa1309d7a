"""Reading a partition's tiles: all at once where they are small, and one at a time otherwise."""

import mmap
import tempfile
from collections.abc import Callable, Iterator
from copy import copy
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Ints, Records
from glove_spark.kernels.grid import Grid
from glove_spark.machine import address_space

CELLS, OFFSETS = "cells", "offsets"

MOST_MAPPED = 768 << 20
_POPULATE = getattr(mmap, "MAP_POPULATE", 0)
"""Linux can map all of a tile's pages at once, which is cheaper than a fault for each."""


class Tiles(NamedTuple):
    """The cells of consecutive tiles, ordered by tile, by row and by column."""

    first: int
    offsets: Ints
    """Row r of tile t has the cells from ``offsets[(t - first) * block_size + r]`` to the next."""
    cells: Records


def tile_cell(grid: Grid) -> np.dtype[np.void]:
    return np.dtype([("column", grid.index_type), ("log", "f4"), ("weight", "f4")])


class TileFiles:
    """A partition's tiles, in a folder that `tiles.assemble` wrote."""

    def __init__(self, folder: Path, grid: Grid, most_mapped: int = 0) -> None:
        """Mapped bytes count as a process's memory, so few are, unless `most_mapped` allows it."""
        self._folder, self._first, self._tiles = folder, 0, grid.blocks**2
        self._cells, self._offsets = folder / CELLS, folder / OFFSETS
        self._cell, self._height = tile_cell(grid), grid.words.block_size
        size = self._cells.stat().st_size + self._offsets.stat().st_size
        self.whole = None
        if size <= min(max(MOST_MAPPED, most_mapped), address_space() / 8):
            self.whole = Tiles(0, mapped(self._offsets, np.uint64), mapped(self._cells, self._cell))

    def of_partition(self, partition: int) -> "TileFiles":
        """Turn to one of the partitions in a folder that has them all."""
        files = copy(self)
        files._first = partition * self._tiles
        files.whole = self.whole and self.whole._replace(first=-files._first)
        return files

    def identity(self) -> tuple[Path, int, int]:
        """Tell these tiles from all others, for as long as the first item exists."""
        return self._cells, self._cells.stat().st_mtime_ns, self._first

    def remembered(self, name: str, compute: Callable[[], Doubles]) -> Doubles:
        """Keep an array beside the tiles, so that only the first round computes it."""
        if not (file := self._folder / f"{name}-{self._first}").exists():
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                draft.write(compute().data)
            Path(draft.name).replace(file)
        return np.fromfile(file)

    def visit(self, order: Ints) -> Iterator[tuple[Ints, Tiles]]:
        """Yield the tiles in `order` in runs, each with cells that include its own."""
        if self.whole is not None:
            yield order, self.whole
            return
        with self._offsets.open("rb") as offsets_file, self._cells.open("rb") as cells_file:
            for k, tile in enumerate(order.tolist()):
                top = (self._first + tile) * self._height
                offsets = _map(offsets_file, np.uint64, top, self._height + 1)
                start, stop = int(offsets[0]), int(offsets[-1])
                cells = _map(cells_file, self._cell, start, stop - start, _POPULATE)
                relative = offsets - offsets[0]
                relative.flags.writeable = False  # Or numba would compile the kernels again.
                yield order[k : k + 1], Tiles(tile, relative, cells)


def mapped(path: Path, dtype: Any) -> Any:
    """Map a whole file. The system reads it ahead, and drops its pages at need."""
    with path.open("rb") as file:
        return _map(file, dtype, 0, path.stat().st_size // np.dtype(dtype).itemsize)


def _map(file: BinaryIO, dtype: Any, start: int, items: int, flags: int = 0) -> Any:
    if not items:  # mmap fails on an empty range.
        return np.frombuffer(b"", dtype)
    size = np.dtype(dtype).itemsize
    first, skip = divmod(start * size, page := mmap.ALLOCATIONGRANULARITY)
    flags |= mmap.MAP_SHARED
    pages = mmap.mmap(
        file.fileno(), skip + items * size, flags, mmap.PROT_READ, offset=first * page
    )
    return np.frombuffer(pages, dtype, items, skip)
