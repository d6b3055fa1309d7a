"""Sizing a job for a cluster: its grid, memory, traffic and time."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

from glove_spark.counting.growth import COUNTING_BYTES, expected_pairs
from glove_spark.errors import GloveError
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.sizes import model_bytes
from glove_spark.kernels.tile_files import MOST_MAPPED
from glove_spark.machine import FREED_BYTES, MemoryBudget, machine_memory
from glove_spark.planning import costs
from glove_spark.settings import Cluster, CountSettings, TrainSettings
from glove_spark.storage.counts import Counts
from glove_spark.training.memory import (
    PYTHON_BYTES,
    describe_shortage,
    driver_bytes,
    fewest_partitions,
    local_bytes,
    sent_bytes,
    shortage,
    task_arrays,
    worker_bytes,
)
from glove_spark.training.recipe import choose_grid, steps_per_round
from glove_spark.vectors.subwords import subwords_bytes

JVM_BYTES = 2 << 30
"""Heap enough for the driver, or for an executor of a few cores: JVMs only pass data on."""

JVM_OVERHEAD = 512 << 20
"""A JVM beyond its heap: classes, compiled code, threads and network buffers."""

_COUNTING_BYTES = COUNTING_BYTES + PYTHON_BYTES
"""With an idle worker beside it."""


@dataclass(frozen=True)
class Size:
    """The size of a corpus that has not been counted."""

    tokens: int
    words: int


def plan(
    source: Counts | Size,
    cluster: Cluster | None = None,
    counting: CountSettings | None = None,
    training: TrainSettings | None = None,
) -> dict[str, Any]:
    """Estimate a job. Sizes are in bytes, and ``problem`` says what does not fit, if anything."""
    cluster, training = cluster or Cluster(), training or TrainSettings()
    counting, words = counting or CountSettings(), source.words
    if isinstance(source, Counts):
        tokens, pairs = 0, source.stored_pairs
    elif 0 < words <= source.tokens:
        tokens, pairs = source.tokens, expected_pairs(source.tokens, words, counting)
    else:
        raise GloveError("--words must be at least 1, and at most --tokens.")
    local, executors, dim = not cluster.executors, cluster.executors or 1, training.get_dim()
    cores = cluster.executor_cores or ((os.cpu_count() or 1) if local else 4)
    heap = max(JVM_BYTES, cores << 29)
    budget = _budget(cluster, cores, heap)

    grid, arrays = choose_grid(training, words, pairs, executors), task_arrays(training, pairs)

    fitting = (PYTHON_BYTES + subwords_bytes(words, dim)) * training.subwords

    def lack(grid: Grid) -> str | None:
        if (
            not local
            and (need := _training_bytes(grid, dim, arrays, pairs, cores)) > budget.executor
        ):
            return describe_shortage(need, "on each executor", budget.executor)
        if fitting > budget.driver:
            return describe_shortage(fitting, "on the driver, for subwords", budget.driver)
        return shortage(grid, dim, budget, arrays)

    if not training.partitions and lack(grid):
        training = replace(training, partitions=fewest_partitions(grid, lack))
        grid = choose_grid(training, words, pairs, executors)
    is_symmetric = (
        source.triangular
        if isinstance(source, Counts)
        else counting.context in ("symmetric", "set")
    )
    rounds = math.ceil(
        training.epochs * grid.blocks / steps_per_round(training, grid, pairs, is_symmetric)
    )
    counters = max(1, int(min(cores, budget.executor / _COUNTING_BYTES)))  # On each executor.
    working = cores * (1 if local else min(executors, grid.partitions))
    stepping = min(working, grid.partitions * grid.blocks)  # A thread takes a whole tile.
    bandwidth = math.inf if local else cluster.network * 1e9 / 8
    at_once = min(grid.partitions, cores if local else executors)
    exchange = (
        costs.local_round(grid, dim) if local else costs.executors_round(grid, dim, bandwidth)
    )
    seconds = {
        "starting": costs.starting(local),
        "counting": costs.counting(tokens, counting, local) / (executors * counters),
        "laying_out": costs.laying_out(pairs, grid, local) / working,
        "kernel": training.epochs * costs.epoch(pairs, grid, training) / stepping,
        "executors_exchange": rounds * exchange / at_once,
        "subwords": costs.subwords(words, dim) * training.subwords,
        "driver_exchange": costs.start_and_store(grid, dim)
        + (0 if local else rounds * costs.driver_round(grid, dim, bandwidth, executors)),
    }
    python = max(
        _COUNTING_BYTES * counters * bool(tokens),
        0 if local else _training_bytes(grid, dim, arrays, pairs, cores),
    )
    return {
        "words": words,
        "pairs": pairs,
        "partitions": grid.partitions,
        "stripes": [axis.stripes for axis in grid],
        "blocks": grid.blocks,
        "rounds": rounds,
        "memory": {
            "model": model_bytes(words, dim),
            "driver_python": max(
                fitting, local_bytes(grid, dim, cores, arrays) if local else driver_bytes(grid, dim)
            ),
            "driver_jvm": heap if local else JVM_BYTES,
            "worker": _worker_bytes(grid, dim, arrays, pairs, cores),
            "executor_python": python,
            "executor_jvm": 0 if local else heap,
            "jvm_overhead": JVM_OVERHEAD,
        },
        "scratch_per_executor": costs.scratch(tokens, pairs, grid, dim, counting, cluster.executors)
        // executors,
        "traffic_per_round": costs.traffic(grid, dim, executors),
        "seconds": {**seconds, "total": sum(seconds.values())},
        "problem": lack(grid),
        "cores": cores,
        "counting_task_cpus": math.ceil(cores / counters),
    }


def _worker_bytes(grid: Grid, dim: int, arrays: int, pairs: int, cores: int) -> int:
    """Size a training task as YARN sees it, with the tiles that it maps."""
    mapped = costs.tile_bytes(pairs, grid) // grid.partitions
    return (
        worker_bytes(grid, dim, arrays, cores)
        + FREED_BYTES
        + (mapped if mapped <= MOST_MAPPED else 0)
    )


def _training_bytes(grid: Grid, dim: int, arrays: int, pairs: int, cores: int) -> int:
    """A task that moves a partition has two workers. Both stay, and each keeps its stripes."""
    return (
        _worker_bytes(grid, dim, arrays, pairs, cores)
        + PYTHON_BYTES
        + FREED_BYTES
        + sent_bytes(grid, dim)
    )


def _budget(cluster: Cluster, cores: int, heap: int) -> MemoryBudget:
    """Work out what the JVMs leave to Python."""

    def left(gigabytes: float | None, jvm: int, otherwise: float) -> float:
        return max(0, (gigabytes * 2**30 if gigabytes else otherwise) - jvm)

    if not cluster.executors:
        driver = left(cluster.driver_memory, heap, machine_memory())
        return MemoryBudget(driver, math.inf, math.inf, cores, local=True, in_driver=True)
    driver = left(cluster.driver_memory, JVM_BYTES + JVM_OVERHEAD, math.inf)
    executor = left(cluster.executor_memory, heap + JVM_OVERHEAD, math.inf)
    return MemoryBudget(driver, executor, math.inf, 1, False, threads=cores)
