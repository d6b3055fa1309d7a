"""Where the rows of counts are written: plain Parquet files, or a Delta table."""

import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from glove_spark.errors import GloveError
from glove_spark.kernels.rows import Rows
from glove_spark.location import LocalLocation, Location, plain_path
from glove_spark.spark.delta import Table, however_old, our_defaults, require_delta
from glove_spark.spark.stage import SPARK_FAILURES
from glove_spark.spark.task_results import partition_number
from glove_spark.storage.checksums import base_name
from glove_spark.storage.pairs import PAIRS, PAIRS_SCHEMA, to_arrow, write_pairs
from glove_spark.threads import in_groups

ToRows = Callable[[Iterator[pa.RecordBatch]], Iterable[Rows]]

_ROWS_A_FILE, _CELLS_A_FILE = 2048, 1 << 22
"""Few enough for a task to read a file whole."""


def unshared(folder: object) -> GloveError:
    return GloveError(
        f"The executors and the driver do not see the same {folder}. On a cluster, --out must be a "
        "place that all machines share, such as hdfs:// or s3a://."
    )


class PairTable(ABC):
    """The folder ``pairs`` of some counts."""

    def __init__(self, data: Location) -> None:
        self.folder = data / PAIRS

    @abstractmethod
    def write(self, frame: DataFrame, task: ToRows, small: bool) -> None:
        """Store the rows that `task` makes of each partition. A `small` one becomes one file."""

    def written_buckets(self) -> set[int]:
        """Return the partitions of `write` whose files the driver can see."""
        return {int(name.split("-")[1]) for name in self.folder.names() if name.startswith("part-")}

    @staticmethod
    def _writer(frame: DataFrame, task: ToRows, small: bool) -> DataFrameWriter:
        rows = frame.mapInArrow(lambda arrow: map(to_arrow, task(arrow)), PAIRS_SCHEMA)
        return rows.write.option("maxRecordsPerFile", 0 if small else _ROWS_A_FILE)


class ParquetPairs(PairTable):
    def write(self, frame: DataFrame, task: ToRows, small: bool) -> None:
        if isinstance(self.folder, LocalLocation):
            # Arrow writes several times as fast as Spark, and the rows need not cross to the JVM.
            (drafts := Path(plain_path(self.folder.uri), "_temporary")).mkdir(parents=True)
            write = partial(_write_files, task, drafts, uuid.uuid4())
            # Only the attempts that Spark accepts give a row. A failed one may have seen a part.
            for draft, name in frame.mapInArrow(write, "draft string, name string").collect():
                (drafts / draft).replace(drafts.parent / name)
            shutil.rmtree(drafts, ignore_errors=True)  # A killed task may still be writing there.
            (self.folder / "_SUCCESS").touch()
            return
        # The manifest is the commit, so tasks may put their files in place themselves. Otherwise
        # the driver moves them one by one, which on an object store means copying them.
        committer = "mapreduce.fileoutputcommitter.algorithm.version"
        version = frame.sparkSession.conf.get(f"spark.hadoop.{committer}", "2")
        self._writer(frame, task, small).option(committer, version).parquet(self.folder.uri)


def _write_files(
    task: ToRows, drafts: Path, job: uuid.UUID, record_batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Write drafts, and give the name that each should have."""
    if not drafts.exists():
        raise unshared(drafts.parent)
    groups = in_groups(task(record_batches), lambda rows: len(rows.counts), _CELLS_A_FILE)
    for number, rows in enumerate(groups):
        write_pairs(draft := drafts / uuid.uuid4().hex, rows)
        name = f"part-{partition_number():05}-{job}-c{number:03}.snappy.parquet"
        yield pa.record_batch({"draft": [draft.name], "name": [name]})


class DeltaPairs(PairTable):
    """Each write is one version of the table. With `replace`, it is all of the rows."""

    def __init__(self, spark: SparkSession, data: Location, *, replace: bool = False) -> None:
        super().__init__(data)
        require_delta(spark)
        self._table, self._mode = (
            Table(spark, self.folder.uri),
            "overwrite" if replace else "append",
        )

    def write(self, frame: DataFrame, task: ToRows, small: bool) -> None:
        with our_defaults(frame.sparkSession):
            self._writer(frame, task, small).format("delta").mode(self._mode).save(self.folder.uri)

    @property
    def version(self) -> int:
        return self._table.latest()[1]

    def files(self, version: int) -> dict[str, int]:
        """Ask Delta for a version's files, as a manifest lists them. A missing one has size -1."""
        with however_old(self._table.spark):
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
        with however_old(self._table.spark), our_defaults(self._table.spark):
            self._table.restore(version)

    def vacuum(self) -> None:
        """Delete the files that no version within the table's retention period has."""
        with suppress(*SPARK_FAILURES):  # The next compaction tries again.
            self._table.vacuum()
