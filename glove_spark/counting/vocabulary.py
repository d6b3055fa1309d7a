"""Counting words. Only those that make the vocabulary reach the driver."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from glove_spark.corpus.tokens import token_chunks
from glove_spark.errors import GloveError
from glove_spark.settings import CountSettings, Tokenizer
from glove_spark.storage.vocabulary import Vocabulary

# Spark sets memory aside for all of a limit at once, so larger ones are applied on the driver.
_LARGEST_LIMIT = 10_000_000

# No token is empty or null, so these two keys are free to carry the totals.
_ALL_TOKENS, _ALL_DOCUMENTS = "", None


class Census(NamedTuple):
    """What the first pass over a corpus finds."""

    vocabulary: Vocabulary
    tokens: int
    documents: int


def count_words(corpus: DataFrame, settings: CountSettings) -> Census:
    """Find the vocabulary, ordered by falling frequency and then by UTF-8 bytes."""
    local = partial(_count_locally, tokenizer=settings.tokenizer)
    sums = (
        corpus.mapInArrow(local, "word string, frequency long")
        .groupBy("word")
        .agg(sql.sum("frequency").alias("frequency"))
    )
    is_total = sql.coalesce("word", sql.lit("")) == ""
    kept = sums.where(is_total | (sql.col("frequency") >= settings.min_count))
    if settings.max_vocab and settings.max_vocab <= _LARGEST_LIMIT:
        kept = kept.orderBy(~is_total, sql.desc("frequency"), "word").limit(settings.max_vocab + 2)
    table = kept.toArrow()

    is_word = pc.fill_null(pc.not_equal(table["word"], ""), False)
    totals = {row["word"]: row["frequency"] for row in table.filter(pc.invert(is_word)).to_pylist()}
    words = table.filter(is_word).sort_by([("frequency", "descending"), ("word", "ascending")])
    words = words[: settings.max_vocab]
    if not (tokens := totals.get(_ALL_TOKENS)):
        raise GloveError("The corpus is empty: it has no tokens. Give files that hold text.")
    if not len(words):
        raise GloveError(
            f"The vocabulary is empty: among {tokens:,} tokens, no word occurs "
            f"{settings.min_count} times. Lower --min-count, or add text."
        )
    vocabulary = Vocabulary(
        words["word"].cast(pa.string()).combine_chunks(), words["frequency"].to_numpy()
    )
    return Census(vocabulary, tokens, totals[_ALL_DOCUMENTS])


def _count_locally(
    batches: Iterator[pa.RecordBatch], tokenizer: Tokenizer
) -> Iterator[pa.RecordBatch]:
    def rows(words: pa.Array, frequencies: pa.Array) -> pa.RecordBatch:
        return pa.record_batch({"word": words.cast(pa.string()), "frequency": frequencies})

    tokens = documents = 0
    for chunk in token_chunks(batches, tokenizer):
        flat = pc.list_flatten(chunk)
        tokens += len(flat)
        documents += pc.sum(pc.greater(pc.list_value_length(chunk), 0), min_count=0).as_py()
        yield rows(*pc.value_counts(flat).flatten())
    yield rows(pa.array([_ALL_TOKENS, _ALL_DOCUMENTS]), pa.array([tokens, documents]))
