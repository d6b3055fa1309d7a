"""A corpus as Spark jobs see it. Every route ends in the same readers, inside the tasks.

Local files         Tasks open them, which is fastest, and works for any name and size.
Remote lines        Spark splits and decompresses the files, and passes their lines on as bytes.
Other remote files  Spark fetches each whole, since a CSV record or a document can span lines.
Tables              DataFrames, Delta tables and remote Parquet files. Spark passes the text on.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_type

from glove_spark.arrays import as_list
from glove_spark.corpus import parsing
from glove_spark.corpus.columns import arrow_columns
from glove_spark.corpus.documents import Documents, Source
from glove_spark.corpus.files import File, find_files, require_visible
from glove_spark.corpus.formats import LINE_END, format_named
from glove_spark.corpus.heads import read_head, screen_files
from glove_spark.corpus.input_file import InputFile, Tally
from glove_spark.corpus.ledger import Ledger
from glove_spark.corpus.new_rows import new_rows
from glove_spark.corpus.parquet_tables import read_parquet_table
from glove_spark.corpus.record_frames import filter_records, where
from glove_spark.corpus.splits import Split, share_out
from glove_spark.errors import GloveError
from glove_spark.file_types import format_of
from glove_spark.location import LocalLocation, PathLike, is_delta_table, plain_path
from glove_spark.progress import Progress
from glove_spark.settings import CorpusSettings
from glove_spark.spark.delta import Table, require_delta
from glove_spark.spark.resources import task_slots, task_threads
from glove_spark.spark.versions import decompresses
from glove_spark.storage.manifest import fingerprint_of
from glove_spark.storage.paths import locate

Corpus = PathLike | Sequence[PathLike] | DataFrame | Iterable[Any]
"""Files, folders and patterns; a DataFrame; or texts or lists of tokens in memory."""

FRAME = "The DataFrame"

_LARGEST_FETCHED = 1 << 30
_HEAD_BYTES = 4 << 20
_LARGE_BZIP2 = 8 << 20


def read_corpus(
    spark: SparkSession,
    corpus: Corpus,
    settings: CorpusSettings,
    progress: Progress,
    ledger: Ledger,
    *,
    as_records: bool = False,
) -> Documents:
    """Find a corpus, less the files and rows that `ledger` knows without reading them.

    `as_records` keeps each document's other fields, and leaves it to the caller to filter by them.
    """
    paths = [] if isinstance(corpus, DataFrame) else as_list(corpus)
    if len(paths) == 1 and (table := _delta_table(spark, paths[0], settings)):
        return _from_delta(table, settings, ledger)
    if settings.corpus_version is not None or settings.input_format == "delta":
        raise GloveError("--corpus-version and --input-format delta take one Delta table, alone.")
    if isinstance(corpus, DataFrame):
        source = _table(corpus, settings, FRAME, sql.lit(FRAME))
        return Documents(spark, [] if ledger.has_frame(source.frame) else [source])
    changed, unchanged = ledger.sort_files(find_files(spark, paths, progress))
    files = screen_files(changed, settings, progress)
    if not files and not unchanged:
        raise GloveError(
            "The corpus has only reports and files of vectors. Give files that hold text or, to "
            "count one of these, its own path and --input-format."
        )
    return from_files(spark, files, settings, unchanged, as_records)


def _delta_table(spark: SparkSession, path: PathLike, settings: CorpusSettings) -> Table | None:
    by_path = is_delta_table(location := locate(path, spark))
    if not by_path and settings.input_format != "delta":
        return None
    require_delta(spark)
    return Table(spark, location.uri) if by_path else Table.named(spark, os.fspath(path))


def _from_delta(table: Table, settings: CorpusSettings, ledger: Ledger) -> Documents:
    """Fix the version once, so that both passes see the same rows."""
    table_id, version = table.latest()
    if (wanted := settings.corpus_version) is not None and wanted > version:
        raise GloveError(f"{table.uri} has no version {wanted}. Its latest is {version}.")
    version = version if wanted is None else wanted
    if (rows := new_rows(ledger, table, table_id, version)) is None:
        return Documents(table.spark, [])
    source = _table(rows, settings, table.uri, sql.lit(quote(table.uri)))
    facts = {"table": table.uri, "id": table_id, "version": version}
    return Documents(
        table.spark, [source], (), fingerprint_of(facts), facts, len(rows.inputFiles())
    )


def from_files(
    spark: SparkSession,
    files: list[File],
    settings: CorpusSettings,
    unchanged: Sequence[File],
    as_records: bool = False,
) -> Documents:
    """Read `files`. The `unchanged` ones help to choose the column, as they would in a recount."""
    formats = {file: _format(file, settings) for file in files}
    keeps_records = as_records or bool(settings.where)
    local: list[Split] = []
    remote: dict[tuple[str, bool], list[File]] = {}
    for file, kind in formats.items():
        boundary = _boundary(file, kind, settings)
        streams = boundary is LINE_END and decompresses(spark, file.location.name)
        # Only Hadoop can split a bzip2 file, which repays its slower decoder on a large one.
        splits = streams and file.location.name.endswith(".bz2") and file.status.size > _LARGE_BZIP2
        splits &= file.is_visible and not settings.skip_bad_records
        is_table = keeps_records and format_named(kind).read_columns
        if settings.where and not format_named(kind).has_records:
            raise GloveError(
                f"--where needs records, but {file.location} is plain text. Leave one of them out."
            )
        if isinstance(file.location, LocalLocation) and not splits and not is_table:
            path = plain_path(file.location.uri)
            local.append(Split(path, kind, file.status.size, boundary))
        else:
            remote.setdefault((kind, streams), []).append(file)
    columns = {
        kind: _shared_columns([*unchanged, *files], kind, settings)
        for kind in set(formats.values())
    }
    options = parsing.Options(settings, columns, keeps_records)
    sources = [_remote(spark, group, *how, options) for how, group in remote.items()]
    if local:
        shares = share_out(local, task_slots(spark))
        tasks = spark.range(len(shares), numPartitions=len(shares))
        threads = task_threads(spark, len(shares))
        sources.append(Source(tasks, partial(parsing.read_local, shares, options), threads))
    fingerprint = fingerprint_of([(file.location.uri, file.status) for file in files])
    documents = Documents(spark, sources, files, fingerprint, unchanged=unchanged)
    return (
        filter_records(documents, settings.where)
        if settings.where and not as_records
        else documents
    )


def _format(file: File, settings: CorpusSettings) -> str:
    return file.format or settings.input_format or format_of(str(file.location))


def _boundary(file: File, kind: str, settings: CorpusSettings) -> re.Pattern[bytes] | None:
    """Match the end of a document, if that can be found without reading from the file's start."""
    if settings.document not in (ends := format_named(kind).document_ends):
        raise GloveError(
            f"--document {settings.document} is for plain text, but {file.location} has records, "
            "which are its documents. Leave one of the two out."
        )
    return ends[settings.document] if "\n".encode(settings.encoding) == b"\n" else None


