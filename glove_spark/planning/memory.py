"""The memory that training needs, and refusing a job that cannot have it."""

import math
from typing import NamedTuple

from glove_spark.errors import GloveError, gigabytes
from glove_spark.training.grid import Grid, make_grid
from glove_spark.training.sizes import (
    REPLIES_AT_ONCE,
    REPLY_BYTES,
    model_bytes,
    padded_width,
    replica_bytes,
    row_bytes,
)

PYTHON_BYTES = 300 << 20
"""An interpreter with NumPy, Arrow and numba loaded."""

COUNTING_BYTES = 1 << 30
"""A counting task at its largest, whatever the corpus."""

_UNUSED_ADDRESSES = 500 << 20
"""Reserved by libraries and threads. It counts against a limit on address space."""


class Room(NamedTuple):
    """The bytes that a job may use."""

    driver: float
    executor: float
    """Shared by the tasks that run at once on one machine."""
    worker: float
    """The address space of one Python worker."""
    tasks: int
    """How many run at once on one machine."""
    local: bool
    """Whether the driver and the tasks share their machine."""
    anchored: bool = False
    """Whether tasks also hold their rows' anchors, as they came and unpacked."""


def driver_bytes(grid: Grid, dim: int) -> int:
    """Size the driver's Python: the model, its momentum, and one wave of replies in flight."""
    model = model_bytes(grid.words.ids, dim)
    in_flight = 2 * min(REPLIES_AT_ONCE * REPLY_BYTES, replica_bytes(grid, dim))
    return PYTHON_BYTES + model * (2 if grid.has_momentum else 1) + in_flight


def worker_bytes(grid: Grid, dim: int, anchored: bool = False) -> int:
    """Size a training task: its stripes as they came, and as parameters with Adam's m and v."""
    rows = sum(math.ceil(axis.ids / axis.stripes) for axis in grid)
    stripes = rows * ((1 + anchored) * row_bytes(dim) + (3 + anchored) * 4 * padded_width(dim))
    return PYTHON_BYTES + stripes + min(stripes, 6 * REPLY_BYTES)


def shortage(grid: Grid, dim: int, room: Room) -> str | None:
    """Say what does not fit, if anything."""
    driver, worker = driver_bytes(grid, dim), worker_bytes(grid, dim, room.anchored)
    workers = worker * min(room.tasks, grid.partitions)
    needs = [
        ("on this machine", driver + workers, room.driver)
        if room.local
        else ("on the driver", driver, room.driver),
        ("on each executor", workers, room.executor),
        (
            "in each Python worker (spark.executor.pyspark.memory divided by the executor's cores)",
            worker + _UNUSED_ADDRESSES,
            room.worker,
        ),
    ]
    for where, need, limit in needs:
        if need > limit:
            return f"{gigabytes(need)} of memory {where}, which has {gigabytes(limit)}"
    return None


def fewest_partitions(grid: Grid, dim: int, room: Room) -> int | None:
    """Find the first square number of partitions, from the grid's own up, that fits."""
    for side in range(math.isqrt(grid.partitions) + 1, 33):
        if not shortage(make_grid(grid.words.ids, side**2, grid.blocks), dim, room):
            return side**2
    return None


def require_room(grid: Grid, dim: int, room: Room) -> None:
    if lack := shortage(grid, dim, room):
        partitions = fewest_partitions(grid, dim, room)
        remedy = f"--partitions {partitions}, " if partitions else ""
        raise GloveError(
            f"Training {grid.words.ids:,} words at {dim} dimensions needs {lack}. Use {remedy}a "
            "smaller --dim or --max-vocab, or more memory. `glove-spark plan` shows the sizes."
        )
