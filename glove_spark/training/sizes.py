"""The sizes of what training holds and moves, which its plans share with it."""

import math

LANES = 16
"""Widths are multiples of this many float32: one cache line, and one AVX-512 register."""

CARRIED = 3
"""Columns of optimiser state in a row of the model."""

REPLY_BYTES = 16 << 20
"""The model travels in pieces of this size, in both directions."""

REPLIES_AT_ONCE = 8
"""The driver never fetches more than this many times `REPLY_BYTES` in one job."""


def row_bytes(dim: int) -> int:
    """Size a row of the model: a vector, its bias, and the optimiser's state."""
    return 4 * (dim + 1 + CARRIED)


def padded_width(dim: int) -> int:
    """Count the floats of a row in the kernel: a vector, its bias, a 1, and padding."""
    return math.ceil((dim + 2) / LANES) * LANES


def pieces(rows: int, dim: int) -> list[slice]:
    """Cut a stripe into pieces that Spark moves with ease. An empty one has none."""
    step = REPLY_BYTES // (row_bytes(dim) + 4)
    return [slice(start, start + step) for start in range(0, rows, step)]
