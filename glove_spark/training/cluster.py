"""Running rounds on Spark's executors, where the tiles stay, so that only the model moves.

A task is sent only its stripes. Small results all go to the driver. Large ones are combined on the
executors, so that the driver sends and receives each row once however many partitions there are.

A task that lands where its tiles are not gives no result. Its partition alone then runs again.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from pyspark import RDD
from pyspark.sql import SparkSession

from glove_spark.errors import GloveError
from glove_spark.kernels import sizes
from glove_spark.kernels.grid import Grid
from glove_spark.kernels.histogram import Histogram
from glove_spark.kernels.tiles import TiledCells, deal
from glove_spark.progress import Progress
from glove_spark.spark.placement import one_partition
from glove_spark.spark.resources import task_slots, task_threads, wanted_executors
from glove_spark.spark.shuffle import Shuffle, together
from glove_spark.spark.stage import SPARK_FAILURES, spark_stage, tuned
from glove_spark.storage.counts import Counts
from glove_spark.training.homes import Homes
from glove_spark.training.shards import (
    Shard,
    ShardKey,
    Values,
    Work,
    combine,
    own_shards,
    partitions_of,
)
from glove_spark.training.tile_cache import Broadcasts, TileCache, Tiling

_CELLS_DEALT_AT_ONCE = 1 << 19
_MOST_TRIES = 12


class Lacking(NamedTuple):
    """Partitions that gave no result."""

    partitions: set[int]


class ClusterRunner:
    """A `Runner` that has a task for each partition."""

    def __init__(
        self, spark: SparkSession, counts: Counts, tiling: Tiling, name: str, progress: Progress
    ) -> None:
        self._spark, self._context, self._progress = spark, spark.sparkContext, progress
        self._counts, self._grid, partitions = counts, tiling.grid, tiling.grid.partitions
        self._cache = TileCache(name, tiling, counts.stored_pairs, task_threads(spark, partitions))
        self._shuffle: Shuffle[TiledCells] | None = None
        self._homes = Homes(self._context, partitions, self._dealt_cells(), self._cache.lay_out)
        self._wanted = wanted_executors(spark, partitions)
        self._to_send: Broadcasts = {}
        self._constants: Broadcasts = {}
        self._cleaner = ThreadPoolExecutor(1)

    def _dealt_cells(self) -> Callable[[int], RDD[TiledCells]]:
        """Return what gives a partition's cells, as an RDD of one task."""
        spark, grid, counts = self._spark, self._grid, self._counts
        is_shuffled = grid.partitions > sizes.MOST_UNSHUFFLED
        cells = _CELLS_DEALT_AT_ONCE * min(grid.contexts.stripes, 8)
        with tuned(spark):
            rows = counts.distributed_rows(spark, task_slots(spark) if is_shuffled else 1, cells)
        dealing = partial(
            deal, grid=grid, triangular=counts.triangular, threads=self._cache.threads
        )
        dealt = rows.mapPartitions(dealing)
        if not is_shuffled:
            return lambda own: dealt.flatMap(lambda sent: sent[1:] if sent[0] == own else ())
        self._shuffle = Shuffle([dealt], grid.partitions)
        return partial(one_partition, self._shuffle.rdd)

    def lay_out(self) -> Histogram:
        with spark_stage(self._spark, self._progress, "Laying out tiles"):
            if self._shuffle:  # Executors that join meanwhile then get their share.
                self._shuffle.write()
            self._homes.balance(self._wanted)
            tasks = list(map(self._homes.receipt, range(self._grid.partitions)))
            receipts = self._context.union(tasks).collect()
        self._cache = replace(self._cache, expected=tuple(one.read for one in receipts))
        histogram = Histogram.of_all(receipts)
        self._counts.require_pairs(histogram.read)
        return histogram

    def send(self, key: ShardKey, values: Values) -> None:
        if key in self._to_send:
            self._to_send[key].destroy()
        self._to_send[key] = self._context.broadcast(np.ascontiguousarray(values))

    def send_constant(self, key: ShardKey, values: Values) -> None:
        self._constants[key] = self._context.broadcast(values)

    def run(self, work: Work, keys: list[ShardKey]) -> Iterator[Shard]:
        sent, self._to_send = self._to_send, {}
        self._homes.balance(self._wanted)
        with ExitStack() as cleanup:
            cleanup.callback(_destroy, sent)
            collected = sizes.is_collected(self._grid, work.row_bytes)
            results = (_Collected if collected else _Shuffled)(self._grid, work, keys)
            cleanup.callback(results.release)
            pending, tries = list(keys), np.zeros(self._grid.partitions, int)
            lacking = set(range(self._grid.partitions))
            while lacking:
                results.add([self._task(work, sent, n, tries[n]) for n in sorted(lacking)])
                tries[list(lacking)] += 1
                lacking.clear()
                for found in results.fetch(pending.copy()):
                    if isinstance(found, Lacking):
                        lacking |= found.partitions
                    else:
                        pending.remove(found.key)
                        yield found
            # Deleting a large round's files takes seconds, for which the next need not wait.
            self._cleaner.submit(cleanup.pop_all().close)

    def _task(self, work: Work, sent: Broadcasts, partition: int, tries: int) -> RDD[Shard]:
        if tries == _MOST_TRIES:
            raise GloveError(
                f"Partition {partition} lost its tiles {tries} times in one round. Check that "
                "nothing clears the executors' spark.local.dir."
            )
        if tries > 1:  # After one miss the task may only have strayed, which costs nothing.
            self._progress.note(f"Laying out partition {partition} again: a task lacked its tiles")
            self._homes.renew(partition)
        # An executor downloads every broadcast that its task's function names.
        own, constants = (own_shards(self._grid, partition, x) for x in (sent, self._constants))
        return self._homes.receipt(partition).mapPartitions(
            partial(self._cache.run, work, own, constants, partition)
        )

    def release(self) -> None:
        """At worst the files stay until their executor ends."""
        self._cleaner.shutdown()
        _destroy(self._to_send)
        _destroy(self._constants)
        with suppress(*SPARK_FAILURES):
            self._homes.release(self._cache.clear)
            if self._shuffle:
                self._shuffle.release()


