"""Summing windowed co-occurrences, and adding up partial rows. Nothing here knows of Spark.

Counts are whole numbers of small units, so sums do not depend on their order. Both kernels build
one row at a time in a dense accumulator as long as the vocabulary, which needs no hashing and no
sorting, and whose busy end (the frequent words) stays in the cache.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from glove_spark.arrays import Bytes, Ints
from glove_spark.kernels.jit import inline, kernel, prefetch
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.stream import BREAK
from glove_spark.settings import LARGEST_SET, CountSettings

_CELLS_AT_ONCE = 1 << 20
_MOST_BYTES_A_CELL = 5 + 9
_LOOK_AHEAD = 6
_ONE = np.uint64(1)


class Window(NamedTuple):
    """What a context adds, in units, at distances 1, 2... on each side of its word."""

    left: Ints
    right: Ints
    triangular: bool
    """Symmetric counts keep only the contexts whose id is at most the word's."""
    unit: int
    """Units in a count of 1."""


def make_window(settings: CountSettings, top_frequency: int) -> Window:
    """Choose the unit as lcm(1, 2... window), so that every 1/d is exact.

    Where that could overflow, at windows above about 25, the longest distances are rounded.
    """
    if settings.context == "set":
        return Window(ones := np.ones(LARGEST_SET, np.int64), ones, triangular=True, unit=1)
    distances = np.arange(1, settings.window + 1)
    divisors = distances if settings.weighting == "harmonic" else np.ones_like(distances)
    largest_count = 2 * top_frequency * float(np.sum(1 / divisors))
    unit = 1
    for divisor in divisors.tolist():
        if math.lcm(unit, divisor) * largest_count >= 2**62:
            break
        unit = math.lcm(unit, divisor)
    units = (unit + divisors // 2) // divisors
    return Window(
        left=units[:0] if settings.context == "right" else units,
        right=units[:0] if settings.context == "left" else units,
        triangular=settings.context == "symmetric",
        unit=unit,
    )


class Packed(NamedTuple):
    """Partial rows on their way through the shuffle, at about 4.5 bytes a cell.

    Row k is ``data[offsets[k]:offsets[k + 1]]``: for each cell, the gap from the previous context
    and then the units, as variable-length integers.
    """

    words: Ints
    offsets: Ints
    data: Bytes


def sum_windows(
    stream: Ints, window: Window, words: int, buckets: int
) -> Iterator[tuple[int, Packed]]:
    """Count `stream.segments`. Yield the rows by bucket. A word's bucket is ``id % buckets``."""
    starts, positions = np.zeros(words + 2, np.int64), np.empty(len(stream), np.int32)
    _index(stream, starts, positions)
    present = np.flatnonzero(np.diff(starts[:-1])).astype(np.int32)
    accumulator = _Accumulator.empty(words)
    near = np.empty((len(window.left) + len(window.right), 2), np.int64)
    fill = partial(_sum_rows, stream, starts, positions, window, near, accumulator)
    for bucket in range(buckets):
        for rows in _in_groups(present[present % buckets == bucket], words, fill):
            if rows.offsets[-1]:
                yield bucket, pack(rows)


def sum_packed(parts: Sequence[Packed], words: int) -> Iterator[Rows]:
    """Add partial rows up. The result is ordered by word, and then by context."""
    bases = np.cumsum([0] + [len(part.data) for part in parts])
    owners = np.concatenate([part.words for part in parts])
    order = np.argsort(owners, kind="stable")
    shifted = [part.offsets + base for part, base in zip(parts, bases, strict=False)]
    bounds = np.concatenate([np.column_stack([o[:-1], o[1:]]) for o in shifted])[order]
    starts = np.searchsorted(owners[order], np.arange(words + 1))
    data = np.concatenate([part.data for part in parts])
    fill = partial(_sum_parts, data, starts, bounds, _Accumulator.empty(words))
    return _in_groups(np.unique(owners), words, fill)


def pack(rows: Rows) -> Packed:
    """Compress rows, leaving out the empty ones."""
    data = np.empty(len(rows.contexts) * _MOST_BYTES_A_CELL, np.uint8)
    offsets = np.zeros(len(rows.offsets), np.int64)
    _pack(rows, offsets, data)
    filled = np.diff(offsets) > 0
    return Packed(rows.words[filled], offsets[np.r_[True, filled]], data[: offsets[-1]].copy())


class _Accumulator(NamedTuple):
    """One row of sums, with two levels of bits that find its non-zero cells in order."""

    sums: Ints
    bits: Ints
    groups: Ints

    @classmethod
    def empty(cls, words: int) -> "_Accumulator":
        bits, groups = (np.zeros((words >> shift) + 1, np.uint64) for shift in (6, 12))
        return cls(np.zeros(words, np.int64), bits, groups)


def _in_groups(todo: Ints, words: int, fill: Callable[[Ints, Rows], int]) -> Iterator[Rows]:
    """Call a kernel until all rows are done. It stops when the next row might not fit."""
    while len(todo):
        room = _CELLS_AT_ONCE + words
        offsets = np.zeros(len(todo) + 1, np.int64)
        out = Rows(todo, offsets, np.empty(room, np.int32), np.empty(room, np.int64))
        done = fill(todo, out)
        cells = offsets[done]
        yield Rows(todo[:done], offsets[: done + 1], out.contexts[:cells], out.counts[:cells])
        todo = todo[done:]


@inline
def _add(row: _Accumulator, context: np.uint64, units: int) -> None:
    row.sums[context] += units
    group = context >> np.uint64(6)
    row.bits[group] |= _ONE << (context & np.uint64(63))
    row.groups[group >> np.uint64(6)] |= _ONE << (group & np.uint64(63))


@inline
def _drain(row: _Accumulator, out: Rows, k: int) -> bool:
    """Move the accumulator into row `k` of `out`, and say whether `out` is now full."""
    cell = out.offsets[k]
    for high in range(len(row.groups)):
        groups, row.groups[high] = row.groups[high], 0
        while groups:
            group = high << 6 | np.int64(trailing_zeros(groups))
            groups &= groups - _ONE
            bits, row.bits[group] = row.bits[group], 0
            while bits:
                context = np.uint64(group << 6 | np.int64(trailing_zeros(bits)))
                bits &= bits - _ONE
                out.contexts[np.uint64(cell)] = context
                out.counts[np.uint64(cell)], row.sums[context] = row.sums[context], 0
                cell += 1
    out.offsets[k + 1] = cell
    return bool(cell + len(row.sums) > len(out.contexts))


@kernel
def _index(stream: Ints, starts: Ints, positions: Ints) -> None:
    """Sort positions by word: those of w become ``positions[starts[w]:starts[w + 1]]``."""
    for word in stream:
        if word >= 0:
            starts[word + 2] += 1
    for word in range(2, len(starts)):
        starts[word] += starts[word - 1]
    for at, word in enumerate(stream):
        if word >= 0:
            positions[starts[word + 1]] = at
            starts[word + 1] += 1


@kernel
def _sum_rows(
    stream: Ints,
    starts: Ints,
    positions: Ints,
    window: Window,
    near: Ints,
    row: _Accumulator,
    todo: Ints,
    out: Rows,
) -> int:
    reach = max(len(window.left), len(window.right))
    for k, word in enumerate(todo):
        last = word if window.triangular else len(row.sums)
        for visit in range(starts[word], starts[word + 1]):
            soon = positions[min(visit + _LOOK_AHEAD, starts[-2] - 1)]
            for offset in (-reach, 0, reach):
                prefetch(stream, soon + offset)
            # List the contexts first. That needs no branch on `last`, which cannot be predicted.
            found = 0
            for direction, units in ((-1, window.left), (1, window.right)):
                at = positions[visit]
                for distance in range(len(units)):
                    at += direction
                    context = stream[np.uint64(at)]
                    if context < 0:
                        if context == BREAK:
                            break
                        context = -2 - context  # A ghost.
                    near[np.uint64(found), 0], near[np.uint64(found), 1] = context, units[distance]
                    found += context <= last
            for n in range(found):
                _add(row, np.uint64(near[n, 0]), near[n, 1])
        if _drain(row, out, k):
            return k + 1
    return len(todo)


@kernel
def _sum_parts(
    data: Bytes, starts: Ints, bounds: Ints, row: _Accumulator, todo: Ints, out: Rows
) -> int:
    for k, word in enumerate(todo):
        for part in range(starts[word], starts[word + 1]):
            at, context = bounds[part, 0], 0
            while at < bounds[part, 1]:
                gap, at = _read(data, at)
                units, at = _read(data, at)
                context += gap
                _add(row, np.uint64(context), units)
        if _drain(row, out, k):
            return k + 1
    return len(todo)


@kernel
def _pack(rows: Rows, offsets: Ints, data: Bytes) -> None:
    at = 0
    for k in range(len(rows.words)):
        previous = 0
        for cell in range(rows.offsets[k], rows.offsets[k + 1]):
            at = _write(data, at, rows.contexts[cell] - previous)
            at = _write(data, at, rows.counts[cell])
            previous = rows.contexts[cell]
        offsets[k + 1] = at


@inline
def _write(data: Bytes, at: int, value: int) -> int:
    """Write seven bits to a byte, the lowest first. The eighth says that more follow."""
    while value >= 0x80:
        data[np.uint64(at)] = value & 0x7F | 0x80
        value >>= 7
        at += 1
    data[np.uint64(at)] = value
    return at + 1


@inline
def _read(data: Bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[np.uint64(at)]
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return value, at
