"""What the readers of all formats share: their result, and what they do with a bad record."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from glove_spark.errors import GloveError
from glove_spark.settings import CountSettings

LONGEST_RECORD = 256 << 20
"""Bytes of a JSON or CSV record, or of plain text without any space. Each is held in memory."""


class Piece(NamedTuple):
    """Some documents, in order: strings, or lists of strings that are tokens. None is null."""

    documents: pa.Array
    continues: bool = False
    """Whether the last one goes on in the next piece."""


@dataclass
class Tally:
    """What one task met."""

    task: tuple[int, int] = (0, 0)
    """Its source and partition."""
    documents: int = 0
    tokens: int = 0
    long_tokens: int = 0
    keyless: int = 0
    """JSON objects that lack the key of the text."""
    skipped: int = 0
    first_skipped: str = ""
    split_text: bool = False
    """Whether any tokens came from the tokeniser, and not from arrays."""
    has_text: dict[str, bool] = field(default_factory=dict)
    """For each file of a table that Spark read, whether any cell was not null."""


class Reading(NamedTuple):
    """One file, as a task reads it."""

    source: str
    settings: CountSettings
    tally: Tally
    midway: bool = False
    """Whether the task is known to start after the file's first byte."""

    def reject(self, problem: str, remedy: str) -> None:
        """Stop the job, unless bad records are to be skipped."""
        if not self.settings.skip_bad_records:
            raise GloveError(
                f"{self.source} {problem}. {remedy}, or add --skip-bad-records."
            ) from None
        self.tally.skipped += 1
        self.tally.first_skipped = self.tally.first_skipped or f"{self.source} {problem}"
