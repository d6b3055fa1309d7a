"""Describing what a folder holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from glove_spark.storage.location import PathLike, locate
from glove_spark.storage.manifest import open_stored, stored_kind

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def info(path: PathLike, spark: SparkSession | None = None) -> dict[str, Any]:
    """Return the sizes and settings of counts, a model or a `run` folder.

    A `run` folder serves as either, so it gives its model's facts and the sizes of its counts.
    """
    root = locate(path, spark)
    if kind := stored_kind(root):
        return open_stored(root, kind).describe()
    if stored_kind(root / "model"):
        model = open_stored(root, "model").describe()
        return model | {key: model["counts"][key] for key in ("tokens", "pairs", "total")}
    return open_stored(root, "counts").describe()
