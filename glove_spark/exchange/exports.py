"""Writing a model, or counts, for other tools. Rows stream from disk to disk, without Spark."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from glove_spark.errors import GloveError
from glove_spark.exchange import stanford
from glove_spark.file_types import compression_of
from glove_spark.location import Location, PathLike, check_file_writable
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import ExportSettings
from glove_spark.storage.counts import Counts
from glove_spark.storage.manifest import stored_kind
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.vectors.files import vector_format_of
from glove_spark.vectors.writing import write_vectors

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def export(
    source: Model | Counts | PathLike,
    out: PathLike,
    settings: ExportSettings | None = None,
    *,
    spark: SparkSession | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[str]:
    """Write a model's vectors to the file `out`, or counts to the folder `out`.

    Return the names of the files. Only remote paths and Delta need `spark`.
    """
    settings, target = settings or ExportSettings(), locate(out, spark)
    if compression_of(target.name):
        raise GloveError(
            f"Exports are not compressed, but {target} is named as if it were. Rename it."
        )
    settings = replace(settings, format=settings.format or vector_format_of(target))
    if not isinstance(source, Model | Counts):
        source = _open(source, settings, target, spark)
    if isinstance(source, Model) and settings.format == "delta":
        from glove_spark.exchange.delta import publishing  # It loads PySpark.

        with publishing(spark, target, overwrite) as staged, progress.stage("Exporting"):
            write_vectors(source, settings, progress, staged)
        return [str(target)]
    if isinstance(source, Counts):
        if replace(settings, vectors=None) != ExportSettings(format="stanford"):
            raise GloveError("Counts are exported with --format stanford, and no other option.")
        files = [target / "cooccurrence.bin", target / "vocab.txt"]
    else:
        listed = settings.format in ("stanford", "npy")
        files = [target, stanford.vocab_beside(target)][: 1 + listed]
    for file in files:
        check_file_writable(file, overwrite)
    with target.removed_on_failure(), ExitStack() as stack, progress.stage("Exporting"):
        paths = [stack.enter_context(file.writing()) for file in reversed(files)][::-1]
        if isinstance(source, Counts):
            stanford.write_counts(source, paths[0], paths[1], progress)
        else:
            write_vectors(source, settings, progress, *paths)
    return [str(file) for file in files]


def _open(
    path: PathLike, settings: ExportSettings, target: Location, spark: SparkSession | None
) -> Model | Counts:
    """Of a run, Stanford's format takes the counts, unless the output is named as a file is."""
    root = locate(path, spark)
    kind = None if root.is_file() else stored_kind(root)
    in_run = not kind and settings.format == "stanford" and not target.name.endswith(".bin")
    return Counts.open(path, spark) if kind == "counts" or in_run else Model.open(path, spark)
