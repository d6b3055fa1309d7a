"""Where the rows of counts are written: plain Parquet files, or a Delta table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from glove_spark.location import Location
from glove_spark.spark.delta import Table, require_delta
from glove_spark.spark.stage import SPARK_FAILURES
from glove_spark.storage.checksums import base_name
from glove_spark.storage.pairs import PAIRS

_ROWS_A_FILE = 2048
"""Few enough for a task to read a file whole."""

_AGE_CHECK = "spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration"


class PairTable(ABC):
    """The folder ``pairs`` of some counts."""

    def __init__(self, data: Location) -> None:
        self.folder = data / PAIRS

    @abstractmethod
    def write(self, rows: DataFrame, small: bool) -> None:
        """Store rows of `counts.PAIRS_SCHEMA`. Each `small` partition becomes a single file."""

    def written_buckets(self) -> set[int]:
        """Return the partitions of `write` whose files the driver can see."""
        return {int(name.split("-")[1]) for name in self.folder.names() if name.startswith("part-")}

    @staticmethod
    def _writer(rows: DataFrame, small: bool) -> DataFrameWriter:
        return rows.write.option("maxRecordsPerFile", 0 if small else _ROWS_A_FILE)


class ParquetPairs(PairTable):
    def write(self, rows: DataFrame, small: bool) -> None:
        # The manifest is the commit, so tasks may put their files in place themselves. Otherwise
        # the driver moves them one by one, which on an object store means copying them.
        committer = "mapreduce.fileoutputcommitter.algorithm.version"
        version = rows.sparkSession.conf.get(f"spark.hadoop.{committer}", "2")
        self._writer(rows, small).option(committer, version).parquet(self.folder.uri)


class DeltaPairs(PairTable):
    """Each write is one version of the table. With `replace`, it is all of the rows."""

    def __init__(self, spark: SparkSession, data: Location, *, replace: bool = False) -> None:
        super().__init__(data)
        require_delta(spark)
        self._table, self._mode = (
            Table(spark, self.folder.uri),
            "overwrite" if replace else "append",
        )

    def write(self, rows: DataFrame, small: bool) -> None:
        self._writer(rows, small).format("delta").mode(self._mode).save(self.folder.uri)

    @property
    def version(self) -> int:
        return self._table.latest()[1]

    def files(self, version: int) -> dict[str, int]:
        """Ask Delta for a version's files, as a manifest lists them. A missing one has size -1."""
        with self._however_old():
            names = list(map(base_name, self._table.read(version).inputFiles()))
        sizes = self.folder.sizes()
        return {f"{PAIRS}/{name}": sizes.get(name, -1) for name in sorted(names)}

    def follow(self, files: dict[str, int], after: int, until: int) -> dict[str, int]:
        """Bring a list of files up to a later version, which is quicker than `files`."""
        for _, added, removed in self._table.changes(after, until, of_rows=False):
            files = {name: size for name, size in files.items() if base_name(name) not in removed}
            files |= {f"{PAIRS}/{name}": file.size() for name, file in added.items()}
        return files

    def has_new_rows(self, after: int) -> bool:
        changes = self._table.changes(after, self.version, of_rows=True)
        return any(added or removed for _, added, removed in changes)

    def roll_back(self, version: int) -> None:
        """Undo what a killed job added after `version`."""
        with self._however_old():
            self._delta_table().restoreToVersion(version)

    @contextmanager
    def _however_old(self) -> Iterator[None]:
        """Delta refuses versions past its retention period, even if their files are all there."""
        conf = self._table.spark.conf
        before = conf.get(_AGE_CHECK, "true")
        conf.set(_AGE_CHECK, "false")
        try:
            yield
        finally:
            conf.set(_AGE_CHECK, before or "true")

    def vacuum(self) -> None:
        """Delete the files that no version within the table's retention period has."""
        with suppress(*SPARK_FAILURES):  # The next compaction tries again.
            self._delta_table().vacuum()

    def _delta_table(self) -> Any:
        from delta import DeltaTable

        return DeltaTable.forPath(self._table.spark, self.folder.uri)
