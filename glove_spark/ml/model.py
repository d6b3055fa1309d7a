"""The fitted model, with ``Word2VecModel``'s methods."""

from typing import Any

import pyarrow as pa
from pyspark import Broadcast
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql.types import ArrayType, StringType

from glove_spark.arrays import Doubles, as_lists
from glove_spark.document_vectors import joined_tokens, send_embedder, split_tokens
from glove_spark.errors import GloveError
from glove_spark.ml.params import GloVeParams
from glove_spark.spark.frames import quoted
from glove_spark.spark.handles import require_classic
from glove_spark.spark.overrides import overriding
from glove_spark.spark.versions import from_arrow, vector_column
from glove_spark.storage.arrays import write_arrays
from glove_spark.storage.draft import drafting
from glove_spark.storage.paths import locate
from glove_spark.storage.vocabulary import Vocabulary
from glove_spark.vectors.embedding import Embedder
from glove_spark.vectors.publishing import save_vectors
from glove_spark.vectors.vectors import Neighbors, Vectors


class GloVeModel(Model, GloVeParams, MLReadable["GloVeModel"], MLWritable):
    """Turns arrays of strings into vectors. It wraps any `Vectors`, so also pretrained ones."""

    def __init__(self, vectors: Vectors) -> None:
        super().__init__()
        self.vectors, self._sent = vectors, dict[str, Broadcast[Embedder]]()
        self._setDefault(vectorSize=vectors.dim)

    def getVectors(self) -> DataFrame:
        """Return the columns ``word`` and ``vector``."""
        table = pa.table({"word": self.vectors.words, "vector": as_lists(self.vectors.array)})
        # Spark would turn a small table into rows on the driver, which takes longer than tasks do.
        with overriding(_session(), {"spark.sql.execution.arrow.localRelationThreshold": "0"}):
            frame = from_arrow(_session(), pa.Table.from_batches(table.to_batches(10_000)))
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
            self._sent[context.applicationId] = send_embedder(dataset.sparkSession, self.vectors)
        embedder = self._sent[context.applicationId]

        def means(cells: pa.Array) -> Doubles:
            return embedder.value.means(split_tokens(cells), count_unknown=True)

        tokens = joined_tokens(tokens_column(dataset, self.getInputCol()))
        return dataset.withColumn(output, vector_column(dataset.sparkSession, means, tokens))

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader["GloVeModel"]:
        return _Reader()


def tokens_column(dataset: DataFrame, name: str) -> Column:
    kind = dataset.schema[name].dataType if name in dataset.columns else None
    if not (isinstance(kind, ArrayType) and isinstance(kind.elementType, StringType)):
        raise GloveError(
            f"inputCol {name!r} must be a column of arrays of strings, such as a Tokenizer makes, "
            f"but the DataFrame is {dataset.schema.simpleString()}."
        )
    return dataset[quoted(name)]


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
        vocabulary = Vocabulary(pa.array(vectors.words, pa.string()), vectors.frequencies)
        with drafting(root, "model", overwrite=False) as draft:
            facts: dict[str, Any] = {}
            if subwords := vectors.subwords:
                facts = {
                    "crc32": write_arrays(draft.data, {"ngrams": subwords.table}),
                    **subwords.facts(),
                }
            save_vectors(draft, vocabulary, vectors.tokenizer, [vectors.array], facts)


class _Reader(MLReader[GloVeModel]):
    def load(self, path: str) -> GloVeModel:
        model = GloVeModel(Vectors.load(path, self.sparkSession).in_memory())
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
