"""Character n-grams as fastText hashes them, and fitting their vectors to those of words."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes, Floats, Ints, Records, string_buffers
from glove_spark.kernels.jit import inline, kernel, prefetch
from glove_spark.kernels.simd import load, store

_LOOK_AHEAD = 24


class Ngrams(NamedTuple):
    """Word w has the n-grams in ``buckets[offsets[w]:offsets[w + 1]]``."""

    offsets: Ints
    buckets: Ints


def hash_ngrams(words: pa.Array, shortest: int, longest: int, buckets: int) -> Ngrams:
    """List the n-grams of each ``<word>``, from `shortest` to `longest` characters."""
    starts, letters = string_buffers(words.cast(pa.large_binary()))
    room = (int(starts[-1] - starts[0]) + len(words)) * (longest - shortest + 1)
    found = Ngrams(np.zeros(len(starts), np.int64), np.empty(room, np.int32))
    _hash(starts, letters, shortest, longest, np.uint32(buckets), found)
    return found._replace(buckets=found.buckets[: found.offsets[-1]])


@inline
def _marked(letters: Bytes, start: int, end: int, at: int) -> np.int8:
    """Read a byte of ``<word>``. It is signed, as in fastText, which changes the hash above 127."""
    return np.int8(ord("<") if at < start else ord(">") if at >= end else letters[at])


@kernel
def _hash(
    starts: Ints, letters: Bytes, shortest: int, longest: int, buckets: np.uint32, found: Ngrams
) -> None:
    listed = 0
    for word in range(len(starts) - 1):
        start, end = starts[word], starts[word + 1]
        for first in range(start - 1, end):
            if _marked(letters, start, end, first) & 0xC0 == 0x80:  # Inside a character.
                continue
            fnv, characters = np.uint32(2166136261), 0
            for at in range(first, end + 1):
                fnv = np.uint32((fnv ^ np.uint32(_marked(letters, start, end, at))) * 16777619)
                if _marked(letters, start, end, at + 1) & 0xC0 != 0x80:
                    characters += 1
                    if characters >= shortest:
                        found.buckets[listed] = fnv % buckets
                        listed += 1
                    if characters == longest:
                        break
        found.offsets[word + 1] = listed


def words_by_bucket(ngrams: Ngrams, buckets: int) -> tuple[Ints, Ints]:
    """Invert the list: bucket b has ``words[starts[b]:starts[b + 1]]``, in order, with repeats."""
    starts, words = np.zeros(buckets + 2, np.int64), np.empty(len(ngrams.buckets), np.int32)
    _invert(ngrams, starts, words)
    return starts[:-1], words


@kernel
def _invert(ngrams: Ngrams, starts: Ints, words: Ints) -> None:
    for bucket in ngrams.buckets:
        starts[bucket + 2] += 1
    for bucket in range(2, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for word in range(len(ngrams.offsets) - 1):
        for bucket in ngrams.buckets[ngrams.offsets[word] : ngrams.offsets[word + 1]]:
            words[starts[bucket + 1]] = word
            starts[bucket + 1] += 1


@kernel
def descend(
    starts: Ints, words: Ints, terms: Floats, ridge: np.float32, errors: Records, table: Records
) -> None:
    """Lower ``sum(weight * |error|^2) + ridge * |table|^2``, solving for one bucket at a time.

    A word's error is its target less the mean of its rows of the table, and its `terms` are its
    weight and 1 / its number of n-grams. Columns do not interact, so a caller may give a few at a
    time, as `simd` rows.
    """
    for bucket in range(len(table)):
        first, last = starts[bucket], starts[bucket + 1]
        if first == last:
            continue
        row, curvature, repeats = load(table, bucket), ridge, 0
        slope = row * -ridge
        for at in range(first, last):
            soon, word = words[min(at + _LOOK_AHEAD, len(words) - 1)], words[at]
            prefetch(errors, soon)
            prefetch(terms, 2 * np.int64(soon))
            weight, share = terms[word, 0], terms[word, 1]
            repeats = repeats + 1 if at > first and words[at - 1] == word else 0
            slope = slope + load(errors, word) * (weight * share)
            curvature += weight * share * share * np.float32(2 * repeats + 1)
        step = slope / curvature
        store(table, bucket, row + step)
        for word in words[first:last]:
            store(errors, word, load(errors, word) - step * terms[word, 1])
