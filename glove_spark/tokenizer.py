"""Tokenisers: how text is spelled and where it is split. All case folding is here."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Bytes

SEPARATES, BUILDS, CONTINUES, VANISHES = range(4)
"""What a character does. One that `CONTINUES` a token cannot start one."""

_CODE_POINTS = 0x110000
_BYTE_ORDER_MARK = 0xFEFF  # It ends up mid-file when files are concatenated.


@dataclass(frozen=True)
class Tokenizer:
    """Splits at white space, and changes nothing."""

    @staticmethod
    def fold(text: str) -> str:
        """Lower-case text and compose its accents. Queries do this to a word that is not found."""
        return unicodedata.normalize("NFC", text.lower())

    @classmethod
    def fold_all(cls, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        """Do the same to many, in which bytes that are not UTF-8 become U+FFFD."""
        import pyarrow.compute as pc  # It is slow to load, and queries do not need it.

        is_other, lowered = pc.invert(pc.string_is_ascii(texts)), pc.ascii_lower(texts)
        if not is_other.true_count:
            return lowered
        # Arrow's own lower-casing ignores context, and would misspell every Greek final sigma.
        others = texts.filter(is_other).view(pa.large_binary()).to_pylist()
        folded = [cls.fold(text.decode(errors="replace")) for text in others]
        return pc.replace_with_mask(lowered, is_other, pa.array(folded, texts.type))

    def spell(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        """Spell text as its tokens will be."""
        return texts

    def roles(self) -> Bytes:
        """Tabulate what each code point does."""
        roles = np.full(_CODE_POINTS, BUILDS, np.uint8)
        roles[list(b" \t\r\n")], roles[_BYTE_ORDER_MARK] = SEPARATES, VANISHES
        return roles


class WordTokenizer(Tokenizer):
    """Takes runs of letters and digits, folded."""

    def spell(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        return self.fold_all(texts)

    def roles(self) -> Bytes:
        roles = np.full(_CODE_POINTS, SEPARATES, np.uint8)
        by_class = {"L": BUILDS, "N": BUILDS, "M": CONTINUES}
        # Planes 0 to 3 hold every letter, number and mark but the variation selectors.
        categories = map(unicodedata.category, map(chr, range(0x40000)))
        roles[:0x40000] = [by_class.get(category[0], SEPARATES) for category in categories]
        roles[0xE0100:0xE01F0] = CONTINUES
        roles[[0x200C, 0x200D]] = CONTINUES  # Joiners are part of Persian and Indic spelling.
        roles[[0x00AD, 0x200E, 0x200F, 0x2060, _BYTE_ORDER_MARK]] = VANISHES  # Hints for layout.
        return roles


TOKENIZERS = {"words": WordTokenizer(), "whitespace": Tokenizer()}
"""By the name that counts and models store in their settings."""
