"""Shards: the parts of a stripe that travel between the driver and the partitions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from glove_spark.kernels.grid import Grid
from glove_spark.kernels.sizes import shard_rows
from glove_spark.kernels.tile_files import TileFiles

Item = TypeVar("Item")
Values = NDArray[Any]
Stripes = Sequence[Sequence[Values]]
"""For each side, the shards of a partition's stripe."""


class ShardKey(NamedTuple):
    """Names the rows of a stripe from `start` on."""

    side: int
    stripe: int
    start: int


COSTS = ShardKey(-1, 0, 0)
"""The key of the shard that holds each step's cost. Every partition has a part in it."""


class Shard(NamedTuple):
    """What one partition found for some rows, or what all that have them found together."""

    key: ShardKey
    partition: int
    values: Values


class Work(Protocol):
    """What every partition does in a round, and how their results are put together."""

    @property
    def dim(self) -> int:
        """The length of its vectors."""

    @property
    def row_bytes(self) -> int:
        """The size of a row of the result."""

    def __call__(
        self, partition: int, files: TileFiles, sent: Stripes, constants: Stripes, threads: int
    ) -> Iterator[Shard]: ...

    def add(self, key: ShardKey, total: Values | None, values: Values) -> Values:
        """Add one of several results to the total of those before it, if there are any."""

    def finish(self, key: ShardKey, total: Values) -> Values: ...


def shard_ids(grid: Grid, dim: int) -> dict[ShardKey, range]:
    """Cut each stripe into shards that Spark moves with ease. An empty stripe has none."""
    rows = shard_rows(dim)
    return {
        ShardKey(side, stripe, start): range(stripe, ids, stripes)[start : start + rows]
        for side, (ids, stripes, _) in enumerate(grid)
        for stripe in range(stripes)
        for start in range(0, len(range(stripe, ids, stripes)), rows)
    }


def as_slice(ids: range) -> slice:
    return slice(ids.start, ids.stop, ids.step)


def partitions_of(grid: Grid, key: ShardKey) -> range:
    return range(grid.partitions) if key == COSTS else grid.partitions_with(key.side, key.stripe)


def combine(grid: Grid, work: Work, shards: Iterable[Shard]) -> Iterator[Shard]:
    """Put each key's shards together, and yield the result as soon as the last has come.

    They must come in the order of their partitions, so that the bits never vary. A repeated shard
    is passed over, and a key that lacks one gives nothing.
    """
    totals: dict[ShardKey, Values] = {}
    added: dict[ShardKey, int] = defaultdict(int)
    for key, partition, values in shards:
        partitions = partitions_of(grid, key)
        if partitions.index(partition) != added[key]:
            continue
        added[key] += 1
        if len(partitions) == 1:
            yield Shard(key, partition, values)
            continue
        totals[key] = work.add(key, totals.get(key), values)
        if added[key] == len(partitions):
            yield Shard(key, partition, work.finish(key, totals.pop(key)))


def own_shards(grid: Grid, partition: int, shards: Mapping[ShardKey, Item]) -> dict[ShardKey, Item]:
    """Pick the shards of a partition's two stripes."""
    own = grid.stripes_of(partition)
    return {key: shard for key, shard in shards.items() if key.stripe == own[key.side]}


def by_side(shards: Mapping[ShardKey, Item]) -> list[list[Item]]:
    return [[shards[key] for key in sorted(shards) if key.side == side] for side in (0, 1)]
