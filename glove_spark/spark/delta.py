"""Delta Lake: giving a session its JARs, and asking it about a table."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple, cast

import pyspark
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from glove_spark.errors import GloveError
from glove_spark.spark.handles import with_defaults
from glove_spark.spark.overrides import overriding, setting_names

_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
_JAR_SETTINGS = ("spark.jars", "spark.jars.packages", "spark.driver.extraClassPath")
_PACKAGES = {
    "3.5": "2.12:3.3.3",
    "4.0": "4.0_2.13:4.4.1",
    "4.1": "4.1_2.13:4.4.1",
    "4.2": "4.2_2.13:4.4.1",
    "4.3": "4.3_2.13:4.5.0",
}
"""By Spark's version. We cannot depend on delta-spark, which makes pip replace an older Spark."""
_SETTING = "spark.databricks.delta."
_CHANGES_A_WRITE = re.compile(rf"{_SETTING}(write\.txn|properties\.defaults\.(?!.*Retention))")
_UNUSED_JARS = (
    "io.unitycatalog:unitycatalog-client",
    "io.unitycatalog:unitycatalog-hadoop",
    "io.delta:delta-kernel-defaults",
    "io.delta:delta-kernel-unitycatalog",
    "io.delta:delta-kernel-api",
)
"""Delta depends on these only for Unity Catalog. They bring 70 MB, and some mirrors lack them."""


def delta_settings(chosen: Mapping[str, str], *, fetch: bool) -> dict[str, str]:
    """Add Delta to the user's settings. With `fetch`, name its JARs too, unless they have."""
    found = {"spark.sql.catalog.spark_catalog": _CATALOG, **chosen}
    if _EXTENSION not in found.get("spark.sql.extensions", ""):
        _extend(found, "spark.sql.extensions", _EXTENSION)
    if fetch and not any("delta" in chosen.get(name, "") for name in _JAR_SETTINGS):
        _extend(found, "spark.jars.packages", delta_package())
        if "unitycatalog" not in found["spark.jars.packages"]:
            _extend(found, "spark.jars.excludes", ",".join(_UNUSED_JARS))
    return found


def _extend(settings: dict[str, str], name: str, item: str) -> None:
    settings[name] = ",".join(filter(None, [settings.get(name), item]))


def delta_package() -> str:
    """Return the Maven coordinates of the Delta that goes with the installed PySpark."""
    if find_spec("delta"):  # Whoever installed delta-spark has chosen a version.
        from delta import configure_spark_with_delta_pip

        builder = configure_spark_with_delta_pip(SparkSession.Builder())
        return str(builder._options["spark.jars.packages"])
    if (spark := ".".join(pyspark.__version__.split(".")[:2])) not in _PACKAGES:
        raise GloveError(
            f"This release knows no Delta Lake for Spark {spark}. Run `pip install delta-spark`, "
            "or name one with --conf spark.jars.packages=io.delta:..."
        )
    return f"io.delta:delta-spark_{_PACKAGES[spark]}"


def our_defaults(spark: SparkSession) -> AbstractContextManager[None]:
    """Write plain Parquet files in one commit, whatever the session would make of a table."""
    theirs = [name for name in setting_names(spark) if _CHANGES_A_WRITE.match(name)]
    off = (f"{_SETTING}{name}.enabled" for name in ("optimizeWrite", "autoCompact"))
    return overriding(spark, dict.fromkeys(theirs) | dict.fromkeys(off, "false"))


def however_old(spark: SparkSession) -> AbstractContextManager[None]:
    """Delta refuses versions past its retention period, even if their files are all there."""
    check = f"{_SETTING}vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration"
    return overriding(spark, {check: "false"})


def has_delta_jars(jvm: Any) -> bool:
    return bool(jvm.org.apache.spark.util.Utils.classIsLoadable(_EXTENSION))


def require_delta(spark: SparkSession) -> None:
    if not has_delta_jars(spark._jvm) or not spark.conf.get("spark.sql.extensions", None):
        raise GloveError(
            "This needs Delta Lake, which Spark was started without. Add --delta to the command, "
            "or use start_spark(delta=True). With spark-submit, give it the --packages that "
            "docs/delta.md lists."
        )


