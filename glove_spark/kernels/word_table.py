"""A hash table from words to their ids, for whole arrays of tokens.

Arrow's ``index_in`` builds its table again in every call, and is several times as slow.
"""

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes, Ints, Records, string_buffers
from glove_spark.kernels.hashes import scramble
from glove_spark.kernels.jit import eight_bytes, inline, kernel

UNKNOWN = -1

_SLOT = np.dtype([("head", "u8"), ("size", "i4"), ("id", "i4")])
"""A word's first eight bytes are in its slot, so most words are found without a second look."""
_EIGHT = np.uint64(8)


class WordTable:
    """Matches bytes exactly. Of equal words, the first is found."""

    def __init__(self, words: pa.Array) -> None:
        self._words = string_buffers(words.cast(pa.large_binary()))
        self._slots = np.zeros(4 << len(words).bit_length(), _SLOT)
        self._slots["id"] = UNKNOWN
        _find(self._slots, self._words, self._words, True, np.empty(len(words), np.int32))

    def find(self, tokens: pa.Array) -> Ints:
        """Return the id of each token, or `UNKNOWN`."""
        ids = np.empty(len(tokens), np.int32)
        _find(self._slots, self._words, string_buffers(tokens.cast(pa.large_binary())), False, ids)
        return ids


@inline
def _chunk(text: Bytes, at: np.uint64, end: np.uint64) -> np.uint64:
    """Read up to eight bytes, as far as `end`."""
    size = min(end - at, _EIGHT)
    if at + _EIGHT <= len(text) and size:
        return np.uint64(eight_bytes(text, at) & ~np.uint64(0) >> _EIGHT * (_EIGHT - size))
    chunk = np.uint64(0)
    for k in range(size):
        chunk |= np.uint64(text[at + k]) << _EIGHT * k
    return chunk


@kernel
def _find(
    slots: Records, words: tuple[Ints, Bytes], tokens: tuple[Ints, Bytes], insert: bool, ids: Ints
) -> None:
    """Probe linearly. With `insert`, the tokens are the words, and each new one takes its slot."""
    (word_starts, letters), (starts, text), last = words, tokens, np.uint64(len(slots) - 1)
    for token in range(len(ids)):
        start, end = np.uint64(starts[token]), np.uint64(starts[token + 1])
        head, size = _chunk(text, start, end), end - start
        place = scramble(head + size)
        for k in range(_EIGHT, size, _EIGHT):
            place = scramble(place ^ _chunk(text, start + k, end))
        while True:
            slot = slots[place & last]
            if slot["id"] == UNKNOWN:
                if insert:
                    slot["head"], slot["size"], slot["id"] = head, size, token
                break
            same = slot["head"] == head and np.uint64(slot["size"]) == size
            if same:
                for k in range(_EIGHT, size, _EIGHT):
                    own = np.uint64(word_starts[slot["id"]])
                    same &= _chunk(letters, own + k, own + size) == _chunk(text, start + k, end)
            if same:
                break
            place += np.uint64(1)
        ids[token] = slot["id"]
