import numpy as np
import pytest

from glove_spark import TrainSettings
from glove_spark.kernels.histogram import Histogram
from glove_spark.training.merge import Merger
from glove_spark.training.recipe import choose_grid, choose_recipe
from glove_spark.training.shards import Shard, ShardKey, add_up

SUMMARY = Histogram.of(100, np.linspace(0.2, 20, 100, dtype=np.float32))


def recipe(words=6, pairs=100, slots=1, **chosen):
    settings = TrainSettings(**chosen)
    return choose_recipe(settings, choose_grid(settings, words, pairs, slots), SUMMARY)


def shard(partition, changes, touched):
    """Changes to the first number of words 1, 3 and 5."""
    values = np.zeros((3, 6), np.float32)
    values[:, 0], values[:, -1] = changes, touched
    return Shard(ShardKey(0, 1, 0), partition, values)


def test_a_row_is_averaged_over_the_replicas_that_touched_it():
    model = Merger.start(recipe(dim=1, partitions=4))
    before = model.parameters(0).copy()
    (summed,) = add_up([shard(2, [2, 6, 0], [1, 1, 0]), shard(3, [4, 0, 0], [1, 0, 0])])
    model.apply(summed, momentum=0)
    assert (model.parameters(0) - before)[:, 0] == pytest.approx([0, 3, 0, 6, 0, 0], abs=1e-6)


def test_momentum_is_nesterovs():
    model = Merger.start(recipe(dim=1, partitions=4))
    expected, velocity = model.parameters(0)[1, 0], 0
    for change in (1, -3, 2):
        model.apply(shard(0, change, 1), momentum=0.5)
        velocity = 0.5 * velocity + change
        expected += change + 0.5 * velocity
        assert model.parameters(0)[1, 0] == pytest.approx(expected)


def test_sums_do_not_depend_on_which_task_ends_first():
    shards = [shard(n, change, 1) for n, change in enumerate([1e8, 1, -1e8])]
    (forwards,), (shuffled,) = add_up(shards), add_up([shards[0], shards[2], shards[1]])
    np.testing.assert_array_equal(forwards.values, shuffled.values)


def test_no_l2_is_the_papers_objective():
    assert recipe().l2 > 0
    assert recipe().unseen_weight > 0
    assert (recipe(l2=0).l2, recipe(l2=0).unseen_weight) == (0, 0)


@pytest.mark.parametrize(
    ("slots", "pairs", "stripes"), [(64, 10**9, [8, 8]), (61, 10**9, [10, 6]), (64, 10**6, [1, 1])]
)
def test_the_grid_suits_the_cluster_and_the_data(slots, pairs, stripes):
    assert recipe(10**5, pairs, slots).describe()["stripes"] == stripes


@pytest.mark.parametrize(("batch_size", "blocks"), [(10**4, 10), (10**6, 1), (10**9, 1)])
def test_the_batch_size_sets_the_tiles(batch_size, blocks):
    assert recipe(10**4, 10**6, batch_size=batch_size).grid.blocks == blocks


@pytest.mark.parametrize(
    ("pairs", "chosen", "optimizer", "least_share"),
    [
        (10**6, {}, "adam", 1),
        (10**8, {}, "row-adam", 1 / 15),
        (10**8, {"epochs": 2}, "row-adam", 1 / 2),
        (10**8, {"tolerance": 0.01}, "row-adam", 1),
        (10**8, {"l2": 0}, "adam", 1),
        (10**8, {"learning_rate": 0.1}, "adam", 1),
        (10**8, {"optimizer": "adam"}, "adam", 1),
    ],
)
def test_only_large_counts_at_the_defaults_skip_cells(pairs, chosen, optimizer, least_share):
    settings, many = TrainSettings(**chosen), SUMMARY._replace(sizes=SUMMARY.sizes * (pairs // 100))
    found = choose_recipe(settings, choose_grid(settings, 10**5, pairs, 1), many)
    assert (found.optimizer, found.least_share) == (optimizer, least_share)
