"""Vectors from spelling: a word's is the mean of those of its character n-grams, as in fastText.

They are fitted to finished word vectors. docs/subwords.md has the method.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Doubles, Floats
from glove_spark.errors import GloveError, gigabytes
from glove_spark.kernels.layout import LANES, aligned_zeros
from glove_spark.machine import THREADS
from glove_spark.threads import map_ahead
from glove_spark.vectors.combining import flatten

SHORTEST, LONGEST = 3, 6

_BUCKETS_A_WORD, _LEAST_BUCKETS, _MOST_BUCKETS = 8, 50_000, 2_000_000
_LEAST_FLATTENED, _FLATTENING = 2000, 0.3
_RIDGE = 0.014
_TRUSTED_FROM = 20
"""A word of frequency f has the weight f / (f + this) in the fit."""
_LEAST_SHARE, _MOST_SHARE, _HALFWAY_AT = 0.7, 0.85, 200
"""The share of spelling in the vector of a frequent word, and of a rare one."""
_PASSES = 6
_COLUMNS_AT_ONCE = 2 * LANES
_NGRAMS_A_WORD = 60
"""In both of their lists, with the word's own few numbers."""


@dataclass(frozen=True)
class Subwords:
    """A vector for each bucket of n-grams."""

    table: Floats

    def facts(self) -> dict[str, Any]:
        return {"subwords": {"shortest": SHORTEST, "longest": LONGEST, "buckets": len(self.table)}}

    def vectors(self, words: pa.Array) -> Floats:
        return self.means(words)[0].astype(np.float32)

    def means(self, words: pa.Array) -> tuple[Doubles, Doubles]:
        """Return each word's mean, and how many n-grams it has."""
        from glove_spark.kernels.averaging import UNWEIGHTED, add_rows  # Known words need no numba.
        from glove_spark.kernels.ngrams import hash_ngrams

        offsets, buckets = hash_ngrams(words, SHORTEST, LONGEST, len(self.table))
        add_rows(
            self.table,
            UNWEIGHTED,
            buckets,
            offsets,
            sums := np.zeros((len(words), self.table.shape[1])),
        )
        sizes = np.diff(offsets).astype(float)
        return sums / sizes.clip(1)[:, None], sizes


def count_buckets(words: int) -> int:
    return min(max(_BUCKETS_A_WORD * words, _LEAST_BUCKETS), _MOST_BUCKETS)


def subwords_bytes(words: int, dim: int) -> int:
    """Size `fit_subwords`, with the vectors that it is given."""
    buckets = count_buckets(words)
    working = min(THREADS, -(-dim // _COLUMNS_AT_ONCE)) * (words + buckets) * _COLUMNS_AT_ONCE
    return 4 * ((words + buckets) * dim + working + words * _NGRAMS_A_WORD)


def require_subwords_memory(words: int, dim: int, memory: float) -> None:
    if (need := subwords_bytes(words, dim)) > memory:
        raise GloveError(
            f"Subwords for {words:,} words at {dim} dimensions need {gigabytes(need)} of memory on "
            f"this machine, which has {gigabytes(memory)}. Use fewer words, or more memory."
        )


def fit_subwords(words: pa.Array, frequencies: Doubles, vectors: Floats) -> Subwords:
    """Fit the n-grams, and blend each of the `vectors`, in place, with the mean of its own."""
    from glove_spark.kernels.ngrams import descend, hash_ngrams, words_by_bucket
    from glove_spark.kernels.simd import as_rows

    if len(vectors) >= _LEAST_FLATTENED:
        flatten(vectors, frequencies, _FLATTENING)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-30)[:, None]
    buckets, dim = count_buckets(len(words)), vectors.shape[1]
    ngrams = hash_ngrams(words, SHORTEST, LONGEST, buckets)
    trust, sizes = frequencies / (frequencies + _TRUSTED_FROM), np.diff(ngrams.offsets).clip(1)
    terms, listed = (
        np.column_stack([trust, 1 / sizes]).astype(np.float32),
        words_by_bucket(ngrams, buckets),
    )
    del ngrams
    shares = _LEAST_SHARE + (_MOST_SHARE - _LEAST_SHARE) * _HALFWAY_AT / (_HALFWAY_AT + frequencies)
    blend, table = shares.astype(np.float32)[:, None], np.empty((buckets, dim), np.float32)

    def fit(first: int) -> None:
        own = vectors[:, first : first + _COLUMNS_AT_ONCE]
        width = own.shape[1]
        errors, rows = (aligned_zeros(size, _COLUMNS_AT_ONCE) for size in (len(own), buckets))
        errors[:, :width] = own
        for _ in range(_PASSES):
            descend(*listed, terms, np.float32(_RIDGE), as_rows(errors), as_rows(rows))
        errors *= blend
        own -= errors[:, :width]
        table[:, first : first + width] = rows[:, :width]

    list(map_ahead(fit, range(0, dim, _COLUMNS_AT_ONCE), THREADS))
    return Subwords(table)
