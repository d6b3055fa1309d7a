"""Making a model of vectors that were trained elsewhere. No Spark is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError, reporting_damage
from glove_spark.exchange import stanford
from glove_spark.location import Location, PathLike
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import VectorFormat
from glove_spark.storage.draft import drafting
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.storage.word_lists import WordList
from glove_spark.vectors.files import is_vector_file, read_vectors, require_finite, vector_format_of
from glove_spark.vectors.publishing import save_vectors

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def import_vectors(
    file: PathLike,
    out: PathLike,
    format: VectorFormat | None = None,
    *,
    vocab: PathLike | None = None,
    spark: SparkSession | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Store a file's vectors as a model. Stanford's binary and NumPy files need a `vocab`."""
    source, listed = locate(file, spark), locate(vocab, spark) if vocab else None
    if not (source.exists() if format == "parquet" else is_vector_file(source)):
        raise GloveError(f"{source} does not exist, or is not a file. Check the path.")
    named = format or vector_format_of(source)
    with drafting(locate(out, spark), "model", overwrite) as draft:
        (words, counts), sides = _read(source, format, listed, progress)
        frequencies = np.array(counts or np.zeros(len(words)), np.int64)
        vocabulary = Vocabulary(pa.array(words, pa.string()), frequencies)
        facts = {"imported": {"file": source.name, "format": named}}
        return save_vectors(draft, vocabulary, None, sides, facts, progress)


def _read(
    file: Location, given: VectorFormat | None, vocab: Location | None, progress: Progress
) -> tuple[WordList, list[Floats]]:
    if (format := given or vector_format_of(file)) == "stanford":
        entries = stanford.find_vocab(file, vocab)
        sides = stanford.read_vectors(file, len(entries.words))
        for side in sides:
            require_finite(file, entries.words, side)
        return entries, sides
    if format == "npy":
        entries = stanford.find_vocab(file, vocab)
        vectors = _read_npy(file, len(entries.words))
        require_finite(file, entries.words, vectors)
    elif vocab:
        raise GloveError(f"--format {format} holds its own words. Leave --vocab out.")
    else:
        words, vectors = read_vectors(file, given, progress)
        entries = WordList(words, None)
    return entries, [vectors]


def _read_npy(file: Location, words: int) -> Floats:
    with file.reading() as path, reporting_damage(file), path.open("rb") as stream:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    if array.dtype.kind not in "fiu" or array.ndim != 2 or len(array) != words or not array.size:
        raise GloveError(
            f"{file} holds {array.dtype} of shape {array.shape}, and not a row of numbers for each "
            f"of {words:,} words. Check --vocab."
        )
    return np.asarray(array, np.float32)
