"""The shuffle that brings a word's partial rows together, and writes them.

Words are dealt into *buckets* by ``id % buckets``. A bucket is what one task sums and writes.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from glove_spark.arrays import Ints
from glove_spark.kernels.rows import Rows
from glove_spark.spark.routing import routing_keys
from glove_spark.spark.task_results import TaskResults, new_task_results, send_result
from glove_spark.storage.tables import PairTable, unshared

PARTS_SCHEMA = "route int, part binary"

_MOST_BUCKETS = 4096
_ALWAYS_USED, _LEAST_FILLED = 8, 1 / 16


def choose_buckets(wanted: float, slots: int) -> int:
    """Round up to whole waves of tasks, but leave slots idle rather than make many tiny ones."""
    slots = min(slots, max(_ALWAYS_USED, math.ceil(wanted / _LEAST_FILLED)))
    return min(max(1, math.ceil(wanted / slots)) * slots, _MOST_BUCKETS)


def dealt(keys: Ints, buckets: int) -> Iterator[tuple[int, Ints]]:
    """Yield each bucket that has any of the keys, with their positions."""
    owners = (keys % buckets).astype(np.uint16)
    ends = np.cumsum(np.bincount(owners, minlength=buckets))
    shares = np.split(np.argsort(owners, kind="stable"), ends[:-1])
    return ((bucket, own) for bucket, own in enumerate(shares) if len(own))


def addressed(parts: Iterable[tuple[int, object]], buckets: int) -> Iterator[pa.RecordBatch]:
    """Turn each (bucket, part) into a row of `PARTS_SCHEMA`."""
    routes = routing_keys(buckets)
    for bucket, part in parts:
        payload = pickle.dumps(part, pickle.HIGHEST_PROTOCOL)
        yield pa.record_batch({"route": routes[bucket : bucket + 1], "part": [payload]})


def received(record_batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    """Undo `addressed`."""
    return (pickle.loads(part.as_buffer()) for arrow in record_batches for part in arrow["part"])


def store_buckets(
    parts: DataFrame,
    buckets: int,
    add_up: Callable[[Iterator[Any]], Iterable[Rows]],
    triangular: bool,
    table: PairTable,
    small: bool = False,
) -> dict[str, Any]:
    """Sum each bucket's parts and write its rows. Return the manifest's facts about them."""
    results = new_task_results(parts.sparkSession)
    task = partial(_sum_bucket, add_up, triangular, results)
    table.write(parts.repartition(buckets, "route"), task, small)
    if not {bucket for _, bucket in results.value} <= table.written_buckets():
        raise unshared(table.folder)
    return {
        "pairs": sum(cells for cells, _ in results.value.values()),
        "total": math.fsum(total for _, total in results.value.values()),
        "triangular": triangular,
    }


def _sum_bucket(
    add_up: Callable[[Iterator[Any]], Iterable[Rows]],
    triangular: bool,
    results: TaskResults,
    record_batches: Iterator[pa.RecordBatch],
) -> Iterator[Rows]:
    cells, total = 0, 0.0
    for rows in add_up(received(record_batches)):
        more_cells, more_total = rows.tally(triangular)
        cells, total = cells + more_cells, total + more_total
        yield rows
    if cells:
        send_result(results, (cells, total))
