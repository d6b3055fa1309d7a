"""Running Spark jobs as one named stage: its progress, and its failures in plain words."""

import errno
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as sql

from glove_spark.errors import GloveError
from glove_spark.location import plain_path
from glove_spark.progress import Progress
from glove_spark.spark.overrides import overriding, setting_names
from glove_spark.spark.resources import task_slots
from glove_spark.spark.versions import record_batch_limit

SPARK_FAILURES = (PySparkException, Py4JError)

_POLL_SECONDS = 0.5

# An executor's error reaches the driver only as text, inside a Java trace.
_OUR_ERROR = f"{GloveError.__module__}.{GloveError.__name__}: "
_RAISED_IN_TASK = re.compile(re.escape(_OUR_ERROR) + "(.+)")
_UNREADABLE = re.compile(r"while reading file (\S+)\.\s.*Caused by: [\w.]+: ([^\n]+)", re.DOTALL)
_DISK_FULL = (
    "A disk is full. Free some space for --out and for Spark's scratch files, or move those with "
    "--conf spark.local.dir=FOLDER."
)
_REMEDIES = {
    "ModuleNotFoundError": "Spark's workers run a Python that lacks glove-spark or a library that "
    "it needs. Point PYSPARK_PYTHON at one that has them, on every executor.",
    "PYTHON_VERSION_MISMATCH": "Spark's workers run another version of Python than the driver. "
    "Point PYSPARK_PYTHON at the same version.",
    "worker exited unexpectedly": "A Python worker was killed, most likely for lack of memory. Use "
    "a smaller --dim or --max-vocab or, on a cluster, more --partitions.",
    "CAST_INVALID_INPUT": "A value does not have the type that --where compares it with. Check "
    "the condition, or use try_cast in it.",
    "No space left on device": _DISK_FULL,
    "Too many open files": "Spark reached the limit on open files. Raise it with `ulimit -n`.",
    "OutOfMemoryError": "Spark's JVM ran out of memory. Raise spark.driver.memory in local mode, "
    "or spark.executor.memory on a cluster, with --conf.",
    "MemoryError": "A Python worker ran out of memory. Use more --partitions, or a smaller "
    "--dim or --max-vocab.",
}


def refuse(message: str) -> Column:
    """Make an expression that stops its query, which `explained_failures` reports as `message`."""
    return sql.raise_error(f"{_OUR_ERROR}{message}\n")


def root_cause(text: str) -> str:
    """Pick the line of a Java or Python trace that says what went wrong."""
    lines = [line.strip() for line in text.splitlines() if line.strip()] or ["no reason was given"]
    named = [line for line in lines if re.search(r"(Error|Exception): ", line)]
    return (named[-1] if named else lines[0]).removeprefix("Caused by: ")[:400]


@contextmanager
def explained_failures() -> Iterator[None]:
    """Turn the failures that a user can fix into `GloveError`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise GloveError(_DISK_FULL) from error
        raise
    except SPARK_FAILURES as error:
        text = str(error)
        if raised := _RAISED_IN_TASK.search(text):
            raise GloveError(raised[1]) from error
        for sign, remedy in _REMEDIES.items():
            if sign in text:
                raise GloveError(remedy) from error
        if unreadable := _UNREADABLE.search(text):
            file = plain_path(unquote(unreadable[1]))
            raise GloveError(
                f"Cannot read {file}: {unreadable[2]}. Restore or replace it."
            ) from error
        raise


def tuned(spark: SparkSession) -> AbstractContextManager[None]:
    """Give the queries inside this the settings that they need, but for those that the user set."""
    # Spark would split files for the executors of the moment, so a cluster would never grow.
    splits = {"spark.sql.files.minPartitionNum": str(task_slots(spark))}
    times = {"spark.sql.legacy.parquet.nanosAsLong": "true"}  # Or pandas' files are refused.
    wanted, theirs = record_batch_limit(spark) | splits | times, setting_names(spark)
    return overriding(spark, {name: wanted[name] for name in wanted if name not in theirs})


@contextmanager
def spark_stage(spark: SparkSession, progress: Progress, name: str) -> Iterator[None]:
    """Report the tasks of the jobs that run inside this."""
    tracker = spark.sparkContext.statusTracker()
    jobs: set[int] = set()
    finished = threading.Event()

    def poll() -> None:
        jobs.update(tracker.getActiveJobsIds())
        ids = {stage for job in map(tracker.getJobInfo, jobs) if job for stage in job.stageIds}
        stages = [stage for stage in map(tracker.getStageInfo, ids) if stage]
        if total := sum(stage.numTasks for stage in stages):
            progress.advance(sum(stage.numCompletedTasks for stage in stages), total)

    def watch() -> None:
        while not finished.wait(_POLL_SECONDS):
            poll()

    watcher = threading.Thread(target=watch, daemon=True)
    with progress.stage(name), tuned(spark):
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
