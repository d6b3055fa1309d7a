"""What every training kernel must do, against plain NumPy. Add a new kernel to `KERNELS`."""

import sys
import threading
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import plain
import pytest

from glove_spark import TrainSettings
from glove_spark.kernels.cpu import CpuKernel
from glove_spark.kernels.cuda import kernel as cuda_kernel
from glove_spark.kernels.cuda import teams
from glove_spark.kernels.cuda.kernel import CudaKernel
from glove_spark.kernels.cuda.teams import IS_SIMULATED, Block
from glove_spark.kernels.grid import make_grid
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.row_sums import bias_offsets, row_sums
from glove_spark.kernels.sizes import Precision
from glove_spark.kernels.tile_files import CELLS, TileFiles, tile_cell
from glove_spark.kernels.tiles import assemble, deal
from glove_spark.training import partition
from glove_spark.training import recipe as recipes
from glove_spark.training.partition import Round, Training, diagonals, schedule
from glove_spark.training.recipe import choose_recipe
from glove_spark.training.shards import COSTS

KERNELS = [CpuKernel, CudaKernel]
BETA1, BETA2, EPSILON = 0.5, 0.999, 1e-8
WORDS = 23


@pytest.fixture(params=KERNELS)
def make(request, tmp_path, monkeypatch):
    if request.param is CpuKernel or not IS_SIMULATED:
        return partial(Problem, request.param, tmp_path)
    # The simulator runs each multiplication in Python, so it gets the same problems in miniature.
    for module in (partition, recipes):
        monkeypatch.setattr(module, "UNSEEN_SAMPLES", 6)
    monkeypatch.setattr(partition, "_LONGEST_WITHOUT_OVERLAP", 14)

    def miniature(dim, blocks, words=WORDS, *others, **chosen):
        return Problem(
            CudaKernel, tmp_path, min(dim, 15), blocks, min(words, 26), *others, **chosen
        )

    return miniature


