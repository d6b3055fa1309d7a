"""The training kernel for CPUs. A tile is a mini-batch, and only the rows that it touches step.

It takes two sweeps over a tile's visits, so that each gradient is summed in registers:

1. By word: find each visit's error, copy the word, and step it.
2. By context: sum the errors times those copies, and step the context.
"""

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
from glove_spark.kernels.simd import (
    LOOK_AHEAD,
    as_rows,
    load,
    load_mask,
    store,
    total,
    weighted_sum,
)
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

_ONE, _NEXT = np.float32(1), np.uint64(1)

_VISIT = np.dtype([("other", "u4"), ("factor", "f4"), ("log", "f4")])
"""A cell, or a sample of the unseen pairs, in a word's row. The `other` is its column.

Its factor is first its weight, negated if it is a sample, and then its weight times its error.
"""
_TERM = np.dtype([("other", "u4"), ("factor", "f4")])
"""The same in a context's column. The `other` is its row."""

_TURN = np.dtype(
    [("tile", "i8"), ("epoch", "i8"), ("sample_start", "i8"), ("cost", "f8"), ("rate", "f4")],
    align=True,
)
"""One tile's part in a `Step`."""


class Scratch(NamedTuple):
    """One thread's working arrays, for one tile."""

    batch: int
    visits: Records
    row_ends: Ints
    terms: Records
    column_ends: Ints
    column_weights: Floats
    copies: Records
    """The words before their steps, and then each column's sum over earlier batches."""
    last_row: Ints
    """For each column, the last row that has a cell in it."""

    @classmethod
    def of(cls, batch: int, height: int, width: int, lanes: int) -> "Scratch":
        # A batch ends with a whole row, and each column may carry a sum. The rows of what lies
        # beyond the last visit are only prefetched, so it needs no value.
        visits = batch + 2 * width + LOOK_AHEAD
        return cls(
            batch,
            np.empty(visits, _VISIT),
            np.empty(height, np.uint64),
            np.empty(visits, _TERM),
            np.empty(width, np.uint64),
            np.empty(width, np.float32),
            as_rows(aligned_zeros(height + width, lanes)),
            np.empty(width, np.int32),
        )


@dataclass(frozen=True)
class CpuKernel:
    """Shares each step's tiles among threads. Their number changes no bit."""

    threads: int
    batch: int = 1 << 18
    """A tile with more visits is swept in batches of rows, which bounds a thread's memory."""

    def train(
        self, steps: Sequence[Step], files: TileFiles, words: Stripe, contexts: Stripe, rule: Rule
    ) -> Doubles:
        blocks, stripes = len(words.block_sizes), list(map(_in_registers, (words, contexts)))
        height, width = len(words.parameters) // blocks, len(contexts.parameters) // blocks
        lanes = words.parameters.shape[1]
        threads = min(self.threads, blocks)
        scratches = [Scratch.of(self.batch, height, width, lanes) for _ in range(threads)]
        turns = np.zeros((len(steps), blocks), _TURN)
        for own, step in zip(turns, steps, strict=True):
            own["tile"], own["rate"], own["epoch"] = step.tiles, step.rate, step.epoch
            own["sample_start"] = step.sample_starts[step.tiles]

        def train(share: Records, scratch: Scratch) -> None:
            for order, tiles in files.visit(share["tile"]):
                own, share = share[: len(order)], share[len(order) :]
                _train_tiles(own, tiles, stripes[0], stripes[1], rule, scratch)

        if threads == 1:  # It need not wait for others after each step.
            train(turns.ravel(), scratches[0])
        else:
            with ThreadPoolExecutor(threads) as pool:
                for own in turns:
                    list(pool.map(train, np.array_split(own, threads), scratches))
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
        scratch.last_row[:], scratch.column_weights[:], scratch.column_ends[:] = -1, 0, 0
        first = 0
        while first < rows:
            if first:
                _carry_sums(height, columns, scratch)
            last, listed = _list_visits(turn, first, offsets, tiles.cells, scales, rule, scratch)
            _place_terms(listed, height if first else 0, scratch)
            turn["cost"] += _sweep_words(
                words, top, (first, last), contexts.parameters[left:], rule, rate, scratch
            )
            first = last
        _sweep_contexts(contexts, left, columns, rule, rate, scratch)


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
    """List this epoch's visits of a batch from `row` on. Return the next row, and how many.

    Listing them first keeps unpredictable branches out of the sums.
    """
    row_scales, column_scales = scales
    visits, last_row, listed = scratch.visits, scratch.last_row, np.uint64(0)
    columns, epoch, first = len(column_scales), np.uint64(turn["epoch"]), offsets[0]
    samples = min(rule.unseen_samples, columns)
    stride = min(rule.sample_stride, samples)
    start = (turn["sample_start"] + row * stride) % max(columns, 1)
    while row < len(row_scales) and listed < scratch.batch:
        scale = row_scales[np.uint64(row)]
        for at in range(offsets[np.uint64(row)], offsets[np.uint64(row + 1)]):
            cell = cells[at]
            column, log, weight = cell["column"], cell["log"], cell["weight"]
            prefetch(cells, at + np.uint64(128))
            share = _visit_share(weight, scale, column_scales[column], rule)
            visit, last_row[column] = visits[listed], row
            visit["other"], visit["log"], visit["factor"] = column, log, weight / share
            listed += _visits_due(at - first, epoch, share)
        cursor = start
        for _ in range(samples):
            cursor = cursor + 1 if cursor + 1 < columns else 0
            visit = visits[listed]
            visit["other"], visit["factor"] = cursor, -rule.unseen_weight
            listed += np.uint64(last_row[np.uint64(cursor)] != row)
        start = start + stride if start + stride < columns else start + stride - columns
        scratch.row_ends[row] = listed
        row += 1
    return row, listed


