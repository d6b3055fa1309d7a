"""Delta Lake: giving a session its JARs, and asking it about a table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from glove_spark.errors import GloveError

_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_CATALOG = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
_JAR_SETTINGS = ("spark.jars", "spark.jars.packages", "spark.driver.extraClassPath")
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
    """Return the Maven coordinates that go with the installed ``delta-spark`` and PySpark."""
    from delta import configure_spark_with_delta_pip

    builder = configure_spark_with_delta_pip(SparkSession.Builder())
    return str(builder._options["spark.jars.packages"])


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
        from delta import DeltaTable

        try:
            return cls(spark, DeltaTable.forName(spark, name).detail().collect()[0]["location"])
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
        snapshot = _call(self._log, "update")
        return snapshot.metadata().id(), snapshot.version()

    def read(self, version: int) -> DataFrame:
        try:
            return self.spark.read.format("delta").option("versionAsOf", version).load(self.uri)
        except AnalysisException as error:
            cause = str(error).partition("\n")[0]
            raise GloveError(f"Cannot read version {version} of {self.uri}: {cause}") from error

    def read_files(self, version: int, files: list[Any]) -> DataFrame:
        """Read the rows of some ``AddFile``s, as they are in a version."""
        log, jvm = self._log, cast(Any, self.spark._jvm)
        snapshot = _call(log, "getSnapshotAt", version)
        rows = _call(log, "createDataFrame", snapshot, jvm.PythonUtils.toSeq(files))
        return DataFrame(rows, self.spark)

    def changes(self, after: int, until: int, *, of_rows: bool) -> Iterator[Change]:
        """Yield versions as far as the log has them. `of_rows` leaves out mere rearrangements."""
        versions = _call(self._log, "getChanges", after + 1)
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


def _call(target: Any, method: str, *arguments: Any) -> Any:
    """Call a Scala method with its defaults, whose number differs among Delta's releases."""
    members = dir(target)
    while (default := f"{method}$default${len(arguments) + 1}") in members:
        arguments += (getattr(target, default)(),)
    return getattr(target, method)(*arguments)
