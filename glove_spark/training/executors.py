"""Running rounds on Spark's executors.

The counts are shuffled once. Each partition then writes its tiles into its executor's scratch
folder, and Spark caches only a small receipt, which draws later tasks to the same executor. So a
round moves the model and nothing else. A task that lands elsewhere says so, and from then on tasks
are sent their cells again: the scratch files never decide the result.

A small model is broadcast whole, and every reply goes to the driver. For a large one, each task is
sent only its stripes, and the replicas are summed on the executors, so that the driver sends and
receives each row once however many partitions there are.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from pyspark import RDD
from pyspark.sql import SparkSession

from glove_spark.arrays import Floats, Ints
from glove_spark.progress import Progress
from glove_spark.settings import TrainSettings
from glove_spark.spark.resources import task_threads, training_slots
from glove_spark.spark.shuffle import Shuffle, one_partition
from glove_spark.spark.stage import SPARK_FAILURES, spark_stage
from glove_spark.storage.counts import Counts
from glove_spark.training.grid import Grid
from glove_spark.training.merge import Key, Reply, add_up, piece_ids
from glove_spark.training.sizes import REPLIES_AT_ONCE, is_collected, is_sent_whole
from glove_spark.training.summary import Summary
from glove_spark.training.workshop import Pieces, Work, Workshop


class Executors:
    """The partitions of some counts, ready to train."""

    def __init__(
        self, spark: SparkSession, counts: Counts, workshop: Workshop, progress: Progress
    ) -> None:
        self._context, self._workshop, self._progress = spark.sparkContext, workshop, progress
        self._spark, self._counts = spark, counts
        files, partitions = counts.files(spark).rdd, workshop.grid.partitions
        dealing = partial(workshop.deal, counts.triangular, counts.crc32)
        self._shuffle = None
        if partitions == 1:  # There is nowhere to shuffle to.
            self._parcels = files.coalesce(1).mapPartitions(dealing).map(itemgetter(1))
        else:
            self._shuffle = Shuffle([files.mapPartitions(dealing)], partitions)
            self._parcels = self._shuffle.rdd
        self._receipts = self._parcels.mapPartitionsWithIndex(workshop.lay_out)
        self._receipts.setName("glove-spark tile receipts").cache()
        self._upstream: RDD[Any] = self._receipts
        self._constants: Pieces = {}

    def lay_out(self) -> Summary:
        """Shuffle the counts, and write each partition's tiles."""
        with spark_stage(self._spark, self._progress, "Laying out tiles"):
            receipts = self._receipts.collect()
        self._workshop = replace(self._workshop, expected=tuple(one.read for one in receipts))
        summary = Summary.of_all(receipts)
        self._counts.require_pairs(summary.read)
        return summary

    def send_constants(self, rows: Callable[[int, Ints], Floats], dim: int) -> None:
        """Broadcast, once and in the model's pieces, what ``rows(side, ids)`` gives."""
        grid = self._workshop.grid
        for key, span in piece_ids(grid, dim):
            ids = np.arange(*span.indices(grid[key.side].ids))
            self._constants[key] = self._context.broadcast(rows(key.side, ids))

    def exchange(
        self, work: Work, pieces: Iterable[tuple[Key, Floats]], keys: list[Key], dim: int
    ) -> Iterator[Reply]:
        """Send pieces out, do `work` on every partition, and yield the replies summed by key."""
        with ExitStack() as cleanup:
            sent: Pieces = {}
            for key, piece in pieces:
                sent[key] = self._context.broadcast(np.ascontiguousarray(piece))
                cleanup.callback(sent[key].destroy)
            pending = set(keys)
            while pending:
                try:
                    for summed in self._attempt(work, sent, keys, dim):
                        if summed.key in pending:  # A second attempt repeats the first's pieces.
                            pending.remove(summed.key)
                            yield summed
                except SPARK_FAILURES as error:
                    if "TilesNotHere" not in str(error) or self._upstream is not self._receipts:
                        raise
                    self._upstream = self._parcels.mapPartitionsWithIndex(self._workshop.ensure)
                    self._progress.note(
                        "A task ran away from its tiles, so rounds now carry the counts with them, "
                        "which is slower. Raise spark.locality.wait.process to avoid that."
                    )

    def _attempt(self, work: Work, sent: Pieces, keys: list[Key], dim: int) -> Iterator[Reply]:
        grid, do = self._workshop.grid, partial(self._workshop.do, work)
        if is_sent_whole(max(axis.ids for axis in grid), dim):
            tasks = [self._upstream.mapPartitionsWithIndex(partial(do, sent, self._constants))]
        else:  # An executor downloads every broadcast that its task's function names.
            tasks = [
                one_partition(self._upstream, partition).mapPartitions(
                    partial(
                        do,
                        *(_stripes_of(grid, partition, x) for x in (sent, self._constants)),
                        partition,
                    )
                )
                for partition in range(grid.partitions)
            ]
        if is_collected(grid, dim):
            return add_up(reply for task in tasks for reply in task.collect())
        return self._sum_on_executors(tasks, keys)

    def _sum_on_executors(self, tasks: list[RDD[Reply]], keys: list[Key]) -> Iterator[Reply]:
        numbers = {key: number for number, key in enumerate(keys)}
        shuffle = Shuffle([task.keyBy(lambda r: numbers[r.key]) for task in tasks], len(keys))
        try:
            for start in range(0, len(keys), REPLIES_AT_ONCE):
                wave = range(len(keys))[start : start + REPLIES_AT_ONCE]
                yield from self._context.runJob(shuffle.rdd, add_up, list(wave))
        finally:
            with suppress(*SPARK_FAILURES):
                shuffle.release()

    def release(self, slots: int) -> None:
        """Clear the scratch files. At worst they stay until their executor ends."""
        with suppress(*SPARK_FAILURES):
            self._receipts.unpersist()
            for piece in self._constants.values():
                piece.destroy()
            if self._shuffle:
                self._shuffle.release()
            self._context.parallelize(range(slots), slots).foreachPartition(self._workshop.clear)


def _stripes_of(grid: Grid, partition: int, model: Pieces) -> Pieces:
    own = grid.stripes_of(partition)
    return {key: piece for key, piece in model.items() if key.stripe == own[key.side]}


@contextmanager
def on_executors(
    spark: SparkSession, counts: Counts, grid: Grid, settings: TrainSettings, progress: Progress
) -> Iterator[Executors]:
    """Lend the executors to one training run, and clear their scratch files afterwards."""
    name, threads = f"glove-spark-{secrets.token_hex(8)}", task_threads(spark, grid.partitions)
    workshop = Workshop(name, grid, counts.stored_pairs, settings.x_max, settings.alpha, threads)
    executors = Executors(spark, counts, workshop, progress)
    try:
        yield executors
    finally:
        executors.release(training_slots(spark))
