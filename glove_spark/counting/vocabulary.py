"""Counting words. Of a large corpus, only those that make the vocabulary reach the driver."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from glove_spark.corpus.documents import Documents
from glove_spark.corpus.input_file import Chunk, Tally
from glove_spark.corpus.omissions import review_tallies
from glove_spark.corpus.parsing import RecordBatches
from glove_spark.corpus.tokens import LONGEST_TOKEN, token_lists
from glove_spark.counting.growth import visits
from glove_spark.counting.sets import sized_sets
from glove_spark.errors import GloveError
from glove_spark.kernels.splitting import tokenize
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings
from glove_spark.spark.versions import collect_arrow
from glove_spark.storage.paths import locate
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.storage.word_lists import read_word_list
from glove_spark.threads import map_ahead
from glove_spark.tokenizer import Tokenizer

# Spark sets memory aside for all of a limit at once, so larger ones are applied on the driver.
_LARGEST_LIMIT = 10_000_000
_BYTES_BEFORE_SUMMING = 64 << 20
_MOST_TEXT_ON_THE_DRIVER = 128 << 20


class WordLists(NamedTuple):
    """The words in the files that the settings name."""

    fixed: list[str]
    stop: list[str]

    @classmethod
    def read(cls, spark: SparkSession, settings: CountSettings) -> "WordLists":
        paths = settings.vocab, settings.stop_words
        return cls(*(read_word_list(locate(path, spark)).words if path else [] for path in paths))

    def spelled(self, tokenizer: Tokenizer) -> "WordLists":
        """Spell the words as a tokeniser would. If it splits a stop word, each part is stopped."""
        fixed, stop = (pa.array(words, pa.large_string()) for words in self)
        if tokenizer.rule == "hugging-face":  # A word's pieces are in other words too.
            forms = pa.array(self.stop + [f"a {word}" for word in self.stop], pa.large_string())
            found, words = tokenize(forms, tokenizer).to_pylist(), len(self.stop)
            whole = (own[n >= words :] for n, own in enumerate(found))
            return WordLists(self.fixed, self.stop + [own[0] for own in whole if len(own) == 1])
        return WordLists(
            tokenizer.spell(fixed).to_pylist(), tokenize(stop, tokenizer).flatten().to_pylist()
        )


class Growth(NamedTuple):
    """What counts in Delta add to the first pass, so that their vocabulary can grow."""

    totals: Callable[[DataFrame], DataFrame | pa.Table]
    """Adds the earlier frequencies to the tasks' sums, and gives those as ``earlier`` too."""
    vocabulary: Vocabulary | None
    """That of the earlier batches, if there are any."""
    tokens_missed: int


class WordCounts(NamedTuple):
    """What the first pass over a corpus finds."""

    vocabulary: Vocabulary
    tokenizer: Tokenizer
    drift: dict[str, int]
    """Tokens that came before their word joined, and those of words that --max-vocab keeps out."""
    tallies: list[Tally]
    """One for each task."""

    @property
    def tokens(self) -> int:
        return self.total("tokens")

    def total(self, name: str) -> int:
        return sum(getattr(tally, name) for tally in self.tallies)

    def visits(self, settings: CountSettings) -> int:
        """Count the meetings of a token and a context."""
        return self.total("set_visits") or visits(self.tokens, settings)

    def facts(self) -> dict[str, Any]:
        return {
            "words": len(self.vocabulary),
            "tokens_in_vocabulary": int(self.vocabulary.frequencies.sum()),
            **{name: self.total(name) for name in ("tokens", "documents", "long_tokens")},
        }


def count_words(
    documents: Documents,
    settings: CountSettings,
    lists: WordLists,
    tokenizer: Tokenizer,
    progress: Progress,
    growth: Growth | None,
) -> WordCounts:
    """Find the vocabulary, ordered by falling frequency and then by UTF-8 bytes."""
    earlier = growth.vocabulary if growth else None
    # Whether the corpus is text or tokens is not known yet, so allow for both spellings.
    spelled = lists.spelled(tokenizer) if any(lists) else lists
    wanted = _strings(lists.fixed + spelled.fixed) if lists.fixed else None
    task = partial(_count_locally, tokenizer, wanted, settings.context == "set")
    sums = documents.map(task, "word string, frequency long")
    kept = growth.totals(sums) if growth else _totals(sums, documents)
    table = _contenders(kept, settings, lists, len(lists.stop) + len(spelled.stop), earlier)
    review_tallies(documents.all_tallies(), settings, progress)
    tallies = documents.tallies()
    if not (tokens := sum(tally.tokens for tally in tallies)) and not earlier:
        remedy = "Check --where" if settings.where else "Give files that hold text"
        raise GloveError(f"The corpus is empty: it has no tokens. {remedy}.")

    fixed, stop = spelled if any(tally.split_text for tally in tallies) else lists
    if earlier:  # Its batches may have been text, even if this one is not.
        stop = list({*lists.stop, *spelled.stop} - set(earlier.words.to_pylist()))
    elif fixed:
        table = _with_frequencies(pc.unique(_strings(fixed)), table, progress)
    table = table.filter(pc.invert(pc.is_in(table["word"], _strings(stop))))
    table = table.sort_by([("frequency", "descending"), ("word", "ascending")])
    if growth and earlier:
        most = len(earlier) if fixed else settings.max_vocab
        vocabulary, drift = _extended(earlier, growth.tokens_missed, table, most)
        return WordCounts(vocabulary, tokenizer, drift, tallies)
    table = table[: None if fixed else settings.max_vocab]
    if not pc.sum(table["frequency"]).as_py():
        cause = (
            f"none is a word of {settings.vocab}. Check that file, and --tokenizer"
            if fixed
            else f"no word occurs {settings.min_count} times. Lower --min-count, or add text"
        )
        raise GloveError(f"The vocabulary is empty: among {tokens:,} tokens, {cause}.")
    return WordCounts(
        _vocabulary(table), tokenizer, {"tokens_missed": 0, "tokens_shut_out": 0}, tallies
    )


