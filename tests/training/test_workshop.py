from dataclasses import replace

import numpy as np
import plain
import pytest

from glove_spark.training.grid import make_grid
from glove_spark.training.tiles import deal
from glove_spark.training.workshop import TilesNotHere, Workshop


def test_tiles_from_input_that_was_cut_short_are_never_used(tmp_path, monkeypatch):
    """That is what a worker sees when an executor that it is fetching from dies."""
    monkeypatch.setenv("SPARK_LOCAL_DIRS", str(tmp_path))
    monkeypatch.setattr("gc.freeze", lambda: None)
    workshop = Workshop("job", make_grid(4, 1, 2), 8, 100, 0.75, 1)
    rows = map(plain.rows_of, (np.eye(4), np.eye(4)[::-1]))
    parcels = [parcel for _, parcel in deal(rows, workshop.grid, False)]
    workshop = replace(workshop, expected=(8,))

    def count_cells(partition, files, *_):
        yield len(files.whole.cells)

    list(workshop.lay_out(0, parcels[:1]))
    with pytest.raises(TilesNotHere):
        list(workshop.do(count_cells, {}, {}, 0, []))
    assert list(workshop.do(count_cells, {}, {}, 0, workshop.ensure(0, parcels))) == [8]
