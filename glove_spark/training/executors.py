"""Running rounds on Spark's executors.

The counts are shuffled once. Each partition then writes its tiles into its executor's scratch
folder, and Spark caches only a small receipt, which draws later tasks to the same executor. So a
round moves the model and nothing else. A task that lands elsewhere says so, and from then on tasks
are sent their cells again: the scratch files never decide the result.

A small model is broadcast whole, and every result goes to the driver. For a large one, a task is
sent only its stripes, and the replicas are summed on the executors, so that the driver sends and
receives each row once however many partitions there are. A lone partition in local mode trains in
the driver's own process, and nothing is sent at all.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from pyspark import RDD
from pyspark.sql import SparkSession

from glove_spark.arrays import Floats, Ints
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.histogram import Histogram
from glove_spark.kernels.sizes import SHARDS_AT_ONCE, is_collected, is_sent_whole
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.machine import machine_memory
from glove_spark.progress import Progress
from glove_spark.settings import TrainSettings
from glove_spark.spark.resources import is_local, task_threads, training_slots
from glove_spark.spark.shuffle import Shuffle, one_partition
from glove_spark.spark.stage import SPARK_FAILURES, spark_stage
from glove_spark.storage.counts import Counts
from glove_spark.training.shards import Shard, ShardKey, add_up, by_side, own_shards, shard_ids
from glove_spark.training.tile_cache import Broadcasts, TileCache, Work


class Executors:
    """The partitions of some counts, ready to train."""

    def __init__(
        self, spark: SparkSession, counts: Counts, tile_cache: TileCache, progress: Progress
    ) -> None:
        self._context, self._tile_cache, self._progress = spark.sparkContext, tile_cache, progress
        self._spark, self._counts = spark, counts
        files, partitions = counts.contents(spark), tile_cache.grid.partitions
        dealing = partial(tile_cache.deal, counts.triangular, counts.crc32)
        self._shuffle = None
        if partitions == 1:  # There is nowhere to shuffle to.
            self._dealt = files.coalesce(1).mapPartitions(dealing).map(itemgetter(1))
        else:
            self._shuffle = Shuffle([files.mapPartitions(dealing)], partitions)
            self._dealt = self._shuffle.rdd
        self._receipts = self._dealt.mapPartitionsWithIndex(tile_cache.lay_out)
        self._receipts.setName("glove-spark tile receipts").cache()
        self._upstream: RDD[Any] = self._receipts
        self._constants: Broadcasts = {}
        self._folder_here: Path | None = None
        """Where the tiles are, if the driver can train on them itself."""

    def lay_out(self) -> Histogram:
        """Shuffle the counts, and write each partition's tiles."""
        with spark_stage(self._spark, self._progress, "Laying out tiles"):
            receipts = self._receipts.collect()
        self._tile_cache = replace(self._tile_cache, expected=tuple(one.read for one in receipts))
        histogram = Histogram.of_all(receipts)
        self._counts.require_pairs(histogram.read)
        if len(receipts) == 1 and is_local(self._context.master):
            folder = self._tile_cache.folder
            (self._folder_here,) = self._context.parallelize([0], 1).map(folder).collect()
        return histogram

    def send_constants(self, rows: Callable[[int, Ints], Floats], dim: int) -> None:
        """Broadcast, once and in the model's shards, what ``rows(side, ids)`` gives."""
        grid = self._tile_cache.grid
        for key, span in shard_ids(grid, dim):
            ids = np.arange(*span.indices(grid[key.side].ids))
            self._constants[key] = self._context.broadcast(rows(key.side, ids))

    def run(
        self, work: Work, shards: Iterable[tuple[ShardKey, Floats]], keys: list[ShardKey], dim: int
    ) -> Iterator[Shard]:
        """Send shards out, do `work` on every partition, and yield the shards summed by key."""
        if self._folder_here and self._folder_here.exists():
            constants = {key: shard.value for key, shard in self._constants.items()}
            tiles = TileFiles(self._folder_here, self._tile_cache.grid, machine_memory() // 2)
            yield from work(
                0, tiles, by_side(dict(shards)), by_side(constants), self._tile_cache.threads
            )
            return
        with ExitStack() as cleanup:
            sent: Broadcasts = {}
            for key, shard in shards:
                sent[key] = self._context.broadcast(np.ascontiguousarray(shard))
                cleanup.callback(sent[key].destroy)
            pending = set(keys)
            while pending:
                try:
                    for summed in self._attempt(work, sent, keys, dim):
                        if summed.key in pending:  # A second attempt repeats the first's shards.
                            pending.remove(summed.key)
                            yield summed
                except SPARK_FAILURES as error:
                    if "TilesNotHere" not in str(error) or self._upstream is not self._receipts:
                        raise
                    self._upstream = self._dealt.mapPartitionsWithIndex(self._tile_cache.ensure)
                    self._progress.note(
                        "A task ran on an executor that lacks its cached counts, so rounds now "
                        "carry them, which is slower. Raise spark.locality.wait.process."
                    )

    def _attempt(
        self, work: Work, sent: Broadcasts, keys: list[ShardKey], dim: int
    ) -> Iterator[Shard]:
        grid, do = self._tile_cache.grid, partial(self._tile_cache.run, work)
        if is_sent_whole(max(axis.ids for axis in grid), dim):
            tasks = [self._upstream.mapPartitionsWithIndex(partial(do, sent, self._constants))]
        else:  # An executor downloads every broadcast that its task's function names.
            tasks = [
                one_partition(self._upstream, partition).mapPartitions(
                    partial(
                        do,
                        *(own_shards(grid, partition, x) for x in (sent, self._constants)),
                        partition,
                    )
                )
                for partition in range(grid.partitions)
            ]
        if is_collected(grid, dim):
            return add_up(shard for task in tasks for shard in task.collect())
        return self._sum_on_executors(tasks, keys)

    def _sum_on_executors(self, tasks: list[RDD[Shard]], keys: list[ShardKey]) -> Iterator[Shard]:
        numbers = {key: number for number, key in enumerate(keys)}
        shuffle = Shuffle([task.keyBy(lambda r: numbers[r.key]) for task in tasks], len(keys))
        try:
            for start in range(0, len(keys), SHARDS_AT_ONCE):
                wave = range(len(keys))[start : start + SHARDS_AT_ONCE]
                yield from self._context.runJob(shuffle.rdd, add_up, list(wave))
        finally:
            with suppress(*SPARK_FAILURES):
                shuffle.release()

    def release(self, slots: int) -> None:
        """Clear the scratch files. At worst they stay until their executor ends."""
        with suppress(*SPARK_FAILURES):
            self._receipts.unpersist()
            for shard in self._constants.values():
                shard.destroy()
            if self._shuffle:
                self._shuffle.release()
            self._context.parallelize(range(slots), slots).foreachPartition(self._tile_cache.clear)


@contextmanager
def on_executors(
    spark: SparkSession, counts: Counts, grid: Grid, settings: TrainSettings, progress: Progress
) -> Iterator[Executors]:
    """Lend the executors to one training run, and clear their scratch files afterwards."""
    name, threads = f"glove-spark-{secrets.token_hex(8)}", task_threads(spark, grid.partitions)
    tile_cache = TileCache(name, grid, counts.stored_pairs, settings.x_max, settings.alpha, threads)
    executors = Executors(spark, counts, tile_cache, progress)
    try:
        yield executors
    finally:
        executors.release(training_slots(spark))
