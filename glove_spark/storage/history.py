"""Earlier versions of counts that have been appended to."""

from typing import Any

from pyspark.sql import SparkSession

from glove_spark.errors import GloveError
from glove_spark.storage.records import CountsManifest
from glove_spark.storage.stored import Stored
from glove_spark.storage.tables import DeltaPairs


def at_version(latest: Stored[CountsManifest], version: int, spark: SparkSession) -> Stored[Any]:
    """Ask Delta for the files of a version, and check that they are still there."""
    history = latest.manifest.get("history", [])
    if not 0 <= version < len(history):
        held = (
            f"versions 0 to {len(history) - 1}" if history else "no versions: they are not in Delta"
        )
        raise GloveError(f"The counts in {latest.root} have {held}. Check --counts-version.")
    entry, table = history[version], DeltaPairs(spark, latest.data)
    delta_version = entry["delta_version"]
    if version == len(history) - 1 and not table.has_new_rows(delta_version):
        delta_version = table.version  # Someone may have run OPTIMIZE and VACUUM.
    manifest: Any = {**latest.manifest, **entry, "history": history[: version + 1]}
    manifest["files"] = table.files(delta_version)
    found = Stored(latest.root, manifest)
    if damage := found.damage():
        raise GloveError(
            f"Delta no longer has version {version} of the counts: {damage}. Use a later version, "
            "or restore the file."
        )
    return found
