import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glove_spark.baselines.products import Product
from glove_spark.kernels.grid import make_grid
from glove_spark.training.cluster import Lacking, _combined
from glove_spark.training.shards import Shard, ShardKey

GRID, KEY = make_grid(9, 9, 1), ShardKey(1, 2, 0)
SHARDS = [Shard(KEY, n, np.float32([value])) for n, value in [(2, 1e8), (5, 1), (8, -1e8)]]


def combined(shards):
    (found,) = _combined(GRID, Product(GRID, "raw", 1, 1), [KEY], shards)
    return found


@given(st.permutations(SHARDS + SHARDS[1:]))
def test_sums_do_not_depend_on_which_task_ends_first_or_runs_twice(shards):
    assert combined(shards).values == 0  # Another order gives 1.


def test_a_sum_that_lacks_a_partition_names_it():
    assert combined([SHARDS[0], SHARDS[2]]) == Lacking({5})
