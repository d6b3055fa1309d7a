"""The sizes of what training holds and moves, which its plans share with it."""

import math

from glove_spark.training.grid import Grid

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


def model_bytes(words: int, dim: int) -> int:
    return 2 * words * row_bytes(dim)


def replica_bytes(grid: Grid, dim: int) -> int:
    """Size the stripes of all partitions together."""
    return row_bytes(dim) * (
        grid.words.ids * grid.contexts.stripes + grid.contexts.ids * grid.words.stripes
    )


def is_collected(grid: Grid, dim: int) -> bool:
    """Say whether all replies are few enough for the driver to sum them itself."""
    return replica_bytes(grid, dim) <= REPLIES_AT_ONCE * REPLY_BYTES


def is_sent_whole(words: int, dim: int) -> bool:
    """Say whether sending every task the model is cheaper than building each its own function."""
    return model_bytes(words, dim) <= REPLIES_AT_ONCE * REPLY_BYTES


def padded_width(dim: int) -> int:
    """Count the floats of a row in the kernel: a vector, its bias, a 1, and padding."""
    return math.ceil((dim + 2) / LANES) * LANES


def piece_rows(dim: int) -> int:
    """Count the rows of a reply, which have one column more than the model's."""
    return REPLY_BYTES // (row_bytes(dim) + 4)
