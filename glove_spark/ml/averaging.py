"""A document's mean vector: splitting, looking up and adding in one compiled pass."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes, Doubles, Floats, Ints, string_buffers
from glove_spark.jit import inline, kernel
from glove_spark.vectors.vectors import Vectors

SEPARATOR = b"\xff"
"""Stands between a document's tokens. UTF-8 never has this byte."""

_SEPARATOR, _EMPTY = SEPARATOR[0], -1


class Averager(NamedTuple):
    """Vectors, with a hash table of their words. Arrow's would be built again for every batch."""

    offsets: Ints
    letters: Bytes
    slots: Ints
    """The id at each place, with linear probing. Its length is a power of two."""
    array: Floats

    @classmethod
    def of(cls, vectors: Vectors) -> "Averager":
        offsets, letters = string_buffers(pa.array(vectors.words, pa.large_string()))
        slots = np.full(2 << len(vectors).bit_length(), _EMPTY, np.int32)
        averager = cls(offsets.copy(), letters.copy(), slots, vectors.array)
        _enter_words(averager)
        return averager

    def means(self, documents: pa.LargeBinaryArray) -> Floats:
        """As in ``Word2VecModel``, an unknown token or an empty document is a zero vector."""
        means = np.zeros((len(documents), self.array.shape[1]), np.float32)
        _average(self, *string_buffers(documents), np.empty(means.shape[1]), means)
        return means


@inline
def _place(table: Averager, text: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the slot that holds the token at `start`, or is free for it, and where it stops."""
    code, stop = np.uint64(0xCBF29CE484222325), start
    while stop < end and text[np.uint64(stop)] != _SEPARATOR:
        code = (code ^ np.uint64(text[np.uint64(stop)])) * np.uint64(0x100000001B3)  # FNV-1a.
        stop += 1
    slot = np.int64((code ^ code >> np.uint64(32)) & np.uint64(len(table.slots) - 1))
    while table.slots[slot] != _EMPTY:
        word = table.slots[slot]
        first, same = table.offsets[word], 0
        if table.offsets[word + 1] - first == stop - start:
            while same < stop - start and table.letters[first + same] == text[start + same]:
                same += 1
            if same == stop - start:
                break
        slot = (slot + 1) & (len(table.slots) - 1)
    return int(slot), stop


@kernel
def _enter_words(table: Averager) -> None:
    for word in range(len(table.offsets) - 1):
        slot, _ = _place(table, table.letters, table.offsets[word], table.offsets[word + 1])
        if table.slots[slot] == _EMPTY:
            table.slots[slot] = word


@kernel
def _average(table: Averager, offsets: Ints, text: Bytes, sums: Doubles, means: Floats) -> None:
    for document in range(len(means)):
        at, end, tokens = offsets[document], offsets[document + 1], 0
        if at == end:
            continue
        sums[:] = 0
        while at <= end:
            slot, stop = _place(table, text, at, end)
            if table.slots[slot] != _EMPTY:
                vector = table.array[table.slots[slot]]
                for k in range(len(sums)):
                    sums[k] += vector[k]
            at, tokens = stop + 1, tokens + 1
        for k in range(len(sums)):
            means[document, k] = sums[k] / tokens
