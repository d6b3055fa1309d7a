"""Stored models: NumPy arrays, so that a query can map them instead of reading them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from glove_spark.arrays import Floats
from glove_spark.location import Location, PathLike
from glove_spark.storage.arrays import read_array, write_array
from glove_spark.storage.paths import locate
from glove_spark.storage.records import ModelManifest
from glove_spark.storage.stored import Stored, open_stored
from glove_spark.storage.tokenizers import read_tokenizer, write_tokenizer
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.threads import map_ahead
from glove_spark.tokenizer import Tokenizer

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

SideName = Literal["words", "contexts"]
SIDES: tuple[SideName, SideName] = ("words", "contexts")

OptionalName = Literal["vectors", "projection", "ngrams"]
"""The vectors, where they are not the sum of the two sides, and what they were made with."""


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

    def terms(self) -> list[Floats]:
        """Return read-only (words, dim) arrays that add up to each word's vector."""
        if (own := self.optional("vectors")) is not None:
            return [own]
        sides = map_ahead(self.parameters, SIDES, threads=2)  # Each is read for its checksum.
        return [side[:, :-1] for side in sides]

    def vectors(self) -> Floats:
        """Return each word's vector."""
        first, *others = self.terms()
        return first + others[0] if others else first.copy()

    def optional(self, name: OptionalName) -> Floats | None:
        return (
            read_array(self, name, mapped=True) if f"{name}.npy" in self.manifest["files"] else None
        )

    def tokenizer(self) -> Tokenizer | None:
        return read_tokenizer(self)


def write_model(
    data: Location,
    vocabulary: Vocabulary,
    tokenizer: Tokenizer | None,
    dim: int,
    sides: Iterable[Floats],
) -> dict[str, Any]:
    """Write the files that every model has, and return the manifest's facts about them.

    A side without biases gets zeros. Each is let go of before the next is taken.
    """

    def write(name: str, side: Floats) -> int:
        return write_array(data / name, side, zero_columns=dim + 1 - side.shape[1])

    vocabulary.write(data)
    write_tokenizer(data, tokenizer)
    names = [f"{name}.npy" for name in SIDES]
    checksums = dict(zip(names, map(write, names, sides), strict=True))
    return {"words": len(vocabulary), "dim": dim, "crc32": checksums}
