"""The training kernel for CPUs. A tile is a mini-batch, and only the rows that it touches step."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints, Records
from glove_spark.kernels import formulas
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
    Step,
    Stripe,
)
from glove_spark.kernels.jit import inline, kernel, prefetch
from glove_spark.kernels.layout import aligned_zeros
from glove_spark.kernels.simd import as_rows, load, store, total, zero
from glove_spark.kernels.tile_files import TileFiles, Tiles

_visit_share = inline(formulas.visit_share)
_visits_due = inline(formulas.visits_due)
_error_of = inline(formulas.error_of)
_penalized = inline(formulas.penalized)
_anchored = inline(formulas.anchored)
_decayed = inline(formulas.decayed)
_adam_change = inline(formulas.adam_change)
_row_adam_rate = inline(formulas.row_adam_rate)
_adagrad_change = inline(formulas.adagrad_change)
_sgd_change = inline(formulas.sgd_change)

_LOOK_AHEAD = np.uint64(5)
_ONE = np.float32(1)

_VISITS_AT_ONCE = 1 << 13
_VISIT = np.dtype([("row", "u4"), ("column", "u4"), ("log", "f4"), ("weight", "f4")])
"""A cell, or a sample of the unseen pairs. A sample's weight is negated, to tell them apart."""

_TURN = np.dtype(
    [("tile", "i8"), ("epoch", "i8"), ("sample_start", "i8"), ("cost", "f8"), ("rate", "f4")],
    align=True,
)
"""One tile's part in a `Step`."""


class Scratch(NamedTuple):
    """One thread's working arrays. All but `visits` have an item for each column of a tile."""

    gradients: Records
    weights: Floats
    """Negative where the column has had no visit."""
    last_row: Ints
    """The last row that has a cell in the column."""
    visits: Records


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
                np.full(columns, -1, np.float32),
                np.empty(columns, np.int32),
                np.zeros(_VISITS_AT_ONCE + columns + rule.unseen_samples + 16, _VISIT),
            )
            for _ in range(self.threads)
        ]
        turns = np.zeros((len(steps), blocks), _TURN)
        for own, step in zip(turns, steps, strict=True):
            own["tile"], own["rate"], own["epoch"] = step.tiles, step.rate, step.epoch
            own["sample_start"] = step.sample_starts[step.tiles]

        def train(share: Records, scratch: Scratch) -> None:
            for order, tiles in files.visit(share["tile"]):
                own, share = share[: len(order)], share[len(order) :]
                _train_tiles(own, tiles, stripes[0], stripes[1], rule, scratch)

        if self.threads == 1:  # It need not wait for others after each step.
            train(turns.ravel(), scratches[0])
        else:
            with ThreadPoolExecutor(self.threads) as pool:
                for own in turns:
                    list(pool.map(train, np.array_split(own, self.threads), scratches))
        return np.asarray(turns["cost"].sum(axis=1))


def _in_registers(stripe: Stripe) -> Stripe:
    """View the arrays of padded rows as `simd` takes them."""
    names = "parameters", "first_moments", "second_moments", "masks", "anchors"
    rows: dict[str, Any] = {name: as_rows(getattr(stripe, name)) for name in names}
    return stripe._replace(**rows)


