"""Tokens to ids, for the second pass."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glove_spark.arrays import Ints
from glove_spark.corpus.input_file import Chunk
from glove_spark.corpus.tokens import token_lists
from glove_spark.kernels.stream import id_stream, keep_chances, look_up
from glove_spark.kernels.word_table import WordTable
from glove_spark.settings import CountSettings
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.threads import map_ahead
from glove_spark.tokenizer import Tokenizer


class Indexer(NamedTuple):
    """What the second pass needs of the first."""

    vocabulary: Vocabulary
    tokenizer: Tokenizer

    def ids(self, chunks: Iterable[Chunk], settings: CountSettings, threads: int) -> Iterator[Ints]:
        """Turn documents into a `stream.id_stream`."""
        words = WordTable(self.vocabulary.words)

        def ids_of(chunk: Chunk) -> tuple[Ints, Ints, bool]:
            return *look_up(chunk.documents, words), chunk.continues

        ids = map_ahead(ids_of, token_lists(chunks, self.tokenizer, threads), threads)
        chances = keep_chances(self.vocabulary.frequencies, settings.subsample)
        return id_stream(ids, chances, settings.seed, once=settings.context == "set")
