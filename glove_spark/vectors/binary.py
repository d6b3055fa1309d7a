"""word2vec's binary format: a line of two counts, then each word, a space and its float32s."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError
from glove_spark.location import Location

_BUFFER_BYTES, _LONGEST_WORD = 4 << 20, 1 << 20
_MORE_PARTS = re.compile(rb"(?:[^\0- ]{1,40} )+")


def write_binary(file: Path, groups: Iterable[tuple[pa.Array, Floats]], header: bytes) -> None:
    with file.open("wb") as out:
        out.write(header)
        for words, vectors in groups:
            rows = zip(words.cast(pa.binary()).to_pylist(), vectors.astype("<f4"), strict=True)
            out.write(b"".join(b"%b %b\n" % (word, row.tobytes()) for word, row in rows))


def read_binary(file: Location, stream: BinaryIO) -> tuple[list[bytes], Floats]:
    try:
        size, dim = map(int, stream.readline().split())
        words, numbers = [], bytearray()  # It grows in place, so a wrong count takes no memory.
        data, at, is_at_end = b"", 0, False
        for _ in range(size):
            while not is_at_end and len(data) - at < 4 * dim + _LONGEST_WORD:
                more = stream.read(_BUFFER_BYTES)
                data, at, is_at_end = data[at:] + more, 0, not more
            space = _end_of_word(data, at, dim) if len(data) - at > 4 * dim else len(data)
            if space + 4 * dim >= len(data):
                raise ValueError("it is shorter than its first line says")
            words.append(data[at:space].lstrip(b"\n"))
            at = space + 1 + 4 * dim
            numbers += data[space + 1 : at]
        if (data[at:] + stream.read(_BUFFER_BYTES)).strip():
            raise ValueError("it is longer than its first line says")
        vectors = np.frombuffer(numbers, "<f4").reshape(size, dim)
    except ValueError as error:
        raise GloveError(
            f"{file} starts with word2vec's two counts, but is neither lines of numbers nor a "
            f"whole binary file ({str(error)[:80]}). Fetch it or make it again."
        ) from error
    return words, vectors


def _end_of_word(data: bytes, at: int, dim: int) -> int:
    """Find the space before a vector, past any that the word itself holds.

    Letters or shifted bytes, read as float32, have sizes that no trained vector has.
    """
    first = data.index(b" ", at)
    if more := _MORE_PARTS.match(data, first + 1):
        end = min(more.end(), len(data) - 4 * dim)
        for space in (n for n in range(first, end) if data[n] == ord(" ")):
            sizes = np.abs(np.frombuffer(data, "<f4", dim, space + 1))
            if np.all((sizes == 0) | ((sizes > 1e-12) & (sizes < 1e12))):
                return space
    return first
