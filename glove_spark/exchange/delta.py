"""Publishing vectors as a Delta table. One commit makes them visible."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from glove_spark.errors import GloveError
from glove_spark.location import Location, is_delta_table
from glove_spark.spark.delta import Table, require_delta
from glove_spark.spark.stage import explained_failures

_STAGING = "_glove-spark-"
"""Delta ignores folders whose names start with an underscore."""


@contextmanager
def publishing(spark: SparkSession | None, target: Location, overwrite: bool) -> Iterator[Path]:
    """Give a local Parquet file to write, whose rows then replace those of the table."""
    if spark is None:
        raise GloveError("--format delta needs Spark. Pass spark=start_spark(delta=True).")
    require_delta(spark)
    _check(spark, target, overwrite)
    staging = target / (_STAGING + secrets.token_hex(8))
    with target.removed_on_failure(), explained_failures():
        try:
            with (staging / "vectors.parquet").writing() as file:
                yield file
            rows = spark.read.parquet((staging / "vectors.parquet").pattern)
            rows.write.format("delta").mode("overwrite" if overwrite else "error").save(target.uri)
            for name in target.names():  # Those of killed jobs too.
                if name.startswith(_STAGING):
                    _clear(target / name)
        finally:
            _clear(staging)


def _clear(staging: Location) -> None:
    for name in staging.names():
        (staging / name).remove()
    staging.remove()


def _check(spark: SparkSession, target: Location, overwrite: bool) -> None:
    if not is_delta_table(target) or Table(spark, target.uri).latest()[1] < 0:
        names = [target.name] if target.is_file() else target.names()
        if names and not any(name.startswith(_STAGING) for name in names):  # Or a job was killed.
            raise GloveError(f"{target} exists, and is not a Delta table. Choose another --out.")
    elif not overwrite:
        raise GloveError(f"{target} already exists. Choose another --out, or add --overwrite.")
    elif spark.read.format("delta").load(target.uri).columns != ["word", "vector"]:
        raise GloveError(f"{target} is a table of something else. Choose another --out.")
