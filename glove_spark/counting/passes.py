"""The passes of a count, for Parquet and Delta alike: repeats, phrases, words, and pairs."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from glove_spark.corpus.documents import Documents
from glove_spark.counting.dedupe import dedupe
from glove_spark.counting.documents import count_in_documents
from glove_spark.counting.pairs import count_pairs
from glove_spark.counting.phrases import with_phrases
from glove_spark.counting.vocabulary import Growth, WordCounts, WordLists, count_words
from glove_spark.location import Location
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings
from glove_spark.spark.stage import spark_stage
from glove_spark.storage.counts import Counts
from glove_spark.storage.tables import PairTable
from glove_spark.storage.tokenizers import write_tokenizer
from glove_spark.tokenizer import Tokenizer

Approve = Callable[[WordCounts], None]
"""Sees the vocabulary before the long work, and may raise."""


def count_both(
    documents: Documents,
    settings: CountSettings,
    lists: WordLists,
    tokenizer: Tokenizer,
    folder: Location,
    table: PairTable,
    progress: Progress,
    approve: Approve,
    growth: Growth | None = None,
    compacted: Counts | None = None,
) -> dict[str, Any]:
    """Write the vocabulary in `folder` and the pairs in `table`, and return the manifest's facts.

    The rows of `compacted` are added to the new ones.
    """
    spark, deduped = documents.spark, None
    with ExitStack() as cleanup:
        if settings.dedupe:
            with spark_stage(spark, progress, "Finding repeats"):
                deduped = dedupe(documents, settings.recurring, cleanup)
            documents = deduped.documents
        if settings.phrases and not (growth and growth.vocabulary):  # An append keeps the first's.
            with spark_stage(spark, progress, "Finding phrases"):
                tokenizer = with_phrases(documents, tokenizer, settings)
        with spark_stage(spark, progress, "Counting words"):
            word_counts = count_words(documents, settings, lists, tokenizer, progress, growth)
        skipped = sum(tally.skipped for tally in documents.all_tallies())
        approve(word_counts)
        word_counts.vocabulary.write(folder)
        write_tokenizer(folder, tokenizer)
        with spark_stage(spark, progress, "Compacting" if compacted else "Counting pairs"):
            if settings.context == "document":
                cells = count_in_documents(documents, word_counts, settings, folder)
            else:
                cells = count_pairs(documents, word_counts, settings, table, compacted)
    documents.require_unchanged()
    return {
        **documents.facts(),
        **word_counts.facts(),
        "skipped": skipped,
        **({"phrases": len(tokenizer.phrases)} if tokenizer.phrases else {}),
        **({"deduped": deduped.facts()} if deduped else {}),
        **(word_counts.drift if growth else {}),
        **cells,
    }