class Problem:
    """The last partition of a sparse matrix with one empty row, and a model in mid-training."""

    def __init__(self, kernel, folder, dim, blocks, words=WORDS, partitions=1, l2=0, **chosen):
        random = np.random.default_rng(dim)
        matrix = random.lognormal(3, 2, (words, words)) * (random.random((words, words)) < 0.3)
        matrix[5] = 0
        grid, self.partition = make_grid(words, partitions, blocks), partitions - 1
        dealt = deal([plain.rows_of(matrix)], grid, False)
        histogram = assemble(
            (x for to, x in dealt if to == self.partition), grid, Objective(100, 0.75), folder, 1
        )
        recipe = choose_recipe(
            TrainSettings(dim=dim, l2=l2, **chosen), grid, Objective(), histogram
        )
        self.recipe = replace(recipe, precision=Precision(np.float32, np.float32))
        self.kernel, self.folder = kernel, folder
        rows, columns = (slice(axis.stripes - 1, None, axis.stripes) for axis in grid)
        self.matrix = matrix[rows, columns]
        self.stripes, self.anchors = [], []
        for size in self.matrix.shape:
            model = random.normal(size=(size, dim + 1)) / dim**0.25
            carried = random.uniform(0.01, 0.5, (size, 3))
            self.stripes.append(np.float32(np.c_[model, carried, np.ones(size)]))
            is_held = random.random(size) < 0.5
            self.anchors.append(np.float32(np.c_[random.normal(size=(size, dim)), is_held]))
        self.model = [stripe[:, : dim + 1].astype(float) for stripe in self.stripes]

    def tiles(self):
        return TileFiles(self.folder, self.recipe.grid)

    def round(self, rates):
        return Round(self.recipe.grid.blocks, np.float32(rates))  # From the second epoch on.

    def fast(self, rates, threads=1):
        """Return each step's cost, and each side's changes."""
        costs, *sides = Training(self.recipe, self.round(rates), self.kernel)(
            *(self.partition, self.tiles()),
            [[stripe] for stripe in self.stripes],
            [[side] if self.recipe.anchor else [] for side in self.anchors],
            threads,
        )
        assert costs.key == COSTS
        return costs.values, [side.values for side in sides]

    def shares(self):
        """Return the share of the epochs in which each cell is visited."""
        weights, recipe = plain.weights_and_logs(self.matrix)[0], self.recipe
        words, contexts = (
            np.sqrt((weights > 0).sum(other) / axis.stripes) / weights.sum(other).clip(1e-20)
            for other, axis in ((1, recipe.grid.contexts), (0, recipe.grid.words))
        )
        scales = recipe.visit_scale * np.maximum.outer(words, contexts)
        return (weights * scales).clip(recipe.least_share, 1)

    def mini_batch(self, tile, step):
        """Return the weights of a tile's cells and of its samples of unseen pairs, as matrices."""
        recipe, grid = self.recipe, self.recipe.grid
        rows, columns = (
            np.arange(block, size, grid.blocks)
            for block, size in zip(divmod(tile, grid.blocks), self.matrix.shape, strict=True)
        )
        seen, unseen = np.zeros((2, *self.matrix.shape))
        weights, shares = plain.weights_and_logs(self.matrix)[0], self.shares()
        cells = [(i, j) for i in rows for j in columns if self.matrix[i, j]]
        for k, cell in enumerate(cells):
            pace = int(shares[cell] * 65536)
            if (k * 40503 + step.epoch * pace) % 65536 + pace >= 65536:
                seen[cell] = weights[cell] / shares[cell]
        # A word tries some contexts an epoch, which together stand for all of its contexts.
        tiles = grid.blocks * grid.contexts.stripes
        samples, longest = partition.UNSEEN_SAMPLES, partition._LONGEST_WITHOUT_OVERLAP
        tries, contexts = max(1, round(samples / tiles)), grid.contexts.ids
        weight = recipe.unseen_weight / max(contexts, samples) * max(1, contexts / (tries * tiles))
        stride = 1 if recipe.optimizer == "row-adam" and recipe.dim > longest else tries
        for n, row in enumerate(rows):
            first = step.sample_starts[tile] + 1 + n * min(stride, len(columns))
            unseen[row, np.roll(columns, -first)[:tries]] = weight
        return seen, unseen * (self.matrix == 0)

    def slow(self, rates):
        """The same steps, one dense mini-batch at a time."""
        recipe, dim = self.recipe, self.recipe.dim
        logs = plain.weights_and_logs(self.matrix)[1].clip(*recipe.targets.log_range)
        targets = np.where(self.matrix > 0, logs, recipe.targets.unseen_log)
        states = [State(stripe.astype(float), dim) for stripe in self.stripes]
        costs = []
        for step in schedule(recipe, self.round(rates), self.partition):
            costs.append(0)
            for tile in step.tiles:
                seen, unseen = self.mini_batch(tile, step)
                model = [state.model for state in states]
                costs[-1] += 2 * plain.objective(*model, seen, targets)
                for side, g in enumerate(plain.gradients(*model, seen + unseen, targets)):
                    tiles = recipe.grid.blocks * recipe.grid[1 - side].stripes
                    vectors, anchors = model[side][:, :dim], self.anchors[side]
                    pulls = anchors[:, dim] * recipe.anchor / tiles
                    g[:, :dim] += recipe.l2 / tiles * vectors
                    g[:, :dim] += pulls[:, None] * (vectors - anchors[:, :dim])
                    mass = (seen + unseen).sum(axis=1 - side)
                    states[side].step(recipe.optimizer, step.rate, g, mass > 0, mass + pulls)
        return costs, [state.changes() for state in states]


class State:
    """One side's parameters, and its optimiser."""

    def __init__(self, packed, dim):
        self.before, self.model = packed, packed[:, : dim + 1].copy()
        self.m, self.steps = np.zeros_like(self.model), np.zeros((len(packed), 1))
        self.v, self.correction = packed[:, [dim + 1] * dim + [dim + 2]], packed[:, [dim + 3]]

    def step(self, optimizer, rate, g, at, mass):
        g = g[at]
        self.steps[at] += 1
        self.correction[at] = 1 - BETA2 * (1 - self.correction[at])
        if optimizer == "adam":
            self.m[at] = BETA1 * self.m[at] + (1 - BETA1) * g
            self.v[at] = BETA2 * self.v[at] + (1 - BETA2) * g**2
            m, v = self.m[at] / (1 - BETA1 ** self.steps[at]), self.v[at] / self.correction[at]
            self.model[at] -= rate * m / (np.sqrt(v) + EPSILON)
        elif optimizer == "row-adam":
            squares = g**2
            squares[:, :-1] = squares[:, :-1].mean(axis=1, keepdims=True)
            self.v[at] = BETA2 * self.v[at] + (1 - BETA2) * squares
            change = rate * g / (np.sqrt(self.v[at] / self.correction[at]) + EPSILON)
            self.model[at] -= change * np.r_[np.ones(g.shape[1] - 1), 3]
        elif optimizer == "adagrad":
            self.v[at] += g**2
            self.model[at] -= rate * g / (np.sqrt(self.v[at]) + EPSILON)
        else:
            self.model[at] -= rate * g / (1 + mass[at, None])

    def changes(self):
        after = np.c_[self.model, self.v[:, :-1].mean(axis=1), self.v[:, -1], self.correction]
        return np.c_[after - self.before[:, :-1], self.steps > 0]


