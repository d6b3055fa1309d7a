"""The vocabulary, which counts and models store alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.arrays import Doubles, Ints
from glove_spark.location import Location
from glove_spark.storage.stored import Stored

VOCABULARY = "vocabulary.parquet"


@dataclass(frozen=True)
class Vocabulary:
    """Words, most frequent first until an append. A word's position is its id."""

    words: pa.StringArray
    frequencies: Ints

    def __len__(self) -> int:
        return len(self.words)

    def by_frequency(self) -> Ints:
        """Return the ids, most frequent first."""
        return np.argsort(-self.frequencies, kind="stable")

    def write(self, folder: Location) -> None:
        ids = np.arange(len(self), dtype=np.int32)
        table = pa.table({"id": ids, "word": self.words, "frequency": self.frequencies})
        with (folder / VOCABULARY).writing() as file:
            pq.write_table(table, file, write_page_checksum=True)

    @classmethod
    def read(cls, stored: Stored[Any], name: str = VOCABULARY) -> "Vocabulary":
        with stored.reading(name) as file:
            table = pq.ParquetFile(file, page_checksum_verification=True).read()
            words, frequencies = (table[key].combine_chunks() for key in ("word", "frequency"))
        # Arrow's other ways to NumPy import pandas, which takes as long as the rest of a query.
        return cls(words, np.from_dlpack(frequencies))


def likely(frequencies: Ints) -> Doubles:
    """Where a file gave no frequencies, guess them by Zipf's law, from the order of its words.

    The last is taken to have been seen 5 times. Rare words fall off faster than 1 / rank.
    """
    if frequencies.any():
        return frequencies.clip(1).astype(float)
    ranks = np.arange(1, (words := len(frequencies)) + 1)
    return np.asarray(5 * words / ranks * np.sqrt(words / ranks.clip(min(words, 5000))))
