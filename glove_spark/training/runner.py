"""What training and the SVD ask of the place where their partitions are."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from pyspark.sql import SparkSession

from glove_spark.kernels.histogram import Histogram
from glove_spark.progress import Progress
from glove_spark.spark.handles import driver_scratch
from glove_spark.spark.resources import task_slots, trains_in_driver
from glove_spark.storage.counts import Counts
from glove_spark.training.cluster import ClusterRunner
from glove_spark.training.local import LocalRunner
from glove_spark.training.shards import Shard, ShardKey, Values, Work
from glove_spark.training.tile_cache import Tiling


class Runner(Protocol):
    """Runs rounds of work on the partitions of some counts. Every runner gives the same bits."""

    def lay_out(self) -> Histogram:
        """Write each partition's tiles."""

    def send(self, key: ShardKey, values: Values) -> None:
        """Give the next round a shard. Any thread may do so, also while this round ends.

        It must stay as it is until that round gives a result for its key.
        """

    def send_constant(self, key: ShardKey, values: Values) -> None:
        """Give a shard to all later rounds."""

    def run(self, work: Work, keys: list[ShardKey]) -> Iterator[Shard]:
        """Do `work` on every partition, and yield the combined result for each of its `keys`."""

    def release(self) -> None:
        """Clear the scratch files."""


@contextmanager
def running(
    spark: SparkSession, counts: Counts, tiling: Tiling, progress: Progress
) -> Iterator[Runner]:
    """Lend the session to one job, and clear its scratch files afterwards."""
    name = f"glove-spark-{secrets.token_hex(8)}"
    runner: Runner
    if trains_in_driver(spark):
        folder = Path(driver_scratch(spark), name)
        runner = LocalRunner(counts, tiling, folder, task_slots(spark), progress)
    else:
        runner = ClusterRunner(spark, counts, tiling, name, progress)
    try:
        yield runner
    finally:
        runner.release()
