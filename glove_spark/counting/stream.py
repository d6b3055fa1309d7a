"""Turning documents of tokens into one stream of word ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.arrays import Doubles, Ints
from glove_spark.jit import inline, kernel

BREAK = -1
"""Stands before and after each document in a stream. No window crosses it."""

_UNKNOWN = -1


def keep_chances(frequencies: Ints, threshold: float) -> Doubles:
    """Return each word's chance of keeping a token: sqrt(threshold / share of the corpus)."""
    if not threshold:
        return np.ones(len(frequencies))
    return np.sqrt(np.minimum(1.0, threshold * int(frequencies.sum()) / frequencies))


def id_stream(documents: pa.ChunkedArray, words: pa.Array, chances: Doubles, seed: int) -> Ints:
    """Look tokens up, and drop the unknown and the subsampled ones."""
    tokens = pc.list_flatten(documents)
    ids = pc.fill_null(pc.index_in(tokens, value_set=words.cast(tokens.type)), _UNKNOWN).to_numpy()
    lengths = pc.list_value_length(documents).to_numpy()
    stream = np.empty(len(ids) + len(lengths) + 1, np.int32)
    return stream[: _fill(ids, lengths, chances, np.uint64(seed), stream)]


@inline
def _scramble(x: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


@kernel
def _fill(ids: Ints, lengths: Ints, chances: Doubles, seed: np.uint64, stream: Ints) -> int:
    step = np.uint64(0x9E3779B97F4A7C15)
    stream[0] = BREAK
    start, size = 0, 1
    for length in lengths:
        # A document's luck depends on its own words, and so not on which task reads it.
        luck = _scramble(seed + step)
        for at in range(start, start + length):
            luck = (luck ^ np.uint64(ids[at] + 1)) * step
        for at in range(start, start + length):
            word = ids[at]
            luck += step
            if word != _UNKNOWN and (
                chances[word] >= 1 or _scramble(luck) < chances[word] * 2.0**64
            ):
                stream[size] = word
                size += 1
        stream[size] = BREAK
        start, size = start + length, size + 1
    return size
