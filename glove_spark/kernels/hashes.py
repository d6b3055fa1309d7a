"""Hashes of text that do not depend on the order of its documents, or on who reads which."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes, Ints, string_buffers
from glove_spark.kernels.jit import eight_bytes, inline, kernel

PASSAGE_TOKENS = 16
"""A *passage* is this many tokens in a row, or the whole of a shorter document."""

_WINDOW, _DOCUMENT, _LENGTH, _SUM = range(4)
_EIGHT, _GOLDEN = np.uint64(8), np.uint64(0x9E3779B97F4A7C15)


def hash_strings(strings: pa.LargeStringArray) -> Ints:
    hashes = np.empty(len(strings), np.uint64)
    _hash_strings(*string_buffers(strings), hashes)
    return hashes


def hash_lists(hashes: Ints, offsets: Ints) -> Ints:
    """Hash each run of hashes, in its order."""
    found = np.zeros(len(offsets) - 1, np.uint64)
    _hash_lists(hashes, offsets, found)
    return found


def checksum_of(strings: pa.Array) -> int:
    """Sum a hash of each byte of some strings, or lists of strings."""
    offsets, text = string_buffers(
        strings.flatten() if pa.types.is_nested(strings.type) else strings
    )
    return int(_sum_bytes(text[offsets[0] : offsets[-1]]))


def hash_passages(
    chunks: Iterable[tuple[pa.LargeListArray, bool]],
) -> Iterator[tuple[Ints, Ints, int]]:
    """Take lists of tokens, each with whether its last document continues in the next.

    Yield, for each token, the hash of the passage or opening that ends there, and whether it is
    a passage. The third item is the sum of the hashes of all documents so far.
    """
    state = np.zeros(4, np.uint64)
    for documents, continues in chunks:
        ends, letters = string_buffers(documents.flatten())
        hashes, is_passage = np.empty(len(ends) - 1, np.uint64), np.empty(len(ends) - 1, bool)
        offsets = np.asarray(documents.offsets) - documents.offsets[0].as_py()
        _hash_passages(letters, ends, offsets, continues, state, hashes, is_passage)
        yield hashes, is_passage, int(state[_SUM])


@inline
def scramble(x: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


@inline
def up_to_eight(text: Bytes, at: np.uint64, end: np.uint64) -> np.uint64:
    """Read up to eight bytes, as far as `end`."""
    size = min(end - at, _EIGHT)
    if at + _EIGHT <= len(text) and size:
        return np.uint64(eight_bytes(text, at) & ~np.uint64(0) >> _EIGHT * (_EIGHT - size))
    chunk = np.uint64(0)
    for k in range(size):
        chunk |= np.uint64(text[at + k]) << _EIGHT * k
    return chunk


@inline
def hash_bytes(text: Bytes, start: np.uint64, end: np.uint64) -> np.uint64:
    found = scramble(up_to_eight(text, start, end) + (end - start) * _GOLDEN)
    for at in range(start + _EIGHT, end, _EIGHT):
        found = scramble(found ^ up_to_eight(text, np.uint64(at), end))
    return found


@inline
def chained(earlier: np.uint64, next_: np.uint64) -> np.uint64:
    """Hash a list that has one more item."""
    return scramble(earlier * _GOLDEN + next_)


@kernel
def _hash_strings(starts: Ints, text: Bytes, hashes: Ints) -> None:
    for n in range(len(hashes)):
        hashes[n] = hash_bytes(text, np.uint64(starts[n]), np.uint64(starts[n + 1]))


@kernel
def _hash_lists(hashes: Ints, offsets: Ints, found: Ints) -> None:
    for n in range(len(found)):
        for item in hashes[offsets[n] : offsets[n + 1]]:
            found[n] = chained(found[n], item)


@kernel
def _sum_bytes(text: Bytes) -> np.uint64:
    total = np.uint64(0)
    for at in range(len(text)):
        total += scramble(np.uint64(text[at])) >> np.uint64(40)
    return total


@kernel
def _hash_passages(
    letters: Bytes,
    ends: Ints,
    offsets: Ints,
    continues: bool,
    state: Ints,
    hashes: Ints,
    is_passage: Ints,
) -> None:
    window, document, length = state[_WINDOW], state[_DOCUMENT], state[_LENGTH]
    for number in range(len(offsets) - 1):
        for token in range(offsets[number], offsets[number + 1]):
            word = np.uint64(0xCBF29CE484222325)
            for at in range(np.uint64(ends[token]), np.uint64(ends[token + 1])):
                word = (word ^ np.uint64(letters[at])) * np.uint64(0x100000001B3)  # FNV-1a.
            word = scramble(word)
            # Each token shifts the earlier ones up, until they fall out of the window.
            window = (window << np.uint64(64 // PASSAGE_TOKENS)) + word
            document, length = scramble(document + word), length + np.uint64(1)
            hashes[token], is_passage[token] = scramble(window), length >= PASSAGE_TOKENS
        if not continues or number < len(offsets) - 2:
            if offsets[number + 1] > offsets[number]:
                is_passage[offsets[number + 1] - 1] = True
            state[_SUM] += document
            window = document = length = np.uint64(0)
    state[_WINDOW], state[_DOCUMENT], state[_LENGTH] = window, document, length