@kernel
def _train_tiles(
    turns: Records,
    tiles: Tiles,
    words: Stripe,
    contexts: Stripe,
    rule: Rule,
    scratch: Scratch,
) -> None:
    """Take one step on each tile, and record its ``sum(f * error^2)``."""
    blocks = len(words.block_sizes)
    height, width = len(words.parameters) // blocks, len(contexts.parameters) // blocks
    for turn in turns:
        tile, rate = turn["tile"], turn["rate"]
        top, left = tile // blocks * height, tile % blocks * width
        rows, columns = words.block_sizes[tile // blocks], contexts.block_sizes[tile % blocks]
        offsets = tiles.offsets[(tile - tiles.first) * height :]
        scales = words.visit_scales[top : top + rows], contexts.visit_scales[left : left + columns]
        scratch.last_row[:] = -1
        row = 0
        while row < rows:  # Listing the visits first keeps unpredictable branches out of the sums.
            row, listed = _list_visits(turn, row, offsets, tiles.cells, scales, rule, scratch)
            turn["cost"] += _visit(
                listed, words, top, contexts.parameters[left:], rule, rate, scratch
            )
        for column in range(columns):
            if scratch.weights[column] >= 0:
                _prefetch(contexts, left + column + 3, rule)
                prefetch(scratch.gradients, column + 3)
                gradient, weight = load(scratch.gradients, column), scratch.weights[column]
                _step(contexts, left + column, gradient, weight, rule, rate)
                store(scratch.gradients, column, 0)
                scratch.weights[column] = -1


@inline
def _list_visits(
    turn: Any,
    row: int,
    offsets: Ints,
    cells: Records,
    scales: tuple[Floats, Floats],
    rule: Rule,
    scratch: Scratch,
) -> tuple[int, np.uint64]:
    """List this epoch's visits of some rows from `row` on. Return the next row, and how many."""
    row_scales, column_scales = scales
    visits, last_row, listed = scratch.visits, scratch.last_row, np.uint64(0)
    columns, epoch, first = len(column_scales), np.uint64(turn["epoch"]), offsets[0]
    samples = min(rule.unseen_samples, columns)
    stride = min(rule.sample_stride, samples)
    start = (turn["sample_start"] + row * stride) % max(columns, 1)
    while row < len(row_scales) and listed < _VISITS_AT_ONCE:
        scale = row_scales[np.uint64(row)]
        for at in range(offsets[np.uint64(row)], offsets[np.uint64(row + 1)]):
            cell = cells[at]
            column, log, weight = cell["column"], cell["log"], cell["weight"]
            prefetch(cells, at + np.uint64(128))
            share = _visit_share(weight, scale, column_scales[column], rule)
            visit, last_row[column] = visits[listed], row
            visit["row"], visit["column"], visit["log"], visit["weight"] = (
                row,
                column,
                log,
                weight / share,
            )
            listed += _visits_due(at - first, epoch, share)
        cursor = start
        for _ in range(samples):
            cursor = cursor + 1 if cursor + 1 < columns else 0
            visit = visits[listed]
            visit["row"], visit["column"], visit["weight"] = row, cursor, -rule.unseen_weight
            listed += np.uint64(last_row[np.uint64(cursor)] != row)
        start = start + stride if start + stride < columns else start + stride - columns
        row += 1
    return row, listed


@inline
def _visit(
    listed: np.uint64,
    words: Stripe,
    top: int,
    contexts: Any,
    rule: Rule,
    rate: np.float32,
    scratch: Scratch,
) -> float:
    """Sum the gradients of the listed visits.

    Each word then takes its step, since no other row of the tile reads it. Return the cost.
    """
    visits, gradients, at, cost = scratch.visits, scratch.gradients, np.uint64(0), 0.0
    while at < listed:
        row = visits[at]["row"]
        _prefetch(words, top + row + 2, rule)
        word, gradient = load(words.parameters, top + row), zero(contexts)
        row_cost = row_weight = np.float32(0)
        while at < listed and visits[at]["row"] == row:
            column, signed, soon = (
                visits[at]["column"],
                visits[at]["weight"],
                visits[at + _LOOK_AHEAD]["column"],
            )
            prefetch(contexts, soon)
            prefetch(gradients, soon)
            context, weight = load(contexts, column), abs(signed)
            error = _error_of(total(word * context), visits[at]["log"], signed < 0, rule)
            store(gradients, column, load(gradients, column) + word * (weight * error))
            gradient = gradient + context * (weight * error)
            scratch.weights[column] = max(scratch.weights[column], np.float32(0)) + weight
            row_cost += max(signed, np.float32(0)) * error * error
            row_weight += weight
            at += np.uint64(1)
        cost += float(row_cost)
        _step(words, top + row, gradient, row_weight, rule, rate)
    return cost


@inline
def _step(
    stripe: Stripe, row: int, gradient: Any, weight: np.float32, rule: Rule, rate: np.float32
) -> None:
    at, masks, corrections = np.uint64(row), stripe.masks, stripe.bias_correction
    old = load(stripe.parameters, at)
    g = _penalized(gradient, old, load(masks, TRAINED), load(masks, PENALIZED))
    if len(stripe.pulls):
        g = _anchored(g, old, load(stripe.anchors, at), load(masks, VECTOR), stripe.pulls[at])
        weight += stripe.pulls[at]
    correction1 = corrections[at, 0] = _decayed(corrections[at, 0], BETA1, _ONE)
    correction2 = corrections[at, 1] = _decayed(corrections[at, 1], BETA2, _ONE)
    if rule.optimizer == ROW_ADAM:
        squares, moments = g * g, stripe.row_moments
        mean_square = total(squares * load(masks, VECTOR)) / np.float32(rule.dim)
        moments[at, 0] = _decayed(moments[at, 0], BETA2, mean_square)
        moments[at, 1] = _decayed(moments[at, 1], BETA2, total(squares * load(masks, BIAS)))
        vector_rate = _row_adam_rate(moments[at, 0], correction2, rate)
        bias_rate = _row_adam_rate(moments[at, 1], correction2, BIAS_RATE * rate)
        change = g * (load(masks, VECTOR) * vector_rate + load(masks, BIAS) * bias_rate)
    elif rule.optimizer == ADAM:
        m = _decayed(load(stripe.first_moments, at), BETA1, g)
        v = _decayed(load(stripe.second_moments, at), BETA2, g * g)
        store(stripe.first_moments, at, m)
        store(stripe.second_moments, at, v)
        change = _adam_change(m, v, correction1, correction2, rate)
    elif rule.optimizer == ADAGRAD:
        v = load(stripe.second_moments, at) + g * g
        store(stripe.second_moments, at, v)
        change = _adagrad_change(g, v, rate)
    else:
        change = _sgd_change(g, weight, rate)
    store(stripe.parameters, at, old - change)


@inline
def _prefetch(stripe: Stripe, row: int, rule: Rule) -> None:
    prefetch(stripe.parameters, row)
    if rule.optimizer != ROW_ADAM:
        prefetch(stripe.first_moments, row)
        prefetch(stripe.second_moments, row)
