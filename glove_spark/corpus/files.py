"""Finding a corpus's files, and reading them as documents."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, StringType

from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.storage.location import LocalLocation, Location, PathLike, locate
from glove_spark.storage.manifest import MANIFEST, fingerprint
from glove_spark.storage.run import TEXT, has_own_text

Corpus = PathLike | Sequence[PathLike] | DataFrame
"""Text files, folders and patterns, or a DataFrame with one column of text or of tokens."""

# What Spark and Hadoop leave beside data that they write.
_BOOKKEEPING = re.compile(r"_SUCCESS|_(started|committed)_\d+|\..*\.crc")
# Counted as lines, these would mix field names and markup in with the words.
_STRUCTURED = re.compile(r"\.(csv|tsv|jsonl?|ndjson|parquet|zip|tar|tgz)(\.(gz|bz2|zst))?$", re.I)


class Documents(NamedTuple):
    """A corpus, ready to be read."""

    frame: DataFrame
    """A row for each document, with its ``text`` and, for messages, its ``source``."""
    stamp: str | None
    """Changes if the corpus does. A DataFrame has none."""


def read_corpus(spark: SparkSession, corpus: Corpus, progress: Progress) -> Documents:
    if isinstance(corpus, DataFrame):
        return Documents(_from_frame(corpus), None)
    paths = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
    # A file that two paths reach counts once.
    files = {_identity(f): f for path in paths for f in _find(spark, path, progress)}.values()
    if not files:
        raise GloveError("The corpus is empty: it has no files. Give files that hold text.")
    lines = spark.read.text(sorted(file.pattern for file in files))
    frame = lines.select(sql.col("value").alias("text"), sql.input_file_name().alias("source"))
    return Documents(frame, fingerprint({file.uri: file.status() for file in files}))


def _identity(file: Location) -> object:
    return file.path.resolve() if isinstance(file, LocalLocation) else file.uri


def _from_frame(frame: DataFrame) -> DataFrame:
    kinds = [field.dataType for field in frame.schema]
    items = [kind.elementType if isinstance(kind, ArrayType) else kind for kind in kinds]
    if len(items) != 1 or not isinstance(items[0], StringType):
        raise GloveError(
            "The corpus must have one column, of strings or of arrays of strings, but it is "
            f"{frame.schema.simpleString()}. Select the column that holds the text."
        )
    return frame.toDF("text").withColumn("source", sql.lit("the DataFrame"))


def _find(spark: SparkSession, path: PathLike, progress: Progress) -> Iterator[Location]:
    """List files ourselves, because Spark's own listing passes over some without a word."""
    given = locate(path, spark)
    matches = [given] if given.exists() else given.matches()
    if not matches:
        raise GloveError(f"{given} does not exist, and matches no file. Check the path.")
    for match in matches:
        for file in [match] if match.is_file() else _files_below(match, progress):
            name = file.uri.rpartition("/")[2]
            if file is not given and _BOOKKEEPING.fullmatch(name):
                continue
            if file is not given and name == TEXT and has_own_text(file.parent):
                progress.note(f"Left out {file}, which this tool wrote")
                continue
            if name.startswith(("_", ".")) or ":" in name:
                raise GloveError(
                    f"Spark cannot read {file}: its name starts with '_' or '.', or has a ':'. "
                    "Rename it, or move it out of the corpus."
                )
            if _STRUCTURED.search(name):
                raise GloveError(
                    f"{file} is a table or an archive, and only plain text is read. Extract the "
                    "text, or read it with Spark and pass its text column from Python."
                )
            yield file


def _files_below(folder: Location, progress: Progress) -> Iterator[Location]:
    names = [name for name in folder.sizes() if not _BOOKKEEPING.fullmatch(Path(name).name)]
    if results := [name for name in names if Path(name).name == MANIFEST]:
        raise GloveError(
            f"The corpus folder holds this tool's own output ({folder / results[0]}), which would "
            "be counted as text. Move it, or name the files with a pattern such as '*.txt'."
        )
    hidden = {name for name in names if "/." in f"/{name}"}
    if hidden:
        progress.note(f"Left out {len(hidden)} hidden file(s), such as {folder / min(hidden)}")
    return (folder / name for name in names if name not in hidden)