def assert_equals_plain(problem, rates):
    (costs, changes), (plain_costs, plain_changes) = problem.fast(rates), problem.slow(rates)
    np.testing.assert_allclose(costs, plain_costs, rtol=1e-4)
    for found, expected in zip(changes, plain_changes, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("dim", [1, 14, 37])
def test_gradients_match_finite_differences(make, dim):
    problem = make(dim, blocks=1, optimizer="sgd")
    weights, logs = plain.weights_and_logs(problem.matrix)
    # One step of full-batch descent at rate 1 is the gradient over (1 + the row's weight).
    mass = np.array([weights.sum(axis=1), weights.sum(axis=0)])
    found = -np.array(problem.fast([1])[1])[:, :, : problem.recipe.dim + 1] * (1 + mass[:, :, None])
    expected = np.zeros_like(found)
    for at in np.ndindex(found.shape):
        nudge = np.zeros_like(found)
        nudge[at] = 1e-5
        up, down = (plain.objective(*problem.model + s * nudge, weights, logs) for s in (1, -1))
        expected[at] = (up - down) / 2e-5
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "sgd", "row-adam"])
@pytest.mark.parametrize(
    ("dim", "blocks", "partitions", "l2", "unseen_weight"),
    [(1, 1, 1, 0, 0), (14, 5, 1, 0.3, 0), (37, 4, 1, 0.3, 20), (300, 2, 6, 0.3, 20)],
)
def test_optimizers_equal_plain(make, optimizer, dim, blocks, partitions, l2, unseen_weight):
    problem = make(
        dim, blocks, WORDS, partitions, l2, optimizer=optimizer, unseen_weight=unseen_weight
    )
    assert_equals_plain(problem, np.linspace(0.03, 0.01, 3 * blocks))


@pytest.mark.parametrize(
    ("dim", "partitions", "optimizer"), [(5, 1, "adam"), (5, 4, "adam"), (300, 1, "row-adam")]
)
def test_unseen_pairs_are_sampled_where_there_are_many(make, dim, partitions, optimizer):
    problem = make(dim, 3, 700, partitions, unseen_weight=50, optimizer=optimizer)
    _, unseen = problem.mini_batch(0, next(schedule(problem.recipe, problem.round([1]), 0)))
    assert unseen.any(axis=0).sum() > 2 * np.count_nonzero(unseen[0])
    assert_equals_plain(problem, [0.01] * 4)


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "row-adam"])
def test_the_anchor_equals_plain(make, optimizer):
    assert_equals_plain(
        make(5, 2, partitions=2, optimizer=optimizer, init="earlier", anchor=3), [0.05] * 4
    )


@pytest.mark.parametrize("partitions", [1, 4])
def test_light_cells_are_visited_less_often_and_weigh_more(make, partitions):
    problem = make(5, 2, 400, partitions, l2=0.1, optimizer="row-adam")
    problem.recipe = replace(problem.recipe, visit_scale=2 if problem.matrix.size > 1000 else 0.5)
    assert 0.1 < problem.shares()[problem.matrix > 0].mean() < 0.5
    # At higher rates the biases overshoot, and each step magnifies the rounding of a sum.
    assert_equals_plain(problem, [0.02] * 8)


def test_over_many_epochs_each_cell_has_its_own_weight(make):
    problem = make(2, 1, 100, l2=0.1, optimizer="row-adam")
    problem.recipe = replace(problem.recipe, visit_scale=1)
    costs, _ = problem.fast([0] * (300 if problem.matrix.size > 1000 else 90))
    weights, logs = plain.weights_and_logs(problem.matrix)
    assert costs.std() > 0.01 * costs.mean()
    assert costs.mean() == pytest.approx(
        2 * plain.objective(*problem.model, weights, logs), rel=0.003
    )


def test_a_cell_of_no_weight_moves_neither_of_its_rows(make):
    problem = make(5, 2, l2=0.3, unseen_weight=0)
    np.memmap(problem.folder / CELLS, tile_cell(problem.recipe.grid))["weight"] = 0
    assert not np.any(problem.fast([0.05] * 4)[1])


def test_outliers_are_bounded(make):
    problem = make(5, 2)
    problem.recipe = replace(
        problem.recipe, targets=problem.recipe.targets._replace(log_range=(2.0, 4.0))
    )
    assert_equals_plain(problem, [0.05] * 4)


