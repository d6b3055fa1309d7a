"""The second pass for ``--context document``: how often each word occurs in each document."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from pyspark import Broadcast

from glove_spark.arrays import Ints, Records
from glove_spark.corpus.parsing import Batches
from glove_spark.corpus.reading import Piece, Tally
from glove_spark.corpus.sources import Documents, changed_corpus
from glove_spark.counting.blocks import PARTS_SCHEMA
from glove_spark.counting.cells import by_block, cell_blocks, store_cell_parts
from glove_spark.counting.pairs import to_ids
from glove_spark.counting.stream import BREAK
from glove_spark.counting.vocabulary import Census
from glove_spark.errors import GloveError
from glove_spark.settings import CountSettings
from glove_spark.storage.counts import RECORD
from glove_spark.storage.location import Location
from glove_spark.storage.vocabulary import Vocabulary


def count_in_documents(
    documents: Documents, census: Census, settings: CountSettings, data: Location
) -> dict[str, Any]:
    """Each task numbers its documents within a range that the first pass sized."""
    if (total := census.total("documents")) >= 2**31:
        raise GloveError(f"--context document takes 2 billion documents at most, not {total:,}.")
    starts = accumulate((tally.documents for tally in census.tallies), initial=0)
    ranges = {
        t.task: range(at, at + t.documents) for t, at in zip(census.tallies, starts, strict=False)
    }
    blocks = cell_blocks(documents.spark, census.tokens // 2)
    vocabulary = documents.spark.sparkContext.broadcast(census.vocabulary)
    try:
        parts = documents.map(partial(_task, vocabulary, settings, ranges, blocks), PARTS_SCHEMA)
        facts = store_cell_parts(parts, blocks, data)
        documents.require_unchanged()
        return {**facts, "contexts": total}
    finally:
        vocabulary.destroy()


def _task(
    vocabulary: Broadcast[Vocabulary],
    settings: CountSettings,
    ranges: dict[tuple[int, int], range],
    blocks: int,
    pieces: Iterator[Piece],
    tally: Tally,
    threads: int,
) -> Batches:
    stream = to_ids(pieces, vocabulary.value, settings, threads)
    return by_block(_cells(stream, ranges.get(tally.task, range(0))), blocks)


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
