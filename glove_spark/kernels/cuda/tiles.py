"""Tiles as a GPU reads them: an array for each field, and an index by column beside that by row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from glove_spark.arrays import Floats, Ints, Records
from glove_spark.kernels.jit import kernel
from glove_spark.kernels.tile_files import TileFiles

BYTES_A_CELL = 20


class IndexedTiles(NamedTuple):
    """Some tiles, each in a *slot*. A cell's *place* is counted from the start of its tile."""

    starts: Ints
    """Where each slot's cells begin in the five long arrays, and where the last ends."""
    row_places: Ints
    """(slots, rows + 1): the place at which each row begins."""
    column_places: Ints
    """(slots, columns + 1): the same for `places` and `rows`, which are ordered by column."""
    columns: Ints
    logs: Floats
    weights: Floats
    places: Ints
    rows: Ints


def _each(files: TileFiles, tiles: Ints, height: int) -> Iterator[tuple[Ints, Records]]:
    for order, found in files.visit(tiles):
        for tile in order.tolist():
            offsets = found.offsets[(tile - found.first) * height :][: height + 1]
            yield offsets - offsets[0], found.cells[offsets[0] : offsets[-1]]


def tile_sizes(files: TileFiles, tiles: Ints, height: int) -> Ints:
    return np.array([len(cells) for _, cells in _each(files, tiles, height)], np.int64)


def indexed_bytes(cells: int, tiles: int, height: int, width: int) -> int:
    return BYTES_A_CELL * cells + 4 * tiles * (height + width + 4)


def index_tiles(files: TileFiles, tiles: Ints, height: int, width: int) -> IndexedTiles:
    starts = np.r_[0, np.cumsum(tile_sizes(files, tiles, height))]
    kinds = np.int32, np.float32, np.float32, np.uint32, np.int32
    long: list[Any] = [np.empty(starts[-1], kind) for kind in kinds]
    by_row, by_column = (np.zeros((len(tiles), size + 1), np.uint32) for size in (height, width))
    for slot, (offsets, cells) in enumerate(_each(files, tiles, height)):
        columns, logs, weights, places, rows = (x[starts[slot] : starts[slot + 1]] for x in long)
        by_row[slot], columns[:], logs[:], weights[:] = (
            offsets,
            cells["column"],
            cells["log"],
            cells["weight"],
        )
        by_column[slot, 1:] = np.cumsum(np.bincount(columns, minlength=width))
        _transpose(by_row[slot], columns, by_column[slot].copy(), places, rows)
    return IndexedTiles(starts, by_row, by_column, *long)


@kernel
def _transpose(row_places: Ints, columns: Ints, free: Ints, places: Ints, rows: Ints) -> None:
    for row in range(len(row_places) - 1):
        for place in range(row_places[row], row_places[row + 1]):
            at = free[columns[place]]
            places[at], rows[at], free[columns[place]] = place, row, at + 1
