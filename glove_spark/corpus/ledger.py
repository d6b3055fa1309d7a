"""What some counts have already counted, so that nothing is added to them twice."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from glove_spark.corpus.files import File
from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.spark.delta import Table
from glove_spark.threads import map_ahead

_END_BYTES = 1 << 20
_READERS = 8


@dataclass
class Ledger:
    """Its methods return what is new of a corpus, and enter that as counted."""

    files: dict[str, list[Any]] = field(default_factory=dict)
    """The size, time and mark of the file last seen under each name."""
    marks: list[str] = field(default_factory=list)
    """Of every file and DataFrame. A file's is its size and a hash of a megabyte at each end."""
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The id and version of the Delta table at each place."""

    def new_files(self, files: list[File], progress: Progress) -> list[File]:
        """Leave out the files that were counted, under any name."""
        unsure = [f for f in files if self.files.get(f.location.uri, [])[:2] != list(f.status)]
        marks = dict(zip(unsure, map_ahead(self._mark, unsure, _READERS), strict=True))
        known = set(self.marks)
        new = [file for file in unsure if marks[file] not in known]
        for file in new:
            # Among files that stay, one that differs was edited. Alone, it is a name used again.
            if file.location.uri in self.files and (len(new) < len(files) or self._grew(file)):
                raise GloveError(
                    f"{file.location} was counted before, and has changed. Put only the new text "
                    "in a new file, or count everything again."
                )
        if new and len(new) < len(files):
            progress.note(f"Left out {len(files) - len(new):,} file(s) that were counted before")
        self.files |= {file.location.uri: [*file.status, marks[file]] for file in unsure}
        self.marks += (marks[file] for file in new)
        return new

    def _mark(self, file: File, size: int | None = None) -> str:
        """Mark a file as it is, or as it was when it had `size` bytes."""
        size = file.status.size if size is None else size
        ends = {0, max(0, size - _END_BYTES)}
        content = b"".join(file.location.read(at, min(size, _END_BYTES)) for at in sorted(ends))
        return f"{size} {hashlib.sha256(content).hexdigest()[:32]}"

    def _grew(self, file: File) -> bool:
        size, _, mark = self.files[file.location.uri]
        return bool(0 < size < file.status.size and self._mark(file, size) == mark)

    def is_new_frame(self, text: DataFrame) -> bool:
        """Tell by the number of rows and the sum of their hashes, which no order changes."""
        hashes = sql.xxhash64(*text.columns).cast("decimal(38)")
        mark = "rows {} {}".format(*text.select(sql.count("*"), sql.sum(hashes)).collect()[0])
        if is_new := mark not in self.marks:
            self.marks.append(mark)
        return is_new

    def new_rows(self, table: Table, table_id: str, version: int) -> DataFrame | None:
        """Return the rows that the table gained up to `version`, or None if it gained none."""
        seen = self.tables.get(table.uri) or next(
            (entry for entry in self.tables.values() if entry["id"] == table_id), None
        )
        if not seen:
            self.tables[table.uri] = {"id": table_id, "version": version}
            return table.read(version)

        def refusal(reason: str) -> GloveError:
            return GloveError(
                f"{table.uri} was counted at version {seen['version']}, but {reason}. Counts "
                "cannot be taken back, so count it again without --append."
            )

        if seen["id"] != table_id:
            raise refusal("another table has replaced it")
        if version <= seen["version"]:
            return None
        changes = list(table.changes(seen["version"], version, of_rows=True))
        if len(changes) != version - seen["version"]:
            raise refusal("its log no longer goes back that far")
        fresh: dict[str, Any] = {}
        for number, added, removed in changes:
            if not removed <= fresh.keys():
                raise refusal(f"version {number} changed or deleted older rows")
            fresh = {path: file for path, file in fresh.items() if path not in removed} | added
        seen["version"] = version
        return table.read_files(version, list(fresh.values())) if fresh else None
