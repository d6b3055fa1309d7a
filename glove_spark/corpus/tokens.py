"""From chunks of documents to lists of tokens."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.arrays import spans, string_buffers
from glove_spark.corpus.input_file import Chunk
from glove_spark.kernels.splitting import tokenize
from glove_spark.tokenizer import Tokenizer

LONGEST_TOKEN = 4096
"""Bytes. A longer token is never a word."""

_BYTES_AT_ONCE = 2 << 20
_SPACE = re.compile(rb"[ \t\r\n]")


def even_chunks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join small chunks, and cut large ones, so that each is a few megabytes. None is empty."""
    held: list[pa.Array] = []
    size = 0
    for documents, continues, _ in (part for chunk in chunks for part in _cut(chunk)):
        if held and held[0].type != documents.type:
            yield Chunk(pa.concat_arrays(held))
            held, size = [], 0
        held.append(documents)
        if (size := size + documents.nbytes) >= _BYTES_AT_ONCE or continues:
            yield Chunk(pa.concat_arrays(held), continues)
            held, size = [], 0
    if held:
        yield Chunk(pa.concat_arrays(held))


def _cut(chunk: Chunk) -> Iterator[Chunk]:
    documents = chunk.documents
    if not pa.types.is_large_string(documents.type) or documents.nbytes <= 2 * _BYTES_AT_ONCE:
        yield from [chunk] * bool(len(documents))
        return
    offsets, text = string_buffers(documents)
    for first, last in spans(offsets, _BYTES_AT_ONCE):
        continues = chunk.continues and last == len(documents)
        start, end = int(offsets[first]), int(offsets[last])
        if end - start <= _BYTES_AT_ONCE:
            yield Chunk(documents[first:last], continues)
            continue
        while start < end:  # One long document, which any space can cut without changing a token.
            space = _SPACE.search(text.data, min(start + _BYTES_AT_ONCE, end), end)
            stop = space.start() if space else end
            part = pa.array([text[start:stop].tobytes()], pa.large_binary()).view(documents.type)
            yield Chunk(part, continues or stop < end)
            start = stop


def tokens_of(chunk: Chunk, tokenizer: Tokenizer) -> pa.LargeListArray:
    """Return a list of tokens for each document."""
    if pa.types.is_large_string(chunk.documents.type):
        return tokenize(chunk.documents, tokenizer)
    return _without_blanks(chunk.documents)


def _without_blanks(documents: pa.ListArray) -> pa.LargeListArray:
    """Drop null and empty tokens from documents that came split."""
    tokens = documents.flatten().cast(pa.large_string())
    keep = pc.fill_null(pc.not_equal(tokens, ""), False)
    kept_before = np.concatenate([[0], np.cumsum(np.asarray(keep))]).astype(np.int64)
    offsets = np.asarray(documents.offsets)
    return pa.LargeListArray.from_arrays(kept_before[offsets - offsets[0]], tokens.filter(keep))
