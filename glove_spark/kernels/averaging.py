"""Weighted sums of rows: of a document's tokens, or of a word's n-grams."""

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.kernels.jit import kernel


@kernel
def add_rows(rows: Floats, weights: Floats, ids: Ints, offsets: Ints, sums: Doubles) -> None:
    """Add to ``sums[n]`` the rows of ``ids[offsets[n]:offsets[n + 1]]``, but for negative ids.

    `weights` has one for each row, or is empty.
    """
    for n in range(len(sums)):
        own = sums[n]
        for row in ids[offsets[n] : offsets[n + 1]]:
            if row >= 0:
                vector, weight = rows[row], weights[row] if len(weights) else np.float32(1)
                for k in range(len(own)):
                    own[k] += vector[k] * weight


UNWEIGHTED = np.empty(0, np.float32)
