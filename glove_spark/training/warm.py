"""Starting from earlier vectors, matched by word."""

import zlib
from dataclasses import dataclass

import numpy as np
from pyspark.sql import SparkSession

from glove_spark.arrays import Floats, Ints
from glove_spark.errors import GloveError
from glove_spark.progress import SILENT, Progress
from glove_spark.storage.counts import Counts
from glove_spark.storage.manifest import fingerprint_of
from glove_spark.storage.model import SIDES, Model
from glove_spark.storage.paths import locate
from glove_spark.vectors.files import is_vector_file, read_vectors
from glove_spark.vectors.lexicon import Lexicon

_RARE_WORDS = 100
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class WarmStart:
    """The vectors of ``--init``."""

    name: str
    lexicon: Lexicon
    sides: list[Floats]
    """The word and context rows of a model, biases included, or else only their sums."""
    fingerprint: str
    projection: Floats | None = None
    """The model's own. With the same again, the new vectors can be compared with the old."""

    @classmethod
    def load(
        cls, path: str, spark: SparkSession | None, progress: Progress = SILENT
    ) -> "WarmStart":
        if is_vector_file(file := locate(path, spark)):
            words, sums = read_vectors(file, progress=progress)
            fingerprint = fingerprint_of(words, zlib.crc32(np.ascontiguousarray(sums).data))
            return cls(path, Lexicon(words), [sums], fingerprint)
        model = Model.open(path, spark)
        sides = [model.parameters(side) for side in SIDES]
        return cls(
            path,
            Lexicon(model.vocabulary().words.to_pylist()),
            sides if model.predicts_counts else [sides[0][:, :-1]],
            model.data.name,
            model.optional("projection"),
        )

    @property
    def dim(self) -> int:
        return int(self.sides[0].shape[1]) - (len(self.sides) == 2)

    def match(self, counts: Counts) -> "MatchedWords":
        """Find the words of the counts, as a query would."""
        rows = self.lexicon.find_all(counts.vocabulary().words)
        if not len(ids := np.flatnonzero(rows >= 0)):
            raise GloveError(f"{self.name} has none of the words of the counts. Check --init.")
        return MatchedWords(self, ids, rows[ids])


@dataclass(frozen=True)
class MatchedWords:
    start: WarmStart
    ids: Ints
    """The words that are known."""
    rows: Ints
    """Their rows in `start`."""

    def _take(self, side: int, rows: Ints) -> Floats:
        sides = self.start.sides
        return sides[side][rows] if len(sides) == 2 else sides[0][rows] * np.float32(0.5)

    def apply(self, side: int, parameters: Floats) -> None:
        """Overwrite a random start. Biases that are left are set from the counts, as ever.

        A new word is usually rare, so it starts near the rarest known words.
        """
        dim = self.start.dim
        rare = self._take(side, self.rows[-_RARE_WORDS:])[:, :dim]
        parameters[:, :dim] *= 0.3 * rare.std(axis=0).mean() * np.sqrt(dim) + 1e-3
        parameters[:, :dim] += rare.mean(axis=0)
        for at in range(0, len(self.ids), _ROWS_AT_ONCE):
            known = self._take(side, self.rows[at : at + _ROWS_AT_ONCE])
            parameters[self.ids[at : at + _ROWS_AT_ONCE], : known.shape[1]] = known

    def anchors(self, side: int, ids: Ints) -> Floats:
        """Return the earlier vector of each id, then 1 if it has one."""
        dim, at = self.start.dim, np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        found, known = np.zeros((len(ids), dim + 1), np.float32), self.ids[at] == ids
        found[known, :dim], found[known, dim] = self._take(side, self.rows[at[known]])[:, :dim], 1
        return found
