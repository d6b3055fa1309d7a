import tempfile
from pathlib import Path

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glove_spark.kernels import tiles
from glove_spark.kernels.grid import make_grid, squarest
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.tile_files import TileFiles


def read_back(folder, grid, partition):
    """Yield (word, context, log, weight) in stored order."""
    laid = TileFiles(folder, grid).whole
    word_stripe, context_stripe = grid.stripes_of(partition)
    for slot, (start, stop) in enumerate(zip(laid.offsets, laid.offsets[1:], strict=False)):
        tile, row = divmod(slot, grid.words.block_size)
        word = (row * grid.blocks + tile // grid.blocks) * grid.words.stripes + word_stripe
        for column, log, weight in laid.cells[start:stop].tolist():
            rank = column * grid.blocks + tile % grid.blocks
            yield word, rank * grid.contexts.stripes + context_stripe, log, weight


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 5), st.booleans(), st.integers(0, 99))
def test_every_cell_lands_once(words, partitions, blocks, triangular, seed):
    random = np.random.default_rng(seed)
    matrix = random.lognormal(2, 3, (words, words)) * (random.random((words, words)) < 0.4)
    stored = np.tril(matrix) if triangular else matrix
    matrix = np.maximum(stored, stored.T) if triangular else matrix
    half = random.random((words, words)) < 0.5
    grid = make_grid(words, partitions, blocks)
    batches = stored * half / 4, stored * ~half, stored * half * 3 / 4  # Some cells come twice.
    dealt = list(tiles.deal(map(plain.rows_of, batches), grid, triangular))

    weights, logs, summaries = np.zeros_like(matrix), np.zeros_like(matrix), []
    for partition in range(partitions):
        with tempfile.TemporaryDirectory() as name:
            parcels = (parcel for to, parcel in dealt if to == partition)
            summaries.append(
                tiles.assemble(parcels, grid, Objective(10, 0.5), Path(name), threads=1)
            )
            for word, context, log, weight in read_back(Path(name), grid, partition):
                logs[word, context] += log
                weights[word, context] += weight
    f, log = plain.weights_and_logs(matrix, 10, 0.5)
    np.testing.assert_allclose(weights, f, rtol=1e-5)
    np.testing.assert_allclose(logs, log, atol=1e-5)
    summary = tiles.Histogram.of_all(summaries)
    found = [summary.log_at(rank) for rank in range(summary.cells)]
    np.testing.assert_allclose(found, np.sort(log[f > 0]), atol=0.016)


def test_tiles_do_not_depend_on_how_the_cells_arrive(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "_CELLS_AT_ONCE", 100)
    random = np.random.default_rng(0)
    matrix, grid, results = random.random((50, 50)) + 1, make_grid(50, 1, 7), []
    for parts, threads in [(1, 1), (5, 3)]:
        owner = random.integers(parts, size=matrix.shape)
        batches = (plain.rows_of(matrix * (owner == part)) for part in range(parts))
        parcels = (parcel for _, parcel in tiles.deal(batches, grid, triangular=False))
        (folder := tmp_path / str(parts)).mkdir()
        summary = tiles.assemble(parcels, grid, Objective(100, 0.75), folder, threads)
        results.append((summary, {file.name: file.read_bytes() for file in folder.iterdir()}))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("words", [65_536, 65_537])
def test_blocks_at_the_limit_of_16_bits(tmp_path, words):
    grid, last = make_grid(words, 1, 1), np.array([words - 1], np.int32)
    ((_, parcel),) = tiles.deal([Rows(last, np.array([0, 1]), last, np.ones(1))], grid, True)
    tiles.assemble([parcel], grid, Objective(1, 1), tmp_path, 1)
    assert list(read_back(tmp_path, grid, 0)) == [(words - 1, words - 1, 0, 1)]


def test_grids_are_as_square_as_can_be():
    assert [squarest(n) for n in (1, 2, 7, 12, 64)] == [(1, 1), (2, 1), (7, 1), (4, 3), (8, 8)]
