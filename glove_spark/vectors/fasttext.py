"""Writing fastText's ``.bin``, version 12: settings, a dictionary, and two matrices."""

import io
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.arrays import Floats, Ints
from glove_spark.vectors.subwords import LONGEST, SHORTEST, Subwords

_MAGIC, _VERSION = 793712314, 12
_NEGATIVE_SAMPLING = _SKIP_GRAM = 2
_END_OF_LINE = "</s>"
"""fastText gives this word no n-grams."""
_ROWS_AT_ONCE = 4096


def write_fasttext(
    path: Path,
    words: pa.Array,
    frequencies: Ints,
    groups: Iterable[tuple[pa.Array, Floats]],
    dim: int,
    subwords: Subwords | None,
) -> None:
    """`groups` has the vectors that fastText is to give for `words`."""
    table = subwords.table if subwords else np.empty((0, dim), np.float32)
    lengths, frequencies = (SHORTEST, LONGEST) if subwords else (0, 0), frequencies.clip(1)
    with path.open("wb") as file:
        # Window, epochs, least count, negatives and word n-grams matter only to further training.
        training = 5, 5, 1, 5, 1, _NEGATIVE_SAMPLING, _SKIP_GRAM
        file.write(
            struct.pack("<14id", _MAGIC, _VERSION, dim, *training, len(table), *lengths, 100, 1e-4)
        )
        file.write(struct.pack("<3i2q", len(words), len(words), 0, frequencies.sum(), -1))
        for word, frequency in zip(words.to_pylist(), frequencies.tolist(), strict=True):
            file.write(word.encode() + struct.pack("<xqx", frequency))
        file.write(struct.pack("<x2q", len(words) + len(table), dim))
        file.writelines(_own_rows(own, vectors, subwords).data for own, vectors in groups)
        file.writelines(
            table[at : at + _ROWS_AT_ONCE].data for at in range(0, len(table), _ROWS_AT_ONCE)
        )
        file.write(struct.pack("<x2q", len(words), dim))
        file.seek(
            4 * len(words) * dim, io.SEEK_CUR
        )  # The output matrix is zeros, as training starts.
        file.truncate()


def _own_rows(words: pa.Array, vectors: Floats, subwords: Subwords | None) -> Floats:
    """fastText averages a word's own row with those of its n-grams, so solve for that row."""
    if not subwords:
        return np.ascontiguousarray(vectors)
    means, sizes = subwords.means(words)
    sizes[np.asarray(pc.equal(words, _END_OF_LINE))] = 0
    return np.asarray(vectors + sizes[:, None] * (vectors - means), np.float32)
