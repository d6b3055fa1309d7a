"""Adding documents to stored counts."""

from dataclasses import fields, replace
from datetime import datetime, timedelta, timezone
from typing import cast

from pyspark.sql import SparkSession

from glove_spark.corpus.novelty import admit
from glove_spark.corpus.sources import Corpus, read_corpus
from glove_spark.counting.batches import LEDGER, WORDS, Batch, new_batch, read_ledger
from glove_spark.counting.tokenizers import listed_phrases
from glove_spark.counting.vocabulary import WordLists
from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.progress import Progress
from glove_spark.settings import FILE_SETTINGS, CountSettings, flag
from glove_spark.storage.counts import Counts
from glove_spark.storage.draft import discard
from glove_spark.storage.lock import locked
from glove_spark.storage.manifest import (
    FORMAT_VERSION,
    as_manifest,
    commit_manifest,
    current_manifest,
    repair_manifest,
)
from glove_spark.storage.records import CountsManifest
from glove_spark.storage.tables import DeltaPairs
from glove_spark.tokenizer import Tokenizer

_RETENTION = timedelta(days=7)


def inherited_settings(counts: Counts) -> CountSettings:
    """Return an append's default settings. Its word lists are stored with the counts."""
    own = set(FILE_SETTINGS) - {
        "document",
        "text_column",
        "arrays",
    }  # Those would change counts unnoticed.
    stored = {name: value for name, value in counts.manifest["settings"].items() if name not in own}
    return replace(CountSettings(**stored), vocab=None, stop_words=None, phrase_list=None)


def append_batch(
    spark: SparkSession,
    corpus: Corpus,
    root: Location,
    settings: CountSettings | None,
    progress: Progress,
    allow_overlap: bool,
) -> Counts:
    """Add what is new in `corpus` as one batch. Appends to the same counts wait their turn."""
    with locked(root):
        repair_manifest(root)
        earlier = Counts.open(root.uri, spark)
        if "history" not in earlier.manifest:
            raise GloveError(
                f"{root} cannot be appended to, since only counts in Delta keep the frequencies of "
                "rare words. Count once more with --table-format delta."
            )
        (ledger, lists), tokenizer = read_ledger(earlier), earlier.tokenizer()
        assert tokenizer  # Only imported counts have none.
        settings = _checked(
            spark, settings or inherited_settings(earlier), earlier, lists, tokenizer
        )
        table = DeltaPairs(spark, earlier.data)
        if table.has_new_rows(earlier.manifest["delta_version"]):
            table.roll_back(earlier.manifest["delta_version"])
        _tidy(earlier)
        version = table.version
        documents = read_corpus(spark, corpus, settings, progress, ledger)
        documents = admit(
            documents,
            ledger,
            settings,
            tokenizer,
            progress,
            appending=True,
            allow_overlap=allow_overlap,
        )
        if not documents.sources:
            progress.note("Nothing is new: all of this has been counted before")
            return earlier
        words = [name for name in earlier.manifest["files"] if f"/{WORDS}/" in name]
        earlier.require_checksums(words, spark)
        folder = new_batch(earlier.data)
        try:
            batch = Batch(documents, lists, tokenizer, ledger, settings, earlier)
            facts = batch.write(folder, progress, lambda _: None)
            manifest = as_manifest({**earlier.manifest, **facts, "format_version": FORMAT_VERSION})
            overtaken = _current_batch(root) != earlier.manifest["batch"]
            if overtaken or facts["delta_version"] > version + 1:
                raise GloveError(f"Another job wrote {root} meanwhile. Append again.")
            commit_manifest(root, manifest)
        except BaseException:
            if _current_batch(root) != folder.name:
                discard(earlier.data, folder.name)
            raise
        counts = Counts(root, cast(CountsManifest, manifest))
        _tidy(counts)
        if counts.is_compact and _has_expired_files(counts):
            table.vacuum()
        return counts


def _current_batch(root: Location) -> object:
    return dict(current_manifest(root) or {}).get("batch")


def _checked(
    spark: SparkSession,
    given: CountSettings,
    counts: Counts,
    lists: WordLists,
    tokenizer: Tokenizer,
) -> CountSettings:
    stored = inherited_settings(counts)
    if stored.dedupe or given.dedupe:
        raise GloveError(
            "--dedupe has to see all of the text at once, and an append sees only the new. Count "
            "everything again, or count without --dedupe from the start."
        )
    given_lists = dict(
        zip(
            ("vocab", "stop_words"),
            zip(WordLists.read(spark, given), lists, strict=True),
            strict=True,
        )
    )
    for setting in fields(CountSettings):
        new, old = (getattr(settings, setting.name) for settings in (given, stored))
        if setting.name in given_lists:
            words, stored_words = given_lists[setting.name]
            differs, old = bool(words) and set(words) != set(stored_words), "with other words"
        elif setting.name == "phrase_list":
            differs = not set(listed_phrases(spark, given, tokenizer)) <= set(tokenizer.phrases)
            old = "with other phrases"
        else:
            differs = new != old and setting.name not in (*FILE_SETTINGS, "table_format")
        if differs:
            raise GloveError(
                f"{counts.root} was counted with {flag(setting)} {old}, so it cannot take text "
                f"counted with {new}. Leave the flag out, or count everything again."
            )
    return given


def _tidy(counts: Counts) -> None:
    """Delete the batches of killed jobs, and all that earlier versions need not keep."""
    batches = [entry["batch"] for entry in counts.manifest["history"]]
    for name in set(counts.data.names()) - set(batches):
        if name.startswith("batch-"):
            discard(counts.data, name)
    for name in batches[-2:-1]:
        for part in (WORDS, LEDGER):
            discard(counts.data, f"{name}/{part}")


def _has_expired_files(counts: Counts) -> bool:
    """Say whether a compaction was long enough ago for Delta to delete what it replaced."""
    times = (
        entry["time"] for entry in counts.manifest["history"][1:] if entry["pairs"] is not None
    )
    return any(datetime.now(timezone.utc) - datetime.fromisoformat(t) > _RETENTION for t in times)
