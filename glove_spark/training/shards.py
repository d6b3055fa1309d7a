"""Shards: the parts of a stripe that travel between the driver and the executors."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from glove_spark.kernels.grid import Grid
from glove_spark.kernels.sizes import shard_rows

Item = TypeVar("Item")


class ShardKey(NamedTuple):
    """Names the rows of a stripe from `start` on."""

    side: int
    stripe: int
    start: int


COSTS = ShardKey(-1, 0, 0)
"""The key of the shard that holds each step's cost."""


class Shard(NamedTuple):
    """What one partition found for some rows, or the sum of what several did."""

    key: ShardKey
    partition: int
    values: NDArray[Any]


def shard_ids(grid: Grid, dim: int) -> Iterator[tuple[ShardKey, slice]]:
    """Cut each stripe into shards that Spark moves with ease. An empty stripe has none."""
    rows = shard_rows(dim)
    for side, (ids, stripes, _) in enumerate(grid):
        for stripe in range(stripes):
            for start in range(0, len(range(stripe, ids, stripes)), rows):
                first = stripe + start * stripes
                yield ShardKey(side, stripe, start), slice(first, first + rows * stripes, stripes)


def add_up(shards: Iterable[Shard]) -> Iterator[Shard]:
    """Sum the replicas of each shard in partition order, so that the bits never vary."""
    for _, same in groupby(sorted(shards, key=lambda r: r[:2]), key=lambda r: r.key):
        first, *others = same
        yield first._replace(values=sum((other.values for other in others), first.values))


def own_shards(grid: Grid, partition: int, shards: Mapping[ShardKey, Item]) -> dict[ShardKey, Item]:
    """Pick the shards of a partition's two stripes."""
    own = grid.stripes_of(partition)
    return {key: shard for key, shard in shards.items() if key.stripe == own[key.side]}


def by_side(shards: Mapping[ShardKey, Item]) -> list[list[Item]]:
    return [[shard for key, shard in shards.items() if key.side == side] for side in (0, 1)]
