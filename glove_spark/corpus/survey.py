"""The pass that fingerprints each file of a corpus, and seeks passages of earlier text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from pyspark import Broadcast

from glove_spark.arrays import Ints
from glove_spark.corpus.documents import Documents
from glove_spark.corpus.input_file import Chunk
from glove_spark.corpus.tokens import even_chunks
from glove_spark.kernels.hashes import hash_passages
from glove_spark.kernels.splitting import split
from glove_spark.tokenizer import Tokenizer

_SAMPLES_A_BATCH = 1 << 16
_FEWEST_SAMPLES, _MOST_SAMPLES = 16, 256


def _no_hashes() -> Ints:
    return np.empty(0, np.uint64)


@dataclass
class Survey:
    """What one file or table holds, or a part of one."""

    tokens: int = 0
    documents_hash: int = 0
    sample: Ints = field(default_factory=_no_hashes)
    """The smallest hashes of its passages. Equal text gives equal samples, in any order."""
    repeated: Ints = field(default_factory=_no_hashes)
    """The sought passages that it has."""
    extended: Ints = field(default_factory=_no_hashes)
    """The sought short documents that one of its own starts with."""

    @property
    def fingerprint(self) -> str:
        return f"{self.tokens}-{self.documents_hash % 2**64:016x}"

    def add(self, other: "Survey", samples: int) -> None:
        self.tokens += other.tokens
        self.documents_hash += other.documents_hash
        self.sample = np.union1d(self.sample, other.sample)[:samples]
        self.repeated = np.union1d(self.repeated, other.repeated)
        self.extended = np.union1d(self.extended, other.extended)


def source_key(name: str) -> str:
    """Spell a file's name the same, whether it is a path or the URI that Spark gives."""
    return re.sub("/+", "/", name).removeprefix("file:")


def survey_corpus(documents: Documents, tokenizer: Tokenizer, sought: Ints) -> dict[str, Survey]:
    """Survey each source, by its `source_key`. `sought` is sorted hashes of passages."""
    samples = _SAMPLES_A_BATCH // max(1, len(documents.files))
    samples = min(max(samples, _FEWEST_SAMPLES), _MOST_SAMPLES)
    sent = documents.spark.sparkContext.broadcast(sought)
    try:
        results = documents.gather(partial(_task, tokenizer, samples, sent))
    finally:
        sent.destroy()
    surveys: dict[str, Survey] = defaultdict(Survey)
    for parts in results:
        for source, part in parts.items():
            surveys[source_key(source)].add(part, samples)
    return surveys


def _task(
    tokenizer: Tokenizer, samples: int, sought: Broadcast[Ints], chunks: Iterator[Chunk]
) -> dict[str, Survey]:
    # A table of the sought hashes' low bits rules out nearly every passage in one step.
    mask = np.uint64((16 << len(sought.value).bit_length()) - 1)
    may_be_sought = np.zeros(int(mask) + 1, bool)
    may_be_sought[sought.value & mask] = True

    surveys: dict[str, Survey] = defaultdict(Survey)
    for source, own in groupby(chunks, lambda chunk: chunk.source):
        survey, before = surveys[source], 0
        tokens = ((split(one.documents, tokenizer), one.continues) for one in even_chunks(own))
        for hashes, is_passage, documents_hash in hash_passages(tokens):
            is_small: Any = len(survey.sample) < samples or hashes < survey.sample[-1]
            at = np.flatnonzero(may_be_sought[(hashes & mask).view(np.int64)])
            at = at[
                sought.value.take(sought.value.searchsorted(hashes[at]), mode="clip") == hashes[at]
            ]
            found = hashes[at[is_passage[at]]], hashes[at[~is_passage[at]]]
            part = Survey(
                len(hashes), documents_hash - before, hashes[is_passage & is_small], *found
            )
            survey.add(part, samples)
            before = documents_hash
    return surveys
