"""Storing counts that were made elsewhere: Stanford's, or a table of (word, context, count)."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from glove_spark.arrays import Ints, Records
from glove_spark.counting.cells import ToCells, are_usable, store_cells
from glove_spark.errors import GloveError
from glove_spark.exchange import stanford
from glove_spark.exchange.tables import read_table
from glove_spark.kernels.rows import RECORD
from glove_spark.location import LocalLocation, Location, PathLike
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import CountsFormat
from glove_spark.spark.resources import economize_addresses
from glove_spark.spark.stage import explained_failures, spark_stage
from glove_spark.spark.versions import collect_arrow
from glove_spark.storage.counts import Counts
from glove_spark.storage.draft import drafting
from glove_spark.storage.paths import locate
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.storage.word_lists import WordList, read_word_list
from glove_spark.threads import in_groups

_RECORDS_A_TASK = 1 << 22
_RECORDS_AT_ONCE = 1 << 20


class _Import(NamedTuple):
    vocabulary: Vocabulary
    tokens: int | None
    cells: int
    frame: DataFrame
    to_cells: ToCells


@explained_failures()
def import_counts(
    spark: SparkSession,
    source: PathLike | DataFrame,
    out: PathLike,
    format: CountsFormat = "table",
    *,
    vocab: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Counts:
    """Store counts in the folder `out`. Cells that come more than once are added up."""
    economize_addresses(spark)
    listed = locate(vocab, spark) if vocab else None
    with drafting(locate(out, spark), "counts", overwrite) as draft:
        with spark_stage(spark, progress, "Checking counts"):
            if format == "stanford" and not isinstance(source, DataFrame):
                job = _from_stanford(spark, locate(source, spark), listed)
            else:
                table = read_table(spark, source, format, progress)
                job = _from_table(table, read_word_list(listed) if listed else None)
        job.vocabulary.write(draft.data)
        with spark_stage(spark, progress, "Storing counts"):
            cells = store_cells(job.frame, job.to_cells, job.cells, draft.data)
        facts: dict[str, Any] = {"words": len(job.vocabulary), "tokens": job.tokens, **cells}
        return Counts(
            **vars(draft.commit({**facts, "settings": {}, "imported": {"format": format}}, spark))
        )


def _ranked(entries: WordList) -> tuple[Vocabulary, Ints]:
    """Put the most frequent words first. Also return the id of each entry."""
    ((word, times),) = Counter(entries.words).most_common(1)
    if times > 1:
        raise GloveError(f"The vocabulary has {word!r} {times} times. List each word once.")
    frequencies = np.array(entries.counts or np.zeros(len(entries.words)), np.int64)
    order = np.argsort(-frequencies, kind="stable")
    words = pa.array(entries.words, pa.string()).take(order)
    return Vocabulary(words, frequencies[order]), np.argsort(order).astype(np.int32)


def _from_stanford(spark: SparkSession, file: Location, vocab: Location | None) -> _Import:
    if not file.is_file() or not (status := file.status()):
        raise GloveError(f"{file} does not exist, or is not a file. Check the path.")
    if not isinstance(file, LocalLocation):
        raise GloveError(f"{file} is not local. Copy it to a disk that every executor can read.")
    records, extra = divmod(status.size, RECORD.itemsize)
    if extra or not records:
        state = "is cut short, or is not Stanford's counts" if extra else "is empty"
        raise GloveError(f"{file} {state}: it should be 16-byte records. Run cooccur again.")
    entries, path = stanford.find_vocab(file, vocab), str(file.path.absolute())
    vocabulary, ids = _ranked(entries)
    starts = spark.range(0, records, _RECORDS_AT_ONCE, math.ceil(records / _RECORDS_A_TASK))
    faults = starts.mapInArrow(partial(_first_faults, path, len(ids)), "number long")
    if (number := faults.agg(sql.min("number")).collect()[0][0]) is not None:
        word, context, count = _read_records(path, number)[0].tolist()
        raise GloveError(
            f"In {file}, record {number + 1:,} has the ids {word} and {context}, and the count "
            f"{count}. Counts must be above 0, and ids from 1 to {len(ids):,}, as in --vocab."
        )
    tokens = sum(entries.counts) if entries.counts else None
    return _Import(vocabulary, tokens, records, starts, partial(_renumbered, path, ids))


def _read_records(path: str, start: int) -> Records:
    return np.fromfile(path, RECORD, _RECORDS_AT_ONCE, offset=start * RECORD.itemsize)


def _starts(record_batches: Iterator[pa.RecordBatch]) -> list[int]:
    return [start for arrow in record_batches for start in arrow["id"].to_pylist()]


def _first_faults(
    path: str, words: int, record_batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for start in _starts(record_batches):
        cells = _read_records(path, start)
        sound = are_usable(cells["count"])
        for ids in (cells["word"], cells["context"]):
            sound &= (ids >= 1) & (ids <= words)
        yield pa.record_batch({"number": start + np.flatnonzero(~sound)[:1]})


def _renumbered(
    path: str, ids: Ints, record_batches: Iterator[pa.RecordBatch]
) -> Iterator[Records]:
    for start in _starts(record_batches):
        cells = _read_records(path, start)
        cells["word"], cells["context"] = ids[cells["word"] - 1], ids[cells["context"] - 1]
        yield cells


def _from_table(table: DataFrame, entries: WordList | None) -> _Import:
    """Without a vocabulary, the mean of a word's row and column sums stands for its frequency."""
    sides = table.select(sql.explode(sql.array("word", "context")).alias("word"), "count")
    sums = sides.groupBy("word").agg(sql.sum("count").alias("sum"), sql.count("*").alias("cells"))
    seen = collect_arrow(sums).sort_by("word")
    if not len(seen):
        raise GloveError("The table of counts has no rows. Check the path.")
    tokens = sum(entries.counts) if entries and entries.counts else None
    if not entries:
        frequencies = np.ceil(seen["sum"].to_numpy().clip(max=2.0**62) / 2).astype(np.int64)
        entries = WordList(seen["word"].to_pylist(), frequencies.tolist())
    vocabulary, _ = _ranked(entries)
    if len(unknown := seen["word"].filter(pc.invert(pc.is_in(seen["word"], vocabulary.words)))):
        raise GloveError(
            f"The table has {len(unknown):,} word(s) that --vocab lacks, such as "
            f"{unknown[0].as_py()!r}. Add them, or leave --vocab out."
        )
    cells = pc.sum(seen["cells"]).as_py() // 2
    return _Import(vocabulary, tokens, cells, table, partial(_looked_up, vocabulary.words))


def _looked_up(words: pa.Array, record_batches: Iterator[pa.RecordBatch]) -> Iterator[Records]:
    for table in map(pa.Table.from_batches, in_groups(record_batches, len, 2 * _RECORDS_AT_ONCE)):
        cells = np.empty(len(table), RECORD)
        for name in ("word", "context"):
            ids = pc.index_in(table[name], words.cast(table[name].type))
            if ids.null_count:
                raise GloveError("The table changed while it was read. Cache it, and try again.")
            cells[name] = ids.to_numpy()
        cells["count"] = table["count"].to_numpy()
        yield cells
