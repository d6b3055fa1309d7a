"""The fitted model, with ``Word2VecModel``'s methods."""

from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import Broadcast
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, StringType

from glove_spark.errors import GloveError, require_classic
from glove_spark.ml.averaging import SEPARATOR, Averager
from glove_spark.ml.params import GloVeParams
from glove_spark.storage.draft import drafting
from glove_spark.storage.location import locate
from glove_spark.storage.model import only_sums, write_model
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.vectors.text import as_lists
from glove_spark.vectors.vectors import Neighbors, Vectors


class GloVeModel(Model, GloVeParams, MLReadable["GloVeModel"], MLWritable):
    """Turns arrays of strings into vectors. It wraps any `Vectors`, so also pretrained ones."""

    def __init__(self, vectors: Vectors) -> None:
        super().__init__()
        self.vectors, self._sent = vectors, dict[str, Broadcast[Averager]]()
        self._setDefault(vectorSize=vectors.dim)

    def getVectors(self) -> DataFrame:
        """Return the columns ``word`` and ``vector``."""
        table = pa.table({"word": self.vectors.words, "vector": as_lists(self.vectors.array)})
        frame = _session().createDataFrame(pa.Table.from_batches(table.to_batches(10_000)))
        return frame.withColumn("vector", array_to_vector(frame["vector"]))

    def findSynonymsArray(self, word: Any, num: int) -> Neighbors:
        """List the words nearest to a word, which is left out, or to a vector."""
        query = word.toArray() if hasattr(word, "toArray") else word
        return self.vectors.nearest([query], num)[0]

    def findSynonyms(self, word: Any, num: int) -> DataFrame:
        """Return `findSynonymsArray` as the columns ``word`` and ``similarity``."""
        found = self.findSynonymsArray(word, num)
        return _session().createDataFrame(found, "word string, similarity double")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        require_classic(dataset.sparkSession)
        if (output := self.getOutputCol()) in dataset.columns:
            raise GloveError(f"The column {output!r} already exists. Set another outputCol.")
        context = dataset.sparkSession.sparkContext
        if context.applicationId not in self._sent:  # Copies of the model share this.
            needed = Averager(self.vectors.lexicon, self.vectors.array)
            self._sent[context.applicationId] = context.broadcast(needed)
        averager = self._sent[context.applicationId]

        # One string a document crosses to Python several times as fast as an array of them.
        separator = sql.lit(SEPARATOR).cast("string")
        tokens = tokens_column(dataset, self.getInputCol())
        joined = sql.call_function("array_join", tokens, separator, sql.lit("")).cast("binary")
        return dataset.withColumn(output, _mean_vectors(averager, joined, context.version))

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader["GloVeModel"]:
        return _Reader()


def _mean_vectors(averager: Broadcast[Averager], documents: Column, version: str) -> Column:
    """Before Spark 4.2, results go through pandas, which costs some microseconds a row."""
    udfs: Any = sql
    if version.startswith(("4.0.", "4.1.")):

        def as_series(batch: pd.Series) -> pd.Series:
            return pd.Series(list(averager.value.means(pa.array(batch, pa.large_binary()))))

        return array_to_vector(udfs.pandas_udf(as_series, "array<float>")(documents))

    def as_dense_vectors(batch: pa.Array) -> pa.Array:
        means = averager.value.means(batch.cast(pa.large_binary()))
        # The fields of VectorUDT. Type 1 is dense, which has no size and no indices.
        blanks = (pa.nulls(len(means), kind) for kind in (pa.int32(), pa.list_(pa.int32())))
        fields = [
            pa.array(np.ones(len(means), np.int8)),
            *blanks,
            as_lists(means).cast(pa.list_(pa.float64())),
        ]
        return pa.StructArray.from_arrays(fields, ["type", "size", "indices", "values"])

    return cast(Column, udfs.arrow_udf(as_dense_vectors, VectorUDT())(documents))


def tokens_column(dataset: DataFrame, name: str) -> Column:
    kind = dataset.schema[name].dataType if name in dataset.columns else None
    if not (isinstance(kind, ArrayType) and isinstance(kind.elementType, StringType)):
        raise GloveError(
            f"inputCol {name!r} must be a column of arrays of strings, such as a Tokenizer makes, "
            f"but the DataFrame is {dataset.schema.simpleString()}."
        )
    return dataset["`{}`".format(name.replace("`", "``"))]


def _session() -> SparkSession:
    return SparkSession.active()


class _Writer(MLWriter):
    """Writes Spark's metadata, and beside it a model that the commands open too."""

    def __init__(self, model: GloVeModel) -> None:
        super().__init__()
        self._model = model

    def saveImpl(self, path: str) -> None:
        root, vectors = locate(path, self.sparkSession) / "model", self._model.vectors
        DefaultParamsWriter.saveMetadata(self._model, path, self.sparkSession)
        vocabulary = Vocabulary(pa.array(vectors.words, pa.string()), np.zeros(len(vectors), int))
        with drafting(root, "model", overwrite=False) as draft:
            facts = write_model(draft.data, vocabulary, only_sums(vectors.array))
            draft.commit({**facts, "epochs": 0, "cost": None})


class _Reader(MLReader[GloVeModel]):
    def load(self, path: str) -> GloVeModel:
        loaded = Vectors.load(path, self.sparkSession)
        model = GloVeModel(Vectors(loaded.words, loaded.array))
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
