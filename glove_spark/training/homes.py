"""Which executor keeps each partition's tiles.

The task that lays out a partition leaves a small *receipt* in its executor's cache. That draws the
partition's later tasks there, and keeps dynamic allocation from removing the executor. If it is
lost, Spark lays the partition out again, as it would recompute any cached result.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel

from glove_spark.kernels.histogram import Histogram
from glove_spark.spark.placement import ask_for, cached_at, live_executors, one_task_on, preferring


class Homes:
    def __init__(
        self,
        context: SparkContext,
        partitions: int,
        cells: Callable[[int], RDD[Any]],
        lay_out: Callable[[int, Iterable[Any]], Iterator[Histogram]],
    ) -> None:
        self._context, self._partitions = context, range(partitions)
        self._cells, self._lay_out = cells, lay_out
        self._receipts: dict[int, RDD[Histogram]] = {}
        self._willing = Willing()

    def receipt(self, partition: int) -> RDD[Histogram]:
        """Return an RDD that lays the partition out, unless that has been done."""
        return self._receipts[partition]

    def renew(self, partition: int, executor: str | None = None) -> None:
        """Have a partition's next task lay it out: on `executor`, if that can be."""
        if partition in self._receipts:
            self._receipts[partition].unpersist()
        cells = preferring(self._cells(partition), executor)
        receipt = cells.mapPartitions(partial(self._lay_out, partition))
        # On disk, since large broadcasts evict whatever is in memory.
        self._receipts[partition] = receipt.persist(StorageLevel.DISK_ONLY)
        receipt.setName(f"glove-spark tiles {partition}")

    def balance(self, wanted: int) -> None:
        """Even out the partitions over the executors, and ask for more if fewer than `wanted`."""
        if len(live := live_executors(self._context)) < wanted:
            ask_for(self._context, wanted)
        found = cached_at(self._context, self._receipts.values())
        homes = dict(zip(self._receipts, found, strict=True))
        executors = self._willing.among(live, holders=set(chain.from_iterable(found)))
        moved = moves([homes.get(n, []) for n in self._partitions], executors)
        self._willing.asked = set(moved.values())
        for partition in self._partitions:
            if partition in moved or partition not in homes:
                self.renew(partition, moved.get(partition))

    def release(self, clear: Callable[[Any], None]) -> None:
        """Drop the receipts, and run `clear` on every executor."""
        for receipt in self._receipts.values():
            receipt.unpersist()
        executors = [x for x in live_executors(self._context) if not self._willing.refusals[x]]
        one_task_on(self._context, executors).foreachPartition(clear)


class Willing:
    """Leaves out, for ever longer, an executor that was asked to take a partition and has none.

    Spark may have excluded it, and a task that prefers it would then wait in every round.
    """

    def __init__(self) -> None:
        self.asked: set[str] = set()
        self.refusals: Counter[str] = Counter()
        self._rests: Counter[str] = Counter()

    def among(self, live: list[str], holders: set[str]) -> list[str]:
        """Return the executors to use in this round."""
        self._rests.subtract(live)
        for executor in self.asked - holders:
            self._rests[executor] = 4 ** self.refusals[executor]
            self.refusals[executor] += 1
        for executor in holders:
            del self.refusals[executor], self._rests[executor]
        return [executor for executor in live if self._rests[executor] <= 0]


def moves(homes: Sequence[Sequence[str]], executors: Sequence[str]) -> Mapping[int, str]:
    """Give new homes to the fewest partitions that leave the executors within one of each other.

    `homes` has the executors that hold each partition now.
    """
    if not executors:
        return {}
    held: dict[str, list[int]] = {executor: [] for executor in executors}
    homeless: list[int] = []
    for partition, holders in enumerate(homes):
        alive = [held[holder] for holder in holders if holder in held]
        min(alive, key=len, default=homeless).append(partition)
    each, extra = divmod(len(homes), len(executors))
    busiest_first = sorted(executors, key=lambda executor: -len(held[executor]))
    room = []
    for rank, executor in enumerate(busiest_first):
        share = each + (rank < extra)
        homeless += held[executor][share:]
        room += [executor] * (share - len(held[executor]))
    return dict(zip(homeless, room, strict=True))
