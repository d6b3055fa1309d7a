"""Letting the JVM keep Spark's classes, already parsed, which takes a third off its start.

From Java 19 it writes the archive as it ends, unless there is one for this Java and this Spark. It
does without one that is damaged.
"""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

_SOURCES_OF_OPTIONS = (
    *("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"),
    *("PYSPARK_SUBMIT_ARGS", "SPARK_CONF_DIR", "SPARK_HOME", "SPARK_SUBMIT_OPTS"),
)
_LEAST_BYTES = 64 << 20
"""A smaller archive was cut short, or is that of a JVM in which Spark failed to start."""


def archive_options(conf: Mapping[str, str]) -> str:
    """Return the JVM's options for an archive in the user's cache folder, if it may have one."""
    # A JVM that has an agent, such as a profiler, refuses to start with these.
    if "spark.driver.extraJavaOptions" in conf or any(map(os.environ.get, _SOURCES_OF_OPTIONS)):
        return ""
    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        archive = cache / "glove-spark" / "classes.jsa"
        archive.parent.mkdir(0o700, parents=True, exist_ok=True)
        if archive.exists() and archive.stat().st_size < _LEAST_BYTES:
            archive.unlink()
    except (OSError, RuntimeError):  # The user has no home, or may not write there.
        return ""
    # The JVM would take a path that has the separator for several.
    if not os.access(archive.parent, os.W_OK) or os.pathsep in str(archive):
        return ""
    return shlex.join(
        [
            f"-XX:SharedArchiveFile={archive}",
            "-XX:+AutoCreateSharedArchive",
            "-XX:+VerifySharedSpaces",
            # What it says about the archive would otherwise be mixed into a command's output.
            "-Xlog:disable",
            "-XX:+DisplayVMOutputToStderr",
        ]
    )
