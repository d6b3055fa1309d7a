"""The training kernel for CPUs. A tile is a mini-batch, and only the rows that it touches step."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints, Records
from glove_spark.kernels.interface import (
    BETA1,
    BETA2,
    EPSILON,
    PENALIZED,
    TRAINED,
    VECTOR,
    Rule,
    Step,
    Stripe,
)
from glove_spark.kernels.jit import inline, kernel, prefetch
from glove_spark.kernels.layout import aligned_zeros
from glove_spark.kernels.simd import as_rows, load, sqrt, store, total, zero
from glove_spark.kernels.tile_files import TileFiles, Tiles

_ADAM, _ADAGRAD, _SGD = range(3)

_LOOK_AHEAD = np.uint64(4)
_ONE = np.float32(1)


class Scratch(NamedTuple):
    """One thread's sums for each column of a tile. All are zero between tiles."""

    gradients: Records
    weights: Floats
    last_row: Ints
    """The last row that had a pair with the column, plus one."""


@dataclass(frozen=True)
class CpuKernel:
    """Shares each step's tiles among threads. Their number changes no bit."""

    threads: int

    def train(
        self, steps: Sequence[Step], files: TileFiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> Doubles:
        blocks, stripes = len(words.block_sizes), list(map(_in_registers, (words, contexts)))
        columns, width = len(contexts.parameters) // blocks, contexts.parameters.shape[1]
        scratches = [
            Scratch(
                as_rows(aligned_zeros(columns, width)),
                np.zeros(columns, np.float32),
                np.zeros(columns, np.int32),
            )
            for _ in range(self.threads)
        ]
        costs, tile_costs = np.zeros(len(steps)), np.zeros(blocks**2)

        def train(step: Step, share: Ints, scratch: Scratch) -> None:
            for order, tiles in files.visit(share):
                _train_tiles(
                    step._replace(tiles=order),
                    tiles,
                    stripes[0],
                    stripes[1],
                    rule,
                    scratch,
                    tile_costs,
                )

        with ThreadPoolExecutor(self.threads) as pool:
            for number, step in enumerate(steps):
                shares = np.array_split(step.tiles, self.threads)
                list(pool.map(partial(train, step), shares, scratches))
                costs[number] = tile_costs[step.tiles].sum()
        return costs


def _in_registers(stripe: Stripe) -> Stripe:
    """View the arrays of padded rows as `simd` takes them."""
    names = "parameters", "first_moments", "second_moments", "masks", "anchors"
    rows: dict[str, Any] = {name: as_rows(getattr(stripe, name)) for name in names}
    return stripe._replace(**rows)


@kernel
def _train_tiles(
    step: Step,
    tiles: Tiles,
    words: Stripe,
    contexts: Stripe,
    rule: Rule,
    scratch: Scratch,
    costs: Doubles,
) -> None:
    """Take one step on each tile, and record its ``sum(f * error^2)`` in `costs`."""
    rate = step.rate
    blocks, last = len(words.block_sizes), np.uint64(len(tiles.cells) - 1)
    height, width = len(words.parameters) // blocks, len(contexts.parameters) // blocks
    for tile in step.tiles:
        top, left = tile // blocks * height, tile % blocks * width
        columns, size = contexts.parameters[left:], contexts.block_sizes[tile % blocks]
        offsets = tiles.offsets[(tile - tiles.first) * height :]
        cost, cursor = 0.0, step.sample_starts[tile] % max(size, 1)
        samples = min(rule.unseen_samples, size)
        for row in range(words.block_sizes[tile // blocks]):
            if offsets[row] == offsets[row + 1] and not samples:
                continue
            _prefetch(words, top + row + 2)
            word, gradient = load(words.parameters, top + row), zero(columns)
            row_cost = row_weight = np.float32(0)
            for at in range(offsets[row], offsets[row + 1]):
                cell, soon = tiles.cells[at], tiles.cells[min(at + _LOOK_AHEAD, last)]["column"]
                prefetch(columns, soon)
                prefetch(scratch.gradients, soon)
                gradient, cell_cost = _add_pair(
                    word,
                    gradient,
                    row,
                    columns,
                    cell["column"],
                    min(max(cell["log"], rule.least_log), rule.most_log),
                    cell["weight"],
                    scratch,
                )
                row_cost += cell_cost
                row_weight += cell["weight"]
            for _ in range(samples):
                cursor = cursor + 1 if cursor + 1 < size else 0
                if scratch.last_row[cursor] != row + 1:
                    gradient, _cost = _add_pair(
                        word,
                        gradient,
                        row,
                        columns,
                        cursor,
                        rule.unseen_log,
                        rule.unseen_weight,
                        scratch,
                    )
                    row_weight += rule.unseen_weight
            cost += float(row_cost)
            # No other row of the tile reads this word, so it need not wait for the tile's end.
            _step(words, top + row, gradient, row_weight, rule.optimizer, rate)
        for column in range(size):
            if scratch.last_row[column]:
                _prefetch(contexts, left + column + 4)
                gradient, weight = load(scratch.gradients, column), scratch.weights[column]
                _step(contexts, left + column, gradient, weight, rule.optimizer, rate)
                store(scratch.gradients, column, 0)
                scratch.weights[column] = scratch.last_row[column] = 0
        costs[tile] = cost


@inline
def _add_pair(
    word: Any,
    gradient: Any,
    row: int,
    columns: Any,
    column: int,
    log: np.float32,
    weight: np.float32,
    scratch: Scratch,
) -> tuple[Any, np.float32]:
    """Add one pair's gradients of ``f / 2 * (w . c + b + b' - log X)^2`` (Pennington et al. 2014).

    Return the word's gradient so far, and ``f * error^2``.
    """
    context = load(columns, column)
    error = total(word * context) - log
    pull = weight * error
    store(scratch.gradients, column, load(scratch.gradients, column) + word * pull)
    scratch.weights[np.uint64(column)] += weight
    scratch.last_row[np.uint64(column)] = row + 1
    return gradient + context * pull, pull * error


@inline
def _step(
    stripe: Stripe, row: int, gradient: Any, weight: np.float32, optimizer: int, rate: np.float32
) -> None:
    at = np.uint64(row)
    old = load(stripe.parameters, at)
    g = gradient * load(stripe.masks, TRAINED) + old * load(stripe.masks, PENALIZED)
    if len(stripe.pulls):  # mu / 2 * |w - w0|^2, after Dingwall and Potts 2018.
        g = g + (old - load(stripe.anchors, at)) * load(stripe.masks, VECTOR) * stripe.pulls[at]
        weight += stripe.pulls[at]
    correction1 = stripe.bias_correction[at, 0] = BETA1 * stripe.bias_correction[at, 0] + (
        _ONE - BETA1
    )
    correction2 = stripe.bias_correction[at, 1] = BETA2 * stripe.bias_correction[at, 1] + (
        _ONE - BETA2
    )
    if optimizer == _ADAM:  # Kingma and Ba 2015, algorithm 1.
        m = BETA1 * load(stripe.first_moments, at) + (_ONE - BETA1) * g
        v = BETA2 * load(stripe.second_moments, at) + (_ONE - BETA2) * g * g
        store(stripe.first_moments, at, m)
        store(stripe.second_moments, at, v)
        change = m * (rate / correction1) / (sqrt(v * (_ONE / correction2)) + EPSILON)
    elif optimizer == _ADAGRAD:  # Duchi et al. 2011.
        v = load(stripe.second_moments, at) + g * g
        store(stripe.second_moments, at, v)
        change = g * rate / (sqrt(v) + EPSILON)
    else:
        # The mean over the row's pairs. Their sum would be a thousand times larger for "the" than
        # for a rare word, and no single rate could serve both.
        change = g * (rate / (_ONE + weight))
    store(stripe.parameters, at, old - change)


@inline
def _prefetch(stripe: Stripe, row: int) -> None:
    prefetch(stripe.parameters, row)
    prefetch(stripe.first_moments, row)
    prefetch(stripe.second_moments, row)
