"""Deciding what an append counts: new text once, known text never, and a mixture not at all."""

from dataclasses import replace

import numpy as np

from glove_spark.arrays import Ints
from glove_spark.corpus.documents import Documents
from glove_spark.corpus.ledger import Ledger, Sample, SeenFile
from glove_spark.corpus.omissions import review_tallies
from glove_spark.corpus.sources import FRAME, from_files
from glove_spark.corpus.survey import Survey, source_key, survey_corpus
from glove_spark.errors import GloveError
from glove_spark.file_types import COMPRESSIONS
from glove_spark.location import plain_path
from glove_spark.progress import Progress
from glove_spark.settings import CorpusSettings
from glove_spark.spark.stage import spark_stage
from glove_spark.storage.paths import locate
from glove_spark.tokenizer import Tokenizer

# The share of an earlier source that new text must repeat to be refused. Real text repeats a
# little by chance, so this depends on how likely it is that the new text replaces that source.
_IF_GIVEN_TOO, _IF_ELSEWHERE, _IF_GONE = 0.9, 0.5, 0.1
_BY_CHANCE = 1e-3
"""Repeats for each new token. This is the stricter limit where the new text is short."""
_BOILERPLATE = 3
"""A passage that this many earlier sources have says nothing about any of them."""
_FEW_TOKENS = 100

_REMEDY = (
    "Give only the new text, under a name of its own, or count everything again. To count it as "
    "it is, add --allow-overlap."
)


def admit(
    documents: Documents,
    ledger: Ledger,
    settings: CorpusSettings,
    tokenizer: Tokenizer,
    progress: Progress,
    *,
    appending: bool,
    allow_overlap: bool = False,
) -> Documents:
    """Return the part of a corpus that is new, and enter it in the ledger.

    A count that is not `appending` takes every file, as it would in Parquet.
    """
    if not documents.sources:
        return documents
    passages = [np.frombuffer(sample.passages, "<u8") for sample in ledger.samples.values()]
    hashes, times = np.unique(np.concatenate([np.empty(0, "<u8"), *passages]), return_counts=True)
    sought = hashes[times < _BOILERPLATE]
    with spark_stage(documents.spark, progress, "Fingerprinting"):
        found = survey_corpus(documents, tokenizer, sought)
    table_id = documents.table["id"] if documents.table else None
    names = [file.location.uri for file in documents.files]
    names = names or [documents.table["table"] if documents.table else FRAME]
    surveys = {name: found.pop(source_key(name), Survey()) for name in names}
    if found:
        raise GloveError(f"Spark read {min(found)}, which was not listed under that name.")

    # Delta's log has said exactly which rows of a known table are new, even if they repeat others.
    is_exact = table_id and any(one.table_id == table_id for one in ledger.samples.values())
    new = dict(surveys)
    if appending and not is_exact:
        first = {survey.fingerprint: name for name, survey in reversed(surveys.items())}
        new = {
            name: survey
            for name, survey in surveys.items()
            if survey.tokens
            and survey.fingerprint not in ledger.samples
            and first[survey.fingerprint] == name
        }
        given = {survey.fingerprint for survey in surveys.values()}
        given |= {ledger.files[file.location.uri].fingerprint for file in documents.unchanged}
        _check_names(documents, ledger, new, given, allow_overlap)
        if not allow_overlap:
            _refuse_overlap(documents, ledger, new, given, sought)

    for name, survey in new.items():
        sample = Sample(name, survey.tokens, survey.sample.astype("<u8").tobytes(), table_id)
        ledger.samples[survey.fingerprint] = sample
    for file in documents.files:
        if (survey := surveys[file.location.uri]).tokens:
            ledger.files[file.location.uri] = SeenFile(*file.status, survey.fingerprint)
    if not new:
        review_tallies(documents.all_tallies(), settings, progress)
        return replace(documents, sources=[]) if ledger.files or ledger.samples else documents
    # Files without tokens stay in, so that what is wrong with them is reported.
    files = [
        f for f in documents.files if f.location.uri in new or not surveys[f.location.uri].tokens
    ]
    if left_out := len(documents.unchanged) + len(documents.files) - len(files):
        progress.note(f"Left out {left_out:,} file(s) whose text is counted already")
    is_whole = len(files) == len(documents.files)
    return (
        documents if is_whole else from_files(documents.spark, files, settings, documents.unchanged)
    )


