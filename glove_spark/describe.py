"""Describing what a folder holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from glove_spark.location import PathLike
from glove_spark.storage.counts import Counts
from glove_spark.storage.manifest import stored_kind
from glove_spark.storage.paths import locate
from glove_spark.storage.stored import open_stored

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MOST_SUMMED_HERE = 250_000_000
"""Appended counts up to this size are read to find their pairs. That takes a few seconds."""


def info(path: PathLike, spark: SparkSession | None = None) -> dict[str, Any]:
    """Return the sizes and settings of counts, a model or a `run` folder.

    A `run` folder serves as either, so it gives its model's facts and the sizes of its counts.
    """
    root = locate(path, spark)
    if stored_kind(root) == "model":
        return open_stored(root, "model").describe()
    if stored_kind(root / "model"):
        model = open_stored(root, "model").describe()
        counts_facts = info((root / "counts").uri, spark) if stored_kind(root / "counts") else {}
        shown = ("tokens", "pairs", "total", "drift", "history")
        return model | {key: counts_facts[key] for key in shown if key in counts_facts}
    counts = Counts.open(path, spark)
    if counts.is_compact or counts.stored_pairs > _MOST_SUMMED_HERE:
        return counts.describe()
    from glove_spark.storage.summing import distinct_pairs

    return counts.describe() | {"pairs": distinct_pairs(counts)}
