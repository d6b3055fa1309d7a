"""A corpus as Spark jobs see it. Every route ends in the same readers, inside the tasks.

Local files         Tasks open them, which is fastest, and works for any name and size.
Remote lines        Spark splits and decompresses the files, and passes their lines on as bytes.
Other remote files  Spark fetches each whole, since a CSV record or a document can span lines.
Tables              DataFrames, Delta tables and remote Parquet files. Spark passes one column on.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_type

from glove_spark.arrays import as_list
from glove_spark.corpus import parsing, records
from glove_spark.corpus.files import File, find_files, require_visible
from glove_spark.corpus.formats import compression_of, format_of
from glove_spark.corpus.hashes import checksum_of
from glove_spark.corpus.heads import read_head, screen_files
from glove_spark.corpus.ledger import Ledger
from glove_spark.corpus.lines import BLANK_LINE
from glove_spark.corpus.parsing import Batches
from glove_spark.corpus.portions import Portion, share_out
from glove_spark.corpus.reading import Piece, Reading, Tally
from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings, InputFormat
from glove_spark.spark.delta import Table, require_delta
from glove_spark.spark.reports import Reports, new_reports, partition_number, report
from glove_spark.spark.resources import task_slots, task_threads
from glove_spark.storage.location import LocalLocation, PathLike, is_delta_table, locate
from glove_spark.storage.manifest import fingerprint

Corpus = PathLike | Sequence[PathLike] | DataFrame
"""Files, folders and patterns, or a DataFrame with a column of text or of tokens."""

Read = Callable[[Batches, Tally], Iterator[Piece]]

Task = Callable[[Iterator[Piece], Tally, int], Batches]

FRAME = "The DataFrame"

_LINE_END = re.compile(b"\n")
_LARGEST_FETCHED = 1 << 30
_HEAD_BYTES = 4 << 20
_LARGE_BZIP2 = 8 << 20


class Source(NamedTuple):
    """Rows, and how a task turns them into documents."""

    frame: DataFrame
    read: Read
    threads: int = 1
    """More than one where there are too few tasks for the cores."""


@dataclass(frozen=True)
class Documents:
    """A corpus, ready to be read."""

    spark: SparkSession
    sources: list[Source]
    files: Sequence[File] = ()
    stamp: str | None = None
    """Changes if the corpus does. A DataFrame has none."""
    table: dict[str, Any] | None = None
    """The Delta table and version, if it is one."""
    table_files: int = 0
    unchanged: Sequence[File] = ()
    """Files of the corpus that the ledger knows by their names, sizes and times."""
    _passes: list[Reports] = field(default_factory=list)

    @property
    def size(self) -> float:
        """The bytes of its files, if they are known."""
        return sum(file.status.size for file in self.files) or math.inf

    def facts(self) -> dict[str, Any]:
        return {"corpus_files": len(self.files) + self.table_files, "corpus": self.table}

    def map(self, task: Task, schema: str) -> DataFrame:
        """Make a pass: run ``task(pieces, tally, threads)`` on each partition of each source."""
        self._passes.append(reports := new_reports(self.spark))
        frames = (
            frame.mapInArrow(partial(_run, task, reports, number, read, threads), schema)
            for number, (frame, read, threads) in enumerate(self.sources)
        )
        return reduce(DataFrame.union, frames)

    def tallies(self) -> list[Tally]:
        """Return what each task met in the latest pass."""
        return [tally for _, tally in sorted(self._passes[-1].value.items())]

    def require_unchanged(self) -> None:
        """Check that every pass read the same text."""
        if len({sum(tally.checksum for tally in one.value.values()) for one in self._passes}) > 1:
            raise changed_corpus()


def changed_corpus() -> GloveError:
    return GloveError(
        "The corpus changed between two passes over it. Count files once they are finished, and "
        "cache or save a DataFrame that is not deterministic."
    )


def _run(
    task: Task, reports: Reports, source: int, read: Read, threads: int, batches: Batches
) -> Batches:
    tally = Tally(task=(source, partition_number()))

    def pieces() -> Iterator[Piece]:
        for piece in read(batches, tally):
            tally.checksum += checksum_of(piece)
            yield piece

    yield from task(pieces(), tally, threads)
    report(reports, tally, source)


def read_corpus(
    spark: SparkSession,
    corpus: Corpus,
    settings: CountSettings,
    progress: Progress,
    ledger: Ledger,
) -> Documents:
    """Find a corpus, less the files and rows that `ledger` knows without reading them."""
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
    return replace(from_files(spark, files, settings), unchanged=unchanged)


def _delta_table(spark: SparkSession, path: PathLike, settings: CountSettings) -> Table | None:
    by_path = is_delta_table(location := locate(path, spark))
    if not by_path and settings.input_format != "delta":
        return None
    require_delta(spark)
    return Table(spark, location.uri) if by_path else Table.named(spark, os.fspath(path))


def _from_delta(table: Table, settings: CountSettings, ledger: Ledger) -> Documents:
    """Fix the version once, so that both passes see the same rows."""
    table_id, version = table.latest()
    if (wanted := settings.corpus_version) is not None and wanted > version:
        raise GloveError(f"{table.uri} has no version {wanted}. Its latest is {version}.")
    version = version if wanted is None else wanted
    if (rows := ledger.new_rows(table, table_id, version)) is None:
        return Documents(table.spark, [])
    source = _table(rows, settings, table.uri, sql.lit(table.uri))
    origin = {"table": table.uri, "id": table_id, "version": version}
    return Documents(table.spark, [source], (), fingerprint(origin), origin, len(rows.inputFiles()))


def from_files(spark: SparkSession, files: list[File], settings: CountSettings) -> Documents:
    formats = {file: settings.input_format or format_of(str(file.location)) for file in files}
    if settings.document != "line" and (tables := [f for f in files if formats[f] != "text"]):
        raise GloveError(
            f"--document {settings.document} is for plain text, but {tables[0].location} is a "
            "table, whose rows are its documents. Leave one of the two out."
        )
    local: list[Portion] = []
    remote: dict[tuple[InputFormat, bool], list[File]] = {}
    for file, kind in formats.items():
        boundary = _boundary(kind, settings)
        streams = boundary is _LINE_END and _spark_decompresses(spark, file.location.name)
        # Only Hadoop can split a bzip2 file, which repays its slower decoder on a large one.
        splits = streams and file.location.name.endswith(".bz2") and file.status.size > _LARGE_BZIP2
        splits &= file.is_visible and not settings.skip_bad_records
        if isinstance(file.location, LocalLocation) and not splits:
            path = file.location.uri.removeprefix("file://")
            local.append(Portion(path, kind, file.status.size, boundary))
        else:
            remote.setdefault((kind, streams), []).append(file)
    key = _json_key([file for file in files if formats[file] == "jsonl"], settings)
    options = parsing.Options(settings, replace(settings, text_column=key))
    sources = [_remote(spark, group, *how, options) for how, group in remote.items()]
    if local:
        shares = share_out(local, task_slots(spark))
        tasks = spark.range(len(shares), numPartitions=len(shares))
        threads = task_threads(spark, len(shares))
        sources.append(Source(tasks, partial(parsing.read_local, shares, options), threads))
    stamp = fingerprint([(file.location.uri, file.status) for file in files])
    return Documents(spark, sources, files, stamp)


def _boundary(kind: InputFormat, settings: CountSettings) -> re.Pattern[bytes] | None:
    """Match the end of a document, if that can be found without reading from the file's start."""
    if kind not in ("text", "jsonl") or "\n".encode(settings.encoding) != b"\n":
        return None
    return {"line": _LINE_END, "paragraph": BLANK_LINE}.get(settings.document)


