"""Stored counts: one Parquet row for each word, holding its contexts and their counts."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.arrays import Doubles, Ints, spans
from glove_spark.errors import GloveError, reporting_damage
from glove_spark.storage.checksums import base_name
from glove_spark.storage.location import Location, PathLike, locate
from glove_spark.storage.records import CountsManifest
from glove_spark.storage.stored import Stored, find_stored, require_checksum
from glove_spark.storage.vocabulary import VOCABULARY, Vocabulary

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# Lists rather than a row for each pair: Spark writes them twice as fast, in 60% of the space.
PAIRS_SCHEMA = "word_id int, context_ids array<int>, counts array<double>"

RECORD = np.dtype([("word", "<i4"), ("context", "<i4"), ("count", "<f8")])
"""One cell by itself. Stanford's files have the same layout, with ids that start at 1."""

PAIRS = "pairs"
_ROWS_READ_AT_ONCE = 512


class Rows(NamedTuple):
    """Rows of the count matrix. Row k has the cells from ``offsets[k]`` to ``offsets[k + 1]``."""

    words: Ints
    offsets: Ints
    contexts: Ints
    counts: Doubles | Ints

    def require_within(self, words: int, contexts: int) -> None:
        """Check the ids, which the kernels do not."""
        for used, ids in ((self.words, words), (self.contexts, contexts)):
            if len(used) and not 0 <= used.min() <= used.max() < ids:
                raise GloveError("The counts do not match their vocabulary. Count again.")

    def tally(self, triangular: bool) -> tuple[int, float]:
        """Count the cells of the whole matrix that these rows stand for, and sum them."""
        cells, total = len(self.counts), float(self.counts.sum())
        if not triangular:
            return cells, total
        last = self.offsets[1:] - 1
        diagonal = self.counts[last[self.contexts[last] == self.words]]
        return 2 * cells - len(diagonal), 2 * total - float(np.sum(diagonal))

    def to_arrow(self) -> pa.RecordBatch:
        offsets = pa.array(self.offsets, pa.int32())
        return pa.record_batch(
            {
                "word_id": pa.array(self.words, pa.int32()),
                "context_ids": pa.ListArray.from_arrays(offsets, self.contexts),
                "counts": pa.ListArray.from_arrays(offsets, self.counts),
            }
        )


class Counts(Stored[CountsManifest]):
    """Stored co-occurrence counts."""

    @classmethod
    def open(
        cls, path: PathLike, spark: SparkSession | None = None, version: int | None = None
    ) -> Counts:
        """Open counts, or those of a `run` folder.

        Only remote paths need `spark`, and only an earlier `version` needs it to have Delta.
        """
        stored = find_stored(locate(path, spark), "counts")
        if version is None:
            try:
                stored.require_whole()
            except GloveError as error:
                # Delta knows where the rows are if others have rearranged its files.
                in_table = str(error).startswith(str(stored.data / PAIRS))
                if not (spark and "history" in stored.manifest and in_table):
                    raise
            else:
                return cls(**vars(stored))
        if spark is None:
            raise GloveError("An earlier version needs Spark. Pass start_spark(delta=True).")
        from glove_spark.storage.history import at_version  # It loads PySpark.

        wanted = stored.manifest["version"] if version is None else version
        return cls(**vars(at_version(stored, wanted, spark)))

    @property
    def words(self) -> int:
        return self.manifest["words"]

    @property
    def contexts(self) -> int:
        """Columns of the matrix: the words, or the documents."""
        return self.manifest.get("contexts", self.words)

    def require_word_contexts(self) -> None:
        if "contexts" in self.manifest:
            raise GloveError(
                f"{self.root} counts words by document, which only svd takes. Count again without "
                "--context document."
            )

    def summary(self, pairs: int) -> dict[str, Any]:
        """Describe the counts for the manifest of a model, whose job has found their `pairs`."""
        facts = {key: value for key, value in self.describe().items() if key != "history"}
        return facts | {"pairs": pairs}

    @property
    def pairs(self) -> int | None:
        """Non-zero cells of the whole matrix. After an append, only `info` works that out."""
        return self.manifest["pairs"]

    @property
    def is_merged(self) -> bool:
        """Whether each cell is stored once."""
        return self.pairs is not None

    @property
    def stored_pairs(self) -> int:
        """Non-zero cells of the whole matrix, each as often as it is stored."""
        return self.manifest.get("stored_pairs", self.pairs or 0)

    @property
    def batch(self) -> Location:
        """The folder of this version's vocabulary. No other counts or version has its name."""
        return self.data / self.manifest["batch"] if "batch" in self.manifest else self.data

    @property
    def triangular(self) -> bool:
        """Whether the matrix is symmetric, and only cells with context id <= word id are stored."""
        return self.manifest["triangular"]

    def vocabulary(self) -> Vocabulary:
        batch = self.manifest.get("batch")
        return Vocabulary.read(self, f"{batch}/{VOCABULARY}" if batch else VOCABULARY)

    def pair_files(self) -> list[Location]:
        return [self.data / name for name in self.manifest["files"] if name.startswith(PAIRS)]

    def rows(self) -> Iterator[Rows]:
        """Read the stored rows in this process, a few at a time."""
        read, checksums = 0, self.crc32
        for file in self.pair_files():
            for rows in decode(str(file), file.read_all(), checksums, 1 << 19):
                rows.require_within(self.words, self.contexts)
                read += rows.tally(self.triangular)[0]
                yield rows
        self.require_pairs(read)

    def require_pairs(self, read: int) -> None:
        """Check the number of cells that were read, since earlier formats have no checksums."""
        if read != self.stored_pairs:
            raise GloveError(
                f"{self.data / PAIRS} should have {self.stored_pairs:,} pairs, but {read:,} were "
                "read. Restore it, or count again."
            )

    def files(self, spark: SparkSession) -> DataFrame:
        """Return a row with the ``path`` and ``content`` of each file of pairs, for `decode`.

        The JVM fetches them from any file system, and Arrow decodes them four times as fast as
        Spark can hand over the same rows.
        """
        files = spark.read.format("binaryFile").load([file.pattern for file in self.pair_files()])
        return files.select("path", "content")


def decode(name: str, file: bytes, checksums: Mapping[str, int], cells: int) -> Iterator[Rows]:
    """Read a file of pairs, about `cells` at a time."""
    with reporting_damage(name):
        require_checksum(checksums, listed := f"{PAIRS}/{base_name(name)}", zlib.crc32(file))
        unchecked = listed not in checksums
        parquet = pq.ParquetFile(pa.py_buffer(file), page_checksum_verification=unchecked)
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
