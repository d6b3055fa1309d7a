"""Arranging counts as tiles: `deal` them to partitions, and `assemble` each partition's on disk."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glove_spark.arrays import Ints, Records, spans
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.histogram import Histogram
from glove_spark.kernels.jit import inline, kernel
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.tile_files import CELLS, OFFSETS, mapped, tile_cell
from glove_spark.threads import map_ahead

_CELLS_AT_ONCE = 1 << 18
_CELLS_A_SPOOL = 1 << 23
_FEWEST_SPOOLS, _MOST_SPOOLS = 16, 200  # All are open at once, and macOS allows 256.


class TiledCells(NamedTuple):
    """Some of a partition's cells. Tile t has ``cells[offsets[t]:offsets[t + 1]]``."""

    offsets: Ints
    cells: Records


def _dealt_cell(grid: Grid) -> np.dtype[np.void]:
    return np.dtype([("row", grid.index_type), ("column", grid.index_type), ("count", "f4")])


class Dealer:
    """Sorts cells by tile. Tiles are numbered through all partitions."""

    def __init__(self, grid: Grid, triangular: bool) -> None:
        self._grid, self._triangular, tiles = grid, triangular, grid.blocks**2
        ids = np.arange(max(axis.ids for axis in grid))
        # A cell's tile is its word's term plus its context's.
        stripe, block, row = grid.words.place(ids)
        words = np.column_stack([stripe * grid.contexts.stripes * tiles + block * grid.blocks, row])
        stripe, block, row = grid.contexts.place(ids)
        contexts = np.column_stack([stripe * tiles + block, row])
        self._places = np.hstack([words, contexts]).astype(np.uint32)

    def __call__(self, rows: Rows) -> TiledCells:
        """A triangle is mirrored into the whole matrix."""
        grid = self._grid
        rows.require_within(grid.words.ids, grid.contexts.ids)
        offsets = np.zeros(grid.partitions * grid.blocks**2 + 2, np.int64)
        cells = np.empty(len(rows.counts) * (1 + self._triangular), _dealt_cell(grid))
        _deal(rows, self._triangular, self._places, offsets, cells)
        return TiledCells(offsets, cells)


def deal(
    matrix_rows: Iterable[Rows], grid: Grid, triangular: bool, threads: int = 1
) -> Iterator[tuple[int, TiledCells]]:
    """Yield the cells of each `Rows` by partition."""
    tiles = grid.blocks**2
    for offsets, cells in map_ahead(Dealer(grid, triangular), matrix_rows, threads):
        for partition in range(grid.partitions):
            own = offsets[partition * tiles : (partition + 1) * tiles + 1]
            if own[-1] > own[0]:
                yield partition, TiledCells(own - own[0], cells[own[0] : own[-1]])


