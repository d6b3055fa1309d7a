"""The counting job: two passes over the corpus, one shuffle, and Parquet."""

import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark import Accumulator, AccumulatorParam, Broadcast, TaskContext
from pyspark.sql import DataFrame, SparkSession

from glove_spark import __version__
from glove_spark.corpus.files import Corpus, Documents, read_corpus
from glove_spark.corpus.tokens import token_chunks
from glove_spark.counting.stream import id_stream, keep_chances
from glove_spark.counting.vocabulary import Census, count_words
from glove_spark.counting.windows import Packed, Window, make_window, merge, pack, sum_windows
from glove_spark.errors import GloveError
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import CountSettings
from glove_spark.spark.resources import economize_addresses
from glove_spark.spark.routing import routing_keys
from glove_spark.spark.stage import explained_failures, spark_stage
from glove_spark.storage.counts import PAIRS_SCHEMA, Counts, Rows, write_pairs, written_blocks
from glove_spark.storage.draft import Draft, drafting
from glove_spark.storage.location import Location, PathLike, locate
from glove_spark.storage.manifest import fingerprint
from glove_spark.storage.vocabulary import Vocabulary

# A block is what one task merges and writes. This many (token, context) visits make some 15 million
# cells in natural text.
_VISITS_A_BLOCK = 120_000_000
_MOST_BLOCKS = 4096
_BYTES_BEFORE_FOLDING = 256 << 20

Tally = dict[int, tuple[int, float]]
"""For each block, its cells and the sum of their counts."""


@explained_failures()
def count(
    spark: SparkSession,
    corpus: Corpus,
    out: PathLike,
    settings: CountSettings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Counts:
    """Count which words occur near which, and store the result in the folder `out`."""
    settings = settings or CountSettings()
    documents = read_corpus(spark, corpus, progress)
    origin = counts_origin(documents, settings)
    with drafting(locate(out, spark), "counts", overwrite, origin) as draft:
        counts = draft_counts(documents, draft, settings, progress)
        draft.publish()
        draft.finish()
    return counts


def counts_origin(documents: Documents, settings: CountSettings) -> str | None:
    """Fingerprint a counting job, if its corpus can be told from any other."""
    return documents.stamp and fingerprint(__version__, documents.stamp, asdict(settings))


def draft_counts(
    documents: Documents,
    draft: Draft,
    settings: CountSettings,
    progress: Progress,
    approve: Callable[[Census], None] = lambda _: None,
) -> Counts:
    """Count into a draft and seal it, unless an earlier try has.

    `approve` sees the vocabulary before the long work, and may raise.
    """
    if draft.result:
        progress.note("Using the counts that the interrupted job finished")
        return Counts(**vars(draft.result))
    spark = documents.frame.sparkSession
    economize_addresses(spark)
    with spark_stage(spark, progress, "Counting words"):
        census = count_words(documents.frame, settings)
    approve(census)
    census.vocabulary.write(draft.data)
    with spark_stage(spark, progress, "Counting pairs"):
        tally = _count_pairs(documents.frame, census, settings, draft.data)
    if not (pairs := sum(cells for cells, _ in tally.values())):
        raise GloveError(
            "No two words of the vocabulary share a line, so there is nothing to count. Put "
            "each document on one line, or lower --min-count."
        )
    facts = {
        "words": len(census.vocabulary),
        "tokens": census.tokens,
        "tokens_in_vocabulary": int(census.vocabulary.frequencies.sum()),
        "documents": census.documents,
        "pairs": pairs,
        "total": math.fsum(total for _, total in tally.values()),
        "triangular": settings.context == "symmetric",
        "settings": asdict(settings),
    }
    return Counts(**vars(draft.seal(facts)))


def _count_pairs(
    documents: DataFrame, census: Census, settings: CountSettings, data: Location
) -> Tally:
    context = documents.sparkSession.sparkContext
    window = make_window(settings, int(census.vocabulary.frequencies[0]))
    visits = census.tokens * (len(window.left) + len(window.right)) // (1 + window.triangular)
    slots = context.defaultParallelism
    blocks = min(math.ceil(visits / _VISITS_A_BLOCK / slots) * slots, _MOST_BLOCKS)

    tally = context.accumulator({}, _ByBlock())
    vocabulary = context.broadcast(census.vocabulary)
    local = partial(
        _sum_locally, vocabulary=vocabulary, settings=settings, window=window, blocks=blocks
    )
    final = partial(_sum_block, words=len(census.vocabulary), window=window, tally=tally)
    try:
        parts = documents.mapInArrow(local, "route int, part binary").repartition(blocks, "route")
        write_pairs(parts.mapInArrow(final, PAIRS_SCHEMA), data)
    finally:
        vocabulary.destroy()
    if not tally.value.keys() <= written_blocks(data):
        raise GloveError(
            f"The executors wrote counts that the driver cannot see in {data}. On a cluster, --out "
            "must be a place that all machines share, such as hdfs:// or s3a://."
        )
    return tally.value


def _sum_locally(
    batches: Iterator[pa.RecordBatch],
    vocabulary: Broadcast[Vocabulary],
    settings: CountSettings,
    window: Window,
    blocks: int,
) -> Iterator[pa.RecordBatch]:
    words = vocabulary.value.words
    chances = keep_chances(vocabulary.value.frequencies, settings.subsample)
    routes = routing_keys(blocks)
    for chunk in token_chunks(batches, settings.tokenizer):
        stream = id_stream(chunk, words, chances, settings.seed)
        for block, part in sum_windows(stream, window, len(words), blocks):
            payload = pickle.dumps(part, pickle.HIGHEST_PROTOCOL)
            yield pa.record_batch({"route": routes[block : block + 1], "part": [payload]})


def _sum_block(
    batches: Iterator[pa.RecordBatch], words: int, window: Window, tally: Accumulator[Tally]
) -> Iterator[pa.RecordBatch]:
    parts: list[Packed] = []
    fresh_bytes = 0
    for payload in (payload for batch in batches for payload in batch["part"]):
        parts.append(pickle.loads(payload.as_buffer()))
        fresh_bytes += len(parts[-1].data)
        if fresh_bytes > _BYTES_BEFORE_FOLDING:
            parts, fresh_bytes = [pack(rows) for rows in merge(parts, words)], 0
    if not parts:
        return
    cells, total = 0, 0.0
    for rows in merge(parts, words):
        rows = rows._replace(counts=rows.counts / window.unit)
        more_cells, more_total = _tally(rows, window.triangular)
        cells, total = cells + more_cells, total + more_total
        yield rows.to_arrow()
    task = TaskContext.get()
    assert task is not None
    tally.add({task.partitionId(): (cells, total)})


def _tally(rows: Rows, triangular: bool) -> tuple[int, float]:
    """Count the cells of the whole matrix that these rows stand for, and sum them."""
    cells, total = len(rows.counts), float(rows.counts.sum())
    if not triangular:
        return cells, total
    last = rows.offsets[1:] - 1
    diagonal = rows.counts[last[rows.contexts[last] == rows.words]]
    return 2 * cells - len(diagonal), 2 * total - float(np.sum(diagonal))


class _ByBlock(AccumulatorParam[Tally]):
    """Keyed by block, so that a task that runs twice counts once."""

    def zero(self, value: Tally) -> Tally:
        return {}

    def addInPlace(self, value1: Tally, value2: Tally) -> Tally:
        value1.update(value2)
        return value1
