import numpy as np
import pytest

from glove_spark import TrainSettings
from glove_spark.kernels.histogram import Histogram
from glove_spark.kernels.objective import Objective
from glove_spark.training.recipe import choose_grid, choose_recipe

SUMMARY = Histogram.of(100, np.linspace(0.2, 20, 100, dtype=np.float32))


def recipe(words=6, pairs=100, slots=1, **chosen):
    settings = TrainSettings(**chosen)
    return choose_recipe(settings, choose_grid(settings, words, pairs, slots), Objective(), SUMMARY)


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
    found = choose_recipe(settings, choose_grid(settings, 10**5, pairs, 1), Objective(), many)
    assert (found.optimizer, found.least_share) == (optimizer, least_share)


@pytest.mark.parametrize(
    ("pairs", "is_symmetric", "chosen", "swaps", "epochs_a_round"),
    [
        (10**8, True, {}, True, 3),
        (10**8, True, {"epochs": 5}, True, 1),
        (10**10, True, {}, True, 1),
        (10**6, True, {}, False, 1),
        (10**8, False, {}, False, 1),
        (10**8, True, {"partitions": 4}, False, 1),
        (10**8, True, {"init": "earlier"}, False, 1),
        (10**8, True, {"merges_per_epoch": 1}, False, 1),
    ],
)
def test_few_partitions_swap_sides_between_longer_rounds(
    pairs, is_symmetric, chosen, swaps, epochs_a_round
):
    settings, many = TrainSettings(**chosen), SUMMARY._replace(sizes=SUMMARY.sizes * (pairs // 100))
    grid = choose_grid(settings, 10**5, pairs * 10, slots=2)
    found = choose_recipe(settings, grid, Objective(), many, is_symmetric)
    assert (found.swaps_sides, found.steps_per_round) == (swaps, epochs_a_round * grid.blocks)


@pytest.mark.parametrize(
    ("cells_a_word", "chosen", "blocks"),
    [
        (1000, {}, 26),
        (160, {}, 16),
        (20, {}, 12),
        (20, {"merges_per_epoch": 1}, 8),
        (20, {"partitions": 1}, 32),
        (20, {"optimizer": "adam"}, 26),
    ],
)
def test_sparse_counts_take_fewer_steps(cells_a_word, chosen, blocks):
    settings = TrainSettings(**{"partitions": 16} | chosen)
    assert choose_grid(settings, 10**6, cells_a_word * 10**6, slots=1).blocks == blocks
