"""Starting Spark: by itself on a laptop, or on the user's terms under spark-submit."""

import os
import re
import resource
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from glove_spark.errors import GloveError
from glove_spark.machine import FREED_BYTES, machine_memory
from glove_spark.spark.class_archive import archive_options
from glove_spark.spark.delta import delta_settings, has_delta_jars
from glove_spark.spark.resources import is_local
from glove_spark.spark.stage import SPARK_FAILURES, root_cause

_LEAST_OPEN_FILES = 512

# Save the JVM's compilers for the loops that move data: on start-up code they only take a core from
# the job. These are five to ten times the stock thresholds.
_COMPILER_OPTIONS = (
    "-XX:Tier3InvocationThreshold=1000 -XX:Tier3MinInvocationThreshold=500 "
    "-XX:Tier3CompileThreshold=6000 -XX:Tier4InvocationThreshold=50000 "
    "-XX:Tier4MinInvocationThreshold=6000 -XX:Tier4CompileThreshold=150000 "
    "-XX:Tier4BackEdgeThreshold=400000"
)
# Buffers die young, so a small nursery is reused instead of fresh memory being touched.
_LOCAL_OPTIONS = f"-XX:+UseParallelGC -XX:NewRatio=7 {_COMPILER_OPTIONS}"

_TUNING = {
    "spark.app.name": "glove-spark",
    "spark.driver.defaultJavaOptions": _COMPILER_OPTIONS,
    "spark.executor.defaultJavaOptions": _COMPILER_OPTIONS,
    # Let workers reuse freed arrays: the system has to zero each fresh page.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(FREED_BYTES),
    # What moves is dense floats and packed integers, which hardly compress.
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
    # Write a task's shuffle output once, and not to a file for each receiver and then again.
    "spark.shuffle.sort.bypassMergeThreshold": "0",
    # A training task should wait for the executor that has its tiles on disk. But not for long:
    # Spark also makes it wait for one that died during the round.
    "spark.locality.wait.process": "30s",
    # With these two off, counting and training share Python workers and their loaded kernels.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.execution.pyspark.udf.simplifiedTraceback.enabled": "false",
    # Small batches let the JVM and Python work at the same time.
    "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
    # Share files among tasks by their bytes, and not by their number. List them in a few tasks.
    "spark.sql.files.openCostInBytes": "256k",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "32",
    # Broadcasts fill what Spark may cache, and G1 cannot move them to make room for a result.
    # At the stock 0.6, and with blocks that just spill into a fifth megabyte, a 2 GB heap runs out.
    "spark.memory.fraction": "0.3",
    "spark.broadcast.blockSize": "4095k",
}

_LOCAL = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.defaultJavaOptions": _LOCAL_OPTIONS,
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.sql.adaptive.enabled": "false",
    # Local files are cheap to list.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": str(2**31 - 1),
    "spark.sql.shuffle.partitions": str(os.cpu_count()),
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def start_spark(
    master: str | None = None, conf: Mapping[str, str] | None = None, *, delta: bool = False
) -> SparkSession:
    """Return a session tuned for these jobs, or the one that is already running.

    With no `master`, Spark runs in this machine's cores and listens on loopback only. What is in
    `conf`, or was given to spark-submit, always wins over the tuning. With `delta`, Spark
    loads Delta Lake, and fetches its JARs from Maven unless `conf` names them.
    """
    if running := SparkSession.getActiveSession():
        return running
    chosen = {**(conf or {}), **({"spark.master": master} if master else {})}
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started the JVM.
        SparkContext._ensure_initialized()
        chosen = {**dict(SparkConf().getAll()), **chosen}
        supplied = has_delta_jars(SparkContext._jvm)
        return _create(delta_settings(chosen, fetch=False) if supplied else chosen)

    _require_java()
    _require_open_files()
    chosen = delta_settings(chosen, fetch=True) if delta else chosen
    if is_local(chosen.setdefault("spark.master", "local[*]")):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        # Workers must run the interpreter that has this package, whichever is first on PATH.
        os.environ["PYSPARK_PYTHON"] = sys.executable
        chosen.setdefault("spark.driver.memory", f"{_heap_megabytes()}m")
        options = f"{_LOCAL_OPTIONS} {archive_options(chosen)}"
        chosen.setdefault("spark.driver.defaultJavaOptions", options)
    if "spark.log.level" in chosen:
        return _create(chosen)
    with _log_set_aside():
        return _create(chosen)


def _create(chosen: Mapping[str, str]) -> SparkSession:
    local = is_local(chosen.get("spark.master"))
    return SparkSession.builder.config(
        map={**_TUNING, **(_LOCAL if local else {}), **chosen}
    ).getOrCreate()


def _heap_megabytes() -> int:
    """Size the JVM, which only passes data along: the arithmetic happens in Python workers."""
    memory = machine_memory() >> 20
    return max(1024, min(1024 + 512 * (os.cpu_count() or 1), memory // 4))


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        where = f"JAVA_HOME is {home}, which has no bin/java" if home else "none is on PATH"
        raise GloveError(
            f"Spark needs Java 17 or later, but {where}. Install it (for example with "
            "`apt install default-jre-headless` or `brew install openjdk@25`), and put it on "
            "PATH or point JAVA_HOME at it."
        )


def _require_open_files() -> None:
    """The JVM raises its own limit to the hard one, and keeps Spark's 280 JARs open."""
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit != resource.RLIM_INFINITY and limit < _LEAST_OPEN_FILES:
        raise GloveError(
            f"Spark needs at least {_LEAST_OPEN_FILES} open files, but the limit is {limit}. Run "
            "it where `ulimit -Hn` is higher, such as 4096."
        )


@contextmanager
def _log_set_aside() -> Iterator[None]:
    """Give a JVM launched inside this a nameless file for its standard error.

    Some of its chatter comes before any logging settings are read. The file explains a failed
    start, and is otherwise never shown.
    """
    sys.stderr.flush()
    terminal = os.dup(2)
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        try:
            yield
        except SPARK_FAILURES as error:
            log.seek(0)
            text = f"{log.read()}\n{error}"
            if missing := re.search(
                r"(?:unresolved dependency|download failed): ([\w.#;-]+)", text
            ):
                raise GloveError(
                    f"Spark could not fetch {re.sub('[#;]', ':', missing[1])} from Maven. Check "
                    "the network, name a mirror with --conf spark.jars.repositories=URL, or give "
                    "the files with --conf spark.jars=A.jar,B.jar."
                ) from error
            cause = root_cause(text)
            raise GloveError(
                f"Spark did not start: {cause}\nCheck --master and --conf, and that "
                "`java -version` says 17 or later. --conf spark.log.level=INFO shows Spark's log."
            ) from error
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