def _destroy(broadcasts: Broadcasts) -> None:
    with suppress(*SPARK_FAILURES):
        for broadcast in broadcasts.values():
            broadcast.destroy()


def _combined(
    grid: Grid, work: Work, keys: list[ShardKey], shards: Iterable[Shard]
) -> Iterator[Shard | Lacking]:
    """Combine the shards of `keys`, or else say which partitions' are not there."""
    shards = sorted((one for one in shards if one.key in keys), key=attrgetter("partition"))
    there = {shard[:2] for shard in shards}
    if lacking := {n for key in keys for n in partitions_of(grid, key) if (key, n) not in there}:
        yield Lacking(lacking)
    else:
        yield from combine(grid, work, shards)


class _Collected:
    """A round's results, gathered on the driver."""

    def __init__(self, grid: Grid, work: Work, keys: list[ShardKey]) -> None:
        self._combine = partial(_combined, grid, work)
        self._shards: list[Shard] = []

    def add(self, tasks: list[RDD[Shard]]) -> None:
        self._shards += tasks[0].context.union(tasks).collect()

    def fetch(self, keys: list[ShardKey]) -> Iterator[Shard | Lacking]:
        return self._combine(keys, self._shards)

    def release(self) -> None:
        self._shards.clear()


class _Shuffled:
    """A round's results, shuffled so that one task combines each key's."""

    def __init__(self, grid: Grid, work: Work, keys: list[ShardKey]) -> None:
        self._combine, self._keys = partial(_combined, grid, work), keys
        self._wave = sizes.wave_shards(work.dim, work.row_bytes)
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._shuffles: list[Shuffle[Shard]] = []

    def add(self, tasks: list[RDD[Shard]]) -> None:
        numbers = self._numbers
        keyed = [task.keyBy(lambda shard: numbers[shard.key]) for task in tasks]
        self._shuffles.append(Shuffle(keyed, len(numbers)))

    def fetch(self, keys: list[ShardKey]) -> Iterator[Shard | Lacking]:
        combine, known = self._combine, self._keys
        rdd = together(self._shuffles).mapPartitionsWithIndex(
            lambda number, shards: combine([known[number]], shards)
        )
        for start in range(0, len(keys), self._wave):
            wave = [self._numbers[key] for key in keys[start : start + self._wave]]
            found: list[Shard | Lacking] = rdd.context.runJob(rdd, iter, wave)
            yield from found
            if any(isinstance(one, Lacking) for one in found):
                return

    def release(self) -> None:
        with suppress(*SPARK_FAILURES):
            for shuffle in self._shuffles:
                shuffle.release()
