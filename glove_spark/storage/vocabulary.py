"""The vocabulary, which counts and models store alike."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glove_spark.arrays import Ints
from glove_spark.errors import reporting_damage
from glove_spark.storage.location import Location

_FILE = "vocabulary.parquet"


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
        with (folder / _FILE).writing() as file:
            pq.write_table(table, file, write_page_checksum=True)

    @classmethod
    def read(cls, folder: Location) -> "Vocabulary":
        with (folder / _FILE).reading() as file, reporting_damage(folder / _FILE):
            table = pq.ParquetFile(file, page_checksum_verification=True).read()
        # Arrow's other ways to NumPy import pandas, which takes as long as the rest of a query.
        words, frequencies = (table[name].combine_chunks() for name in ("word", "frequency"))
        return cls(words, np.from_dlpack(frequencies))