def _shared_columns(files: list[File], kind: str, settings: CorpusSettings) -> tuple[str, ...]:
    if not (choose := format_named(kind).choose_columns):
        return ()
    lenient = replace(settings, skip_bad_records=True)  # A head may end inside a record.
    for file in islice((file for file in files if _format(file, settings) == kind), 100):
        head = read_head(file, settings, _HEAD_BYTES)
        if columns := choose(head, InputFile(str(file.location), lenient, Tally())):
            return columns
    return ()


def _remote(
    spark: SparkSession,
    files: list[File],
    kind: str,
    streams: bool,
    options: parsing.Options,
) -> Source:
    require_visible(files)
    is_columnar = format_named(kind).read_columns is not None
    for file in files:
        if not streams and not is_columnar and file.status.size > _LARGEST_FETCHED:
            raise GloveError(
                f"{file.location} has to be fetched whole, and is over 1 GB. Split it, or convert "
                "it to Parquet, or to JSON Lines in UTF-8."
            )
    patterns, name = [file.location.pattern for file in files], sql.input_file_name()
    if is_columnar:
        table = read_parquet_table(spark, files, options.keeps_records)
        return _table(table, options.settings, str(files[0].location), name)
    if streams:
        lines = spark.read.text(patterns).select(sql.col("value").cast("binary"), name)
        return Source(lines, partial(parsing.read_lines, kind, options))
    contents = spark.read.format("binaryFile").load(patterns).select("content", name)
    return Source(contents, partial(parsing.read_contents, kind, options))


def _table(frame: DataFrame, settings: CorpusSettings, label: str, source: Column) -> Source:
    columns = []
    for column in frame.schema:
        kind = pa.binary()  # Whatever Arrow cannot hold is not text either.
        with suppress(PySparkException):
            kind = to_arrow_type(column.dataType)
        columns.append((column.name, kind))
    names = arrow_columns(pa.schema(columns), settings, label)
    frame = where(frame, settings.where, frame.columns)
    # By position, since a name may hold dots or backticks.
    numbered = frame.toDF(*map(str, range(len(columns))))
    return Source(
        numbered.select(*(str(frame.columns.index(name)) for name in names), source),
        partial(parsing.read_table, " + ".join(names), settings),
        table=(frame, names),
    )
