"""One step of training on a GPU, as two launches. A block of one warp has one row at a time.

1. `step_words` finds the error of each visit in a word's row, copies the word, and steps it.
2. `step_contexts` sums each column's errors times those copies, and steps the context.

The tiles of a step share no row and no column, so no two blocks write the same number, and every
sum has a fixed order. That needs no atomics, and gives the same bits in every run.

A warp takes as many visits at once as it has lanes. Each lane decides on one of them, and holds
every n-th number of the row. Lanes exchange sums in shared memory, which the simulator has too.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.kernels import formulas
from glove_spark.kernels.cuda.tiles import IndexedTiles
from glove_spark.kernels.interface import (
    ADAGRAD,
    ADAM,
    BETA1,
    BETA2,
    BIAS,
    BIAS_RATE,
    PENALIZED,
    ROW_ADAM,
    TRAINED,
    VECTOR,
    Rule,
    Stripe,
)

_on_device: Any = cuda.jit(device=True)

_visit_share = _on_device(formulas.visit_share)
_visits_due = _on_device(formulas.visits_due)
_error_of = _on_device(formulas.error_of)
_penalized = _on_device(formulas.penalized)
_anchored = _on_device(formulas.anchored)
_decayed = _on_device(formulas.decayed)
_adam_change = _on_device(formulas.adam_change)
_row_adam_rate = _on_device(formulas.row_adam_rate)
_adagrad_change = _on_device(formulas.adagrad_change)
_sgd_change = _on_device(formulas.sgd_change)

_ZERO, _ONE = np.float32(0), np.float32(1)

TILE, SLOT, FIRST_VISIT, SAMPLE_START, EPOCH = range(5)
"""The numbers of a *turn*, which is one tile's part in a step."""


class Work(NamedTuple):
    """A round's schedule, and what the first launch of a step leaves for the second."""

    turns: Ints
    """(steps, tiles of a step, 5)"""
    rates: Floats
    costs: Doubles
    """(steps, tiles of a step)"""
    visits: Floats
    """(visits, 2): f, and f * error. A tile has its samples by row, and then its cells by place."""
    old_words: Floats
    row_costs: Floats


class Launches(NamedTuple):
    step_words: Any
    step_contexts: Any


@_on_device
def _sampling(turn: Ints, columns: int, rule: Rule) -> tuple[int, int, int]:
    """Row r tries column ``(first + r * stride + k) % columns`` for each k below `samples`."""
    samples = min(rule.unseen_samples, columns)
    return samples, max(1, min(rule.sample_stride, samples)), turn[SAMPLE_START] + 1


