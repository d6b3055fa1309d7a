"""Counts in Delta, which grow by batches. The first count is batch 0. See docs/formats.md."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from functools import partial
from typing import Any

import msgspec

from glove_spark.corpus.documents import Documents
from glove_spark.corpus.ledger import Ledger
from glove_spark.counting.frequencies import add_frequencies
from glove_spark.counting.passes import Approve, count_both
from glove_spark.counting.vocabulary import Growth, WordLists
from glove_spark.location import Location
from glove_spark.progress import Progress
from glove_spark.settings import CountSettings
from glove_spark.storage.checksums import crc32_of_all
from glove_spark.storage.counts import Counts
from glove_spark.storage.pairs import PAIRS
from glove_spark.storage.stored import listed_files
from glove_spark.storage.tables import DeltaPairs
from glove_spark.tokenizer import Tokenizer

WORDS, LEDGER = "words", "ledger.json"

_SUMMED = ("corpus_files", "tokens", "documents", "long_tokens", "skipped")

# Training reads every stored cell once, so repeats cost a little. Compaction reads and writes all.
_MOST_REPEATED = 0.4
_MOST_BATCHES_APART = 64
_ALWAYS_COMPACTED = 500_000


class _LedgerFile(msgspec.Struct):
    ledger: Ledger
    lists: WordLists


def read_ledger(counts: Counts) -> tuple[Ledger, WordLists]:
    with counts.reading(f"{counts.manifest['batch']}/{LEDGER}") as path:
        stored = msgspec.json.decode(path.read_bytes(), type=_LedgerFile)
    return stored.ledger, stored.lists


def new_batch(data: Location) -> Location:
    return data / f"batch-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Batch:
    """Documents to add to `earlier` counts, or to none."""

    documents: Documents
    lists: WordLists
    tokenizer: Tokenizer
    ledger: Ledger
    settings: CountSettings
    earlier: Counts | None

    def write(self, folder: Location, progress: Progress, approve: Approve) -> dict[str, Any]:
        """Write the batch, and return the facts of the counts that it makes."""
        spark, earlier = self.documents.spark, self.earlier
        compacts = earlier is not None and _needs_compaction(earlier)
        table = DeltaPairs(spark, folder.parent, replace=compacts)
        words = earlier.batch / WORDS if earlier else None
        growth = Growth(
            partial(add_frequencies, words, folder / WORDS, self.documents.size),
            earlier.vocabulary() if earlier else None,
            earlier.manifest["tokens_missed"] if earlier else 0,
        )
        with (folder / LEDGER).writing() as file:
            file.write_bytes(msgspec.json.encode(_LedgerFile(self.ledger, self.lists)))
        inputs, compacted = (
            (self.documents, self.settings, self.lists, self.tokenizer),
            earlier if compacts else None,
        )
        facts = count_both(*inputs, folder, table, progress, approve, growth, compacted)
        return self._recorded(facts, folder, table, compact=compacts or not earlier)

    def _recorded(
        self, facts: dict[str, Any], folder: Location, table: DeltaPairs, compact: bool
    ) -> dict[str, Any]:
        old: Mapping[str, Any] = self.earlier.manifest if self.earlier else {}
        history = old.get("history", [])
        entry = {
            "version": len(history),
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "added_tokens": facts["tokens"],
            **facts,
            **{name: facts[name] + old.get(name, 0) for name in _SUMMED},
            "stored_pairs": facts["pairs"] + (0 if compact else old["stored_pairs"]),
            "total": facts["total"] + (0 if compact else old["total"]),
            "pairs": facts["pairs"] if compact else None,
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
    compact = next(entry for entry in reversed(history) if entry["pairs"] is not None)
    return bool(
        counts.stored_pairs < _ALWAYS_COMPACTED
        or counts.stored_pairs > (1 + _MOST_REPEATED) * compact["stored_pairs"]
        or len(history) - compact["version"] > _MOST_BATCHES_APART
    )