@pytest.mark.parametrize("optimizer", ["adam", "row-adam"])
def test_neither_threads_nor_streaming_the_tiles_change_a_bit(make, monkeypatch, optimizer):
    problem = make(14, 5, 200, l2=0.1, unseen_weight=20, optimizer=optimizer)
    alone = problem.fast([0.1] * 10)
    for threads in (2, 3, 8):
        np.testing.assert_equal(problem.fast([0.1] * 10, threads), alone)
    monkeypatch.setattr("glove_spark.kernels.tile_files.MOST_MAPPED", 0)
    assert problem.tiles().whole is None
    np.testing.assert_equal(problem.fast([0.1] * 10, threads=2), alone)


def test_sweeping_a_tile_in_batches_changes_no_parameter(tmp_path):
    problem = Problem(CpuKernel, tmp_path, 14, 2, 200, l2=0.1, unseen_weight=20)
    whole_costs, whole = problem.fast([0.1] * 4)
    for batch in (1, 500):
        problem.kernel = partial(CpuKernel, batch=batch)
        costs, changes = problem.fast([0.1] * 4)
        np.testing.assert_allclose(costs, whole_costs, rtol=1e-12)
        np.testing.assert_equal(changes, whole)


@pytest.mark.parametrize("threads", [1, 3])
def test_biases_start_from_each_rows_mean_target(tmp_path, threads):
    problem = Problem(CpuKernel, tmp_path, 1, blocks=5, unseen_weight=20)
    grid, targets = problem.recipe.grid, problem.recipe.targets
    weights, logs = plain.weights_and_logs(problem.matrix)
    weights[problem.matrix == 0], logs[problem.matrix == 0] = 20 / 256, targets.unseen_log
    assert targets.mean_log == pytest.approx(np.average(logs, weights=weights), abs=0.02)
    above = weights * (logs - targets.mean_log)
    for side, sums in enumerate(row_sums(grid, targets, problem.tiles(), threads)):
        found = bias_offsets(sums, grid[1 - side], targets)
        expected = above.sum(axis=1 - side) / weights.sum(axis=1 - side)
        np.testing.assert_allclose(found[grid[side].slots(0)], expected, atol=1e-5)


@pytest.fixture
def shuffles(monkeypatch):
    """Give the simulator the warp shuffles that it lacks, for a block that is one warp."""
    if not IS_SIMULATED:
        yield
        return
    offers = {}

    def exchange(value):
        thread = threading.current_thread()
        offers[thread.thread_id] = value
        thread.syncthreads()
        found = dict(offers)
        thread.syncthreads()
        return found

    monkeypatch.setattr(teams, "_shuffle", lambda value, thread: exchange(value)[thread])
    monkeypatch.setattr(
        teams, "_ballot", lambda x: sum(int(v) << k for k, v in exchange(x).items())
    )
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # The simulator polls at each barrier.
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("optimizer", ["adam", "row-adam"])
def test_lanes_and_teams_work_together(tmp_path, monkeypatch, shuffles, optimizer):
    """Elsewhere the simulator has one thread. Here only some rows count as long."""
    for module in (partition, recipes):
        monkeypatch.setattr(module, "UNSEEN_SAMPLES", 3)
    monkeypatch.setattr(cuda_kernel, "_LONG_ROW", 3)
    kernel = partial(CudaKernel, block=Block(2, 3 if IS_SIMULATED else 48))
    problem = Problem(kernel, tmp_path, 3, 1, 10, l2=0.3, unseen_weight=20, optimizer=optimizer)
    assert 0 < ((problem.matrix > 0).sum(axis=1) > 3).sum() < 7
    assert_equals_plain(problem, [0.03, 0.02])


def test_tiles_that_do_not_fit_on_the_gpu_give_the_same_bits(tmp_path, monkeypatch):
    problem = Problem(
        CudaKernel, tmp_path, 3, 3, 14, l2=0.1, unseen_weight=20, optimizer="row-adam"
    )
    kept = set(cuda_kernel._kept)
    with mock.patch.object(cuda_kernel, "_memory", return_value=(0, 0)):
        streamed = problem.fast([0.1] * 4)
    assert set(cuda_kernel._kept) <= kept
    np.testing.assert_equal(problem.fast([0.1] * 4), streamed)
    assert set(cuda_kernel._kept) - kept
    monkeypatch.setattr(cuda_kernel, "_VISITS_A_LAUNCH", 1)
    monkeypatch.setattr(cuda_kernel, "_memory", None)  # It is asked only before tiles are sent.
    np.testing.assert_equal(problem.fast([0.1] * 4), streamed)


def test_diagonals_cover_each_tile_once_and_never_clash():
    order = diagonals(7, np.random.default_rng(0))
    assert sorted(order.ravel()) == list(range(49))
    for rows, columns in zip(*np.divmod(order, 7), strict=True):
        assert len(set(rows)) == len(set(columns)) == 7
