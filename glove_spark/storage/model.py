"""Stored models: two NumPy arrays, so that a query can map them instead of reading them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from glove_spark.arrays import Floats
from glove_spark.location import Location, PathLike
from glove_spark.storage.arrays import read_array, write_array
from glove_spark.storage.paths import locate
from glove_spark.storage.records import ModelManifest
from glove_spark.storage.stored import Stored, open_stored
from glove_spark.storage.vocabulary import Vocabulary

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

SideName = Literal["words", "contexts"]
SIDES: tuple[SideName, SideName] = ("words", "contexts")


class Model(Stored[ModelManifest]):
    """A stored model."""

    @classmethod
    def open(cls, path: PathLike, spark: SparkSession | None = None) -> Model:
        """Open a model, or that of a `run` folder. Only remote paths need `spark`."""
        return cls(**vars(open_stored(locate(path, spark), "model")))

    @property
    def predicts_counts(self) -> bool:
        """Whether it has context vectors and biases, unlike imported sums or an SVD."""
        return bool(self.parameters("contexts")[:1000].any())

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self)

    def parameters(self, side: SideName) -> Floats:
        """Return a read-only (words, dim + 1) array: each row is a vector, then its bias."""
        return read_array(self, side, mapped=True)

    def vectors(self) -> Floats:
        """Return each word's vector: the sum of its word and context vectors."""
        sums = self.parameters("words")[:, :-1].copy()  # So that one side is mapped at a time.
        sums += self.parameters("contexts")[:, :-1]
        return sums


def write_model(
    data: Location, vocabulary: Vocabulary, dim: int, sides: Iterable[Floats]
) -> dict[str, Any]:
    """Write a model's files, and return the manifest's facts about them.

    A side without biases gets zeros. Each is let go of before the next is taken.
    """

    def write(name: str, side: Floats) -> int:
        return write_array(data / name, side, zero_columns=dim + 1 - side.shape[1])

    vocabulary.write(data)
    names = [f"{name}.npy" for name in SIDES]
    checksums = dict(zip(names, map(write, names, sides), strict=True))
    return {"words": len(vocabulary), "dim": dim, "crc32": checksums}
