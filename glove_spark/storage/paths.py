"""Turning the paths that users give into locations."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from glove_spark.errors import GloveError
from glove_spark.location import SCHEME, LocalLocation, Location, PathLike, is_remote
from glove_spark.spark.hadoop import hadoop_conf, on_hadoop

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def locate(path: PathLike, spark: SparkSession | None = None) -> Location:
    """Resolve a path as Spark would: with no scheme, it is on the session's default file system."""
    name = os.fspath(path)
    if not name:
        raise GloveError("A path is empty. Give the name of a file or folder.")
    scheme = SCHEME.match(name)
    if spark is not None:
        conf = hadoop_conf(spark)
        if not (name if scheme else conf.get("fs.defaultFS")).startswith("file:"):
            return on_hadoop(name, spark, conf)
    if is_remote(name):
        raise GloveError(f"{name} is not local. Copy it here, or pass a SparkSession from Python.")
    # Path.expanduser would raise on a name such as ~draft.txt.
    return LocalLocation(Path(os.path.expanduser(re.sub("^file:/+", "/", name))))  # noqa: PTH111
