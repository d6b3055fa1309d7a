"""Stored models: two NumPy arrays, so that a query can map them instead of reading them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from glove_spark.arrays import Floats
from glove_spark.errors import reporting_damage
from glove_spark.storage.location import Location, PathLike, locate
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
        location = self.data / f"{side}.npy"
        with location.reading() as file, reporting_damage(location):
            return np.asarray(np.load(file, mmap_mode="r"))

    def vectors(self) -> Floats:
        """Return each word's vector: the sum of its word and context vectors."""
        return self.parameters("words")[:, :-1] + self.parameters("contexts")[:, :-1]


def write_parameters(data: Location, side: Side, parameters: Floats) -> None:
    with (data / f"{side}.npy").writing() as file:
        np.save(file, parameters)
