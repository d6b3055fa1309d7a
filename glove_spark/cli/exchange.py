"""The commands that convert vectors and counts: export, import and subwords."""

from typing import Any, get_args

import click

import glove_spark
from glove_spark.cli.options import setting_options, settings_from, with_options
from glove_spark.cli.session import job_options, session, session_if_remote
from glove_spark.settings import CountsFormat, ExportSettings, VectorFormat
from glove_spark.storage.paths import locate


@with_options([*setting_options(ExportSettings), *job_options("PATH")])
@click.command()
@click.argument("source")
def export(source: str, out: str, overwrite: bool, **flags: Any) -> None:
    """Write vectors, or counts, in another tool's format.

    SOURCE is a model, counts or a run. Vectors go to the file --out. Counts take --format stanford,
    and go to vocab.txt and cooccurrence.bin in the folder --out.
    """
    settings = settings_from(ExportSettings, flags)
    flags["delta"] |= settings.format == "delta"
    with session_if_remote(flags, source, out) as (spark, progress):
        files = glove_spark.export(
            source, out, settings, spark=spark, overwrite=overwrite, progress=progress
        )
    progress.note(f"Written to {' and '.join(files)}")


@with_options(job_options("FOLDER"))
@click.command("import")
@click.argument("file")
@click.option(
    "--format",
    type=click.Choice(list(dict.fromkeys(get_args(VectorFormat) + get_args(CountsFormat)))),
    help="'table' is any table of counts. [default: by the name]",
)
@click.option("--vocab", metavar="FILE", help="The words, for Stanford's and NumPy's files.")
def import_(
    file: str, format: Any, vocab: str | None, out: str, overwrite: bool, **flags: Any
) -> None:
    """Make a model of other tools' vectors, or store their counts.

    FILE is vectors in a format of export, Stanford's cooccurrence.bin, or a table with the columns
    word, context and count.
    """
    # These are slow to import, and other commands do not need them.
    from glove_spark.exchange.kinds import identify

    with session_if_remote(flags, file, out, vocab) as (spark, progress):
        format, is_counts = identify(locate(file, spark), format)
        if not is_counts:
            facts = glove_spark.import_vectors(
                file, out, format, vocab=vocab, spark=spark, overwrite=overwrite, progress=progress
            ).manifest
            summary = f"{facts['words']:,} vectors of {facts['dim']} dimensions"
        else:
            with session(flags) as (spark, progress):
                counts = glove_spark.import_counts(
                    spark, file, out, format, vocab=vocab, overwrite=overwrite, progress=progress
                )
            summary = f"{counts.words:,} words, {counts.pairs:,} pairs"
    progress.note(f"{summary}. Written to {out}")


@with_options(job_options("FOLDER"))
@click.command()
@click.argument("vectors")
def subwords(vectors: str, out: str, overwrite: bool, **flags: Any) -> None:
    """Make a model that uses spelling, and has a vector for any word.

    VECTORS is a model, a run, or a GloVe, word2vec or Parquet file.
    """
    with session_if_remote(flags, vectors, out) as (spark, progress):
        facts = glove_spark.add_subwords(
            vectors, out, spark=spark, overwrite=overwrite, progress=progress
        ).manifest
    progress.note(f"{facts['words']:,} vectors of {facts['dim']} dimensions. Written to {out}")
