"""The shuffle that brings a word's partial rows together, and writes them.

Words are dealt into *blocks* by ``id % blocks``. A block is what one task merges and writes.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from glove_spark.errors import GloveError
from glove_spark.spark.reports import Reports, new_reports, report
from glove_spark.spark.routing import routing_keys
from glove_spark.storage.counts import PAIRS_SCHEMA, Rows
from glove_spark.storage.tables import PairTable

PARTS_SCHEMA = "route int, part binary"

_MOST_BLOCKS = 4096


def choose_blocks(wanted: float, slots: int) -> int:
    """Round up to whole waves of tasks."""
    return min(max(1, math.ceil(wanted / slots)) * slots, _MOST_BLOCKS)


def addressed(parts: Iterable[tuple[int, object]], blocks: int) -> Iterator[pa.RecordBatch]:
    """Turn each (block, part) into a row of `PARTS_SCHEMA`."""
    routes = routing_keys(blocks)
    for block, part in parts:
        payload = pickle.dumps(part, pickle.HIGHEST_PROTOCOL)
        yield pa.record_batch({"route": routes[block : block + 1], "part": [payload]})


def received(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    """Undo `addressed`."""
    return (pickle.loads(part.as_buffer()) for batch in batches for part in batch["part"])


def store_blocks(
    parts: DataFrame,
    blocks: int,
    merge: Callable[[Iterator[Any]], Iterable[Rows]],
    triangular: bool,
    table: PairTable,
    small: bool = False,
) -> dict[str, Any]:
    """Merge each block's parts and write its rows. Return the manifest's facts about them."""
    reports = new_reports(parts.sparkSession)
    task = partial(_merge_block, merge, triangular, reports)
    table.write(parts.repartition(blocks, "route").mapInArrow(task, PAIRS_SCHEMA), small)
    if not {block for _, block in reports.value} <= table.written_blocks():
        raise GloveError(
            f"The executors wrote counts that the driver cannot see in {table.folder}. On a "
            "cluster, --out must be a place that all machines share, such as hdfs:// or s3a://."
        )
    return {
        "pairs": sum(cells for cells, _ in reports.value.values()),
        "total": math.fsum(total for _, total in reports.value.values()),
        "triangular": triangular,
    }


def _merge_block(
    merge: Callable[[Iterator[Any]], Iterable[Rows]],
    triangular: bool,
    reports: Reports,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    cells, total = 0, 0.0
    for rows in merge(received(batches)):
        more_cells, more_total = rows.tally(triangular)
        cells, total = cells + more_cells, total + more_total
        yield rows.to_arrow()
    if cells:
        report(reports, (cells, total))
