"""Running rounds on Spark's executors.

The counts are shuffled once. Each partition then writes its tiles into its executor's scratch
folder, and Spark caches only a small receipt, which draws later tasks to the same executor. So a
round moves the model and nothing else. A task that lands elsewhere says so, and from then on tasks
are sent their cells again: the scratch files never decide the result.
"""

import gc
import math
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from pyspark import RDD, Broadcast
from pyspark.sql import Row, SparkSession

from glove_spark.arrays import Floats
from glove_spark.settings import TrainSettings
from glove_spark.spark.session import is_local
from glove_spark.spark.stage import SPARK_FAILURES
from glove_spark.storage.counts import Counts, decode
from glove_spark.training.grid import Grid
from glove_spark.training.merge import COSTS, REPLY_BYTES, Key, Merger, Reply, add_up, reply_spans
from glove_spark.training.partition import Round, train_partition
from glove_spark.training.recipe import Recipe
from glove_spark.training.tiles import Parcel, Summary, assemble, deal, open_tiles

_CELLS_A_PARCEL = 1 << 19

_REPLIES_AT_ONCE = 8
"""The driver never fetches more than this many times `REPLY_BYTES` in one job."""


class TilesNotHere(Exception):
    """A task runs on an executor that lacks its tiles."""


@dataclass(frozen=True)
class _Workshop:
    """What a task needs to find or make its tiles."""

    name: str
    grid: Grid
    x_max: float
    alpha: float
    threads: int

    def folder(self, partition: int) -> Path:
        # Spark gives workers its own scratch folders, and removes them when the executor ends.
        folders = os.environ["SPARK_LOCAL_DIRS"].split(",")
        return Path(folders[partition % len(folders)], f"{self.name}-{partition}")

    def deal(self, triangular: bool, files: Iterable[Row]) -> Iterator[tuple[int, Parcel]]:
        cells = _CELLS_A_PARCEL * self.grid.contexts.stripes
        batches = (rows for file in files for rows in decode(file.content, cells))
        return deal(batches, self.grid, triangular, self.threads)

    def lay_out(self, partition: int, parcels: Iterable[tuple[int, Parcel]]) -> Iterator[Summary]:
        folder = self.folder(partition)
        with tempfile.TemporaryDirectory(prefix=self.name, dir=folder.parent) as parent:
            (draft := Path(parent, "tiles")).mkdir()
            cells = map(itemgetter(1), parcels)
            summary = assemble(cells, self.grid, self.x_max, self.alpha, draft, self.threads)
            with suppress(OSError):  # Another attempt got there first, with the same bytes.
                draft.rename(folder)
        _exempt_libraries_from_collection()
        yield summary

    def ensure(self, partition: int, parcels: Iterable[tuple[int, Parcel]]) -> Iterable[Any]:
        return parcels if self.folder(partition).exists() else self.lay_out(partition, parcels)

    def train(
        self,
        recipe: Recipe,
        round_: Round,
        stripes: list[list[Broadcast[Floats]]],
        partition: int,
        upstream: Iterable[Any],
    ) -> Iterator[Reply]:
        for _ in upstream:  # Spark discards a worker that leaves its input unread.
            pass
        if not (folder := self.folder(partition)).exists():
            raise TilesNotHere
        word_stripe, context_stripe = self.grid.stripes_of(partition)
        own = stripes[0][word_stripe].value, stripes[1][context_stripe].value
        tiles = open_tiles(folder, self.grid)
        yield from train_partition(recipe, round_, partition, tiles, own, self.threads)
        _exempt_libraries_from_collection()

    def clear(self, _: object) -> None:
        for partition in range(self.grid.partitions):
            shutil.rmtree(self.folder(partition), ignore_errors=True)


@cache
def _exempt_libraries_from_collection() -> None:
    """Spark collects garbage after every task, and walking numba's objects is slow."""
    gc.collect()
    gc.freeze()