@inline
def _place_terms(listed: np.uint64, sums_at: int, scratch: Scratch) -> None:
    """Put each column's end where its next term belongs, as in a counting sort.

    Unless `sums_at` is zero, each starts with the sum that `_carry_sums` left there.
    """
    ends = scratch.column_ends
    ends[:] = 0
    for visit in scratch.visits[:listed]:
        ends[visit["other"]] += _NEXT
    at = np.uint64(0)
    for column, size in enumerate(ends):
        if sums_at:
            scratch.terms[at]["other"], scratch.terms[at]["factor"] = sums_at + column, 1
            at += _NEXT
        ends[column] = at
        at += size


@inline
def _carry_sums(sums_at: int, columns: int, scratch: Scratch) -> None:
    """Sum each column's terms into one row of the copies, to make room for the next batch."""
    start = np.uint64(0)
    for column, stop in enumerate(scratch.column_ends[:columns]):
        store(
            scratch.copies,
            sums_at + column,
            weighted_sum(scratch.copies, scratch.terms, start, stop),
        )
        start = stop


@inline
def _sweep_words(
    words: Stripe,
    top: int,
    batch: tuple[int, int],
    contexts: Any,
    rule: Rule,
    rate: np.float32,
    scratch: Scratch,
) -> float:
    """Return the cost."""
    visits, start, cost = scratch.visits, np.uint64(0), 0.0
    for row in range(*batch):
        stop = scratch.row_ends[row]
        if stop == start:
            continue
        row_cost = row_weight = np.float32(0)
        for at in range(start, stop):
            visit = visits[at]
            column, signed, weight = visit["other"], visit["factor"], abs(visit["factor"])
            prefetch(contexts, visits[at + np.uint64(LOOK_AHEAD)]["other"])
            prediction = total(load(words.parameters, top + row) * load(contexts, column))
            error = _error_of(prediction, visit["log"], signed < 0, rule)
            term = scratch.terms[scratch.column_ends[column]]
            term["other"] = row
            term["factor"] = visit["factor"] = weight * error
            scratch.column_ends[column] += _NEXT
            scratch.column_weights[column] += weight
            row_cost += max(signed, np.float32(0)) * error * error
            row_weight += weight
        store(scratch.copies, row, load(words.parameters, top + row))
        if row_weight > 0:
            gradient = weighted_sum(contexts, visits, start, stop)
            _step(words, top + row, gradient, row_weight, rule, rate)
        start, cost = stop, cost + float(row_cost)
    return cost


@inline
def _sweep_contexts(
    contexts: Stripe, left: int, columns: int, rule: Rule, rate: np.float32, scratch: Scratch
) -> None:
    start = np.uint64(0)
    for column, stop in enumerate(scratch.column_ends[:columns]):
        weight = scratch.column_weights[column]
        if weight > 0:
            gradient = weighted_sum(scratch.copies, scratch.terms, start, stop)
            _step(contexts, left + column, gradient, weight, rule, rate)
        start = stop


@inline
def _step(
    stripe: Stripe, row: int, gradient: Any, weight: np.float32, rule: Rule, rate: np.float32
) -> None:
    at, masks, corrections = np.uint64(row), stripe.masks, stripe.bias_correction
    old = load(stripe.parameters, at)
    g = _penalized(gradient, old, load_mask(masks, TRAINED), load_mask(masks, PENALIZED))
    if len(stripe.pulls):
        g = _anchored(g, old, load(stripe.anchors, at), load_mask(masks, VECTOR), stripe.pulls[at])
        weight += stripe.pulls[at]
    correction1 = corrections[at, 0] = _decayed(corrections[at, 0], BETA1, _ONE)
    correction2 = corrections[at, 1] = _decayed(corrections[at, 1], BETA2, _ONE)
    if rule.optimizer == ROW_ADAM:
        squares, moments = g * g, stripe.row_moments
        mean_square = total(squares * load_mask(masks, VECTOR)) / np.float32(rule.dim)
        moments[at, 0] = _decayed(moments[at, 0], BETA2, mean_square)
        moments[at, 1] = _decayed(moments[at, 1], BETA2, total(squares * load_mask(masks, BIAS)))
        vector_rate = _row_adam_rate(moments[at, 0], correction2, rate)
        bias_rate = _row_adam_rate(moments[at, 1], correction2, BIAS_RATE * rate)
        change = g * (load_mask(masks, VECTOR) * vector_rate + load_mask(masks, BIAS) * bias_rate)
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
    # Reading the row again is cheaper than keeping `old`, which would spill.
    store(stripe.parameters, at, load(stripe.parameters, at) - change)
