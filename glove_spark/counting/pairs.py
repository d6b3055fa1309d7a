"""The second pass: tokens to ids, ids to partial rows, and those to stored counts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from pyspark import Broadcast

from glove_spark.arrays import Ints
from glove_spark.corpus.parsing import Batches
from glove_spark.corpus.reading import Piece, Tally
from glove_spark.corpus.sources import Documents
from glove_spark.corpus.tokens import even_pieces, tokens_of
from glove_spark.counting.blocks import (
    PARTS_SCHEMA,
    addressed,
    choose_blocks,
    received,
    store_blocks,
)
from glove_spark.counting.merging import as_parts, merge_parts
from glove_spark.counting.stream import id_stream, keep_chances, look_up, segments
from glove_spark.counting.vocabulary import Census
from glove_spark.counting.windows import Packed, Window, make_window, sum_windows
from glove_spark.planning.growth import TOKENS_A_CHUNK, visits
from glove_spark.settings import CountSettings
from glove_spark.spark.reports import partition_number
from glove_spark.spark.resources import task_slots
from glove_spark.storage.counts import Counts, Rows, decode
from glove_spark.storage.tables import PairTable
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.threads import in_groups, map_ahead

# This many (token, context) visits make some 15 million cells in natural text.
_VISITS_A_BLOCK = 120_000_000
_CELLS_A_BLOCK = 15_000_000
_CELLS_AT_ONCE = 1 << 20
_TOKENS_A_SEGMENT = 1 << 19


def count_pairs(
    documents: Documents,
    census: Census,
    settings: CountSettings,
    table: PairTable,
    earlier: Counts | None = None,
) -> dict[str, Any]:
    """Write the pairs, added to any `earlier` ones, and return the manifest's facts about them."""
    window = make_window(settings, int(census.vocabulary.frequencies.max()))
    slots = task_slots(documents.spark)
    stored_visits = visits(census.tokens, settings) / (1 + window.triangular)
    old_cells = earlier.stored_pairs / (1 + window.triangular) if earlier else 0
    full_blocks = stored_visits / _VISITS_A_BLOCK + old_cells / _CELLS_A_BLOCK
    blocks = choose_blocks(full_blocks, slots)
    sharers = choose_blocks(census.tokens / TOKENS_A_CHUNK, slots)
    vocabulary = documents.spark.sparkContext.broadcast(census.vocabulary)
    job = _Job(vocabulary, len(census.vocabulary), settings, window, blocks, sharers)
    largest = max(tally.tokens for tally in census.tallies)
    try:
        if largest > 1.5 * max(census.tokens / slots, _TOKENS_A_SEGMENT):
            # One file or line would keep one core busy, so its ids are shared out first.
            shared = documents.map(job.share, PARTS_SCHEMA).repartition(sharers, "route")
            parts = shared.mapInArrow(job.sum_shared, PARTS_SCHEMA)
        else:
            parts = documents.map(job.sum_own, PARTS_SCHEMA)
        if earlier:
            reread = partial(job.reread, earlier.crc32)
            parts = parts.union(earlier.files(documents.spark).mapInArrow(reread, PARTS_SCHEMA))
        small = full_blocks < blocks / 10
        facts = store_blocks(parts, blocks, job.merge, window.triangular, table, small)
        documents.require_unchanged()
        return facts
    finally:
        vocabulary.destroy()


@dataclass(frozen=True)
class _Job:
    """What the tasks do."""

    vocabulary: Broadcast[Vocabulary]
    words: int
    settings: CountSettings
    window: Window
    blocks: int
    sharers: int

    def sum_own(self, pieces: Iterator[Piece], _: Tally, threads: int) -> Batches:
        return self._sum(self._segments(pieces, threads))

    def share(self, pieces: Iterator[Piece], _: Tally, threads: int) -> Batches:
        numbered = enumerate(self._segments(pieces, threads), partition_number())
        return addressed(((n % self.sharers, segment) for n, segment in numbered), self.sharers)

    def sum_shared(self, batches: Batches) -> Batches:
        return self._sum(received(batches))

    def reread(self, checksums: dict[str, int], batches: Batches) -> Batches:
        files = (file for batch in batches for file in zip(*batch.columns, strict=True))
        read = (
            decode(path.as_py(), content.as_buffer(), checksums, _CELLS_AT_ONCE)
            for path, content in files
        )
        for rows in chain.from_iterable(read):
            yield from addressed(as_parts(rows, self.window.unit, self.blocks), self.blocks)

    def merge(self, parts: Iterable[Packed]) -> Iterator[Rows]:
        return merge_parts(parts, self.words, self.window.unit)

    def _segments(self, pieces: Iterable[Piece], threads: int) -> Iterator[Ints]:
        stream = to_ids(pieces, self.vocabulary.value, self.settings, threads)
        return segments(stream, _TOKENS_A_SEGMENT, self.settings.window)

    def _sum(self, stream: Iterable[Ints]) -> Batches:
        for chunk in map(np.concatenate, in_groups(stream, len, TOKENS_A_CHUNK)):
            yield from addressed(
                sum_windows(chunk, self.window, self.words, self.blocks), self.blocks
            )


def to_ids(
    pieces: Iterable[Piece], vocabulary: Vocabulary, settings: CountSettings, threads: int
) -> Iterator[Ints]:
    """Turn documents into a `stream.id_stream`."""

    def look_up_all(group: list[Piece]) -> list[tuple[Ints, Ints, bool]]:
        found = look_up([tokens_of(piece, settings.tokenizer) for piece in group], vocabulary.words)
        return [(*own, piece.continues) for own, piece in zip(found, group, strict=True)]

    enough = min(100 * len(vocabulary), 48 << 20)  # To repay building the words' hash table.
    groups = in_groups(even_pieces(pieces), lambda piece: piece.documents.nbytes, enough)
    ids = (piece for group in map_ahead(look_up_all, groups, threads) for piece in group)
    return id_stream(ids, keep_chances(vocabulary.frequencies, settings.subsample), settings.seed)
