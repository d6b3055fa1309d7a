"""The commands that run on Spark: run, count and train."""

from __future__ import annotations

import logging
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from threading import Event
from typing import TYPE_CHECKING, Any

import click

import glove_spark
from glove_spark.cli.display import choose_display
from glove_spark.cli.options import Command, setting_options, settings_from, with_options
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings, Settings, TrainSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def _parse_conf(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise click.BadParameter(f"{item!r} is not KEY=VALUE.")
    return dict(item.split("=", 1) for item in items)


def _job_options(*kinds: type[Settings]) -> Callable[[Command], Command]:
    """Give a command a flag for each of these settings, and the flags that every job takes."""
    options = [
        click.Option(["--out"], required=True, metavar="FOLDER", help="Where the result goes."),
        *setting_options(*kinds),
        click.Option(
            ["--master"], metavar="URL", help="Spark's master. [default: every local core]"
        ),
        click.Option(
            ["--conf"],
            metavar="KEY=VALUE",
            multiple=True,
            callback=_parse_conf,
            help="A Spark setting. May be repeated.",
        ),
        click.Option(["--overwrite"], is_flag=True, help="Replace an earlier result in --out."),
        click.Option(["--quiet"], is_flag=True, help="Show no progress."),
    ]
    return with_options(options)


def _interrupt(spark: SparkSession, interrupted: Event, *_: object) -> None:
    """Handle Ctrl-C. PySpark's own handler reuses the connection that it interrupts, and fails."""
    interrupted.set()
    logging.disable(logging.ERROR)  # py4j would log the interruption with a trace.
    with ThreadPoolExecutor() as pool:  # Each thread has its own connection to the JVM.
        pool.submit(spark.sparkContext.cancelAllJobs)
    raise KeyboardInterrupt


@contextmanager
def _session(flags: dict[str, Any]) -> Iterator[tuple[SparkSession, Progress]]:
    # These are slow to import, and the queries do not need them.
    from pyspark.sql import SparkSession

    from glove_spark.spark.session import start_spark
    from glove_spark.spark.stage import SPARK_FAILURES, root_cause

    progress, interrupted = choose_display(flags["quiet"]), Event()
    with ExitStack() as ours:
        if not (spark := SparkSession.getActiveSession()):
            with progress.stage("Starting Spark"), ThreadPoolExecutor() as pool:
                pool.submit(import_module, "glove_spark.pipeline")  # While the JVM starts.
                spark = ours.enter_context(start_spark(flags["master"], flags["conf"]))
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, partial(_interrupt, spark, interrupted))
        try:
            yield spark, progress
        except SPARK_FAILURES as error:
            if interrupted.is_set():  # py4j can report an interruption as a lost connection.
                raise click.Abort from error
            raise click.ClickException(
                f"Spark failed: {root_cause(str(error))}\n"
                "--conf spark.log.level=INFO shows its log."
            ) from error


@_job_options(CountSettings, TrainSettings)
@click.command()
@click.argument("corpus", nargs=-1, required=True)
def run(corpus: tuple[str, ...], out: str, overwrite: bool, **flags: Any) -> None:
    """Turn text into vectors: count, then train.

    CORPUS is text files, folders or patterns, with a document on each line. The folder --out gets
    counts, model and vectors.txt.
    """
    settings = settings_from(CountSettings, flags), settings_from(TrainSettings, flags)
    with _session(flags) as (spark, progress):
        model = glove_spark.run(
            spark, corpus, out, *settings, overwrite=overwrite, progress=progress
        )
    progress.note(_summarize_counts(model.manifest["counts"]))
    progress.note(f"{_summarize_model(model.manifest)} Written to {out}")


@_job_options(CountSettings)
@click.command()
@click.argument("corpus", nargs=-1, required=True)
def count(corpus: tuple[str, ...], out: str, overwrite: bool, **flags: Any) -> None:
    """Count which words occur near which.

    CORPUS is text files, folders or patterns, with a document on each line.
    """
    settings = settings_from(CountSettings, flags)
    with _session(flags) as (spark, progress):
        counts = glove_spark.count(
            spark, corpus, out, settings, overwrite=overwrite, progress=progress
        )
    progress.note(f"{_summarize_counts(counts.manifest)} Written to {out}")


@_job_options(TrainSettings)
@click.command()
@click.argument("counts")
def train(counts: str, out: str, overwrite: bool, **flags: Any) -> None:
    """Fit vectors to counts.

    COUNTS is the --out folder of count or run.
    """
    settings = settings_from(TrainSettings, flags)
    with _session(flags) as (spark, progress):
        model = glove_spark.train(
            spark, counts, out, settings, overwrite=overwrite, progress=progress
        )
    progress.note(f"{_summarize_model(model.manifest)} Written to {out}")


def _summarize_counts(facts: dict[str, Any]) -> str:
    outside = 1 - facts["tokens_in_vocabulary"] / facts["tokens"]
    return (
        f"{facts['documents']:,} documents, {facts['tokens']:,} tokens ({outside:.1%} outside the "
        f"vocabulary), {facts['words']:,} words, {facts['pairs']:,} pairs."
    )


def _summarize_model(facts: dict[str, Any]) -> str:
    return (
        f"{facts['words']:,} vectors of {facts['dim']} dimensions, with cost {facts['cost']:.5f} "
        f"after {facts['epochs']} epochs."
    )
