"""Sizing a job for a cluster: its grid, memory, traffic and time."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any

from glove_spark.counting.growth import COUNTING_BYTES, expected_pairs
from glove_spark.errors import GloveError
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.sizes import model_bytes, replica_bytes
from glove_spark.machine import MemoryBudget, machine_memory
from glove_spark.planning import costs
from glove_spark.settings import Cluster, CountSettings, TrainSettings
from glove_spark.storage.counts import Counts
from glove_spark.training.memory import (
    driver_bytes,
    fewest_partitions,
    shortage,
    task_arrays,
    worker_bytes,
)
from glove_spark.training.recipe import choose_grid, steps_per_round

JVM_BYTES = 2 << 30
"""Heap enough for the driver, or for an executor of a few cores: JVMs only pass data on."""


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
    if not training.partitions and shortage(grid, dim, budget, arrays):
        training = replace(training, partitions=fewest_partitions(grid, dim, budget, arrays))
        grid = choose_grid(training, words, pairs, executors)
    rounds = math.ceil(training.epochs * grid.blocks / steps_per_round(training, grid, pairs))
    counters = max(1, int(min(cores, budget.executor / COUNTING_BYTES)))  # Tasks on each executor.
    working = cores * (1 if local else min(executors, grid.partitions))
    bandwidth = math.inf if local else cluster.network * 1e9 / 8
    seconds = {
        "counting": costs.counting(tokens, counting, local) / (executors * counters),
        "laying_out": costs.laying_out(pairs, grid) / working,
        "kernel": training.epochs * costs.epoch(pairs, grid, training) / working,
        "executors_exchange": rounds
        * costs.executors_round(grid, dim, bandwidth)
        / min(grid.partitions, cores if local else executors),
        "driver_exchange": rounds * costs.driver_round(grid, dim, bandwidth),
    }
    if local and grid.partitions == 1:  # The driver trains, and only unpacks and packs the model.
        seconds["driver_exchange"] = 0.0
        seconds["executors_exchange"] = rounds * model_bytes(words, dim) * 6e-9
    python = max(
        worker_bytes(grid, dim, arrays) * min(budget.tasks, grid.partitions),
        COUNTING_BYTES * counters * bool(tokens),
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
            "driver_python": driver_bytes(grid, dim),
            "driver_jvm": heap if local else JVM_BYTES,
            "worker": worker_bytes(grid, dim, arrays),
            "executor_python": python,
            "executor_jvm": 0 if local else heap,
        },
        "scratch_per_executor": costs.scratch(tokens, pairs, grid, dim, counting) // executors,
        "traffic_per_round": _traffic(grid, dim),
        "seconds": {**seconds, "total": sum(seconds.values())},
        "problem": shortage(grid, dim, budget, arrays),
        "cores": cores,
        "counting_task_cpus": math.ceil(cores / counters),
    }


def _budget(cluster: Cluster, cores: int, heap: int) -> MemoryBudget:
    """Work out what the JVMs leave to Python."""

    def left(gigabytes: float | None, jvm: int, otherwise: float) -> float:
        return max(0, (gigabytes * 2**30 if gigabytes else otherwise) - jvm)

    if not cluster.executors:
        return MemoryBudget(
            left(cluster.driver_memory, heap, machine_memory()), math.inf, math.inf, cores, True
        )
    driver = left(cluster.driver_memory, JVM_BYTES, math.inf)
    return MemoryBudget(driver, left(cluster.executor_memory, heap, math.inf), math.inf, 1, False)


def _traffic(grid: Grid, dim: int) -> dict[str, int]:
    return {
        "driver_out": model_bytes(grid.words.ids, dim),
        "driver_in": costs.driver_inbound(grid, dim),
        "executors": 2 * replica_bytes(grid, dim, "i2"),
    }
