"""A hash table from words to their ids, for whole arrays of tokens.

Arrow's ``index_in`` builds its table again in every call, and is several times as slow.
"""

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes, Ints, Records, string_buffers
from glove_spark.kernels.hashes import hash_bytes, up_to_eight
from glove_spark.kernels.jit import kernel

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


@kernel
def _find(
    slots: Records, words: tuple[Ints, Bytes], tokens: tuple[Ints, Bytes], insert: bool, ids: Ints
) -> None:
    """Probe linearly. With `insert`, the tokens are the words, and each new one takes its slot."""
    (word_starts, letters), (starts, text), last = words, tokens, np.uint64(len(slots) - 1)
    for token in range(len(ids)):
        start, end = np.uint64(starts[token]), np.uint64(starts[token + 1])
        head, size = up_to_eight(text, start, end), end - start
        place = hash_bytes(text, start, end)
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
                    same &= up_to_eight(letters, own + k, own + size) == up_to_eight(
                        text, start + k, end
                    )
            if same:
                break
            place += np.uint64(1)
        ids[token] = slot["id"]
