"""The estimator: `glove_spark.fit` with Spark ML's parameters."""

from dataclasses import replace
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from glove_spark.errors import GloveError
from glove_spark.fitting import fit
from glove_spark.ml.model import GloVeModel, tokens_column
from glove_spark.ml.params import GloVeParams, add_setters
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.spark.handles import require_classic


class GloVe(
    Estimator[GloVeModel], GloVeParams, DefaultParamsReadable["GloVe"], DefaultParamsWritable
):
    """Fits vectors to a column of arrays of strings. ``explainParams()`` lists its keywords."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> "GloVe":
        if unknown := sorted(name for name in params if not self.hasParam(name)):
            known = ", ".join(param.name for param in self.params)
            raise GloveError(f"GloVe has no parameter {unknown[0]}. It has {known}.")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def _fit(self, dataset: DataFrame) -> GloVeModel:
        require_classic(spark := dataset.sparkSession)
        counting = replace(self._settings(CountSettings), arrays="tokens")
        training = self._settings(TrainSettings)
        tokens = dataset.select(tokens_column(dataset, self.getInputCol()).alias("text"))
        work_dir = self.getOrDefault("workDir") if self.isDefined("workDir") else None
        vectors = fit(tokens, counting, training, spark=spark, work_dir=work_dir)
        return self._copyValues(GloVeModel(vectors))._setDefault(vectorSize=vectors.dim)


add_setters(GloVe)
