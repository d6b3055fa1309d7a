"""Splitting text into tokens: one scan over UTF-8, steered by a tokeniser's table of roles."""

from functools import cache

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes, Ints, string_buffers
from glove_spark.kernels.jit import kernel
from glove_spark.tokenizer import BUILDS, CONTINUES, SEPARATES, Tokenizer


@cache
def _roles(tokenizer: Tokenizer) -> Bytes:
    return tokenizer.roles()


def tokenize(documents: pa.LargeStringArray, tokenizer: Tokenizer) -> pa.LargeListArray:
    """Split each document, which must be valid UTF-8 and not null."""
    offsets, text = string_buffers(tokenizer.spell(documents))
    size = int(offsets[-1] - offsets[0])
    letters = np.empty(size, np.uint8)
    token_offsets = np.zeros(size // 2 + len(documents) + 2, np.int64)
    document_offsets = np.zeros(len(offsets), np.int64)
    _split(text, offsets, _roles(tokenizer), letters, token_offsets, document_offsets)
    count = int(document_offsets[-1])
    # Copied, so that the room kept for the worst case is freed.
    buffers = pa.py_buffer(token_offsets[: count + 1].copy()), pa.py_buffer(letters)
    tokens = pa.LargeStringArray.from_buffers(count, *buffers)
    return pa.LargeListArray.from_arrays(document_offsets, tokens)


@kernel
def _split(
    text: Bytes,
    offsets: Ints,
    roles: Bytes,
    letters: Bytes,
    token_offsets: Ints,
    document_offsets: Ints,
) -> None:
    """Fill the last three arrays, which are the buffers of an Arrow list of strings."""
    tokens = written = 0
    for document in range(len(offsets) - 1):
        at, end, start = offsets[document], offsets[document + 1], written
        while at < end:
            lead = int(text[np.uint64(at)])
            if lead < 0x80:
                # Without branches, since the ends of words cannot be predicted.
                builds = roles[np.uint64(lead)] == BUILDS
                letters[np.uint64(written)] = lead
                written += builds
                ends = (not builds) & (written > start)
                at += 1
            else:
                size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
                code = lead & (0x7F >> size)
                for k in range(1, size):
                    code = code << 6 | text[at + k] & 0x3F
                role = roles[code]
                if role == BUILDS or (role == CONTINUES and written > start):
                    for k in range(size):
                        letters[written + k] = text[at + k]
                    written += size
                ends = (role == SEPARATES) & (written > start)
                at += size
            token_offsets[np.uint64(tokens + 1)] = written
            tokens += ends
            start = written if ends else start
        tokens += written > start
        document_offsets[document + 1] = tokens
