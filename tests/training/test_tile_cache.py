from dataclasses import replace

import numpy as np
import plain

from glove_spark.kernels.grid import make_grid
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.tiles import deal
from glove_spark.training.tile_cache import TileCache, Tiling


def test_tiles_from_input_that_was_cut_short_are_never_used(tmp_path, monkeypatch):
    """That is what a worker sees when an executor that it is fetching from dies."""
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))
    monkeypatch.setattr("gc.freeze", lambda: None)
    tile_cache = TileCache("job", Tiling(make_grid(4, 1, 2), Objective()), 8, 1)
    rows = map(plain.rows_of, (np.eye(4), np.eye(4)[::-1]))
    dealt_cells = [dealt for _, dealt in deal(rows, tile_cache.grid, False)]
    tile_cache = replace(tile_cache, expected=(8,))

    def count_cells(partition, files, *_):
        yield len(files.whole.cells)

    list(tile_cache.lay_out(0, dealt_cells[:1]))
    assert not list(tile_cache.run(count_cells, {}, {}, 0, []))
    receipt = tile_cache.lay_out(0, dealt_cells)
    assert list(tile_cache.run(count_cells, {}, {}, 0, receipt)) == [8]
