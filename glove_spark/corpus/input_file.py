"""What the readers of all formats share: their result, and what they do with a bad record."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from glove_spark.errors import GloveError
from glove_spark.settings import CountSettings

LONGEST_RECORD = 256 << 20
"""Bytes of a JSON or CSV record, or of plain text without any space. Each is held in memory."""


class Chunk(NamedTuple):
    """Some documents, in order: strings, or lists of strings that are tokens. None is null."""

    documents: pa.Array
    continues: bool = False
    """Whether the last one goes on in the next chunk."""
    source: str = ""
    """The file or table that they come from, until `tokens.even_chunks` joins several."""


@dataclass
class ColumnTally:
    """What a task met in the text column of one file. Only the driver sees all of a file."""

    name: str
    is_present: bool = False
    """Whether any JSON record has this key, or any cell that Spark read is not null."""
    lacking: int = 0
    """JSON records that have other keys instead."""
    other_keys: str = ""
    items: int = 0
    """Strings in arrays."""
    items_with_spaces: int = 0


@dataclass
class Tally:
    """What one task met."""

    task: tuple[int, int] = (0, 0)
    """Its source and partition."""
    documents: int = 0
    tokens: int = 0
    long_tokens: int = 0
    checksum: int = 0
    """A sum over the bytes of the text, which two passes over the same corpus agree on."""
    skipped: int = 0
    first_skipped: str = ""
    split_text: bool = False
    """Whether any tokens came from the tokeniser, and not from arrays."""
    columns: dict[str, ColumnTally] = field(default_factory=dict)
    """For each file of a table."""


class InputFile(NamedTuple):
    """One file, as a task reads it."""

    source: str
    settings: CountSettings
    tally: Tally
    midway: bool = False
    """Whether the task is known to start after the file's first byte."""
    format: str = "text"
    shared_column: str | None = None
    """The column that the driver chose for all files of this format."""

    def column(self, name: str) -> ColumnTally:
        return self.tally.columns.setdefault(self.source, ColumnTally(name))

    def reject(self, problem: str, remedy: str) -> None:
        """Stop the job, unless bad records are to be skipped."""
        if not self.settings.skip_bad_records:
            raise GloveError(
                f"{self.source} {problem}. {remedy}, or add --skip-bad-records."
            ) from None
        self.tally.skipped += 1
        self.tally.first_skipped = self.tally.first_skipped or f"{self.source} {problem}"