def _check_names(
    documents: Documents, ledger: Ledger, new: dict[str, Survey], given: set[str], allow: bool
) -> None:
    """Refuse a file that takes the place of a counted one, unless that one has only moved."""
    folders = {name.rpartition("/")[0]: name for name in new}
    endings = [f".{suffix}" for suffix in COMPRESSIONS]
    for name, seen in list(ledger.files.items()):
        copy = next((name + end for end in endings if name + end in new), None)
        if copy and seen.fingerprint in ledger.end_fingerprints and not allow:
            raise _unsampled(name, copy)
        if seen.fingerprint in given:
            continue
        if name in new and not allow:
            raise GloveError(f"{plain_path(name)} was counted before, and has changed. {_REMEDY}")
        if seen.fingerprint not in ledger.end_fingerprints:
            continue
        rival = folders.get(name.rpartition("/")[0])
        if rival and _is_gone(name, documents):
            if not allow:
                raise _unsampled(name, rival)
            del ledger.files[name]


def _is_gone(name: str, documents: Documents) -> bool:
    """Take a counted file whose text is not in the corpus. One that is listed has lost it."""
    is_listed = name in documents.uris
    return is_listed or not locate(name, documents.spark).exists()


def _unsampled(earlier: str, new: str) -> GloveError:
    return GloveError(
        f"{plain_path(earlier)} is gone or was copied, and release 0.2.0 kept too little of it to "
        f"tell whether {plain_path(new)} repeats its text. If not, add --allow-overlap."
    )


def _refuse_overlap(
    documents: Documents, ledger: Ledger, new: dict[str, Survey], given: set[str], sought: Ints
) -> None:
    repeated = {hash_ for survey in new.values() for hash_ in survey.repeated.tolist()}
    extended = repeated | {hash_ for survey in new.values() for hash_ in survey.extended.tolist()}
    tokens = sum(survey.tokens for survey in new.values())
    places = {seen.fingerprint: name for name, seen in ledger.files.items()}
    telling = set(sought.tolist() if extended else ())
    for fingerprint, sample in ledger.samples.items() if extended else ():
        own = telling.intersection(np.frombuffer(sample.passages, "<u8").tolist())
        if_gone = min(_IF_GONE * len(own), tokens * _BY_CHANCE)
        if not own or len(own & extended) < if_gone:
            continue
        place = places.get(fingerprint)
        is_file = sample.source != FRAME and not sample.table_id
        is_kept = fingerprint in given or not is_file or (place and not _is_gone(place, documents))
        if is_kept and not (is_file and sample.source in new):  # Or it was edited beside a backup.
            if sample.tokens < min(_FEW_TOKENS, tokens / _FEW_TOKENS):
                continue  # Any large batch has a few short documents again.
            shared, limit = (
                own & repeated,
                len(own) * (_IF_GIVEN_TOO if fingerprint in given else _IF_ELSEWHERE),
            )
        else:
            shared, limit = own & extended, if_gone
        if len(shared) >= limit:
            worst = max(new, key=lambda n: len(shared & {*new[n].repeated, *new[n].extended}))
            earlier = (
                "an earlier DataFrame" if sample.source == FRAME else plain_path(sample.source)
            )
            raise GloveError(
                f"{plain_path(worst)} has text that was counted before: this append would repeat "
                f"about {len(shared) / len(own):.0%} of {earlier}. {_REMEDY}"
            )
