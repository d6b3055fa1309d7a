"""The second pass: tokens to ids, ids to partial rows, and those to stored counts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from pyspark import Broadcast

from glove_spark.arrays import Ints
from glove_spark.corpus.documents import Documents
from glove_spark.corpus.input_file import Chunk, Tally
from glove_spark.corpus.parsing import RecordBatches
from glove_spark.counting.buckets import (
    PARTS_SCHEMA,
    addressed,
    choose_buckets,
    received,
    store_buckets,
)
from glove_spark.counting.growth import TOKENS_A_SHUFFLE
from glove_spark.counting.indexing import Indexer
from glove_spark.counting.vocabulary import WordCounts
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.stream import segments
from glove_spark.kernels.windows import Packed, Window, make_window, sum_windows
from glove_spark.settings import CountSettings
from glove_spark.spark.resources import task_slots
from glove_spark.spark.task_results import partition_number
from glove_spark.storage.counts import Counts
from glove_spark.storage.pairs import decode
from glove_spark.storage.summing import as_parts, sum_parts
from glove_spark.storage.tables import PairTable
from glove_spark.threads import in_groups

# This many (token, context) visits make some 15 million cells in natural text.
_VISITS_A_BUCKET = 120_000_000
_SPARSITY_OF_SETS = 4
_CELLS_A_BUCKET = 15_000_000
_CELLS_AT_ONCE = 1 << 20
_TOKENS_A_SEGMENT = 1 << 19


def count_pairs(
    documents: Documents,
    word_counts: WordCounts,
    settings: CountSettings,
    table: PairTable,
    earlier: Counts | None = None,
) -> dict[str, Any]:
    """Write the pairs, added to any `earlier` ones, and return the manifest's facts about them."""
    window = make_window(settings, int(word_counts.vocabulary.frequencies.max()))
    slots = task_slots(documents.spark)
    stored_visits = word_counts.visits(settings) / (1 + window.triangular)
    stored_visits *= _SPARSITY_OF_SETS if settings.context == "set" else 1
    old_cells = earlier.stored_pairs / (1 + window.triangular) if earlier else 0
    full_buckets = stored_visits / _VISITS_A_BUCKET + old_cells / _CELLS_A_BUCKET
    buckets = choose_buckets(full_buckets, slots)
    sharers = choose_buckets(word_counts.tokens / TOKENS_A_SHUFFLE, slots)
    indexer = documents.spark.sparkContext.broadcast(
        Indexer(word_counts.vocabulary, word_counts.tokenizer)
    )
    job = _Job(indexer, len(word_counts.vocabulary), settings, window, buckets, sharers)
    largest = max(tally.tokens for tally in word_counts.tallies)
    try:
        if largest > 1.5 * max(word_counts.tokens / slots, _TOKENS_A_SEGMENT):
            # One file or line would keep one core busy, so its ids are shared out first.
            shared = documents.map(job.share, PARTS_SCHEMA).repartition(sharers, "route")
            parts = shared.mapInArrow(job.sum_shared, PARTS_SCHEMA)
        else:
            parts = documents.map(job.sum_own, PARTS_SCHEMA)
        if earlier:
            reread = partial(job.reread, earlier.crc32)
            parts = parts.union(earlier.files(documents.spark).mapInArrow(reread, PARTS_SCHEMA))
        small = full_buckets < buckets / 10
        return store_buckets(parts, buckets, job.add_up, window.triangular, table, small)
    finally:
        indexer.destroy()


@dataclass(frozen=True)
class _Job:
    """What the tasks do."""

    indexer: Broadcast[Indexer]
    words: int
    settings: CountSettings
    window: Window
    buckets: int
    sharers: int

    def sum_own(self, chunks: Iterator[Chunk], _: Tally, threads: int) -> RecordBatches:
        return self._sum(self._segments(chunks, threads))

    def share(self, chunks: Iterator[Chunk], _: Tally, threads: int) -> RecordBatches:
        numbered = enumerate(self._segments(chunks, threads), partition_number())
        return addressed(((n % self.sharers, segment) for n, segment in numbered), self.sharers)

    def sum_shared(self, record_batches: RecordBatches) -> RecordBatches:
        return self._sum(received(record_batches))

    def reread(self, checksums: dict[str, int], record_batches: RecordBatches) -> RecordBatches:
        files = (file for arrow in record_batches for file in zip(*arrow.columns, strict=True))
        read = (
            decode(path.as_py(), content.as_buffer(), checksums, _CELLS_AT_ONCE)
            for path, content in files
        )
        for rows in chain.from_iterable(read):
            yield from addressed(as_parts(rows, self.window.unit, self.buckets), self.buckets)

    def add_up(self, parts: Iterable[Packed]) -> Iterator[Rows]:
        return sum_parts(parts, self.words, self.window.unit)

    def _segments(self, chunks: Iterable[Chunk], threads: int) -> Iterator[Ints]:
        stream = self.indexer.value.ids(chunks, self.settings, threads)
        return segments(stream, _TOKENS_A_SEGMENT, max(map(len, self.window[:2])))

    def _sum(self, stream: Iterable[Ints]) -> RecordBatches:
        for ids in map(np.concatenate, in_groups(stream, len, TOKENS_A_SHUFFLE)):
            yield from addressed(
                sum_windows(ids, self.window, self.words, self.buckets), self.buckets
            )
