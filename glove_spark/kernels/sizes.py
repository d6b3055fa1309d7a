"""The sizes of what training holds and moves, which its plans share with it."""

from glove_spark.kernels.grid import Grid
from glove_spark.kernels.layout import Columns

SHARD_BYTES = 16 << 20
"""The model travels in shards of this size, in both directions."""

SHARDS_AT_ONCE = 8
"""The driver never fetches more than this many times `SHARD_BYTES` in one job."""


def row_bytes(dim: int) -> int:
    """Size a row of the model: a vector, its bias, and the optimiser's state."""
    return 4 * Columns(dim).packed_width


def model_bytes(words: int, dim: int) -> int:
    return 2 * words * row_bytes(dim)


def replica_bytes(grid: Grid, dim: int) -> int:
    """Size the stripes of all partitions together."""
    return row_bytes(dim) * (
        grid.words.ids * grid.contexts.stripes + grid.contexts.ids * grid.words.stripes
    )


def is_collected(grid: Grid, dim: int) -> bool:
    """Say whether all partitions' results are few enough for the driver to sum them itself."""
    return replica_bytes(grid, dim) <= SHARDS_AT_ONCE * SHARD_BYTES


def is_sent_whole(words: int, dim: int) -> bool:
    """Say whether sending every task the model is cheaper than building each its own function."""
    return model_bytes(words, dim) <= SHARDS_AT_ONCE * SHARD_BYTES


def shard_rows(dim: int) -> int:
    """Count the rows of a shard. On their way back they have one column more than the model's."""
    return SHARD_BYTES // (row_bytes(dim) + 4)
