"""Stored models: two NumPy arrays, so that a query can map them instead of reading them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from glove_spark.arrays import Floats
from glove_spark.storage.arrays import read_array
from glove_spark.storage.location import PathLike, locate
from glove_spark.storage.manifest import Stored, open_stored
from glove_spark.storage.vocabulary import Vocabulary

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Side = Literal["words", "contexts"]
SIDES: tuple[Side, Side] = ("words", "contexts")


class Model(Stored):
    """A stored model."""

    @classmethod
    def open(cls, path: PathLike, spark: SparkSession | None = None) -> Model:
        """Open a model, or that of a `run` folder. Only remote paths need `spark`."""
        return cls(**vars(open_stored(locate(path, spark), "model")))

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.data)

    def parameters(self, side: Side) -> Floats:
        """Return a read-only (words, dim + 1) array: each row is a vector, then its bias."""
        return read_array(self, side, mapped=True)

    def vectors(self) -> Floats:
        """Return each word's vector: the sum of its word and context vectors."""
        return self.parameters("words")[:, :-1] + self.parameters("contexts")[:, :-1]