class Executors:
    """The partitions of some counts, ready to train."""

    def __init__(self, spark: SparkSession, counts: Counts, workshop: _Workshop) -> None:
        self._context, self._workshop = spark.sparkContext, workshop
        files, partitions = counts.files(spark), workshop.grid.partitions
        dealing = partial(workshop.deal, counts.triangular)
        if partitions == 1:  # There is nowhere to shuffle to.
            self._parcels = files.coalesce(1).mapPartitions(dealing)
        else:
            self._parcels = files.mapPartitions(dealing).partitionBy(partitions, int)
        self.receipts = self._parcels.mapPartitionsWithIndex(workshop.lay_out)
        self.receipts.setName("glove-spark tile receipts").cache()
        self._upstream: RDD[Any] = self.receipts

    def lay_out(self) -> Summary:
        """Shuffle the counts, and write each partition's tiles."""
        return Summary.of_all(self.receipts.collect())

    def run_round(self, recipe: Recipe, round_: Round, model: Merger) -> Iterator[Reply]:
        """Train every partition, and yield the sum of the replicas of each piece of the model."""
        stripes = [
            [
                self._context.broadcast(np.ascontiguousarray(model.stripe(side, stripe)))
                for stripe in range(axis.stripes)
            ]
            for side, axis in enumerate(recipe.grid)
        ]
        task = partial(self._workshop.train, recipe, round_, stripes)
        pending = _keys(recipe)
        try:
            while pending:
                try:
                    replies = self._upstream.mapPartitionsWithIndex(task)
                    for summed in self._gather(replies, recipe):
                        if summed.key in pending:  # A second attempt repeats the first's pieces.
                            pending.remove(summed.key)
                            yield summed
                except SPARK_FAILURES as error:
                    if "TilesNotHere" not in str(error) or self._upstream is not self.receipts:
                        raise
                    self._upstream = self._parcels.mapPartitionsWithIndex(self._workshop.ensure)
        finally:
            for side in stripes:
                for stripe in side:
                    stripe.destroy()

    def _gather(self, replies: RDD[Reply], recipe: Recipe) -> Iterator[Reply]:
        words, contexts = recipe.grid
        replicated = 4 * recipe.dim * words.ids * (words.stripes + contexts.stripes)
        if replicated <= _REPLIES_AT_ONCE * REPLY_BYTES:
            yield from add_up(replies.collect())
            return
        # Too much for the driver: sum on the executors, so that it receives each row only once.
        numbers = {key: number for number, key in enumerate(_keys(recipe))}
        shuffled = replies.keyBy(lambda reply: numbers[reply.key]).partitionBy(len(numbers), int)
        for start in range(0, len(numbers), _REPLIES_AT_ONCE):
            wave = range(len(numbers))[start : start + _REPLIES_AT_ONCE]
            yield from self._context.runJob(shuffled, _add_up_values, list(wave))


def _add_up_values(keyed: Iterable[tuple[int, Reply]]) -> Iterator[Reply]:
    return add_up(map(itemgetter(1), keyed))


def _keys(recipe: Recipe) -> list[Key]:
    """List every piece of a round's result."""
    return [COSTS] + [
        Key(side, stripe, span.start)
        for side, axis in enumerate(recipe.grid)
        for stripe in range(axis.stripes)
        for span in reply_spans(len(range(stripe, axis.ids, axis.stripes)), recipe.dim)
    ]


def task_slots(spark: SparkSession) -> int:
    """Count the partitions that can usefully train at once.

    In local mode that is one: its threads share the model, which beats averaging copies of it.
    """
    context = spark.sparkContext
    if is_local(context.master):
        return 1
    conf = context.getConf()
    # Executors that were asked for may not have registered yet.
    asked = int(conf.get("spark.executor.instances", "0")) * int(
        conf.get("spark.executor.cores", "1")
    )
    cores = max(context.defaultParallelism, asked, int(conf.get("spark.cores.max", "0")))
    return max(1, cores // int(conf.get("spark.task.cpus", "1")))


def _threads(spark: SparkSession, partitions: int) -> int:
    context = spark.sparkContext
    if is_local(context.master):
        return math.ceil(context.defaultParallelism / partitions)
    return int(context.getConf().get("spark.task.cpus", "1"))


@contextmanager
def on_executors(
    spark: SparkSession, counts: Counts, grid: Grid, settings: TrainSettings
) -> Iterator[Executors]:
    """Lend the executors to one training run, and clear their scratch files afterwards."""
    name, threads = f"glove-spark-{secrets.token_hex(8)}", _threads(spark, grid.partitions)
    workshop = _Workshop(name, grid, settings.x_max, settings.alpha, threads)
    executors = Executors(spark, counts, workshop)
    try:
        yield executors
    finally:
        # At worst the files stay until their executor ends, which is no reason to fail.
        with suppress(*SPARK_FAILURES):
            executors.receipts.unpersist()
            slots = task_slots(spark)
            spark.sparkContext.parallelize(range(slots), slots).foreachPartition(workshop.clear)
