"""Words and their vectors, ready for questions. No Spark is needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from glove_spark.arrays import Floats, Ints
from glove_spark.errors import GloveError
from glove_spark.location import PathLike
from glove_spark.machine import THREADS
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import EmbedSettings, Weights
from glove_spark.storage.arrays import drop_pages
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.storage.vocabulary import likely
from glove_spark.texts import as_documents, without_nulls
from glove_spark.threads import map_ahead
from glove_spark.tokenizer import Tokenizer
from glove_spark.vectors.files import is_vector_file, read_vectors
from glove_spark.vectors.lexicon import Lexicon
from glove_spark.vectors.subwords import Subwords

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from glove_spark.vectors.embedding import Embedder

Neighbors = list[tuple[str, float]]
"""Words with their cosines, nearest first."""

_ROWS_AT_ONCE = 2048
_QUERIES_AT_ONCE = 1024
_TINY = np.finfo(np.float32).tiny


@dataclass
class _Lengths:
    """The vectors' lengths, which the first search finds on its way. Copies share them."""

    may_keep: bool
    """False once a caller has the array that searches read, and so may change it."""
    kept: Floats | None = None


class Vectors:
    """Words, most frequent first, and a vector for each.

    A local model stays memory-mapped: only `array`, `directions` and `to_gensim` copy it whole.
    """

    def __init__(self, words: list[str], array: Floats) -> None:
        self.words, self.lexicon = words, Lexicon(words)
        self.frequencies: Ints = np.zeros(len(words), np.int64)
        """All zero, unless a model knows them."""
        self.subwords: Subwords | None = None
        self._embedders: dict[str, Embedder] = {}
        self._terms = [array]
        self._rows: Ints | None = None
        """Where each word is in the terms, if they are in another order."""
        self._lengths = _Lengths(may_keep=False)

    @classmethod
    def load(
        cls,
        source: Model | PathLike,
        spark: SparkSession | None = None,
        *,
        progress: Progress = SILENT,
    ) -> Vectors:
        """Load a model, a `run` folder, or a GloVe, word2vec or Parquet file.

        `progress` is told of the words of a file that had to be dropped or repaired.
        """
        if not isinstance(source, Model):
            location = locate(source, spark)
            if is_vector_file(location):
                vectors = cls(*read_vectors(location, progress=progress))
                vectors._lengths.may_keep = True
                return vectors
            source = Model.open(source, spark)
        with ThreadPoolExecutor() as pool:
            checked, vocabulary = pool.submit(source.terms), source.vocabulary()
            words, order = vocabulary.words.to_pylist(), vocabulary.by_frequency()
        terms, is_sorted = checked.result(), (np.diff(order) == 1).all()
        vectors = cls(words if is_sorted else [words[own] for own in order.tolist()], terms[0])
        vectors._terms, vectors._rows = terms, None if is_sorted else order
        vectors.frequencies, vectors._lengths.may_keep = vocabulary.frequencies[order], True
        if (ngrams := source.optional("ngrams")) is not None:
            vectors.subwords = Subwords(ngrams)
        if tokenizer := source.tokenizer():
            vectors.tokenizer = tokenizer
        return vectors

    def in_memory(self) -> Vectors:
        """Return a copy that needs no file."""
        vectors = copy(self)
        if vectors._whole is not self._terms[0]:
            vectors._lengths = _Lengths(may_keep="_whole" not in vars(self))  # Or both have it.
        vectors._terms, vectors._rows, vectors._embedders = [vectors._whole], None, {}
        vectors.subwords = self.subwords and Subwords(self.subwords.table.copy())
        return vectors

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: str) -> bool:
        return self.lexicon.find(word) is not None

    def __getitem__(self, word: str) -> Floats:
        return np.asarray(self._look_up([word])[0][0])

    @property
    def dim(self) -> int:
        return int(self._terms[0].shape[1])

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """A model's own. A file has none, and gets the default, in the case of its words."""
        return Tokenizer(keep_case=self.lexicon.has_capitals)

    @cached_property
    def array(self) -> Floats:
        """All vectors, as (words, dim)."""
        if self._whole is self._terms[0]:
            self._lengths.may_keep, self._lengths.kept = False, None
        return self._whole

    @cached_property
    def _whole(self) -> Floats:
        array = np.empty((len(self), self.dim), np.float32)
        for span in self._spans():
            array[span] = self._take(span)
            for term in self._terms:
                drop_pages(term)
        return array

    @cached_property
    def directions(self) -> Floats:
        """The vectors scaled to length 1, so that a dot product is a cosine. Zero stays zero."""
        return unit(self._whole)

    def similarity(self, first: str, second: str) -> float:
        """Return the cosine of two words."""
        return float(unit(self[first]) @ unit(self[second]))

    def neighbors(self, word: str, top: int = 10) -> Neighbors:
        """List the nearest other words."""
        return self.nearest([word], top)[0]

    def analogy(self, a: str, b: str, c: str, top: int = 5) -> Neighbors:
        """Answer "`a` is to `b` as `c` is to what?", by 3CosAdd."""
        points, ids = self._look_up([a, b, c])
        to_a, to_b, to_c = unit(points)
        return self._search((to_b - to_a + to_c)[None], [ids], top)[0]

    def nearest(self, queries: Sequence[str] | ArrayLike, top: int = 10) -> list[Neighbors]:
        """Answer many queries in one pass: words, or the rows of a (queries, dim) array."""
        given: Any = [queries] if isinstance(queries, str) else queries
        if all(isinstance(query, str) for query in given):
            points, ids = self._look_up(list(given))
            return self._search(points, [[own] for own in ids], top)
        points = np.asarray(given, np.float32)
        if points.shape[1:] != (self.dim,) or not np.isfinite(points).all():
            raise GloveError(f"Give words, or finite vectors of shape (queries, {self.dim}).")
        return self._search(points, [[]] * len(points), top)

    def tokenize(self, text: str) -> list[str]:
        """Split a text as the model's corpus was, phrases included."""
        from glove_spark.kernels.splitting import tokenize  # Queries need no numba.

        return list(tokenize(next(as_documents([text])), self.tokenizer)[0].as_py())

    def embed(self, texts: Iterable[Any], weights: Weights = "mean") -> Floats:
        """Return a row for each text, or list of tokens: the mean vector of its known tokens.

        With subwords every token is known. ``sif`` `weights` favour the rare ones.
        """
        embedder, documents = (
            self.embedder(weights),
            as_documents([texts] if isinstance(texts, str) else texts),
        )
        parts = (embedder.embed(without_nulls(own)).astype(np.float32) for own in documents)
        return np.concatenate([np.empty((0, self.dim), np.float32), *parts])

    def embedder(self, weights: Weights = "mean") -> Embedder:
        from glove_spark.vectors.embedding import Embedder

        if EmbedSettings(weights=weights).weights not in self._embedders:
            made = Embedder(self.lexicon, self._whole, self.tokenizer, self.subwords)
            is_plain = weights == "mean"
            self._embedders[weights] = made if is_plain else made.smoothed(likely(self.frequencies))
        return self._embedders[weights]

    def unseen(self, words: list[str]) -> Floats:
        """Return the vectors that subwords give, even to a word that has its own."""
        assert self.subwords
        typed = pa.array([word.encode(errors="replace") for word in words], pa.large_string())
        return self.subwords.vectors(self.lexicon.spell(typed))

    def to_gensim(self) -> Any:
        """Return a ``gensim.models.KeyedVectors`` with the same words and vectors."""
        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise GloveError(
                "This needs `pip install gensim`, which works up to Python 3.13."
            ) from error
        ids = np.unique([self.lexicon.id(word) for word in self.words])  # gensim allows no repeats.
        keyed = KeyedVectors(self.dim)
        keyed.add_vectors([self.words[own] for own in ids], self._take(ids))
        return keyed

    def _look_up(self, words: list[str]) -> tuple[Floats, list[int]]:
        """Return the words' vectors, and their ids. That of an unseen word is -1."""
        found = map(self.lexicon.find if self.subwords else self.lexicon.id, words)
        ids = np.array([-1 if own is None else own for own in found], int)
        points = self._take(ids)
        if len(missing := np.flatnonzero(ids < 0)):
            points[missing] = self.unseen([words[n] for n in missing])
        return points, ids.tolist()

    def _take(self, ids: int | slice | Ints) -> Floats:
        rows = ids if self._rows is None else self._rows[ids]
        first, *others = (term[rows] for term in self._terms)
        return np.add(first, others[0]) if others else np.array(first, np.float32)

    def _is_plain(self) -> bool:
        """Say whether the vectors can be read where they are, with no copy."""
        return len(self._terms) == 1 and self._rows is None and self._terms[0].dtype == np.float32

    def _spans(self) -> list[slice]:
        return [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(self), _ROWS_AT_ONCE)]

    def _search(self, points: Floats, banned: list[list[int]], top: int) -> list[Neighbors]:
        if top < 1:
            raise GloveError(f"Ask for at least 1 neighbour, not {top}.")
        keep = top + max(map(len, banned), default=0)
        found: list[tuple[Ints, Floats]] = []
        for at in range(0, len(points), _QUERIES_AT_ONCE):
            found += zip(*self._best(unit(points[at : at + _QUERIES_AT_ONCE]), keep), strict=True)
        return [
            [(self.words[n], float(x)) for n, x in zip(*best, strict=True) if n not in own][:top]
            for best, own in zip(found, banned, strict=True)
        ]

    def _best(self, points: Floats, keep: int) -> tuple[Ints, Floats]:
        """Return the ids and cosines of each point's nearest words, as (points, keep)."""
        ids, cosines = np.empty((len(points), 0), int), np.empty((len(points), 0), np.float32)

        known, is_plain = self._lengths.kept, self._is_plain()
        lengths = np.empty(len(self), np.float32) if known is None else known

        def best_in(span: slice) -> tuple[Ints, Floats]:
            rows = self._terms[0][span] if is_plain else self._take(span)
            if known is None:
                lengths[span] = np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), _TINY)
            found = points @ rows.T / lengths[span]
            own = min(keep, found.shape[1])
            chosen = np.argpartition(found, -own, axis=1)[:, -own:]
            return chosen + span.start, np.take_along_axis(found, chosen, 1)

        if is_plain and len(points) == 1:  # One product is quickest, and BLAS has its own threads.
            parts = iter([best_in(slice(0, len(self)))])
        else:
            parts = map_ahead(best_in, self._spans(), THREADS)
        for more_ids, more_cosines in parts:
            ids, cosines = np.hstack([ids, more_ids]), np.hstack([cosines, more_cosines])
            order = np.lexsort((ids, -cosines))[:, :keep]
            ids, cosines = np.take_along_axis(ids, order, 1), np.take_along_axis(cosines, order, 1)
        self._lengths.kept = lengths if self._lengths.may_keep else None
        return ids, cosines


def unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, _TINY), np.float32)
