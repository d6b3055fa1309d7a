"""What some counts have already counted, so that nothing is added to them twice."""

import hashlib

from msgspec import Struct, field
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from glove_spark.corpus.files import File

_END_BYTES = 1 << 20


class SeenFile(Struct, array_like=True):
    """The file that was last seen under some name."""

    size: int
    modified: float
    fingerprint: str


class SeenTable(Struct):
    """A Delta table as it was last counted. Release 0.2.0 kept only the first two."""

    id: str
    version: int
    rows: int | None = None
    files: bytes | None = None
    """`Table.file_hashes`, as little-endian int64."""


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


def _end_fingerprint(file: File) -> str:
    size = file.status.size
    starts = sorted({0, max(0, size - _END_BYTES)})
    content = b"".join(file.location.read(at, min(size, _END_BYTES)) for at in starts)
    return f"{size} {hashlib.sha256(content).hexdigest()[:32]}"
