"""The commands that run on Spark: run, count, train, svd and embed."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import click

import glove_spark
from glove_spark.cli.options import is_given, setting_options, settings_from, with_options
from glove_spark.cli.session import job_options, session
from glove_spark.location import GivenPath, is_delta_table, is_remote
from glove_spark.settings import (
    CorpusSettings,
    CountSettings,
    EmbedSettings,
    SvdSettings,
    TrainSettings,
)
from glove_spark.storage.paths import locate
from glove_spark.storage.stored import find_counts


@with_options([*setting_options(CountSettings, TrainSettings), *job_options("FOLDER")])
@click.command()
@click.argument("corpus", nargs=-1, required=True)
def run(corpus: tuple[str, ...], out: str, overwrite: bool, **flags: Any) -> None:
    """Turn text into vectors: count, then train.

    CORPUS is files, folders or patterns: text, JSON Lines, CSV, TSV, Parquet, Arrow, WET or
    WikiExtractor's. The folder --out
    gets counts, model and vectors.txt.
    """
    counting, training = settings_from(CountSettings, flags), settings_from(TrainSettings, flags)
    flags["delta"] |= _touches_delta(corpus, counting)
    with session(flags, counting=True) as (spark, progress):
        model = glove_spark.run(
            spark, _paths(corpus), out, counting, training, overwrite=overwrite, progress=progress
        )
    progress.note(_summarize_counts(model.manifest["counts"]))
    progress.note(f"{_summarize_model(model.manifest)} Written to {out}")


@with_options([*setting_options(CountSettings), *job_options("FOLDER")])
@click.command()
@click.argument("corpus", nargs=-1, required=True)
@click.option("--append", is_flag=True, help="Add what is new to the counts in --out.")
@click.option(
    "--allow-overlap",
    is_flag=True,
    help="With --append: count new files even if they reuse a name, or repeat much earlier text.",
)
def count(corpus: tuple[str, ...], out: str, overwrite: bool, append: bool, **flags: Any) -> None:
    """Count which words occur near which.

    CORPUS is files, folders or patterns: text, JSON Lines, CSV, TSV, Parquet, Arrow, WET or
    WikiExtractor's.
    """
    settings = settings_from(CountSettings, flags)
    flags["delta"] |= append or _touches_delta(corpus, settings)
    with session(flags, counting=True) as (spark, progress):
        if append and find_counts(locate(out, spark)):
            from glove_spark.counting.append import inherited_settings

            stored = inherited_settings(glove_spark.Counts.open(out, spark))
            given = {name: value for name, value in asdict(settings).items() if is_given(name)}
            settings = replace(stored, **given)
        counts = glove_spark.count(
            spark,
            _paths(corpus),
            out,
            settings,
            overwrite=overwrite,
            append=append,
            allow_overlap=flags["allow_overlap"],
            progress=progress,
        )
    progress.note(f"{_summarize_counts(counts.manifest)} Written to {out}")


@with_options([*setting_options(TrainSettings), *job_options("FOLDER")])
@click.command()
@click.argument("counts")
@click.option("--counts-version", type=int, help="An earlier version of counts in Delta.")
def train(counts: str, counts_version: int | None, out: str, overwrite: bool, **flags: Any) -> None:
    """Fit vectors to counts.

    COUNTS is the --out folder of count or run.
    """
    settings = settings_from(TrainSettings, flags)
    flags["delta"] |= counts_version is not None
    with session(flags) as (spark, progress):
        opened = glove_spark.Counts.open(counts, spark, counts_version)
        model = glove_spark.train(
            spark, opened, out, settings, overwrite=overwrite, progress=progress
        )
    progress.note(f"{_summarize_model(model.manifest)} Written to {out}")


@with_options([*setting_options(SvdSettings), *job_options("FOLDER")])
@click.command()
@click.argument("counts")
def svd(counts: str, out: str, overwrite: bool, **flags: Any) -> None:
    """Make vectors by truncated SVD of counts, as a baseline.

    With counts from --context document, this is latent semantic analysis.
    """
    settings = settings_from(SvdSettings, flags)
    with session(flags) as (spark, progress):
        model = glove_spark.svd(
            spark, counts, out, settings, overwrite=overwrite, progress=progress
        )
    words = model.manifest["words"]
    progress.note(f"{words:,} vectors of {settings.dim} dimensions. Written to {out}")


@with_options([*setting_options(EmbedSettings), *job_options("FOLDER")])
@click.command()
@click.argument("vectors")
@click.argument("corpus", nargs=-1, required=True)
def embed(vectors: str, corpus: tuple[str, ...], out: str, overwrite: bool, **flags: Any) -> None:
    """Make a vector for each document.

    VECTORS is a model, a run or a file of vectors, and CORPUS is as for count. The folder --out
    gets Parquet with a table's other columns, and vector.
    """
    settings = settings_from(EmbedSettings, flags)
    flags["delta"] |= _touches_delta(corpus, settings)
    with session(flags, counting=True) as (spark, progress):
        glove_spark.embed(
            spark, vectors, _paths(corpus), out, settings, overwrite=overwrite, progress=progress
        )
    progress.note(f"Written to {out}")


def _paths(corpus: tuple[str, ...]) -> list[GivenPath]:
    return list(map(GivenPath, corpus))


def _touches_delta(corpus: tuple[str, ...], settings: CorpusSettings) -> bool:
    """Say what can be told before Spark starts, which is when its JARs are chosen."""
    local = (locate(path) for path in corpus if not is_remote(path))
    asked = "delta" in (settings.input_format, getattr(settings, "table_format", None))
    return asked or settings.corpus_version is not None or any(map(is_delta_table, local))


def _summarize_counts(facts: Mapping[str, Any]) -> str:
    outside = 1 - facts["tokens_in_vocabulary"] / facts["tokens"]
    omissions = {"skipped": "bad record(s) skipped", "long_tokens": "over-long token(s) left out"}
    return (
        f"{facts['corpus_files']:,} file(s), {facts['documents']:,} documents, {facts['tokens']:,} "
        f"tokens ({outside:.1%} outside the vocabulary), {facts['words']:,} words, "
        f"{facts['pairs'] or facts['stored_pairs']:,} pairs{'' if facts['pairs'] else ' at most'}"
        + "".join(f", {facts[key]:,} {what}" for key, what in omissions.items() if facts[key])
        + (f", {facts['phrases']:,} phrases" if "phrases" in facts else "")
        + (_summarize_repeats(facts["deduped"]) if "deduped" in facts else ".")
    )


def _summarize_repeats(gone: Mapping[str, int]) -> str:
    return (
        f". Dropped {gone['documents']:,} repeated document(s) and {gone['lines']:,} recurring "
        f"line(s), {gone['bytes'] / gone['of_bytes']:.1%} of the text."
    )


def _summarize_model(facts: Mapping[str, Any]) -> str:
    return (
        f"{facts['words']:,} vectors of {facts['dim']} dimensions, with cost {facts['cost']:.5f} "
        f"after {facts['epochs']} epochs."
    )
