"""Storing (word id, context id, count) cells that come in any order, and perhaps more than once."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from glove_spark.arrays import Doubles, Records, spans
from glove_spark.counting.buckets import (
    PARTS_SCHEMA,
    addressed,
    choose_buckets,
    dealt,
    store_buckets,
)
from glove_spark.kernels.rows import RECORD, Rows
from glove_spark.location import Location
from glove_spark.spark.resources import task_slots
from glove_spark.storage.tables import ParquetPairs
from glove_spark.threads import in_groups

LEAST_COUNT, MOST_COUNT = 1e-30, 1e30
"""Training takes the logarithm of a float32."""

_CELLS_A_BUCKET = 8_000_000
_CELLS_AT_ONCE = 1 << 21

ToCells = Callable[[Iterator[pa.RecordBatch]], Iterable[Records]]


def are_usable(counts: Doubles) -> Any:
    return (counts >= LEAST_COUNT) & (counts <= MOST_COUNT)


def store_cells(frame: DataFrame, to_cells: ToCells, cells: int, data: Location) -> dict[str, Any]:
    """Write the records that tasks make of `frame`, and return the manifest's facts about them."""
    buckets = cell_buckets(frame.sparkSession, cells)
    parts = frame.mapInArrow(
        lambda record_batches: by_bucket(to_cells(record_batches), buckets), PARTS_SCHEMA
    )
    return store_cell_parts(parts, buckets, data)


def cell_buckets(spark: SparkSession, cells: int) -> int:
    return choose_buckets(cells / _CELLS_A_BUCKET, task_slots(spark))


def store_cell_parts(parts: DataFrame, buckets: int, data: Location) -> dict[str, Any]:
    """Add up and write what `by_bucket` made."""
    return store_buckets(parts, buckets, _sum_cells, False, ParquetPairs(data))


def by_bucket(records: Iterable[Records], buckets: int) -> Iterator[pa.RecordBatch]:
    for cells in map(np.concatenate, in_groups(records, len, _CELLS_AT_ONCE)):
        parts = ((n, cells.take(own)) for n, own in dealt(cells["word"], buckets))
        yield from addressed(parts, buckets)


def _sum_cells(parts: Iterator[Records]) -> Iterator[Rows]:
    if not len(cells := np.concatenate([np.empty(0, RECORD), *parts])):
        return
    keys = cells["word"].astype(np.int64) << 32 | cells["context"]
    order = np.argsort(keys)
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(firsts) < len(keys):  # Sums of repeated cells must not depend on which came first.
        order = order[np.lexsort((cells["count"][order], keys))]
    counts, keys = np.add.reduceat(cells["count"][order], firsts), keys[firsts]
    starts = np.flatnonzero(np.diff(keys >> 32, prepend=-1))
    words, offsets = (keys[starts] >> 32).astype(np.int32), np.append(starts, len(keys))
    for first, last in spans(offsets, _CELLS_AT_ONCE):
        own = slice(offsets[first], offsets[last])
        contexts = keys[own].astype(np.int32)
        yield Rows(words[first:last], offsets[first : last + 1] - own.start, contexts, counts[own])
