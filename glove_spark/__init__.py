"""GloVe word vectors from web-scale text, on Apache Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.settings import Cluster, CountSettings, ExportSettings, SvdSettings, TrainSettings

if TYPE_CHECKING:
    from glove_spark.baselines.job import svd
    from glove_spark.counting.job import count
    from glove_spark.describe import info
    from glove_spark.exchange.exports import export
    from glove_spark.exchange.import_counts import import_counts
    from glove_spark.exchange.import_vectors import import_vectors
    from glove_spark.ml.estimator import GloVe
    from glove_spark.ml.model import GloVeModel
    from glove_spark.pipeline import run
    from glove_spark.planning.plan import Size, plan
    from glove_spark.reporting.page import report
    from glove_spark.spark.session import start_spark
    from glove_spark.storage.counts import Counts
    from glove_spark.storage.model import Model
    from glove_spark.training.job import train
    from glove_spark.vectors.evaluation import evaluate
    from glove_spark.vectors.probes import ratios
    from glove_spark.vectors.vectors import Vectors

__version__ = "0.2.0"

__all__ = [
    "Cluster",
    "CountSettings",
    "Counts",
    "ExportSettings",
    "GloVe",
    "GloVeModel",
    "GloveError",
    "Model",
    "Progress",
    "Size",
    "SvdSettings",
    "TrainSettings",
    "Vectors",
    "count",
    "evaluate",
    "export",
    "import_counts",
    "import_vectors",
    "info",
    "plan",
    "ratios",
    "report",
    "run",
    "start_spark",
    "svd",
    "train",
]

# Imported on first use, so that a query does not wait for Spark and numba to load.
_HOMES = {
    "Counts": "storage.counts",
    "Model": "storage.model",
    "Size": "planning.plan",
    "Vectors": "vectors.vectors",
    "count": "counting.job",
    "evaluate": "vectors.evaluation",
    "export": "exchange.exports",
    "import_counts": "exchange.import_counts",
    "import_vectors": "exchange.import_vectors",
    "svd": "baselines.job",
    "ratios": "vectors.probes",
    "report": "reporting.page",
    "GloVe": "ml.estimator",
    "GloVeModel": "ml.model",
    "info": "describe",
    "plan": "planning.plan",
    "run": "pipeline",
    "start_spark": "spark.session",
    "train": "training.job",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