def assemble(
    parts: Iterable[TiledCells],
    grid: Grid,
    objective: Objective,
    folder: Path,
    threads: int,
    expected_cells: int = 0,
    partitions: int = 1,
) -> Histogram:
    """Write the tiles of some `partitions` into `folder`, whatever the order of the parts."""
    spools = min(max(_FEWEST_SPOOLS, expected_cells // _CELLS_A_SPOOL), _MOST_SPOOLS)
    histograms: list[Histogram] = []
    written = 0
    with (folder / CELLS).open("wb") as cells_file, (folder / OFFSETS).open("wb") as offsets_file:
        for spool in _spool(parts, folder, partitions * grid.blocks**2, spools):
            sizes = np.cumsum([0, *np.diff(spool.bounds).sum(axis=0)])
            make = partial(_make_tiles, spool, grid, objective)
            for starts, cells, histogram in map_ahead(make, spans(sizes, _CELLS_AT_ONCE), threads):
                offsets_file.write((starts + written).data)
                cells_file.write(cells.view(np.uint8).data)
                histograms.append(histogram)
                written += len(cells)
            spool.file.unlink()
        offsets_file.write(np.int64(written).tobytes())
    return Histogram.of_all(histograms)


class _Spool(NamedTuple):
    """A range of tiles, unsorted: each part's share of them, end to end in one file."""

    file: Path
    bounds: Ints
    """(parts, tiles + 1): where each part's share of each tile starts."""


def _spool(parts: Iterable[TiledCells], folder: Path, tiles: int, spools: int) -> list[_Spool]:
    """Spread parts over several files, so that each can be sorted in memory and then deleted."""
    ranges = list(pairwise(np.unique(np.linspace(0, tiles, spools + 1).astype(int)).tolist()))
    paths = [folder / f"spool-{first}" for first, _ in ranges]
    bounds = [[np.zeros(last - first + 1, np.int64)] for first, last in ranges]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for offsets, cells in parts:
            for (first, last), file, own in zip(ranges, files, bounds, strict=True):
                file.write(cells[offsets[first] : offsets[last]].view(np.uint8).data)
                own.append(offsets[first : last + 1] - offsets[first] + own[-1][-1])
    return [_Spool(path, np.array(own)) for path, own in zip(paths, bounds, strict=True)]


def _make_tiles(
    spool: _Spool, grid: Grid, objective: Objective, span: tuple[int, int]
) -> tuple[Ints, Records, Histogram]:
    """Sort some of a spool's tiles. Return where each row starts, and the cells."""
    first, last = span
    dealt, bounds = mapped(spool.file, _dealt_cell(grid)), spool.bounds[:, first : last + 1].copy()
    size = int((bounds[:, -1] - bounds[:, 0]).sum())
    height, width = grid.words.block_size, grid.contexts.block_size
    offsets = np.zeros((last - first) * height + 2, np.int64)
    columns, counts = np.empty(size, grid.index_type), np.empty(size, np.float32)
    scratch = np.empty(size, dealt.dtype), np.empty(width + 1, np.int64)
    _sort(dealt, bounds, height, *scratch, offsets, columns, counts)

    counts = counts[: _add_repeats(offsets[:-1], columns, counts)]
    cells, logs = np.empty(len(counts), tile_cell(grid)), np.log(counts)
    cells["column"], cells["log"] = columns[: len(logs)], objective.targets(logs)
    cells["weight"] = objective.weights(logs)
    return offsets[:-2], cells, Histogram.of(size, counts)


@inline
def _deal_cell(
    word: int, context: int, count: float, places: Ints, ends: Ints, cells: Records, fill: bool
) -> None:
    i, j = np.uint64(word), np.uint64(context)
    tile = places[i, 0] + places[j, 2]
    if fill:
        cell = cells[np.uint64(ends[tile])]
        cell["row"], cell["column"], cell["count"] = places[i, 1], places[j, 3], count
    ends[tile] += 1


@kernel
def _deal(rows: Rows, mirror: bool, places: Ints, offsets: Ints, cells: Records) -> None:
    """Counting sort by tile: one pass to size the tiles, and one to fill them."""
    for fill in (False, True):
        ends = offsets[1:] if fill else offsets[2:]
        for k, word in enumerate(rows.words):
            for at in range(np.uint64(rows.offsets[k]), np.uint64(rows.offsets[k + 1])):
                context, count = rows.contexts[at], rows.counts[at]
                _deal_cell(word, context, count, places, ends, cells, fill)
                if mirror and context != word:
                    _deal_cell(context, word, count, places, ends, cells, fill)
        if not fill:
            _accumulate(offsets)


@inline
def _accumulate(sizes: Ints) -> None:
    for k in range(1, len(sizes)):
        sizes[k] += sizes[k - 1]


@kernel
def _sort(
    dealt: Records,
    bounds: Ints,
    height: int,
    by_column: Records,
    column_ends: Ints,
    offsets: Ints,
    columns: Ints,
    counts: Any,
) -> None:
    """Gather each tile from the parts, with counting sorts by column and then by row."""
    for tile in range(bounds.shape[1] - 1):
        # Shifted by one, so that filling a row moves its start up to where its end belongs.
        row_ends = offsets[tile * height + 1 : (tile + 1) * height + 2]
        column_ends[:] = 0
        for part in range(len(bounds)):
            for cell in dealt[bounds[part, tile] : bounds[part, tile + 1]]:
                column_ends[cell["column"] + 1] += 1
                row_ends[cell["row"] + 1] += 1
        _accumulate(column_ends)
        _accumulate(row_ends)
        for part in range(len(bounds)):
            for cell in dealt[bounds[part, tile] : bounds[part, tile + 1]]:
                by_column[np.uint64(column_ends[cell["column"]])] = cell
                column_ends[cell["column"]] += 1
        for cell in by_column[: column_ends[-1]]:
            at = np.uint64(row_ends[cell["row"]])
            columns[at], counts[at] = cell["column"], cell["count"]
            row_ends[cell["row"]] += 1


@kernel
def _add_repeats(offsets: Ints, columns: Ints, counts: Any) -> int:
    """Add up, in place, the cells that several appends each hold. Return how many are left."""
    at = kept = np.uint64(0)
    one = np.uint64(1)
    for row in range(1, len(offsets)):
        end = np.uint64(offsets[row])
        while at < end:
            column, total = columns[at], np.float64(counts[at])  # Exact, so in any order the same.
            at += one
            while at < end and columns[at] == column:
                total += counts[at]
                at += one
            columns[kept], counts[kept] = column, total
            kept += one
        offsets[row] = kept
    return int(kept)
