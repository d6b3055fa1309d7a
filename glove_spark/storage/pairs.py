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
from glove_spark.location import Location
from glove_spark.storage.checksums import base_name, crc32_of
from glove_spark.storage.stored import require_checksum

# Lists rather than a row for each pair: Spark writes them twice as fast, in 60% of the space.
PAIRS_SCHEMA = "word_id int, context_ids array<int>, counts array<double>"

PAIRS = "pairs"
_COLUMNS = [column.split()[0] for column in PAIRS_SCHEMA.split(", ")]
_ROWS_READ_AT_ONCE, _BYTES_READ_AT_ONCE = 512, 1 << 20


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
    """Read a file of pairs that is in memory, about `cells` at a time."""
    return _read(name, pa.py_buffer(file), zlib.crc32(file), checksums, cells)


def read_pairs(file: Location, checksums: Mapping[str, int], cells: int) -> Iterator[Rows]:
    """Do the same for a stored file, without ever holding it whole."""
    with file.reading() as path:
        yield from _read(str(file), path, crc32_of(path), checksums, cells)


def recut(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Turn rows that Spark has read into small, nameless files for `decode`."""
    for arrow in record_batches:
        pq.write_table(pa.table(arrow), file := pa.BufferOutputStream(), use_dictionary=False)
        yield pa.record_batch({"path": [""], "content": [file.getvalue().to_pybytes()]})


def _read(
    name: str, source: pa.Buffer | Path, crc32: int, checksums: Mapping[str, int], cells: int
) -> Iterator[Rows]:
    with reporting_damage(name):
        require_checksum(checksums, listed := f"{PAIRS}/{base_name(name)}", crc32)
        parquet = pq.ParquetFile(
            source,
            buffer_size=_BYTES_READ_AT_ONCE,
            pre_buffer=False,
            page_checksum_verification=listed not in checksums,
        )
        waiting: list[pa.RecordBatch] = []
        for arrow in parquet.iter_batches(_ROWS_READ_AT_ONCE, columns=_COLUMNS):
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
