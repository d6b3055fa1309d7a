import numpy as np
import plain
import pytest

from glove_spark.storage import summing


@pytest.mark.parametrize("limit", [1, 300, 1 << 30])
def test_folding_parts_to_save_memory_changes_no_sum(monkeypatch, limit):
    monkeypatch.setattr(summing, "_BYTES_BEFORE_FOLDING", limit)
    random = np.random.default_rng(0)
    matrices = random.integers(1, 999, (9, 12, 12)) * (random.random((9, 12, 12)) < 0.4) / 4
    parts = (part for x in matrices for _, part in summing.as_parts(plain.rows_of(x), 4, 1))
    expected = plain.cells_of([plain.rows_of(matrices.sum(axis=0))], mirror=False)
    assert plain.cells_of(summing.sum_parts(parts, 12, 4), mirror=False) == expected
