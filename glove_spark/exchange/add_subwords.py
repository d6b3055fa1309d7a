"""Giving subwords to vectors that exist. No Spark is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from glove_spark.arrays import Floats
from glove_spark.location import PathLike
from glove_spark.machine import machine_memory
from glove_spark.progress import SILENT, Progress
from glove_spark.storage.arrays import drop_pages
from glove_spark.storage.draft import drafting
from glove_spark.storage.model import SIDES, Model
from glove_spark.storage.paths import locate
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.vectors.combining import combine
from glove_spark.vectors.files import is_vector_file, read_vectors
from glove_spark.vectors.publishing import save_vectors, write_own_vectors
from glove_spark.vectors.subwords import require_subwords_memory

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_KEPT = ("epochs", "cost", "costs", "settings", "chosen", "svd", "imported", "counts", "seconds")


def add_subwords(
    vectors: Model | PathLike,
    out: PathLike,
    *,
    spark: SparkSession | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Store a model's vectors, or a file's, as a model that uses spelling."""
    if not isinstance(vectors, Model) and not is_vector_file(locate(vectors, spark)):
        vectors = Model.open(vectors, spark)
    with drafting(locate(out, spark), "model", overwrite) as draft:
        facts: dict[str, Any]
        if isinstance(vectors, Model):
            vocabulary, tokenizer = vectors.vocabulary(), vectors.tokenizer()
            sides, projection = list(map(vectors.parameters, SIDES)), vectors.optional("projection")
            facts = {key: value for key, value in vectors.describe().items() if key in _KEPT}
            require_subwords_memory(
                len(vocabulary), dim := vectors.manifest["dim"], machine_memory()
            )
            # Not its own vectors, which may have been blended with subwords before.
            blended = combine(
                lambda side, span: _rows(sides[side], span), len(vocabulary), dim, projection
            )
        else:
            words, array = read_vectors(file := locate(vectors, spark), progress=progress)
            vocabulary = Vocabulary(pa.array(words, pa.string()), np.zeros(len(words), np.int64))
            require_subwords_memory(len(words), array.shape[1], machine_memory() - array.nbytes)
            tokenizer, sides, projection, blended = None, [array], None, array.copy()
            facts = {"imported": {"file": file.name}}
        own = write_own_vectors(draft.data, vocabulary, blended, projection, True, progress)
        del blended
        return save_vectors(draft, vocabulary, tokenizer, sides, facts | own, progress)


def _rows(side: Floats, span: slice) -> Floats:
    rows = side[span].copy()
    drop_pages(side)
    return rows
