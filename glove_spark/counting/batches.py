"""Counts in Delta, which grow by batches. Their first count is batch 0.

    data-*/pairs/                   the Delta table: each batch's rows, or their sums
    data-*/batch-*/vocabulary.parquet
                  /words/           every word's frequency so far, however rare
                  /ledger.json      what has been counted, and the word lists

Delta commits a batch's rows, and then the manifest, which names the table's version, commits the
batch. Rows that a killed job left beyond that version are rolled back by the next.
"""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from functools import partial
from typing import Any

import msgspec

from glove_spark.corpus.ledger import Ledger
from glove_spark.corpus.sources import Documents
from glove_spark.counting.frequencies import add_frequencies
from glove_spark.counting.pairs import count_pairs
from glove_spark.counting.vocabulary import Census, Earlier, Lists, count_words
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings
from glove_spark.spark.stage import spark_stage
from glove_spark.storage.checksums import crc32_of_all
from glove_spark.storage.counts import PAIRS, Counts
from glove_spark.storage.location import Location
from glove_spark.storage.stored import listed_files
from glove_spark.storage.tables import DeltaPairs

WORDS, LEDGER = "words", "ledger.json"

_SUMMED = ("corpus_files", "tokens", "documents", "long_tokens", "skipped")

# Training reads every stored cell once, so repeats cost a little. Compaction reads and writes all.
_MOST_REPEATED = 0.4
_MOST_BATCHES_APART = 64
_ALWAYS_COMPACTED = 500_000


class _LedgerFile(msgspec.Struct):
    ledger: Ledger
    lists: Lists


def read_ledger(counts: Counts) -> tuple[Ledger, Lists]:
    with counts.reading(f"{counts.manifest['batch']}/{LEDGER}") as path:
        stored = msgspec.json.decode(path.read_bytes(), type=_LedgerFile)
    return stored.ledger, stored.lists


def new_batch(data: Location) -> Location:
    return data / f"batch-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Batch:
    """Documents to add to `earlier` counts, or to none."""

    documents: Documents
    lists: Lists
    ledger: Ledger
    settings: CountSettings
    earlier: Counts | None

    def write(
        self, folder: Location, progress: Progress, approve: Callable[[Census], None]
    ) -> dict[str, Any]:
        """Write the batch, and return the facts of the counts that it makes."""
        spark, earlier = self.documents.spark, self.earlier
        compacts = earlier is not None and _needs_compaction(earlier)
        table = DeltaPairs(spark, folder.parent, replace=compacts)
        before = (
            Earlier(earlier.vocabulary(), earlier.manifest["tokens_missed"]) if earlier else None
        )
        old_words = earlier.batch / WORDS if earlier else None
        totals = partial(add_frequencies, old_words, folder / WORDS, self.documents.size)
        with spark_stage(spark, progress, "Counting words"):
            census = count_words(
                self.documents, self.settings, self.lists, progress, totals, before
            )
        approve(census)
        census.vocabulary.write(folder)
        with (folder / LEDGER).writing() as file:
            file.write_bytes(msgspec.json.encode(_LedgerFile(self.ledger, self.lists)))
        with spark_stage(spark, progress, "Compacting" if compacts else "Counting pairs"):
            old_rows = earlier if compacts else None
            cells = count_pairs(self.documents, census, self.settings, table, old_rows)
        facts = {**self.documents.facts(), **census.facts(), **census.drift, **cells}
        return self._recorded(facts, folder, table, merged=compacts or not earlier)

    def _recorded(
        self, facts: dict[str, Any], folder: Location, table: DeltaPairs, merged: bool
    ) -> dict[str, Any]:
        old: Mapping[str, Any] = self.earlier.manifest if self.earlier else {}
        history = old.get("history", [])
        entry = {
            "version": len(history),
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "added_tokens": facts["tokens"],
            **facts,
            **{name: facts[name] + old.get(name, 0) for name in _SUMMED},
            "stored_pairs": facts["pairs"] + (0 if merged else old["stored_pairs"]),
            "total": facts["total"] + (0 if merged else old["total"]),
            "pairs": facts["pairs"] if merged else None,
            "batch": folder.name,
            "delta_version": table.version,
        }
        entry["drift"] = (entry["tokens_missed"] + entry["tokens_shut_out"]) / entry["tokens"]
        files = {
            name: size for name, size in old.get("files", {}).items() if name.startswith(PAIRS)
        }
        files = table.follow(files, old.get("delta_version", -1), entry["delta_version"])
        files |= {f"{folder.name}/{name}": size for name, size in listed_files(folder).items()}
        settings = old.get("settings") or asdict(self.settings)
        crc32 = {name: crc for name, crc in old.get("crc32", {}).items() if name in files}
        written = sorted(files.keys() - old.get("files", {}))
        crc32 |= crc32_of_all(folder.parent, written, self.documents.spark)
        lists = {"history": [*history, entry], "files": files, "crc32": crc32}
        return {**entry, "settings": settings, **lists}


def _needs_compaction(counts: Counts) -> bool:
    history = counts.manifest["history"]
    merged = next(entry for entry in reversed(history) if entry["pairs"] is not None)
    return bool(
        counts.stored_pairs < _ALWAYS_COMPACTED
        or counts.stored_pairs > (1 + _MOST_REPEATED) * merged["stored_pairs"]
        or len(history) - merged["version"] > _MOST_BATCHES_APART
    )
