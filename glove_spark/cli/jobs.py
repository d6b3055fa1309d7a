"""The commands that run on Spark: run, count and train."""

from typing import Any

import click

import glove_spark
from glove_spark.cli.options import setting_options, settings_from, with_options
from glove_spark.cli.session import job_options, session
from glove_spark.settings import CountSettings, TrainSettings


@with_options([*setting_options(CountSettings, TrainSettings), *job_options("FOLDER")])
@click.command()
@click.argument("corpus", nargs=-1, required=True)
def run(corpus: tuple[str, ...], out: str, overwrite: bool, **flags: Any) -> None:
    """Turn text into vectors: count, then train.

    CORPUS is files, folders or patterns: text, JSON Lines, CSV, TSV or Parquet. The folder --out
    gets counts, model and vectors.txt.
    """
    settings = settings_from(CountSettings, flags), settings_from(TrainSettings, flags)
    with session(flags) as (spark, progress):
        model = glove_spark.run(
            spark, corpus, out, *settings, overwrite=overwrite, progress=progress
        )
    progress.note(_summarize_counts(model.manifest["counts"]))
    progress.note(f"{_summarize_model(model.manifest)} Written to {out}")


@with_options([*setting_options(CountSettings), *job_options("FOLDER")])
@click.command()
@click.argument("corpus", nargs=-1, required=True)
def count(corpus: tuple[str, ...], out: str, overwrite: bool, **flags: Any) -> None:
    """Count which words occur near which.

    CORPUS is files, folders or patterns: text, JSON Lines, CSV, TSV or Parquet.
    """
    settings = settings_from(CountSettings, flags)
    with session(flags) as (spark, progress):
        counts = glove_spark.count(
            spark, corpus, out, settings, overwrite=overwrite, progress=progress
        )
    progress.note(f"{_summarize_counts(counts.manifest)} Written to {out}")


@with_options([*setting_options(TrainSettings), *job_options("FOLDER")])
@click.command()
@click.argument("counts")
def train(counts: str, out: str, overwrite: bool, **flags: Any) -> None:
    """Fit vectors to counts.

    COUNTS is the --out folder of count or run.
    """
    settings = settings_from(TrainSettings, flags)
    with session(flags) as (spark, progress):
        model = glove_spark.train(
            spark, counts, out, settings, overwrite=overwrite, progress=progress
        )
    progress.note(f"{_summarize_model(model.manifest)} Written to {out}")


def _summarize_counts(facts: dict[str, Any]) -> str:
    outside = 1 - facts["tokens_in_vocabulary"] / facts["tokens"]
    omissions = {"skipped": "bad record(s) skipped", "long_tokens": "over-long token(s) left out"}
    return (
        f"{facts['corpus_files']:,} file(s), {facts['documents']:,} documents, {facts['tokens']:,} "
        f"tokens ({outside:.1%} outside the vocabulary), {facts['words']:,} words, "
        f"{facts['pairs']:,} pairs"
        + "".join(f", {facts[key]:,} {what}" for key, what in omissions.items() if facts[key])
        + "."
    )


def _summarize_model(facts: dict[str, Any]) -> str:
    return (
        f"{facts['words']:,} vectors of {facts['dim']} dimensions, with cost {facts['cost']:.5f} "
        f"after {facts['epochs']} epochs."
    )
