"""The mean vector of each document."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.kernels.jit import kernel
from glove_spark.vectors.lexicon import Lexicon

SEPARATOR = b"\xff"
"""Stands between a document's tokens. UTF-8 never has this byte."""


class Averager(NamedTuple):
    """What a task needs of some vectors."""

    lexicon: Lexicon
    array: Floats

    def means(self, documents: pa.LargeBinaryArray) -> Doubles:
        """As in ``Word2VecModel``, an unknown token or an empty document is a zero vector."""
        tokens = pc.split_pattern(documents.fill_null(b""), SEPARATOR)
        ids = self.lexicon.find_all(tokens.flatten())
        means = np.empty((len(documents), self.array.shape[1]))
        _average(self.array, ids, np.asarray(tokens.offsets), means)
        return means


@kernel
def _average(vectors: Floats, ids: Ints, offsets: Ints, means: Doubles) -> None:
    for document in range(len(means)):
        own, sums = ids[offsets[document] : offsets[document + 1]], means[document]
        sums[:] = 0
        for word in own:
            if word >= 0:
                vector = vectors[word]
                for k in range(len(sums)):
                    sums[k] += vector[k]
        share = 1 / len(own)
        for k in range(len(sums)):
            sums[k] *= share
