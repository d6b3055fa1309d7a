"""The memory that training needs, and refusing a job that cannot have it."""

import math
from collections.abc import Callable

from glove_spark.errors import GloveError, gigabytes
from glove_spark.kernels.grid import Grid, make_grid
from glove_spark.kernels.layout import Columns
from glove_spark.kernels.sizes import (
    SHARD_BYTES,
    model_bytes,
    precision_of,
    replica_bytes,
    wave_bytes,
)
from glove_spark.machine import MemoryBudget
from glove_spark.settings import TrainSettings
from glove_spark.training.recipe import choose_optimizer

PYTHON_BYTES = 300 << 20
"""An interpreter with NumPy, Arrow and numba loaded."""

_UNUSED_ADDRESSES = 500 << 20
"""Reserved by libraries and threads. It counts against a limit on address space."""


def driver_bytes(grid: Grid, dim: int) -> int:
    """Size the driver's Python. Starting and storing the model take more than any round does."""
    in_flight = 2 * min(wave_bytes(), replica_bytes(grid, dim, precision_of(grid).sent))
    return PYTHON_BYTES + model_bytes(grid.words.ids, dim) + in_flight


def local_bytes(grid: Grid, dim: int, threads: int, arrays: int = 3) -> int:
    """Size a driver that trains the partitions itself, and sums their changes."""
    sums_and_sent = model_bytes(grid.words.ids, dim) * 3 // 4 * (grid.partitions > 1)
    at_once = min(threads, grid.partitions)
    each = _kernel_bytes(grid, dim, arrays, math.ceil(threads / at_once))
    return driver_bytes(grid, dim) + sums_and_sent + each * at_once


def _kernel_bytes(grid: Grid, dim: int, arrays: int, threads: int) -> int:
    """Size a partition's `task_arrays`, and each thread's copy of the rows of one tile."""
    copies = min(threads, grid.blocks) * sum(axis.block_size for axis in grid)
    return (stripe_rows(grid) * arrays + copies) * 4 * Columns(dim).padded_width


def stripe_rows(grid: Grid) -> int:
    return sum(math.ceil(axis.ids / axis.stripes) for axis in grid)


def sent_bytes(grid: Grid, dim: int) -> int:
    """Size a partition's two stripes as they are sent."""
    return stripe_rows(grid) * Columns(dim).packed_bytes(precision_of(grid).sent)


def task_arrays(settings: TrainSettings, pairs: int) -> int:
    """Count a task's arrays of rows: parameters, any two moments, and any two for the anchors."""
    return (1 if choose_optimizer(settings, pairs) == "row-adam" else 3) + 2 * (settings.anchor > 0)


def worker_bytes(grid: Grid, dim: int, arrays: int = 3, threads: int = 1) -> int:
    """Size a training task: its stripes as they came, and its `task_arrays`."""
    stripes = sent_bytes(grid, dim) + _kernel_bytes(grid, dim, arrays, threads)
    return PYTHON_BYTES + stripes + min(stripes // 2, 6 * SHARD_BYTES)


def shortage(grid: Grid, dim: int, budget: MemoryBudget, arrays: int = 3) -> str | None:
    """Say what does not fit, if anything."""
    driver, worker = driver_bytes(grid, dim), worker_bytes(grid, dim, arrays, budget.threads)
    workers = worker * min(budget.tasks, grid.partitions)
    here = local_bytes(grid, dim, budget.tasks, arrays) if budget.in_driver else driver + workers
    needs = [
        ("on this machine", here, budget.driver)
        if budget.local
        else ("on the driver", driver, budget.driver),
        ("on each executor", workers, budget.executor),
        (
            "in each Python worker (spark.executor.pyspark.memory divided by the executor's cores)",
            worker + _UNUSED_ADDRESSES,
            budget.worker,
        ),
    ]
    for where, need, limit in needs:
        if need > limit:
            return describe_shortage(need, where, limit)
    return None


def describe_shortage(need: float, where: str, limit: float) -> str:
    return f"{gigabytes(need)} of memory {where}, which has {gigabytes(limit)}"


def fewest_partitions(grid: Grid, lack: Callable[[Grid], str | None]) -> int | None:
    """Find the first square number of partitions, from the grid's own up, that fits."""
    for side in range(math.isqrt(grid.partitions) + 1, 33):
        if not lack(make_grid(grid.words.ids, side**2, grid.blocks)):
            return side**2
    return None


def require_memory(grid: Grid, dim: int, budget: MemoryBudget, arrays: int = 3) -> None:
    if lack := shortage(grid, dim, budget, arrays):
        partitions = fewest_partitions(grid, lambda other: shortage(other, dim, budget, arrays))
        remedy = f"--partitions {partitions}, " if partitions else ""
        raise GloveError(
            f"Training {grid.words.ids:,} words at {dim} dimensions needs {lack}. Use {remedy}a "
            "smaller --dim or --max-vocab, or more memory. `glove-spark plan` shows the sizes."
        )
