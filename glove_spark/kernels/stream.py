"""Turning documents of tokens into a stream of word ids, and cutting it anywhere without loss."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Doubles, Ints
from glove_spark.kernels.hashes import scramble
from glove_spark.kernels.jit import kernel
from glove_spark.kernels.word_table import UNKNOWN, WordTable

BREAK = -1
"""Stands between documents in a stream. No window crosses it."""

_OPENING = 1024


def keep_chances(frequencies: Ints, threshold: float) -> Doubles:
    """Return each word's chance of keeping a token: sqrt(threshold / share of the corpus)."""
    if not threshold:
        return np.ones(len(frequencies))
    shares: Doubles = frequencies.clip(1) / int(frequencies.sum())
    return np.sqrt(np.minimum(1.0, threshold / shares))


def look_up(documents: pa.LargeListArray, words: WordTable) -> tuple[Ints, Ints]:
    """Return the tokens' ids, and the lengths of the documents.

    Unlike a query, a token must match exactly, since the tokeniser has spelled it already.
    """
    return words.find(documents.flatten()), np.diff(documents.offsets)


def id_stream(
    chunks: Iterable[tuple[Ints, Ints, bool]], chances: Doubles, seed: int, once: bool = False
) -> Iterator[Ints]:
    """Join (ids, lengths, whether the last continues), less the unknown and subsampled tokens.

    With `once`, a word that a document has had already is left out too.
    """
    state, begun = np.zeros(2, np.uint64), False
    last_seen = np.zeros(len(chances) * once, np.uint64)
    for ids, lengths, continues in chunks:
        stream = np.empty(len(ids) + len(lengths), np.int32)
        size = _fill(ids, lengths, chances, np.uint64(seed), begun, state, last_seen, stream)
        yield stream[: size - continues]
        begun = continues


def segments(stream: Iterable[Ints], size: int, reach: int) -> Iterator[Ints]:
    """Cut a stream into parts that can be counted apart, each between two `BREAK`s.

    A part is flanked by `reach` *ghosts* of its neighbours, stored as ``-2 - id``. A ghost is a
    context of the words around it, but its own contexts are counted where it is at home.
    """

    def ghosts(ids: Ints) -> Ints:
        return np.where(ids < 0, ids, -2 - ids)

    edge = np.array([BREAK], np.int32)
    before = held = edge[:0]
    for more in stream:
        held = np.concatenate([held, more])
        while len(held) >= size + reach:
            own, held = held[:size], held[size:]
            yield np.concatenate([edge, before, own, ghosts(held[:reach]), edge])
            before = ghosts(np.concatenate([before, own[-reach:]])[-reach:])
    yield np.concatenate([edge, before, held, edge])


@kernel
def _fill(
    ids: Ints,
    lengths: Ints,
    chances: Doubles,
    seed: np.uint64,
    begun: bool,
    last_state: Ints,
    last_seen: Ints,
    stream: Ints,
) -> int:
    step, state, document = np.uint64(0x9E3779B97F4A7C15), last_state[0], last_state[1]
    start = size = 0
    for length in lengths:
        # A token's random number depends on its document's opening and on the words up to it,
        # and so not on which task reads it, or in what chunks.
        if not begun:
            state, document = scramble(seed + step), document + np.uint64(1)
            for at in range(start, start + min(length, _OPENING)):
                state = (state ^ np.uint64(ids[at] + 1)) * step
        for at in range(start, start + length):
            word = ids[at]
            state += step * np.uint64(word + 2)
            if len(last_seen) and word != UNKNOWN:
                if last_seen[word] == document:
                    continue
                last_seen[word] = document
            if word != UNKNOWN and (
                chances[word] >= 1 or scramble(state) < chances[word] * 2.0**64
            ):
                stream[size] = word
                size += 1
        stream[size] = BREAK
        start, size, begun = start + length, size + 1, False
    last_state[0], last_state[1] = state, document
    return size
