"""Stored counts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, Any

from glove_spark.errors import GloveError
from glove_spark.kernels.rows import Rows
from glove_spark.location import LocalLocation, Location, PathLike
from glove_spark.progress import SILENT, Progress
from glove_spark.storage.pairs import PAIRS, PAIRS_SCHEMA, decode, read_pairs, recut
from glove_spark.storage.paths import locate
from glove_spark.storage.records import CountsManifest
from glove_spark.storage.stored import Stored, find_stored
from glove_spark.storage.tokenizers import TOKENS, read_tokenizer
from glove_spark.storage.vocabulary import VOCABULARY, Vocabulary
from glove_spark.tokenizer import Tokenizer

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.sql import DataFrame, SparkSession

_LARGEST_FETCHED = 128 << 20


class Counts(Stored[CountsManifest]):
    """Stored co-occurrence counts."""

    @classmethod
    def open(
        cls, path: PathLike, spark: SparkSession | None = None, version: int | None = None
    ) -> Counts:
        """Open counts, or those of a `run` folder.

        Only remote paths need `spark`, and only an earlier `version` needs it to have Delta.
        """
        stored = find_stored(locate(path, spark), "counts")
        if version is None:
            try:
                stored.require_whole()
            except GloveError as error:
                # Delta knows where the rows are if others have rearranged its files.
                in_table = str(error).startswith(str(stored.data / PAIRS))
                if not (spark and "history" in stored.manifest and in_table):
                    raise
            else:
                return cls(**vars(stored))
        if spark is None:
            raise GloveError("An earlier version needs Spark. Pass start_spark(delta=True).")
        from glove_spark.storage.history import at_version  # It loads PySpark.

        wanted = stored.manifest["version"] if version is None else version
        return cls(**vars(at_version(stored, wanted, spark)))

    @property
    def words(self) -> int:
        return self.manifest["words"]

    @property
    def contexts(self) -> int:
        """Columns of the matrix: the words, or the documents."""
        return self.manifest.get("contexts", self.words)

    def require_word_contexts(self) -> None:
        if "contexts" in self.manifest:
            raise GloveError(
                f"{self.root} counts words by document, which only svd takes. Count again without "
                "--context document."
            )

    def summary(self, pairs: int) -> dict[str, Any]:
        """Describe the counts for the manifest of a model, whose job has found their `pairs`."""
        facts = {key: value for key, value in self.describe().items() if key != "history"}
        return facts | {"pairs": pairs}

    @property
    def pairs(self) -> int | None:
        """Non-zero cells of the whole matrix. After an append, only `info` works that out."""
        return self.manifest["pairs"]

    @property
    def is_compact(self) -> bool:
        """Whether each cell is stored once."""
        return self.pairs is not None

    @property
    def stored_pairs(self) -> int:
        """Non-zero cells of the whole matrix, each as often as it is stored."""
        return self.manifest.get("stored_pairs", self.pairs or 0)

    @property
    def batch(self) -> Location:
        """The folder of this version's vocabulary. No other counts or version has its name."""
        return self.data / self.manifest["batch"] if "batch" in self.manifest else self.data

    @property
    def triangular(self) -> bool:
        """Whether the matrix is symmetric, and only cells with context id <= word id are stored."""
        return self.manifest["triangular"]

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self, self._in_batch(VOCABULARY))

    def tokenizer(self) -> Tokenizer | None:
        return read_tokenizer(self, self._in_batch(TOKENS))

    def _in_batch(self, name: str) -> str:
        return f"{self.manifest['batch']}/{name}" if "batch" in self.manifest else name

    def pair_files(self) -> list[Location]:
        return list(self._pair_sizes())

    def _pair_sizes(self) -> dict[Location, int]:
        files = self.manifest["files"]
        return {self.data / name: files[name] for name in files if name.startswith(PAIRS)}

    def rows(self, progress: Progress = SILENT) -> Iterator[Rows]:
        """Read the stored rows in this process, a few at a time."""
        read, checksums = 0, self.crc32
        for file in self.pair_files():
            for rows in read_pairs(file, checksums, 1 << 19):
                rows.require_within(self.words, self.contexts)
                read += rows.tally(self.triangular)[0]
                yield rows
            progress.advance(read, self.stored_pairs)
        self.require_pairs(read)

    def require_pairs(self, read: int) -> None:
        """Check the number of cells that were read, since earlier formats have no checksums."""
        if read != self.stored_pairs:
            raise GloveError(
                f"{self.data / PAIRS} should have {self.stored_pairs:,} pairs, but {read:,} were "
                "read. Restore it, or count again."
            )

    def distributed_rows(self, spark: SparkSession, tasks: int, cells: int) -> RDD[Rows]:
        """Read the stored rows on the executors, about `cells` at a time, in about `tasks`."""
        checksums, files = self.crc32, self.pair_files()
        if isinstance(self.data, LocalLocation):
            whole = [file.resolved() for file in files]
            paths = spark.sparkContext.parallelize(whole, min(tasks, len(files)))
            return paths.flatMap(lambda file: read_pairs(file, checksums, cells))
        contents = self.files(spark)
        contents = contents.coalesce(1) if tasks == 1 else contents
        return contents.rdd.flatMap(lambda file: decode(file.path, file.content, checksums, cells))

    def files(self, spark: SparkSession) -> DataFrame:
        """Return a row with the ``path`` and ``content`` of each file of pairs, for `decode`.

        The JVM fetches them from any file system, and Arrow decodes them four times as fast as
        Spark can hand over the same rows. But Spark reads a large file, such as Delta's
        ``OPTIMIZE`` makes, since it can share that among tasks and need not hold it whole.
        """
        small: list[str] = []
        large: list[str] = []
        for file, size in self._pair_sizes().items():
            (large if size > _LARGEST_FETCHED else small).append(file.pattern)
        frames = []
        if small:
            frames.append(spark.read.format("binaryFile").load(small).select("path", "content"))
        if large:
            reader = spark.read.option("parquet.page.verify-checksum.enabled", True)
            rows = reader.schema(PAIRS_SCHEMA).parquet(*large)
            frames.append(rows.mapInArrow(recut, "path string, content binary"))
        return reduce(lambda a, b: a.union(b), frames)
