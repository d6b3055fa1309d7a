"""Spark for the length of a command: its flags, Ctrl-C, and its failures."""

from __future__ import annotations

import logging
import os
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

import click

from glove_spark.cli.display import choose_display
from glove_spark.location import is_remote
from glove_spark.progress import Progress

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def _parse_conf(_: click.Context, __: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise click.BadParameter(f"{item!r} is not KEY=VALUE.")
    return dict(item.split("=", 1) for item in items)


def job_options(out: str) -> list[click.Option]:
    """Make the flags that every job takes."""
    return [
        click.Option(["--out"], required=True, metavar=out, help="Where the result goes."),
        click.Option(["--overwrite"], is_flag=True, help="Replace an earlier result in --out."),
        *spark_options(),
    ]


def spark_options() -> list[click.Option]:
    """Make the flags of a command that may start Spark."""
    return [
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
        click.Option(
            ["--delta"],
            is_flag=True,
            help="Load Delta Lake. [default: where it is seen to be needed]",
        ),
        click.Option(["--quiet"], is_flag=True, help="Show no progress."),
    ]


def _interrupt(spark: SparkSession, interrupted: Event, *_: object) -> None:
    """Handle Ctrl-C. PySpark's own handler reuses the connection that it interrupts, and fails."""
    interrupted.set()
    logging.disable(logging.ERROR)  # py4j would log the interruption with a trace.

    def cancel() -> None:
        with suppress(Exception):  # The JVM may have had the signal too.
            spark.sparkContext.cancelAllJobs()

    # A thread has its own connection. A pool would need a lock that the interrupted code may hold.
    (thread := Thread(target=cancel)).start()
    thread.join()
    raise KeyboardInterrupt


def _load() -> None:
    import_module("glove_spark.pipeline")
    import_module("glove_spark.counting.warm_up").warm_up()


@contextmanager
def session(
    flags: dict[str, Any], *, counting: bool = False
) -> Iterator[tuple[SparkSession, Progress]]:
    """Give Spark, started unless it is running, and a display. `counting` needs its workers."""
    # These are slow to import, and the queries do not need them.
    from pyspark.sql import SparkSession

    from glove_spark.spark.handles import stop_before_exit
    from glove_spark.spark.session import start_spark
    from glove_spark.spark.stage import SPARK_FAILURES, root_cause

    progress, interrupted = choose_display(flags["quiet"]), Event()
    with ExitStack() as ours:
        if not (spark := SparkSession.getActiveSession()):
            with progress.stage("Starting Spark"), ThreadPoolExecutor() as pool:
                pool.submit(_load)  # While the JVM starts.
                spark = start_spark(flags["master"], flags["conf"], delta=flags["delta"])
                ours.callback(stop_before_exit, spark)
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, partial(_interrupt, spark, interrupted))
            if counting:
                from glove_spark.counting.warm_up import warm_up_workers

                ours.enter_context(ThreadPoolExecutor()).submit(warm_up_workers, spark)
        try:
            yield spark, progress
        except SPARK_FAILURES as error:
            if interrupted.is_set():  # py4j can report an interruption as a lost connection.
                raise click.Abort from error
            raise click.ClickException(
                f"Spark failed: {root_cause(str(error))}\n"
                "--conf spark.log.level=INFO shows its log."
            ) from error


def session_if_remote(
    flags: dict[str, Any], *paths: str | None
) -> AbstractContextManager[tuple[SparkSession | None, Progress]]:
    """Start Spark only where its Hadoop client may be needed to reach a path."""
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if (
        submitted
        or flags["conf"]
        or flags["delta"]
        or any(path and is_remote(path) for path in paths)
    ):
        return session(flags)
    return nullcontext((None, choose_display(flags["quiet"])))