class Change(NamedTuple):
    """What one version of a table did to its files."""

    version: int
    added: dict[str, Any]
    """Delta's ``AddFile`` for each path."""
    removed: set[str]


@dataclass(frozen=True)
class Table:
    """A Delta table. Its Python API cannot list a version's files, so this asks ``DeltaLog``."""

    spark: SparkSession
    uri: str

    @classmethod
    def named(cls, spark: SparkSession, name: str) -> "Table":
        try:
            detail = _api(spark).forName(spark._jsparkSession, name).detail()
            return cls(spark, DataFrame(detail, spark).collect()[0]["location"])
        except AnalysisException as error:
            raise GloveError(
                f"{name} is neither the folder of a Delta table nor the name of one in Spark's "
                "catalog. Check it."
            ) from error

    @property
    def _log(self) -> Any:
        jvm: Any = self.spark._jvm
        return jvm.org.apache.spark.sql.delta.DeltaLog.forTable(self.spark._jsparkSession, self.uri)

    def latest(self) -> tuple[str, int]:
        """Return the table's id, which a new table in its place does not share, and its version."""
        snapshot = with_defaults(self._log, "update")
        return snapshot.metadata().id(), snapshot.version()

    def read(self, version: int) -> DataFrame:
        try:
            return self.spark.read.format("delta").option("versionAsOf", version).load(self.uri)
        except AnalysisException as error:
            cause = str(error).partition("\n")[0]
            raise GloveError(f"Cannot read version {version} of {self.uri}: {cause}") from error

    def restore(self, version: int) -> None:
        _api(self.spark).forPath(self.spark._jsparkSession, self.uri).restoreToVersion(version)

    def vacuum(self) -> None:
        _api(self.spark).forPath(self.spark._jsparkSession, self.uri).vacuum()

    def earliest(self) -> int:
        """Return the first version that the log can still give."""
        return int(self._log.history().getEarliestRecreatableCommit())

    def file_hashes(self, version: int) -> dict[int, str]:
        """Return a version's files, each by a hash of its path and of which rows are deleted."""
        files = DataFrame(self._files(version).toDF(), self.spark)
        return dict(files.selectExpr("xxhash64(path, to_json(deletionVector))", "path").collect())

    def files_named(self, version: int, paths: list[str]) -> dict[str, Any]:
        """Return the ``AddFile`` of each of some paths."""
        files = self._files(version)
        named = files.filter(DataFrame(files.toDF(), self.spark)["path"].isin(paths)._jc)
        return {file.path(): file for file in named.collectAsList()}

    def _files(self, version: int) -> Any:
        return with_defaults(self._log, "getSnapshotAt", version).allFiles()

    def tracks_rows(self, version: int) -> bool:
        """Say whether each row has ``_metadata.row_commit_version``."""
        settings = with_defaults(self._log, "getSnapshotAt", version).metadata().configuration()
        found = settings.get("delta.enableRowTracking")
        return bool(found.isDefined() and found.get().lower() == "true")

    def read_files(self, version: int, files: list[Any]) -> DataFrame:
        """Read the rows of some ``AddFile``s, as they are in a version."""
        log, jvm = self._log, cast(Any, self.spark._jvm)
        snapshot = with_defaults(log, "getSnapshotAt", version)
        rows = with_defaults(log, "createDataFrame", snapshot, jvm.PythonUtils.toSeq(files))
        return DataFrame(rows, self.spark)

    def changes(self, after: int, until: int, *, of_rows: bool) -> Iterator[Change]:
        """Yield versions as far as the log has them. `of_rows` leaves out mere rearrangements."""
        versions = with_defaults(self._log, "getChanges", after + 1)
        while versions.hasNext() and (entry := versions.next())._1() <= until:
            change, actions = Change(entry._1(), {}, set()), entry._2().iterator()
            while actions.hasNext():
                kind = (action := actions.next()).getClass().getSimpleName()
                if kind in ("AddFile", "RemoveFile") and (action.dataChange() or not of_rows):
                    if kind == "AddFile":
                        change.added[action.path()] = action
                    else:
                        change.removed.add(action.path())
            yield change


def _api(spark: Any) -> Any:
    return spark._jvm.io.delta.tables.DeltaTable
