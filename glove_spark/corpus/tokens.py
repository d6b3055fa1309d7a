"""Splitting documents into tokens.

Both tokenisers are one compiled scan over UTF-8, steered by a table of what each character does.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.arrays import Bytes, Ints, spans, string_buffers
from glove_spark.corpus.folding import normalize
from glove_spark.corpus.reading import Piece
from glove_spark.jit import kernel
from glove_spark.settings import Tokenizer

# What a character does.
_SEPARATES, _BUILDS, _CONTINUES, _VANISHES = range(4)

LONGEST_TOKEN = 4096
"""Bytes. A longer token is never a word."""

_CODE_POINTS = 0x110000
_BYTES_AT_ONCE = 2 << 20
_SPACE = re.compile(rb"[ \t\r\n]")


def even_pieces(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Join small pieces, and cut large ones, so that each is a few megabytes. None is empty."""
    held: list[pa.Array] = []
    size = 0
    for documents, continues, _ in (part for piece in pieces for part in _cut(piece)):
        if held and held[0].type != documents.type:
            yield Piece(pa.concat_arrays(held))
            held, size = [], 0
        held.append(documents)
        if (size := size + documents.nbytes) >= _BYTES_AT_ONCE or continues:
            yield Piece(pa.concat_arrays(held), continues)
            held, size = [], 0
    if held:
        yield Piece(pa.concat_arrays(held))


def _cut(piece: Piece) -> Iterator[Piece]:
    documents = piece.documents
    if not pa.types.is_large_string(documents.type) or documents.nbytes <= 2 * _BYTES_AT_ONCE:
        yield from [piece] * bool(len(documents))
        return
    offsets, text = string_buffers(documents)
    for first, last in spans(offsets, _BYTES_AT_ONCE):
        continues = piece.continues and last == len(documents)
        start, end = int(offsets[first]), int(offsets[last])
        if end - start <= _BYTES_AT_ONCE:
            yield Piece(documents[first:last], continues)
            continue
        while start < end:  # One long document, which any space can cut without changing a token.
            space = _SPACE.search(text.data, min(start + _BYTES_AT_ONCE, end), end)
            stop = space.start() if space else end
            part = pa.array([text[start:stop].tobytes()], pa.large_binary()).view(documents.type)
            yield Piece(part, continues or stop < end)
            start = stop


def tokens_of(piece: Piece, tokenizer: Tokenizer) -> pa.LargeListArray:
    """Return a list of tokens for each document."""
    if pa.types.is_large_string(piece.documents.type):
        return tokenize(piece.documents, tokenizer)
    return _without_blanks(piece.documents)


def tokenize(documents: pa.LargeStringArray, tokenizer: Tokenizer) -> pa.LargeListArray:
    """Split each document, which must be valid UTF-8 and not null."""
    if tokenizer == "words":
        documents = _normalize_all(documents)
    offsets, text = string_buffers(documents)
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


def _normalize_all(documents: pa.LargeStringArray) -> pa.LargeStringArray:
    if pc.all(pc.string_is_ascii(documents)).as_py():
        return pc.ascii_lower(documents)
    # Arrow's own lower-casing ignores context, and would misspell every Greek final sigma.
    return pa.array(map(normalize, documents.to_pylist()), pa.large_string(), size=len(documents))


@cache
def _roles(tokenizer: Tokenizer) -> Bytes:
    """Tabulate what each code point does."""
    if tokenizer == "whitespace":
        roles = np.full(_CODE_POINTS, _BUILDS, np.uint8)
        roles[list(b" \t\r\n")] = _SEPARATES
    else:
        roles = np.full(_CODE_POINTS, _SEPARATES, np.uint8)
        by_class = {"L": _BUILDS, "N": _BUILDS, "M": _CONTINUES}
        # Planes 0 to 3 hold every letter, number and mark but the variation selectors.
        categories = map(unicodedata.category, map(chr, range(0x40000)))
        roles[:0x40000] = [by_class.get(category[0], _SEPARATES) for category in categories]
        roles[0xE0100:0xE01F0] = _CONTINUES
        roles[[0x200C, 0x200D]] = _CONTINUES  # Joiners are part of Persian and Indic spelling.
        roles[[0x00AD, 0x200E, 0x200F, 0x2060]] = _VANISHES  # Soft hyphen and other layout hints.
    roles[0xFEFF] = _VANISHES  # Byte-order marks end up mid-file when files are concatenated.
    return roles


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
                builds = roles[np.uint64(lead)] == _BUILDS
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
                if role == _BUILDS or (role == _CONTINUES and written > start):
                    for k in range(size):
                        letters[written + k] = text[at + k]
                    written += size
                ends = (role == _SEPARATES) & (written > start)
                at += size
            token_offsets[np.uint64(tokens + 1)] = written
            tokens += ends
            start = written if ends else start
        tokens += written > start
        document_offsets[document + 1] = tokens


def _without_blanks(documents: pa.ListArray) -> pa.LargeListArray:
    """Drop null and empty tokens from documents that came split."""
    tokens = documents.flatten().cast(pa.large_string())
    keep = pc.fill_null(pc.not_equal(tokens, ""), False)
    kept_before = np.concatenate([[0], np.cumsum(np.asarray(keep))]).astype(np.int64)
    offsets = np.asarray(documents.offsets)
    return pa.LargeListArray.from_arrays(kept_before[offsets - offsets[0]], tokens.filter(keep))
