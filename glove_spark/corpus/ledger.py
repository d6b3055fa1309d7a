"""What some counts have already counted, so that nothing is added to them twice."""

import hashlib
from typing import Any

from msgspec import Struct, field
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from glove_spark.corpus.files import File
from glove_spark.errors import GloveError
from glove_spark.spark.delta import Table

_END_BYTES = 1 << 20


class SeenFile(Struct, array_like=True):
    """The file that was last seen under some name."""

    size: int
    modified: float
    fingerprint: str


class SeenTable(Struct):
    id: str
    version: int


class Sample(Struct):
    """Enough of some counted text to notice when much of it comes again."""

    source: str
    """The URI of its file or Delta table, or else a name for a DataFrame."""
    tokens: int
    passages: bytes
    """The smallest hashes of its passages, as little-endian uint64."""
    table_id: str | None = None


class Ledger(Struct):
    """Knows text by its *fingerprint*, which covers every token of every document."""

    files: dict[str, SeenFile] = {}
    """By URI."""
    tables: dict[str, SeenTable] = {}
    """By URI."""
    samples: dict[str, Sample] = {}
    """By fingerprint."""
    end_fingerprints: set[str] = field(default_factory=set, name="marks")
    """The fingerprints of format 2, which has no samples. A file's covers only its two ends."""

    def sort_files(self, files: list[File]) -> tuple[list[File], list[File]]:
        """Return the files that may be new, and those that are known without being parsed."""
        sizes = {one.partition(" ")[0] for one in self.end_fingerprints}
        found: tuple[list[File], list[File]] = [], []
        for file in files:
            seen = self.files.get(file.location.uri)
            is_known = seen is not None and (seen.size, seen.modified) == file.status
            may_be_old = not is_known and str(file.status.size) in sizes
            if may_be_old and (one := _end_fingerprint(file)) in self.end_fingerprints:
                self.files[file.location.uri], is_known = SeenFile(*file.status, one), True
            found[is_known].append(file)
        return found

    def has_frame(self, frame: DataFrame) -> bool:
        """Say whether format 2 counted these rows. It kept their number and a sum of hashes."""
        if not any(one.startswith("rows ") for one in self.end_fingerprints):
            return False
        hashes = sql.xxhash64(frame.columns[0]).cast("decimal(38)")
        return (
            "rows {} {}".format(*frame.select(sql.count("*"), sql.sum(hashes)).collect()[0])
            in self.end_fingerprints
        )

    def new_rows(self, table: Table, table_id: str, version: int) -> DataFrame | None:
        """Return the rows that the table gained up to `version`, or None if it gained none."""
        seen = self.tables.get(table.uri) or next(
            (entry for entry in self.tables.values() if entry.id == table_id), None
        )
        if not seen:
            self.tables[table.uri] = SeenTable(table_id, version)
            return table.read(version)

        def refusal(reason: str) -> GloveError:
            return GloveError(
                f"{table.uri} was counted at version {seen.version}, but {reason}. Counts "
                "cannot be taken back, so count it again without --append."
            )

        if seen.id != table_id:
            raise refusal("another table has replaced it")
        if version <= seen.version:
            return None
        changes = list(table.changes(seen.version, version, of_rows=True))
        if len(changes) != version - seen.version:
            raise refusal("its log no longer goes back that far")
        fresh: dict[str, Any] = {}
        for number, added, removed in changes:
            if not removed <= fresh.keys():
                raise refusal(f"version {number} changed or deleted older rows")
            fresh = {path: file for path, file in fresh.items() if path not in removed} | added
        seen.version = version
        return table.read_files(version, list(fresh.values())) if fresh else None


def _end_fingerprint(file: File) -> str:
    size = file.status.size
    starts = sorted({0, max(0, size - _END_BYTES)})
    content = b"".join(file.location.read(at, min(size, _END_BYTES)) for at in starts)
    return f"{size} {hashlib.sha256(content).hexdigest()[:32]}"