def _spark_decompresses(spark: SparkSession, name: str) -> bool:
    zstd = (".zst",) if not spark.version.startswith("4.0.") else ()
    return not compression_of(name) or name.endswith((".gz", ".bz2", *zstd))


def _json_key(files: list[File], settings: CountSettings) -> str | None:
    lenient = replace(settings, skip_bad_records=True)  # The head is cut off, for one thing.
    for file in files[:100]:
        head = read_head(file, settings, _HEAD_BYTES)
        if key := records.json_column([head], Reading(str(file.location), lenient, Tally())):
            return key
    return settings.text_column


def _remote(
    spark: SparkSession,
    files: list[File],
    kind: InputFormat,
    streams: bool,
    options: parsing.Options,
) -> Source:
    require_visible(files)
    for file in files:
        if not streams and kind != "parquet" and file.status.size > _LARGEST_FETCHED:
            raise GloveError(
                f"{file.location} has to be fetched whole, and is over 1 GB. Split it, or convert "
                "it to Parquet, or to JSON Lines in UTF-8."
            )
    patterns, name = [file.location.pattern for file in files], sql.input_file_name()
    if kind == "parquet":
        table = spark.read.option("mergeSchema", True).parquet(*patterns)
        return _table(table, options.settings, str(files[0].location), name)
    if streams:
        lines = spark.read.text(patterns).select(sql.col("value").cast("binary"), name)
        return Source(lines, partial(parsing.read_lines, kind, options))
    contents = spark.read.format("binaryFile").load(patterns).select("content", name)
    return Source(contents, partial(parsing.read_contents, kind, options))


def _table(frame: DataFrame, settings: CountSettings, label: str, source: Column) -> Source:
    columns = []
    for column in frame.schema:
        kind = pa.binary()  # Whatever Arrow cannot hold is not text either.
        with suppress(PySparkException):
            kind = to_arrow_type(column.dataType)
        columns.append((column.name, kind))
    name = records.arrow_column(pa.schema(columns), settings.text_column, label)
    # By position, since a name may hold dots or backticks.
    numbered = frame.toDF(*map(str, range(len(columns))))
    return Source(
        numbered.select(str(frame.columns.index(name)), source),
        partial(parsing.read_table, name, settings),
    )
