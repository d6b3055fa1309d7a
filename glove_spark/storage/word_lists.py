"""Files with a word on each line: a fixed vocabulary, stop words, and Stanford's ``vocab.txt``."""

import re
from pathlib import Path
from typing import NamedTuple

from glove_spark.errors import GloveError
from glove_spark.location import Location

# Only ASCII's spaces separate: a word may hold U+00A0 or U+0085.
_ENTRY = re.compile(r"[ \t]*([^ \t]+)(?:[ \t]+([0-9]{1,18}))?[ \t]*")


class WordList(NamedTuple):
    words: list[str]
    counts: list[int] | None
    """Present if every line has one."""


def read_lines(file: Location) -> list[str]:
    """Read a small file that a setting names."""
    if not file.is_file():
        raise GloveError(f"{file} does not exist, or is not a file. Check the path.")
    try:
        with file.reading() as path:
            return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise GloveError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def read_word_list(file: Location) -> WordList:
    """Read a word, and perhaps its count, from each line that is not blank."""
    words, counts = [], []
    for number, line in enumerate(read_lines(file), 1):
        if entry := _ENTRY.fullmatch(line):
            words.append(entry[1])
            counts += [int(entry[2])] if entry[2] else []
        elif line.strip(" \t"):
            raise GloveError(
                f"{file}, line {number}: expected a word and perhaps its count, not {line[:60]!r}."
            )
    if not words:
        raise GloveError(f"{file} has no words. Put one on each line.")
    return WordList(words, counts if len(counts) == len(words) else None)


def write_word_list(file: Path, entries: WordList) -> None:
    lines = entries.words
    if entries.counts is not None:
        lines = [f"{word} {count}" for word, count in zip(lines, entries.counts, strict=True)]
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="")
