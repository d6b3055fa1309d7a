"""A corpus that has been found, and passes over it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

from glove_spark.corpus.files import File
from glove_spark.corpus.input_file import Chunk, Tally
from glove_spark.corpus.parsing import RecordBatches
from glove_spark.errors import GloveError
from glove_spark.kernels.hashes import checksum_of
from glove_spark.spark.task_results import (
    TaskResults,
    new_task_results,
    partition_number,
    send_result,
)

Read = Callable[[RecordBatches, Tally], Iterator[Chunk]]

Task = Callable[[Iterator[Chunk], Tally, int], RecordBatches]


class Source(NamedTuple):
    """Rows, and how a task turns them into documents."""

    frame: DataFrame
    read: Read
    threads: int = 1
    """More than one where there are too few tasks for the cores."""


@dataclass(frozen=True)
class Documents:
    """A corpus, ready to be read."""

    spark: SparkSession
    sources: list[Source]
    files: Sequence[File] = ()
    fingerprint: str | None = None
    """Changes if the corpus does. A DataFrame has none."""
    table: dict[str, Any] | None = None
    """The Delta table and version, if it is one."""
    table_files: int = 0
    unchanged: Sequence[File] = ()
    """Files of the corpus that the ledger knows by their names, sizes and times."""
    _passes: list[TaskResults] = field(default_factory=list)

    @property
    def size(self) -> float:
        """The bytes of its files, if they are known."""
        return sum(file.status.size for file in self.files) or math.inf

    @cached_property
    def uris(self) -> set[str]:
        return {file.location.uri for file in self.files}

    def facts(self) -> dict[str, Any]:
        return {"corpus_files": len(self.files) + self.table_files, "corpus": self.table}

    def map(self, task: Task, schema: str) -> DataFrame:
        """Make a pass: run ``task(chunks, tally, threads)`` on each partition of each source."""
        self._passes.append(results := new_task_results(self.spark))
        frames = (
            frame.mapInArrow(partial(_run, task, results, number, read, threads), schema)
            for number, (frame, read, threads) in enumerate(self.sources)
        )
        return reduce(DataFrame.union, frames)

    def tallies(self) -> list[Tally]:
        """Return what each task met in the latest pass."""
        return [tally for _, tally in sorted(self._passes[-1].value.items())]

    def require_unchanged(self) -> None:
        """Check that every pass read the same text."""
        if len({sum(tally.checksum for tally in one.value.values()) for one in self._passes}) > 1:
            raise changed_corpus()


def changed_corpus() -> GloveError:
    return GloveError(
        "The corpus changed between two passes over it. Count files once they are finished, and "
        "cache or save a DataFrame that is not deterministic."
    )


def _run(
    task: Task,
    results: TaskResults,
    source: int,
    read: Read,
    threads: int,
    record_batches: RecordBatches,
) -> RecordBatches:
    tally = Tally(task=(source, partition_number()))

    def chunks() -> Iterator[Chunk]:
        for chunk in read(record_batches, tally):
            tally.checksum += checksum_of(chunk.documents)
            yield chunk

    yield from task(chunks(), tally, threads)
    send_result(results, tally, source)
