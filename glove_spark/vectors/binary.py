"""word2vec's binary format: a line of two counts, then each word, a space and its float32s."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError
from glove_spark.storage.location import Location


def write_binary(file: Path, blocks: Iterable[tuple[pa.Array, Floats]], header: bytes) -> None:
    with file.open("wb") as out:
        out.write(header)
        for words, vectors in blocks:
            rows = zip(words.cast(pa.binary()).to_pylist(), vectors.astype("<f4"), strict=True)
            out.write(b"".join(b"%b %b\n" % (word, row.tobytes()) for word, row in rows))


def read_binary(file: Location) -> tuple[list[str], Floats]:
    with file.reading() as path, pa.input_stream(path) as stream:
        data = stream.read()
    try:
        at = data.index(b"\n")
        size, dim = map(int, data[:at].split())
        if not 0 < 4 * size * dim < len(data):
            raise ValueError("it is shorter than its first line says")
        words, vectors = [], np.empty((size, dim), np.float32)
        for row in vectors:
            space = data.index(b" ", at)
            words.append(data[at:space].lstrip(b"\n").decode())
            row[:] = np.frombuffer(data, "<f4", dim, space + 1)
            at = space + 1 + 4 * dim
        if data[at:].strip():
            raise ValueError("it is longer than its first line says")
    except ValueError as error:
        raise GloveError(
            f"{file} is not a whole word2vec binary file ({str(error)[:80]}). Stanford's "
            "vectors.bin needs `glove-spark import --format stanford --vocab vocab.txt`."
        ) from error
    return words, vectors
