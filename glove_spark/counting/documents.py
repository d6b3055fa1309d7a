"""The second pass for ``--context document``: how often each word occurs in each document."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from pyspark import Broadcast

from glove_spark.arrays import Ints, Records
from glove_spark.corpus.documents import Documents, changed_corpus
from glove_spark.corpus.input_file import Chunk, Tally
from glove_spark.corpus.parsing import RecordBatches
from glove_spark.counting.buckets import PARTS_SCHEMA
from glove_spark.counting.cells import by_bucket, cell_buckets, store_cell_parts
from glove_spark.counting.indexing import Indexer
from glove_spark.counting.vocabulary import WordCounts
from glove_spark.errors import GloveError
from glove_spark.kernels.rows import RECORD
from glove_spark.kernels.stream import BREAK
from glove_spark.location import Location
from glove_spark.settings import CountSettings


def count_in_documents(
    documents: Documents, word_counts: WordCounts, settings: CountSettings, data: Location
) -> dict[str, Any]:
    """Each task numbers its documents within a range that the first pass sized."""
    if (total := word_counts.total("documents")) >= 2**31:
        raise GloveError(f"--context document takes 2 billion documents at most, not {total:,}.")
    starts = accumulate((tally.documents for tally in word_counts.tallies), initial=0)
    ranges = {
        t.task: range(at, at + t.documents)
        for t, at in zip(word_counts.tallies, starts, strict=False)
    }
    buckets = cell_buckets(documents.spark, word_counts.tokens // 2)
    indexer = documents.spark.sparkContext.broadcast(
        Indexer(word_counts.vocabulary, word_counts.tokenizer)
    )
    try:
        parts = documents.map(partial(_task, indexer, settings, ranges, buckets), PARTS_SCHEMA)
        return {**store_cell_parts(parts, buckets, data), "contexts": total}
    finally:
        indexer.destroy()


def _task(
    indexer: Broadcast[Indexer],
    settings: CountSettings,
    ranges: dict[tuple[int, int], range],
    buckets: int,
    chunks: Iterator[Chunk],
    tally: Tally,
    threads: int,
) -> RecordBatches:
    stream = indexer.value.ids(chunks, settings, threads)
    return by_bucket(_cells(stream, ranges.get(tally.task, range(0))), buckets)


def _cells(stream: Iterable[Ints], numbers: range) -> Iterator[Records]:
    last, previous = numbers.start - 1, BREAK
    for ids in filter(len, stream):
        is_word = ids != BREAK
        documents = last + np.cumsum(is_word & (np.append(previous, ids[:-1]) == BREAK))
        last, previous = int(documents[-1]), ids[-1]
        if last >= numbers.stop:
            raise changed_corpus()
        keys, times = np.unique((documents << 32 | ids)[is_word], return_counts=True)
        cells = np.empty(len(keys), RECORD)
        cells["word"], cells["context"], cells["count"] = keys & 0xFFFFFFFF, keys >> 32, times
        yield cells