@_on_device
def _has_cell(columns: Ints, low: int, high: int, wanted: int) -> bool:
    while low < high:
        middle = (low + high) // 2
        if columns[middle] == wanted:
            return True
        if columns[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return False


@_on_device
def _word_visit(
    n: int, row: int, turn: Ints, tiles: IndexedTiles, words: Stripe, contexts: Stripe, rule: Rule
) -> tuple[Any, Any, Any, Any, bool]:
    """Describe the n-th of a row's cells and samples.

    Return where it is in `Work.visits`, its column, its weight in this epoch, its log count, and
    whether it is a sample. Past the last, the first item is negative.
    """
    blocks, height, width = (
        len(words.block_sizes),
        tiles.row_places.shape[1] - 1,
        tiles.column_places.shape[1] - 1,
    )
    slot, columns = turn[SLOT], contexts.block_sizes[turn[TILE] % blocks]
    start, first = tiles.starts[slot], np.int64(tiles.row_places[slot, row])
    cells = np.int64(tiles.row_places[slot, row + 1]) - first
    if n < cells:
        column, weight = (
            np.int64(tiles.columns[start + first + n]),
            tiles.weights[start + first + n],
        )
        row_scale = words.visit_scales[turn[TILE] // blocks * height + row]
        column_scale = contexts.visit_scales[turn[TILE] % blocks * width + column]
        share = _visit_share(weight, row_scale, column_scale, rule)
        is_due = _visits_due(np.uint64(first + n), np.uint64(turn[EPOCH]), share)
        at = turn[FIRST_VISIT] + height * rule.unseen_samples + first + n
        return at, column, weight / share if is_due else _ZERO, tiles.logs[start + first + n], False
    samples, stride, first_sample = _sampling(turn, columns, rule)
    if n - cells >= samples:
        return -1, 0, _ZERO, _ZERO, False
    column = (first_sample + row * stride + n - cells) % columns
    is_seen = _has_cell(tiles.columns, start + first, start + first + cells, column)
    at = turn[FIRST_VISIT] + row * rule.unseen_samples + n - cells
    return at, column, _ZERO if is_seen else rule.unseen_weight, _ZERO, True


@_on_device
def _context_visit(
    n: int, column: int, rows: int, columns: int, turn: Ints, tiles: IndexedTiles, rule: Rule
) -> tuple[Any, Any]:
    """Return where the n-th visit that a column may have had is in `Work.visits`, and its row."""
    slot, height = turn[SLOT], tiles.row_places.shape[1] - 1
    first = np.int64(tiles.column_places[slot, column])
    cells = np.int64(tiles.column_places[slot, column + 1]) - first
    if n < cells:
        at = tiles.starts[slot] + first + n
        place, row = np.int64(tiles.places[at]), np.int64(tiles.rows[at])
        return turn[FIRST_VISIT] + height * rule.unseen_samples + place, row
    # The rows' samples run round and round the columns. In each lap, a few rows overlap here.
    samples, stride, first_sample = _sampling(turn, columns, rule)
    overlap = max(1, (samples + stride - 1) // stride)
    reach = (column - first_sample) % columns + (n - cells) // overlap * columns
    row = reach // stride - (n - cells) % overlap
    if row < 0 or row >= rows or reach - row * stride >= samples:
        return -1, 0
    return turn[FIRST_VISIT] + row * rule.unseen_samples + reach - row * stride, row


@cache
def launches(width: int, lanes: int) -> Launches:
    """Define the kernels for padded rows of `width`. That constant keeps a row in registers."""
    each, padded = -(-width // lanes), lanes + 1  # The padding keeps lanes on different banks.

    @_on_device
    def wait() -> None:
        if lanes > 1:
            cuda.syncthreads()

    @_on_device
    def total(value: Any, shared: Floats) -> Any:
        """Give every lane the sum of all lanes' values."""
        shared[cuda.threadIdx.x] = value
        wait()
        found = _ZERO
        for lane in range(lanes):
            found += shared[lane]
        wait()
        return found

    @_on_device
    def add_rows(gradient: Floats, rows: Floats, ids: Ints, factors: Floats) -> None:
        """Add the rows that the lanes have listed, each times its factor."""
        wait()
        for visit in range(lanes):
            if ids[visit] >= 0:
                for n in range(each):
                    k = n * lanes + cuda.threadIdx.x
                    if k < width:
                        gradient[n] += rows[ids[visit], k] * factors[visit]
        wait()

    @_on_device
    def step(
        stripe: Stripe, at: int, g: Floats, weight: Any, rule: Rule, rate: Any, shared: Floats
    ) -> None:
        lane, masks, moments = cuda.threadIdx.x, stripe.masks, stripe.row_moments
        pull = stripe.pulls[at] if len(stripe.pulls) else _ZERO
        correction1 = _decayed(stripe.bias_correction[at, 0], BETA1, _ONE)
        correction2 = _decayed(stripe.bias_correction[at, 1], BETA2, _ONE)
        of_vector, of_bias = _ZERO, _ZERO
        for n in range(each):
            k = n * lanes + lane
            if k < width:
                old = stripe.parameters[at, k]
                g[n] = _penalized(g[n], old, masks[TRAINED, k], masks[PENALIZED, k])
                if len(stripe.pulls):
                    g[n] = _anchored(g[n], old, stripe.anchors[at, k], masks[VECTOR, k], pull)
                of_vector += g[n] * g[n] * masks[VECTOR, k]
                of_bias += g[n] * g[n] * masks[BIAS, k]
        if rule.optimizer == ROW_ADAM:
            of_vector = _decayed(
                moments[at, 0], BETA2, total(of_vector, shared) / np.float32(rule.dim)
            )
            of_bias = _decayed(moments[at, 1], BETA2, total(of_bias, shared))
        vector_rate = _row_adam_rate(of_vector, correction2, rate)
        bias_rate = _row_adam_rate(of_bias, correction2, BIAS_RATE * rate)
        for n in range(each):
            k = n * lanes + lane
            if k < width:
                if rule.optimizer == ROW_ADAM:
                    change = g[n] * (masks[VECTOR, k] * vector_rate + masks[BIAS, k] * bias_rate)
                elif rule.optimizer == ADAM:
                    m = _decayed(stripe.first_moments[at, k], BETA1, g[n])
                    v = _decayed(stripe.second_moments[at, k], BETA2, g[n] * g[n])
                    stripe.first_moments[at, k], stripe.second_moments[at, k] = m, v
                    change = _adam_change(m, v, correction1, correction2, rate)
                elif rule.optimizer == ADAGRAD:
                    stripe.second_moments[at, k] += g[n] * g[n]
                    change = _adagrad_change(g[n], stripe.second_moments[at, k], rate)
                else:
                    change = _sgd_change(g[n], weight + pull, rate)
                stripe.parameters[at, k] -= change
        wait()  # Until every lane has read what the first now replaces.
        if lane == 0:
            stripe.bias_correction[at, 0], stripe.bias_correction[at, 1] = correction1, correction2
            if rule.optimizer == ROW_ADAM:
                moments[at, 0], moments[at, 1] = of_vector, of_bias

    def step_words(
        number: int, work: Work, tiles: IndexedTiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> None:
        lane, blocks = cuda.threadIdx.x, len(words.block_sizes)
        height, columns = tiles.row_places.shape[1] - 1, tiles.column_places.shape[1] - 1
        products = cuda.shared.array((lanes, padded), np.float32)
        factors = cuda.shared.array(lanes, np.float32)
        ids = cuda.shared.array(lanes, np.int32)
        word = cuda.local.array(each, np.float32)
        gradient = cuda.local.array(each, np.float32)
        for job in range(
            cuda.blockIdx.x, height * blocks, cuda.gridDim.x
        ):  # The longest rows first.
            row, turn = job // blocks, work.turns[number, job % blocks]
            if row >= words.block_sizes[turn[TILE] // blocks]:
                continue
            own, left = turn[TILE] // blocks * height + row, turn[TILE] % blocks * columns
            for n in range(each):
                word[n], gradient[n] = _ZERO, _ZERO
                k = n * lanes + lane
                if k < width:
                    word[n] = words.parameters[own, k]
                    work.old_words[own, k] = word[n]
            places, cost, mass = tiles.row_places[turn[SLOT]], _ZERO, _ZERO
            for first in range(
                0, np.int64(places[row + 1] - places[row]) + rule.unseen_samples, lanes
            ):
                at, column, weight, log, is_sample = _word_visit(
                    first + lane, row, turn, tiles, words, contexts, rule
                )
                ids[lane] = left + column if weight > 0 else -1
                wait()
                for visit in range(lanes):
                    if ids[visit] >= 0:
                        product = _ZERO
                        for n in range(each):
                            k = n * lanes + lane
                            if k < width:
                                product += word[n] * contexts.parameters[ids[visit], k]
                        products[visit, lane] = product
                wait()
                error = _ZERO
                if weight > 0:
                    for other in range(lanes):
                        error += products[lane, other]
                    error = _error_of(error, log, is_sample, rule)
                if at >= 0:
                    work.visits[at, 0], work.visits[at, 1] = weight, weight * error
                factors[lane], mass = weight * error, mass + weight
                cost += _ZERO if is_sample else weight * error * error
                add_rows(gradient, contexts.parameters, ids, factors)
            cost, mass = total(cost, factors), total(mass, factors)
            if lane == 0:
                work.row_costs[own] = cost
            if mass > 0:
                step(words, own, gradient, mass, rule, work.rates[number], factors)

    def step_contexts(
        number: int, work: Work, tiles: IndexedTiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> None:
        lane, blocks = cuda.threadIdx.x, len(words.block_sizes)
        height, most_columns = tiles.row_places.shape[1] - 1, tiles.column_places.shape[1] - 1
        factors = cuda.shared.array(lanes, np.float32)
        ids = cuda.shared.array(lanes, np.int32)
        gradient = cuda.local.array(each, np.float32)
        for job in range(cuda.blockIdx.x, most_columns * blocks, cuda.gridDim.x):
            column, turn = job // blocks, work.turns[number, job % blocks]
            rows, top = words.block_sizes[turn[TILE] // blocks], turn[TILE] // blocks * height
            if column == 0:
                cost = _ZERO
                for row in range(lane, rows, lanes):
                    cost += work.row_costs[top + row]
                cost = total(cost, factors)
                if lane == 0:
                    work.costs[number, job] = cost
            columns = contexts.block_sizes[turn[TILE] % blocks]
            if column >= columns:
                continue
            for n in range(each):
                gradient[n] = _ZERO
            samples, stride, _ = _sampling(turn, columns, rule)
            places, laps = tiles.column_places[turn[SLOT]], (rows * stride + samples) // columns + 1
            tries, mass = laps * ((samples + stride - 1) // stride), _ZERO
            for first in range(0, np.int64(places[column + 1] - places[column]) + tries, lanes):
                at, row = _context_visit(first + lane, column, rows, columns, turn, tiles, rule)
                ids[lane] = -1
                if at >= 0 and work.visits[at, 0] > 0:
                    ids[lane], factors[lane], mass = (
                        top + row,
                        work.visits[at, 1],
                        mass + work.visits[at, 0],
                    )
                add_rows(gradient, work.old_words, ids, factors)
            mass = total(mass, factors)
            if mass > 0:
                own = turn[TILE] % blocks * most_columns + column
                step(contexts, own, gradient, mass, rule, work.rates[number], factors)

    return Launches(cuda.jit(step_words), cuda.jit(step_contexts))
