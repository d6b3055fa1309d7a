"""Reading a file of vectors in any format that holds its own words."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError, reporting_damage
from glove_spark.settings import VectorFormat
from glove_spark.storage.location import Location
from glove_spark.vectors.binary import read_binary
from glove_spark.vectors.text import read_text


def vector_format_of(file: Location) -> VectorFormat:
    """Go by the name, less any compression."""
    suffix = re.search(r"\.(bin|npy|parquet)(\.(gz|bz2|zst))?$", file.name.lower())
    named: dict[str, VectorFormat] = {"bin": "word2vec-binary", "npy": "npy", "parquet": "parquet"}
    return named[suffix[1]] if suffix else "glove"


def read_vectors(file: Location, format: VectorFormat | None = None) -> tuple[list[str], Floats]:
    if (format := format or vector_format_of(file)) in ("npy", "stanford"):
        raise GloveError(f"{file} does not hold its words. Make a model with `glove-spark import`.")
    readers = {"word2vec-binary": read_binary, "parquet": _read_parquet}
    with reporting_damage(file):
        words, vectors = readers.get(format, read_text)(file)
    require_finite(file, words, vectors)
    return words, vectors


def require_finite(file: Location, words: list[str], vectors: Floats) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise GloveError(
            f"In {file}, the vector of {words[bad[0]]!r} is not finite. Train it again."
        )


def _read_parquet(file: Location) -> tuple[list[str], Floats]:
    with file.reading() as path:
        table = pq.read_table(path)
    if not {"word", "vector"} <= set(table.column_names):
        raise GloveError(
            f"{file} needs the columns word and vector, but has {', '.join(table.column_names)}."
        )
    problem = GloveError(
        f"In {file}, each row needs a word, and a list of as many numbers as the rest."
    )
    try:
        vectors = table["vector"].cast(pa.large_list(pa.float32()))
        words = table["word"].cast(pa.string())
    except pa.ArrowException as error:
        raise problem from error
    lengths = pc.unique(pc.list_value_length(vectors)).to_pylist()
    if words.null_count or len(lengths) != 1 or not lengths[0]:
        raise problem
    return words.to_pylist(), pc.list_flatten(vectors).to_numpy().reshape(len(words), -1)
