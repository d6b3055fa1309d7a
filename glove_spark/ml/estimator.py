"""The estimator: `count` and `train`, in a folder that lasts as long as ``fit``."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame, SparkSession

from glove_spark.counting.job import count
from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.ml.model import GloVeModel, tokens_column
from glove_spark.ml.params import GloVeParams, add_setters
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.spark.handles import driver_scratch, require_classic
from glove_spark.spark.resources import is_local
from glove_spark.storage.draft import delete_result
from glove_spark.storage.paths import locate
from glove_spark.training.checkpoints import delete_checkpoints
from glove_spark.training.job import train
from glove_spark.vectors.vectors import Vectors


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
        with self._work_folder(spark) as folder:
            counts = count(spark, tokens, (folder / "counts").uri, counting)
            loaded = Vectors.load(train(spark, counts, (folder / "model").uri, training))
            model = self._copyValues(GloVeModel(Vectors(loaded.words, loaded.array)))
            return model._setDefault(vectorSize=loaded.dim)

    @contextmanager
    def _work_folder(self, spark: SparkSession) -> Iterator[Location]:
        context = spark.sparkContext
        parent = self.getOrDefault("workDir") if self.isDefined("workDir") else None
        parent = parent or (f"file://{driver_scratch(spark)}" if is_local(context.master) else None)
        if not (parent := parent or context.getCheckpointDir()):
            raise GloveError(
                "On a cluster, GloVe needs a folder that all machines share. Set its workDir, or "
                "call sparkContext.setCheckpointDir."
            )
        folder = locate(parent, spark) / f"glove-spark-{secrets.token_hex(8)}"
        try:
            yield folder
        finally:
            delete_checkpoints(folder / "model")
            for name in ("counts", "model"):
                delete_result(folder / name)
            folder.remove()


add_setters(GloVe)
