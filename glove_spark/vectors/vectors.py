"""Words and their vectors, ready for questions. No Spark is needed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.corpus.folding import normalize
from glove_spark.errors import GloveError
from glove_spark.storage.location import PathLike, locate
from glove_spark.storage.model import Model
from glove_spark.vectors.files import read_vectors

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True)
class Vectors:
    """Words, most frequent first, and a (words, dim) array."""

    words: list[str]
    array: Floats
    normalized: bool = False
    """Whether the words came from the ``words`` tokeniser, so that queries should be folded too."""

    @classmethod
    def load(cls, source: Model | PathLike, spark: SparkSession | None = None) -> Vectors:
        """Load a model, a `run` folder, or a GloVe, word2vec or Parquet file."""
        if not isinstance(source, Model):
            location = locate(source, spark)
            if location.is_file():
                return cls(*read_vectors(location))
            source = Model.open(source, spark)
        tokenizer = source.manifest.get("counts", {}).get("settings", {}).get("tokenizer")
        vocabulary = source.vocabulary()
        order = vocabulary.by_frequency()
        words = vocabulary.words.take(order).to_pylist()
        return cls(words, source.vectors()[order], tokenizer == "words")

    @cached_property
    def directions(self) -> Floats:
        """The vectors scaled to length 1, so that a dot product is a cosine. Zero stays zero."""
        lengths = np.linalg.norm(self.array, axis=1, keepdims=True)
        return np.asarray(self.array / np.maximum(lengths, np.finfo(np.float32).tiny), np.float32)

    def neighbors(self, word: str, top: int = 10) -> list[tuple[str, float]]:
        """List the nearest other words with their cosines, nearest first."""
        own = self._id(word)
        cosines = self.directions @ self.directions[own]
        nearest = [
            other for other in np.argsort(-cosines, kind="stable")[: top + 1] if other != own
        ]
        return [(self.words[other], float(cosines[other])) for other in nearest[:top]]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: number for number, word in reversed(list(enumerate(self.words)))}

    def _id(self, word: str) -> int:
        for spelling in (word, normalize(word)) if self.normalized else (word,):
            if spelling in self._ids:
                return self._ids[spelling]
        raise GloveError(
            f"{word!r} is not among the {len(self.words):,} words. Check its spelling, or count "
            "with a lower --min-count."
        )
