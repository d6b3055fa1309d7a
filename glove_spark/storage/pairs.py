"""The files of counts: one Parquet row for each word, with its contexts and their counts."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.arrays import spans
from glove_spark.errors import reporting_damage
from glove_spark.kernels.rows import Rows
from glove_spark.storage.checksums import base_name
from glove_spark.storage.stored import require_checksum

# Lists rather than a row for each pair: Spark writes them twice as fast, in 60% of the space.
PAIRS_SCHEMA = "word_id int, context_ids array<int>, counts array<double>"

PAIRS = "pairs"
_ROWS_READ_AT_ONCE = 512


def to_arrow(rows: Rows) -> pa.RecordBatch:
    offsets = pa.array(rows.offsets, pa.int32())
    return pa.record_batch(
        {
            "word_id": pa.array(rows.words, pa.int32()),
            "context_ids": pa.ListArray.from_arrays(offsets, rows.contexts),
            "counts": pa.ListArray.from_arrays(offsets, rows.counts),
        }
    )


def decode(name: str, file: bytes, checksums: Mapping[str, int], cells: int) -> Iterator[Rows]:
    """Read a file of pairs, about `cells` at a time."""
    with reporting_damage(name):
        require_checksum(checksums, listed := f"{PAIRS}/{base_name(name)}", zlib.crc32(file))
        unchecked = listed not in checksums
        parquet = pq.ParquetFile(pa.py_buffer(file), page_checksum_verification=unchecked)
        waiting: list[pa.RecordBatch] = []
        for arrow in parquet.iter_batches(_ROWS_READ_AT_ONCE):
            waiting.append(arrow)
            if sum(len(held["counts"].values) for held in waiting) >= cells:
                yield from _rows(waiting, cells)
                waiting.clear()
        yield from _rows(waiting, cells)


def _rows(record_batches: list[pa.RecordBatch], cells: int) -> Iterator[Rows]:
    if not record_batches:
        return
    words, contexts, counts = pa.concat_batches(record_batches).columns
    offsets = np.asarray(contexts.offsets)
    for start, stop in spans(offsets, 2 * cells):
        yield Rows(
            np.asarray(words[start:stop]),
            offsets[start : stop + 1] - offsets[start],
            np.asarray(contexts[start:stop].flatten()),
            np.asarray(counts[start:stop].flatten()),
        )


def write_pairs(file: Path, groups: Iterable[Rows]) -> None:
    table = pa.Table.from_batches(map(to_arrow, groups))
    pq.write_table(
        table,
        file,
        use_dictionary=["counts.list.element"],
        column_encoding={"context_ids.list.element": "DELTA_BINARY_PACKED"},
        write_statistics=["word_id"],
        write_batch_size=1 << 14,
    )
