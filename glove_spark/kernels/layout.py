"""The columns of a row of the model.

A *packed* row is what the driver keeps and sends: a vector, and then a *tail* of five float32::

    vector | bias | second moment of the vector | of the bias | 1 - beta2^t | scale

The three in the middle carry the optimiser from round to round, since restarting it costs ten
points of analogies. The vector's numbers are float32 or, to travel, short integers that the scale
multiplies. In a row of changes, a scale of zero says that the row took no step.

A *padded* row is what kernels load. One dot product of a word's and a context's gives the whole
prediction ``w . c + b + b'``, and one scaled row gives a whole gradient::

    word:     vector | bias | 1    | 0...
    context:  vector | 1    | bias | 0...
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glove_spark.arrays import Floats, Ints

Packed = NDArray[Any]

LANES = 16
"""Padded widths are multiples of this many float32: one cache line, and one AVX-512 register."""

BIAS_AT, VECTOR_MOMENT_AT, BIAS_MOMENT_AT, CORRECTION_AT, SCALE_AT = TAIL = range(-5, 0)
"""Indexes into a packed row that is viewed as float32."""


class Columns:
    """Indexes into rows whose vectors have `dim` numbers."""

    def __init__(self, dim: int) -> None:
        self.vector, self.bias = slice(0, dim), dim
        self.parameters = slice(0, self.bias + 1)
        """The vector and its bias, which is all that a stored model has."""
        self.padded_bias = dim, dim + 1
        """For each side. The other side's column holds 1."""
        self.padded_width = math.ceil((dim + 2) / LANES) * LANES

    def packed_bytes(self, kind: DTypeLike = np.float32) -> int:
        """Size a packed row whose vector has numbers of this kind."""
        return 4 * (math.ceil(self.vector.stop * np.dtype(kind).itemsize / 4) + len(TAIL))

    def packed_zeros(self, rows: int, kind: DTypeLike = np.float32) -> Packed:
        return np.zeros((rows, self.packed_bytes(kind)), np.uint8).view(kind)

    def zeros(self, rows: int) -> Floats:
        return aligned_zeros(rows, self.padded_width)

    def pad(
        self, size: int, slots: Ints, shards: Sequence[Floats], side: int | None = None
    ) -> Floats:
        """Put the rows of `shards` at `slots` among `size` rows. Given a `side`, add biases."""
        padded = self.zeros(size)
        for own, shard in with_slots(slots, shards):
            padded[own, self.vector] = shard[:, self.vector]
            if side is not None:
                padded[own, self.padded_bias[side]] = shard[:, self.bias]
                padded[own, self.padded_bias[1 - side]] = 1
        return padded


def with_slots(slots: Ints, shards: Sequence[Floats]) -> Iterator[tuple[Ints, Floats]]:
    """Pair each of some consecutive shards with its share of `slots`."""
    for start, shard in zip(accumulate(map(len, shards), initial=0), shards, strict=False):
        yield slots[start : start + len(shard)], shard


def aligned_zeros(rows: int, width: int) -> Floats:
    """Return zeros that start on a cache line, so that no load straddles two."""
    spare = np.zeros(rows * width + LANES, np.float32)
    skip = -spare.ctypes.data // 4 % LANES
    return spare[skip : skip + rows * width].reshape(rows, width)
