"""Tokenisers: how text is spelled and where it is split. All case folding is here.

This says what the rules are, and `kernels.splitting` applies them.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes

SEPARATES, BUILDS, CONTINUES, VANISHES, UNSPACED = range(5)
"""What a character does. One that `CONTINUES` a token cannot start one. An `UNSPACED` one builds a
token, but is of a script that is written without spaces."""

NAMED_RULES = ("words", "whitespace")

_CODE_POINTS = 0x110000
_BYTE_ORDER_MARK = 0xFEFF  # It ends up mid-file when files are concatenated.
_UNSPACED_BLOCKS = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # Kana
    (0x31F0, 0x9FFF),  # More kana, and Han
    (0xF900, 0xFAFF),  # Han for compatibility
    (0xFF66, 0xFF9F),  # Half-width kana
    (0x20000, 0x3FFFF),  # Rare Han
)

Phrase = tuple[str, ...]

_composed = partial(unicodedata.normalize, "NFC")


@dataclass(frozen=True, kw_only=True)
class Tokenizer:
    """All that turns a text into tokens. Counts and models store it, so a rule never changes."""

    rule: Literal["words", "whitespace", "pattern", "hugging-face"] = "words"
    """``words`` takes runs of letters and digits, and ``whitespace`` changes nothing."""
    definition: str = ""
    """The regular expression, or the content of a ``tokenizer.json``."""
    keep_case: bool = False
    segments: bool = True
    """Whether ``words`` splits the scripts that are written without spaces."""
    phrases: tuple[Phrase, ...] = ()
    """Runs of tokens that are joined by ``_``."""

    def spell(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        """Spell text as its tokens will be."""
        if self.rule in ("whitespace", "hugging-face"):
            return texts
        return _beyond_ascii(texts, texts, _composed) if self.keep_case else fold_all(texts)

    def roles(self) -> Bytes:
        """Tabulate what each code point does, for the `NAMED_RULES`."""
        return _word_roles(self.segments) if self.rule == "words" else _whitespace_roles()


def fold(text: str) -> str:
    """Lower-case text and compose its accents. Queries do this to a word that is not found."""
    return _composed(text.lower())


def fold_all(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Do the same to many, in which bytes that are not UTF-8 become U+FFFD."""
    import pyarrow.compute as pc  # It is slow to load, and queries do not need it.

    # Arrow's own lower-casing ignores context, and would misspell every Greek final sigma.
    return _beyond_ascii(texts, pc.ascii_lower(texts), fold)


def _beyond_ascii(
    texts: pa.LargeStringArray, otherwise: pa.LargeStringArray, change: Callable[[str], str]
) -> pa.LargeStringArray:
    import pyarrow.compute as pc

    if not (is_other := pc.invert(pc.string_is_ascii(texts))).true_count:
        return otherwise
    others = texts.filter(is_other).view(pa.large_binary()).to_pylist()
    changed = [change(text.decode(errors="replace")) for text in others]
    return pc.replace_with_mask(otherwise, is_other, pa.array(changed, texts.type))


@cache
def _whitespace_roles() -> Bytes:
    roles = np.full(_CODE_POINTS, BUILDS, np.uint8)
    roles[list(b" \t\r\n")], roles[_BYTE_ORDER_MARK] = SEPARATES, VANISHES
    return roles


@cache
def _word_roles(segments: bool) -> Bytes:
    roles = np.full(_CODE_POINTS, SEPARATES, np.uint8)
    by_class = {"L": BUILDS, "N": BUILDS, "M": CONTINUES}
    # Planes 0 to 3 hold every letter, number and mark but the variation selectors.
    categories = map(unicodedata.category, map(chr, range(0x40000)))
    roles[:0x40000] = [by_class.get(category[0], SEPARATES) for category in categories]
    roles[0xE0100:0xE01F0] = CONTINUES
    roles[[0x200C, 0x200D]] = CONTINUES  # Joiners are part of Persian and Indic spelling.
    roles[[0x00AD, 0x200E, 0x200F, 0x2060, _BYTE_ORDER_MARK]] = VANISHES  # Hints for layout.
    for first, last in _UNSPACED_BLOCKS if segments else ():
        block = roles[first : last + 1]
        block[block == BUILDS] = UNSPACED
    return roles