def _totals(sums: DataFrame, documents: Documents) -> DataFrame | pa.Table:
    """Add up the tasks' sums: on the driver if there is little text, which saves a shuffle."""
    if documents.files and documents.text_bytes() <= _MOST_TEXT_ON_THE_DRIVER:
        return _summed([collect_arrow(sums)])
    return sums.groupBy("word").agg(sql.sum("frequency").alias("frequency"))


def _summed(tables: list[pa.Table]) -> pa.Table:
    groups = pa.concat_tables(tables).group_by("word", use_threads=False)
    sums = groups.aggregate([("frequency", "sum")])
    return pa.table({"word": sums["word"], "frequency": sums["frequency_sum"]})


def _contenders(
    totals: DataFrame | pa.Table,
    settings: CountSettings,
    lists: WordLists,
    spare: int,
    earlier: Vocabulary | None,
) -> pa.Table:
    """Fetch the words that may be in the vocabulary, and `spare` more for the stop words."""
    least, most = (0, None) if lists.fixed else (settings.min_count, settings.max_vocab)
    if earlier and len(earlier) == most:
        least = int(earlier.frequencies.min())
    if not isinstance(totals, DataFrame):
        return totals.filter(pc.greater_equal(totals["frequency"], least))
    kept = totals.where(sql.col("frequency") >= least)
    if most and most <= _LARGEST_LIMIT and not earlier:
        kept = kept.orderBy(sql.desc("frequency"), "word").limit(most + spare)
    return collect_arrow(kept)


def _extended(
    old: Vocabulary, tokens_missed: int, ranked: pa.Table, most: int | None
) -> tuple[Vocabulary, dict[str, int]]:
    """Keep every id, add the words that there is room for, and measure what a recount would add."""
    is_new = pc.invert(pc.is_in(ranked["word"], old.words))
    joining = ranked.filter(is_new)[: most and most - len(old)]
    new = _vocabulary(joining)
    updated = ranked["frequency"].take(pc.index_in(old.words, ranked["word"].cast(pa.string())))
    frequencies = np.concatenate([pc.fill_null(updated, 0).to_numpy(), new.frequencies])
    deserving = ranked[:most].filter(is_new[:most])["frequency"][len(new) :]
    return Vocabulary(pa.concat_arrays([old.words, new.words]), frequencies), {
        "tokens_missed": tokens_missed + pc.sum(joining["earlier"], min_count=0).as_py(),
        "tokens_shut_out": pc.sum(deserving, min_count=0).as_py(),
    }


def _vocabulary(table: pa.Table) -> Vocabulary:
    return Vocabulary(
        table["word"].cast(pa.string()).combine_chunks(), table["frequency"].to_numpy()
    )


def _strings(words: list[str]) -> pa.StringArray:
    return pa.array(words, pa.string())


def _with_frequencies(words: pa.StringArray, seen: pa.Table, progress: Progress) -> pa.Table:
    frequencies = seen["frequency"].take(pc.index_in(words, seen["word"].cast(pa.string())))
    if len(absent := words.filter(pc.is_null(frequencies).combine_chunks())):
        progress.note(
            f"{len(absent):,} word(s) of --vocab never occur, such as {absent[0].as_py()!r}, so "
            "their vectors will mean nothing"
        )
    return pa.table({"word": words, "frequency": pc.fill_null(frequencies, 0)})


def _count_locally(
    tokenizer: Tokenizer,
    wanted: pa.StringArray | None,
    are_sets: bool,
    chunks: Iterator[Chunk],
    tally: Tally,
    threads: int,
) -> RecordBatches:
    def count(chunk: Chunk) -> tuple[Chunk, Any, pa.Table]:
        documents = chunk.documents
        words, frequencies = pc.value_counts(documents.flatten()).flatten()
        lengths = np.asarray(pc.list_value_length(documents))
        # Arrow groups strings several times as fast as large strings.
        return chunk, lengths, pa.table({"word": words.cast(pa.string()), "frequency": frequencies})

    def summed(tables: list[pa.Table]) -> Iterator[pa.RecordBatch]:
        sums = _summed(tables)
        if wanted is not None:
            sums = sums.filter(pc.is_in(sums["word"], wanted))
        yield from sums.to_batches()

    begun = False
    tables: list[pa.Table] = []
    chunks = token_lists(chunks, tokenizer, threads)
    chunks = sized_sets(chunks, tally) if are_sets else chunks
    for chunk, lengths, table in map_ahead(count, chunks, threads):
        tally.tokens += int(lengths.sum())
        # A document that is cut into chunks counts where its first token is.
        tally.documents += int(np.count_nonzero(lengths[int(begun) :]))
        begun = chunk.continues and bool(lengths[-1] or (begun and len(lengths) == 1))
        is_long = pc.greater(pc.binary_length(table["word"]), LONGEST_TOKEN)
        tally.long_tokens += pc.sum(table["frequency"].filter(is_long), min_count=0).as_py()
        tables.append(table.filter(pc.invert(is_long)))
        if sum(table.nbytes for table in tables) > _BYTES_BEFORE_SUMMING:
            yield from summed(tables)
            tables.clear()
    if tables:
        yield from summed(tables)
