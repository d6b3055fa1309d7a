"""The training loop: one tile is one mini-batch, and only the rows that it touches take a step.

A word's row is ``[vector, bias, 1, 0...]`` and a context's is ``[vector, 1, bias, 0...]``, so one
dot product gives the prediction ``w . c + b + b'``, and one scaled row gives a whole gradient.
"""

from typing import Any, NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints, Records
from glove_spark.jit import inline, kernel, prefetch
from glove_spark.training.simd import load, sqrt, store, total, zero
from glove_spark.training.tile_files import Tiles

OPTIMIZERS = ("adam", "adagrad", "sgd")
_ADAM, _ADAGRAD, _SGD = range(3)

_LOOK_AHEAD = np.uint64(4)
_ONE = np.float32(1)
_BETA1, _BETA2, _EPSILON = np.float32(0.5), np.float32(0.999), np.float32(1e-8)

TRAINED, PENALIZED, VECTOR = range(3)
"""The rows of `Side.masks`."""


class Side(NamedTuple):
    """A stripe of words or of contexts, block after block. `Records` are `simd.as_rows`."""

    parameters: Records
    first: Records
    """Adam's m."""
    second: Records
    """Adam's v, or AdaGrad's sum of squares."""
    warmth: Floats
    """(rows, 2): 1 - beta1^t and 1 - beta2^t, where t is the row's own count of steps."""
    masks: Records
    """1 in the lanes that are trained; one step's L2 penalty in the vector's; and 1 in those."""
    sizes: Ints
    """Rows in each block, without padding."""
    anchors: Records
    """The vectors that training started from."""
    pulls: Floats
    """Each row's penalty of one step on its distance from its anchor. Empty if none has one."""


class Scratch(NamedTuple):
    """One thread's sums for each column of a tile. All are zero between tiles."""

    gradients: Records
    weights: Floats
    met_by: Ints
    """The last row that met the column, plus one."""


class Rule(NamedTuple):
    """What is the same for every tile."""

    optimizer: int
    unseen_samples: int
    """Columns that each row of a tile tries, besides those that it has a count with."""
    unseen_log: np.float32
    unseen_weight: np.float32
    least_log: np.float32
    most_log: np.float32


@kernel
def train_tiles(
    order: Ints,
    tiles: Tiles,
    words: Side,
    contexts: Side,
    rule: Rule,
    rate: np.float32,
    dice: Ints,
    scratch: Scratch,
    costs: Doubles,
) -> None:
    """Take one step on each tile in `order`, and record its ``sum(f * error^2)`` in `costs`.

    `dice` has a random number for each tile, which picks the unseen pairs.
    """
    blocks, last = len(words.sizes), np.uint64(len(tiles.cells) - 1)
    height, width = len(words.parameters) // blocks, len(contexts.parameters) // blocks
    for tile in order:
        top, left = tile // blocks * height, tile % blocks * width
        columns, size = contexts.parameters[left:], contexts.sizes[tile % blocks]
        offsets = tiles.offsets[(tile - tiles.first) * height :]
        cost, cursor = 0.0, dice[tile] % max(size, 1)
        samples = min(rule.unseen_samples, size)
        for row in range(words.sizes[tile // blocks]):
            if offsets[row] == offsets[row + 1] and not samples:
                continue
            _prefetch(words, top + row + 2)
            word, gradient = load(words.parameters, top + row), zero(columns)
            row_cost = row_weight = np.float32(0)
            for at in range(offsets[row], offsets[row + 1]):
                cell, soon = tiles.cells[at], tiles.cells[min(at + _LOOK_AHEAD, last)]["column"]
                prefetch(columns, soon)
                prefetch(scratch.gradients, soon)
                gradient, cell_cost = _meet(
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
                if scratch.met_by[cursor] != row + 1:
                    gradient, _cost = _meet(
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
            if scratch.met_by[column]:
                _prefetch(contexts, left + column + 4)
                gradient, weight = load(scratch.gradients, column), scratch.weights[column]
                _step(contexts, left + column, gradient, weight, rule.optimizer, rate)
                store(scratch.gradients, column, 0)
                scratch.weights[column] = scratch.met_by[column] = 0
        costs[tile] = cost


@inline
def _meet(
    word: Any,
    gradient: Any,
    row: int,
    columns: Records,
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
    scratch.met_by[np.uint64(column)] = row + 1
    return gradient + context * pull, pull * error


@inline
def _step(
    side: Side, row: int, gradient: Any, weight: np.float32, optimizer: int, rate: np.float32
) -> None:
    at = np.uint64(row)
    old = load(side.parameters, at)
    g = gradient * load(side.masks, TRAINED) + old * load(side.masks, PENALIZED)
    if len(side.pulls):  # mu / 2 * |w - w0|^2, after Dingwall and Potts 2018.
        g = g + (old - load(side.anchors, at)) * load(side.masks, VECTOR) * side.pulls[at]
        weight += side.pulls[at]
    warm1 = side.warmth[at, 0] = _BETA1 * side.warmth[at, 0] + (_ONE - _BETA1)
    warm2 = side.warmth[at, 1] = _BETA2 * side.warmth[at, 1] + (_ONE - _BETA2)
    if optimizer == _ADAM:  # Kingma and Ba 2015, algorithm 1.
        m = _BETA1 * load(side.first, at) + (_ONE - _BETA1) * g
        v = _BETA2 * load(side.second, at) + (_ONE - _BETA2) * g * g
        store(side.first, at, m)
        store(side.second, at, v)
        change = m * (rate / warm1) / (sqrt(v * (_ONE / warm2)) + _EPSILON)
    elif optimizer == _ADAGRAD:  # Duchi et al. 2011.
        v = load(side.second, at) + g * g
        store(side.second, at, v)
        change = g * rate / (sqrt(v) + _EPSILON)
    else:
        # The mean over the row's pairs. Their sum would be a thousand times larger for "the" than
        # for a rare word, and no single rate could serve both.
        change = g * (rate / (_ONE + weight))
    store(side.parameters, at, old - change)


@inline
def _prefetch(side: Side, row: int) -> None:
    prefetch(side.parameters, row)
    prefetch(side.first, row)
    prefetch(side.second, row)
