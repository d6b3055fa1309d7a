"""Finding the word that a user typed."""

import difflib

from glove_spark.corpus.folding import normalize
from glove_spark.errors import GloveError

_MOST_SUGGESTED_FROM = 100_000


class Lexicon:
    """Words, of which the first of equals counts. `normalized` ones are also found in any case."""

    def __init__(self, words: list[str], normalized: bool) -> None:
        self._words, self._normalized = words, normalized
        self._ids = dict(zip(reversed(words), reversed(range(len(words))), strict=True))

    def find(self, word: str) -> int | None:
        if word in self._ids or not self._normalized:
            return self._ids.get(word)
        return self._ids.get(normalize(word))

    def id(self, word: str) -> int:
        if (found := self.find(word)) is not None:
            return found
        close = ", ".join(map(repr, self._close_to(word)))
        advice = f"Did you mean {close}?" if close else "Check its spelling, or lower --min-count."
        raise GloveError(f"{word[:60]!r} is not among the {len(self._words):,} words. {advice}")

    def _close_to(self, word: str) -> list[str]:
        typed = normalize(word)
        letters = set(typed)
        alike: dict[str, str] = {}
        for other in self._words[:_MOST_SUGGESTED_FROM]:  # difflib is slow, so most are ruled out.
            if abs(len(other) - len(typed)) <= 2 and len(letters ^ set(other.lower())) <= 3:
                alike.setdefault(other.lower(), other)
        return [alike[close] for close in difflib.get_close_matches(typed, alike, 4, 0.7)]
