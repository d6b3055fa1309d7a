"""Stored counts: one Parquet row for each word, holding its contexts and their counts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.arrays import Doubles, Ints, spans
from glove_spark.errors import reporting_damage
from glove_spark.storage.location import Location, PathLike, locate
from glove_spark.storage.manifest import Stored, open_stored
from glove_spark.storage.vocabulary import Vocabulary

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.sql import DataFrame, Row, SparkSession

# Lists rather than a row for each pair: Spark writes them twice as fast, in 60% of the space.
PAIRS_SCHEMA = "word_id int, context_ids array<int>, counts array<double>"

_PAIRS = "pairs"
_ROWS_A_FILE = 2048
_ROWS_READ_AT_ONCE = 512


class Rows(NamedTuple):
    """Rows of the count matrix. Row k has the cells from ``offsets[k]`` to ``offsets[k + 1]``."""

    words: Ints
    offsets: Ints
    contexts: Ints
    counts: Doubles | Ints

    def to_arrow(self) -> pa.RecordBatch:
        offsets = pa.array(self.offsets, pa.int32())
        return pa.record_batch(
            {
                "word_id": pa.array(self.words, pa.int32()),
                "context_ids": pa.ListArray.from_arrays(offsets, self.contexts),
                "counts": pa.ListArray.from_arrays(offsets, self.counts),
            }
        )


class Counts(Stored):
    """Stored co-occurrence counts."""

    @classmethod
    def open(cls, path: PathLike, spark: SparkSession | None = None) -> Counts:
        """Open counts, or those of a `run` folder. Only remote paths need `spark`."""
        return cls(**vars(open_stored(locate(path, spark), "counts")))

    @property
    def words(self) -> int:
        return int(self.manifest["words"])

    @property
    def pairs(self) -> int:
        """Non-zero cells of the whole matrix."""
        return int(self.manifest["pairs"])

    @property
    def triangular(self) -> bool:
        """Whether the matrix is symmetric, and only cells with context id <= word id are stored."""
        return bool(self.manifest["triangular"])

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.data)

    def pair_files(self) -> list[Location]:
        return [self.data / name for name in self.manifest["files"] if name.startswith(_PAIRS)]

    def rows(self) -> Iterator[Rows]:
        """Read the stored rows in this process, a few at a time."""
        for file in self.pair_files():
            with file.reading() as path:
                yield from decode(path.read_bytes(), 1 << 19)

    def files(self, spark: SparkSession) -> RDD[Row]:
        """Return a row with the ``content`` of each file of pairs, for `decode`.

        The JVM fetches them from any file system, and Arrow decodes them four times as fast as
        Spark can hand over the same rows.
        """
        files = spark.read.format("binaryFile").load([file.pattern for file in self.pair_files()])
        return files.select("content").rdd


def write_pairs(pairs: DataFrame, data: Location) -> None:
    """Write rows of `PAIRS_SCHEMA`, in files small enough to be read whole."""
    # The manifest is the commit, so tasks may put their files in place themselves. Otherwise the
    # driver moves them one by one, which on an object store means copying them.
    committer = "mapreduce.fileoutputcommitter.algorithm.version"
    options = {committer: pairs.sparkSession.conf.get(f"spark.hadoop.{committer}", "2")}
    pairs.write.options(maxRecordsPerFile=_ROWS_A_FILE, **options).parquet((data / _PAIRS).uri)


def written_blocks(data: Location) -> set[int]:
    """Return the partitions of `write_pairs` whose files the driver can see."""
    names = (data / _PAIRS).names()
    return {int(name.split("-")[1]) for name in names if name.startswith("part-")}


def decode(file: bytes, cells: int) -> Iterator[Rows]:
    """Read a file of pairs, about `cells` at a time."""
    with reporting_damage("a file of the counts"):
        parquet = pq.ParquetFile(pa.py_buffer(file), page_checksum_verification=True)
        waiting: list[pa.RecordBatch] = []
        for batch in parquet.iter_batches(_ROWS_READ_AT_ONCE):
            waiting.append(batch)
            if sum(len(held["counts"].values) for held in waiting) >= cells:
                yield from _rows(waiting, cells)
                waiting.clear()
        yield from _rows(waiting, cells)


def _rows(batches: list[pa.RecordBatch], cells: int) -> Iterator[Rows]:
    if not batches:
        return
    words, contexts, counts = pa.concat_batches(batches).columns
    offsets = np.asarray(contexts.offsets)
    for start, stop in spans(offsets, 2 * cells):
        yield Rows(
            np.asarray(words[start:stop]),
            offsets[start : stop + 1] - offsets[start],
            np.asarray(contexts[start:stop].flatten()),
            np.asarray(counts[start:stop].flatten()),
        )
