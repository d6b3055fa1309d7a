"""Small facts about a session that only its private attributes hold."""

from pathlib import Path
from typing import Any

from glove_spark.errors import GloveError


def require_classic(spark: object) -> None:
    if not hasattr(spark, "_jsparkSession"):
        raise GloveError(
            "glove-spark needs broadcasts and RDDs, which Spark Connect lacks. Use a classic "
            "SparkSession, or run the files in jobs/ with spark-submit."
        )


def driver_scratch(spark: Any) -> str:
    """Return a local folder that the JVM removes when it ends, even if Python is killed."""
    return str(spark.sparkContext._temp_dir)


def stop_before_exit(spark: Any) -> None:
    """Stop a session without waiting, for up to a second, on its accumulators' daemon thread."""
    context = spark.sparkContext
    server, context._accumulatorServer = context._accumulatorServer, None
    spark.stop()
    if isinstance(server.server_address, str):  # A Unix socket.
        Path(server.server_address).unlink(missing_ok=True)


def with_defaults(target: Any, method: str, *arguments: Any) -> Any:
    """Call a Scala method with its defaults, whose number differs among releases."""
    members = dir(target)
    while (default := f"{method}$default${len(arguments) + 1}") in members:
        arguments += (getattr(target, default)(),)
    return getattr(target, method)(*arguments)
