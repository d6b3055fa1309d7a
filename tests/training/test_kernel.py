"""The compiled loop against NumPy."""

import numpy as np
import plain
import pytest

from glove_spark import TrainSettings
from glove_spark.training.biases import bias_offsets
from glove_spark.training.grid import make_grid
from glove_spark.training.merge import COSTS
from glove_spark.training.partition import Round, diagonals, train_partition
from glove_spark.training.recipe import choose_recipe
from glove_spark.training.tile_files import TileFiles
from glove_spark.training.tiles import assemble, deal

WORDS = 23
BETA1, BETA2, EPSILON = 0.5, 0.999, 1e-8


class Problem:
    """A sparse matrix with one empty row, laid out as one partition, and a random model."""

    def __init__(self, folder, dim, blocks, l2=0, **chosen):
        random = np.random.default_rng(dim)
        self.matrix = random.lognormal(3, 2, (WORDS, WORDS)) * (random.random((WORDS, WORDS)) < 0.3)
        self.matrix[5] = 0
        grid = make_grid(WORDS, 1, blocks)
        parcels = (parcel for _, parcel in deal([plain.rows_of(self.matrix)], grid, False))
        summary = assemble(parcels, grid, 100, 0.75, folder, 1)
        settings = TrainSettings(dim=dim, l2=l2, **chosen)
        recipe = choose_recipe(settings, grid, summary)
        self.recipe, self.folder = recipe, folder
        self.stripes = np.zeros((2, WORDS, dim + 4), np.float32)
        self.stripes[:, :, : dim + 1] = random.normal(size=(2, WORDS, dim + 1)) / dim**0.25
        self.model = self.stripes[:, :, : dim + 1].astype(float)
        self.anchors = random.normal(size=self.model.shape).astype(np.float32)
        self.anchors[:, :, dim] = random.random((2, WORDS)) < 0.5

    def tiles(self):
        return TileFiles(self.folder, self.recipe.grid)

    def fast(self, rates, threads=1):
        """Train from the second epoch on. Return each step's cost, and each side's reply."""
        replies = train_partition(
            self.recipe,
            Round(self.recipe.grid.blocks, np.float32(rates)),
            0,
            self.tiles(),
            [[stripe] for stripe in self.stripes],
            [[side] for side in self.anchors] if self.recipe.anchor else [[], []],
            threads,
        )
        costs, *sides = replies
        assert costs.key == COSTS
        return costs.values, np.array([side.values for side in sides])

    def slow(self, rates):
        """The same schedule, one dense mini-batch at a time."""
        recipe, blocks, dim = self.recipe, self.recipe.grid.blocks, self.recipe.dim
        weights, logs = plain.weights_and_logs(self.matrix)
        model, costs = self.model.copy(), []
        m, v, t = np.zeros_like(model), np.zeros_like(model), np.zeros((2, WORDS, 1))
        block = np.arange(WORDS) % blocks
        for epoch in range(len(rates) // blocks):
            random = np.random.default_rng([recipe.seed, 1 + epoch, 0])
            for diagonal in diagonals(blocks, random):
                rate = rates[len(costs)]
                costs.append(0)
                for tile in diagonal:
                    inside = np.outer(block == tile // blocks, block == tile % blocks)
                    f = weights * inside
                    costs[-1] += 2 * plain.objective(*model, f, logs)
                    # These blocks are so small that a row tries every other column.
                    unseen = inside & (self.matrix == 0)
                    f = f + unseen * recipe.unseen_weight / 256
                    targets = np.where(unseen, recipe.unseen_log, logs)
                    for side, g in enumerate(plain.gradients(*model, f, targets)):
                        mass = f.sum(axis=1 - side)
                        at = side, mass > 0
                        g[:, :dim] += recipe.l2 / blocks * model[side, :, :dim]
                        pulls = self.anchors[side, :, dim] * recipe.anchor / blocks
                        g[:, :dim] += pulls[:, None] * (model - self.anchors)[side, :, :dim]
                        g, mass = g[at[1]], mass + pulls
                        t[at] += 1
                        if recipe.optimizer == "adam":
                            m[at] = BETA1 * m[at] + (1 - BETA1) * g
                            v[at] = BETA2 * v[at] + (1 - BETA2) * g**2
                            m_hat, v_hat = (
                                m[at] / (1 - BETA1 ** t[at]),
                                v[at] / (1 - BETA2 ** t[at]),
                            )
                            model[at] -= rate * m_hat / (np.sqrt(v_hat) + EPSILON)
                        elif recipe.optimizer == "adagrad":
                            v[at] += g**2
                            model[at] -= rate * g / (np.sqrt(v[at]) + EPSILON)
                        else:
                            model[at] -= rate * g / (1 + mass[at[1], None])
        return costs, model, v, t


@pytest.mark.parametrize("dim", [1, 14, 37])
def test_gradients_match_finite_differences(tmp_path, dim):
    problem = Problem(tmp_path, dim, blocks=1, optimizer="sgd")
    weights, logs = plain.weights_and_logs(problem.matrix)
    _, replies = problem.fast([1])
    # One step of full-batch descent at rate 1 is the gradient over (1 + the row's weight).
    mass = np.array([weights.sum(axis=1), weights.sum(axis=0)])
    found = -replies[:, :, : dim + 1] * (1 + mass[:, :, None])
    expected = np.zeros_like(found)
    for at in np.ndindex(found.shape):
        nudge = np.zeros_like(problem.model)
        nudge[at] = 1e-5
        up, down = (plain.objective(*problem.model + s * nudge, weights, logs) for s in (1, -1))
        expected[at] = (up - down) / 2e-5
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "sgd"])
@pytest.mark.parametrize(
    ("dim", "blocks", "l2", "unseen_weight"), [(1, 1, 0, 0), (14, 5, 0.3, 0), (37, 4, 0.3, 20)]
)
def test_optimizers_match_numpy(tmp_path, optimizer, dim, blocks, l2, unseen_weight):
    problem = Problem(
        tmp_path, dim, blocks, optimizer=optimizer, l2=l2, unseen_weight=unseen_weight
    )
    rates = np.linspace(0.06, 0.01, 3 * blocks)
    costs, replies = problem.fast(rates)
    expected_costs, model, v, t = problem.slow(rates)
    np.testing.assert_allclose(costs, expected_costs, rtol=1e-4)
    np.testing.assert_allclose(replies[:, :, : dim + 1], model - problem.model, atol=1e-4)
    carried = [v[:, :, :dim].mean(axis=2), v[:, :, dim], 1 - BETA2 ** t[:, :, 0], t[:, :, 0] > 0]
    np.testing.assert_allclose(replies[:, :, dim + 1 :], np.stack(carried, 2), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("threads", [1, 3])
def test_biases_start_from_each_rows_mean_target(tmp_path, threads):
    problem = Problem(tmp_path, 1, blocks=5, unseen_weight=20)
    weights, logs = plain.weights_and_logs(problem.matrix)
    weights[problem.matrix == 0], logs[problem.matrix == 0] = 20 / 256, problem.recipe.unseen_log
    assert problem.recipe.mean_log == pytest.approx(np.average(logs, weights=weights), abs=0.02)
    above = weights * (logs - problem.recipe.mean_log)
    for side, found in enumerate(bias_offsets(problem.recipe, problem.tiles(), threads)):
        expected = above.sum(axis=1 - side) / weights.sum(axis=1 - side)
        np.testing.assert_allclose(found[problem.recipe.grid[side].slots(0)], expected, atol=1e-5)


def test_threads_change_no_bit(tmp_path):
    problem = Problem(tmp_path, 14, blocks=5, unseen_weight=20)
    alone = problem.fast([0.1] * 10)
    for threads in (2, 3, 8):
        np.testing.assert_equal(problem.fast([0.1] * 10, threads), alone)


def test_diagonals_cover_each_tile_once_and_never_clash():
    order = diagonals(7, np.random.default_rng(0))
    assert sorted(order.ravel()) == list(range(49))
    for rows, columns in zip(*np.divmod(order, 7), strict=True):
        assert len(set(rows)) == len(set(columns)) == 7


def test_streaming_the_tiles_changes_no_bit(tmp_path, monkeypatch):
    problem = Problem(tmp_path, dim=5, blocks=4, l2=0.1)
    whole = problem.fast([0.1] * 8, threads=2)
    monkeypatch.setattr("glove_spark.training.tile_files._MOST_MAPPED", 0)
    assert problem.tiles().whole is None
    np.testing.assert_equal(problem.fast([0.1] * 8, threads=2), whole)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_the_anchor_equals_plain(tmp_path, optimizer):
    problem = Problem(tmp_path, dim=5, blocks=2, optimizer=optimizer, init="earlier", anchor=3)
    _, replies = problem.fast([0.05] * 4)
    _, expected, _, _ = problem.slow([0.05] * 4)
    np.testing.assert_allclose(problem.model + replies[:, :, :6], expected, atol=1e-4)
