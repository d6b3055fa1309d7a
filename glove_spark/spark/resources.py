"""What a session has to work with: task slots, threads and memory."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from glove_spark.machine import MemoryBudget, address_space, machine_memory

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_UNLIMITED, _ASSUMED_EXECUTORS = 1000, 16
"""Managed clusters set no limit, or one of thousands, which says nothing of what they can give."""


def is_local(master: str | None) -> bool:
    """Say whether this master runs tasks inside the driver's JVM."""
    return (master or "").partition("[")[0] == "local"


def task_slots(spark: SparkSession) -> int:
    """Count the tasks that can run at once, when the cluster has grown as far as it may."""
    context = spark.sparkContext
    if is_local(context.master):
        return context.defaultParallelism
    # Executors that were asked for may not have registered yet.
    asked = _number(spark, "executor.instances", 0) * _number(spark, "executor.cores", 1)
    cores = max(context.defaultParallelism, asked, _number(spark, "cores.max", 0))
    if executors := _most_executors(spark):
        allowed = executors * _number(spark, "executor.cores", 1)
        cores = max(context.defaultParallelism, min(allowed, _number(spark, "cores.max", allowed)))
    return max(1, cores // _cores_a_task(spark))


def wanted_executors(spark: SparkSession, tasks: int) -> int:
    """Count the executors to ask dynamic allocation for, or 0 where that is off."""
    each = max(1, _number(spark, "executor.cores", 1) // _cores_a_task(spark))
    return min(_most_executors(spark), math.ceil(tasks / each))


def _cores_a_task(spark: SparkSession) -> int:
    """Count those too that stand idle for want of a GPU."""
    conf, cpus = spark.sparkContext.getConf(), _number(spark, "task.cpus", 1)
    if not (each := float(conf.get("spark.task.resource.gpu.amount", "0"))):
        return cpus
    tasks = max(1, int(_number(spark, "executor.resource.gpu.amount", 1) / each))
    return max(cpus, _number(spark, "executor.cores", 1) // tasks)


def _most_executors(spark: SparkSession) -> int:
    if spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled", "").lower() != "true":
        return 0
    executors = _number(spark, "dynamicAllocation.maxExecutors", _UNLIMITED)
    return executors if executors < _UNLIMITED else _ASSUMED_EXECUTORS


def training_slots(spark: SparkSession) -> int:
    """Count the partitions that can usefully train at once.

    In local mode that is one: its threads share the model, which beats averaging copies of it.
    """
    return 1 if is_local(spark.sparkContext.master) else task_slots(spark)


def trains_in_driver(spark: SparkSession) -> bool:
    """Say whether to train without tasks: in local mode, unless the user limits their memory."""
    return is_local(spark.sparkContext.master) and not _limits_workers(spark)


def task_threads(spark: SparkSession, partitions: int) -> int:
    context = spark.sparkContext
    if is_local(context.master):
        return math.ceil(context.defaultParallelism / partitions)
    return _number(spark, "task.cpus", 1)


def measure_budget(spark: SparkSession) -> MemoryBudget:
    """Ask this process and one executor what memory they may use."""
    context, driver = spark.sparkContext, min(machine_memory(), address_space())
    local = is_local(context.master)
    cores = context.defaultParallelism if local else _number(spark, "executor.cores", 1)
    tasks = max(1, cores // _cores_a_task(spark))
    if trains_in_driver(spark):
        return MemoryBudget(driver, math.inf, math.inf, tasks, local, in_driver=True)
    ((executor, worker),) = context.parallelize([0], 1).map(_own_limits).collect()
    threads = _number(spark, "task.cpus", 1)
    return MemoryBudget(driver, executor, worker, tasks, local, threads=threads)


def economize_addresses(spark: SparkSession) -> None:
    """Under a limit on address space, stop the workers' allocators from reserving over 1 GB."""
    if _limits_workers(spark):
        spark.sparkContext.environment.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        spark.sparkContext.environment.setdefault("MALLOC_ARENA_MAX", "2")


def _limits_workers(spark: SparkSession) -> bool:
    return spark.sparkContext.getConf().contains("spark.executor.pyspark.memory")


def _own_limits(_: object) -> tuple[float, float]:
    return machine_memory(), address_space()


def _number(spark: SparkSession, setting: str, default: int) -> int:
    return int(spark.sparkContext.getConf().get(f"spark.{setting}", str(default)))
