"""Getting a small result from each task, beside the rows that it makes."""

from typing import Any

from pyspark import Accumulator, AccumulatorParam, TaskContext
from pyspark.sql import SparkSession

TaskResults = Accumulator[dict[tuple[int, int], Any]]


class _ByTask(AccumulatorParam[dict[tuple[int, int], Any]]):
    def zero(self, value: dict[tuple[int, int], Any]) -> dict[tuple[int, int], Any]:
        return {}

    def addInPlace(
        self, value1: dict[tuple[int, int], Any], value2: dict[tuple[int, int], Any]
    ) -> dict[tuple[int, int], Any]:
        value1.update(value2)
        return value1


def new_task_results(spark: SparkSession) -> TaskResults:
    """Return an accumulator keyed by source and partition: a task that runs twice counts once."""
    return spark.sparkContext.accumulator({}, _ByTask())


def send_result(results: TaskResults, value: object, source: int = 0) -> None:
    results.add({(source, partition_number()): value})


def partition_number() -> int:
    task = TaskContext.get()
    assert task is not None
    return task.partitionId()
