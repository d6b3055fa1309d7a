"""Finding a word among those of some vectors or counts. Every query follows this one rule."""

import difflib
import operator
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Ints
from glove_spark.errors import GloveError
from glove_spark.tokenizer import fold, fold_all

if TYPE_CHECKING:
    from glove_spark.kernels.word_table import WordTable

_MOST_SUGGESTED_FROM = 100_000
_FINDS_BY_SCANNING = 8
"""Indexing the words takes longer than this many scans of them."""


class Lexicon:
    """Finds a word as it is typed, or else in lower case, or else in any case."""

    def __init__(self, words: list[str]) -> None:
        """Where several of `words` would do, the first is found."""
        self._words, self._finds = words, count()

    def __reduce__(self) -> tuple[type["Lexicon"], tuple[list[str]]]:
        return Lexicon, (self._words,)  # A task builds only the tables that it needs.

    @cached_property
    def _ids(self) -> dict[str, int]:
        return _first_ids(self._words)

    @cached_property
    def _tables(self) -> tuple["WordTable", "WordTable"]:
        """The words as they are, and folded."""
        from glove_spark.kernels.word_table import WordTable  # Single queries need no numba.

        words = pa.array(self._words, pa.large_string())
        return WordTable(words), WordTable(fold_all(words))

    @cached_property
    def _folded_ids(self) -> dict[str, int]:
        return _first_ids(list(map(fold, self._words)))

    @cached_property
    def has_capitals(self) -> bool:
        """Whether it tells cases apart. A stray marker such as ``UNK`` does not show that."""
        return sum(word != word.lower() for word in self._words) > len(self._words) / 1000

    def find(self, word: str) -> int | None:
        if next(self._finds) < _FINDS_BY_SCANNING:
            with suppress(ValueError):
                return operator.indexOf(self._words, word)
        if word in self._ids:
            return self._ids[word]
        folded = fold(word)
        return self._ids[folded] if folded in self._ids else self._folded_ids.get(folded)

    def find_all(self, words: pa.Array) -> Ints:
        """Return what `find` does for each word, or -1."""
        (exact, any_case), words = self._tables, words.cast(pa.large_binary())
        ids = exact.find(words)
        missing = np.flatnonzero(ids < 0)
        folded = fold_all(words.take(missing).view(pa.large_string()))
        lowered = exact.find(folded)
        ids[missing] = np.where(lowered < 0, any_case.find(folded), lowered)
        return ids

    def spell(self, unseen: pa.LargeStringArray) -> pa.LargeStringArray:
        """Spell new words as the known ones are, so that they share their n-grams."""
        return unseen if self.has_capitals else fold_all(unseen)

    def spellings(self) -> Ints:
        """Return, for each word, the id of the first that differs from it only in case."""
        return np.array([self._folded_ids[fold(word)] for word in self._words])

    def id(self, word: str) -> int:
        if (found := self.find(word)) is not None:
            return found
        close = ", ".join(map(repr, self._close_to(word)))
        advice = f"Did you mean {close}?" if close else "Check its spelling, or lower --min-count."
        raise GloveError(f"{word[:60]!r} is not among the {len(self._words):,} words. {advice}")

    def _close_to(self, word: str) -> list[str]:
        typed = fold(word)
        letters = set(typed)
        alike = [  # difflib is slow, so most words are ruled out first.
            other
            for other, own in self._folded_ids.items()
            if own < _MOST_SUGGESTED_FROM
            and abs(len(other) - len(typed)) <= 2
            and len(letters ^ set(other)) <= 3
        ]
        closest = difflib.get_close_matches(typed, alike, 4, 0.7)
        return [self._words[self._folded_ids[other]] for other in closest]


def _first_ids(words: list[str]) -> dict[str, int]:
    return dict(zip(reversed(words), reversed(range(len(words))), strict=True))
