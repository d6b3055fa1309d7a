"""Telling which rows a Delta table has gained since it was last counted.

Three things can tell that exactly. They are tried in the order of how long they last:

1. The list of its files then, if it still has them all.
2. Row tracking, if the table has that, whatever has rewritten its files.
3. Its log, from that version or from a later one that has all of those files.
"""

from typing import Any

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from glove_spark.corpus.ledger import Ledger, SeenTable
from glove_spark.errors import GloveError
from glove_spark.spark.delta import Table


def new_rows(ledger: Ledger, table: Table, table_id: str, version: int) -> DataFrame | None:
    """Return the rows that a table gained up to `version`, if any, and enter it in the ledger."""
    known = (entry for entry in ledger.tables.values() if entry.id == table_id)
    seen = ledger.tables.get(table.uri) or next(known, None)
    if seen and seen.id != table_id:
        raise _refusal(table, seen, "another table has replaced it")
    if seen and version <= seen.version:
        return None
    whole, files = table.read(version), table.file_hashes(version)
    found = _since(table, seen, version, files) if seen else whole
    seen = seen or ledger.tables.setdefault(table.uri, SeenTable(table_id, version))
    seen.version, seen.files = version, np.array(sorted(files), "<i8").tobytes()
    seen.rows = whole.count() if table.tracks_rows(version) else None
    return found


def _since(table: Table, seen: SeenTable, version: int, files: dict[int, str]) -> DataFrame | None:
    fresh = _other_files(table, seen, version, files)
    if fresh is None and seen.rows is not None and table.tracks_rows(version):
        rows, is_old = table.read(version), sql.col("_metadata.row_commit_version") <= seen.version
        if rows.where(is_old).count() != seen.rows:
            raise _refusal(table, seen, "older rows have since been changed or deleted")
        return None if (new := rows.where(~is_old)).isEmpty() else new
    if fresh is None:
        fresh = _follow_log(table, seen, version)
    return table.read_files(version, list(fresh.values())) if fresh else None


def _other_files(
    table: Table, seen: SeenTable, version: int, files: dict[int, str]
) -> dict[str, Any] | None:
    """Return a version's files that were not counted, if it has all those that were."""
    if seen.files is None or not (old := set(np.frombuffer(seen.files, "<i8"))) <= files.keys():
        return None
    return table.files_named(version, [path for own, path in files.items() if own not in old])


def _follow_log(table: Table, seen: SeenTable, version: int) -> dict[str, Any]:
    fresh: dict[str, Any] | None = {}
    changes = list(table.changes(seen.version, version, of_rows=True))
    if len(changes) != version - seen.version:
        start = table.earliest()
        fresh = _other_files(table, seen, start, table.file_hashes(start))
        changes = [change for change in changes if change.version > start]
    if fresh is None:
        reason = "its log no longer goes back that far, and the files of then have been rewritten"
        raise _refusal(table, seen, reason)
    for number, added, removed in changes:
        if not removed <= fresh.keys():
            raise _refusal(table, seen, f"version {number} changed or deleted older rows")
        fresh = {path: file for path, file in fresh.items() if path not in removed} | added
    return fresh


def _refusal(table: Table, seen: SeenTable, reason: str) -> GloveError:
    return GloveError(
        f"{table.uri} was counted at version {seen.version}, but {reason}. Counts cannot be taken "
        "back, so count it again without --append."
    )
