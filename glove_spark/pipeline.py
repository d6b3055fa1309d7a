"""The whole job: text in, vectors out."""

from pyspark.sql import SparkSession

from glove_spark.corpus.files import Corpus
from glove_spark.counting.job import count
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.storage.location import PathLike, locate
from glove_spark.storage.model import Model
from glove_spark.storage.run import TEXT, check_run_writable, sign_text
from glove_spark.training.job import train
from glove_spark.vectors.text import require_writable_words, write_text


def run(
    spark: SparkSession,
    corpus: Corpus,
    out: PathLike,
    counting: CountSettings | None = None,
    training: TrainSettings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Count and train, writing ``counts``, ``model`` and ``vectors.txt`` in the folder `out`."""
    root = locate(out, spark)
    check_run_writable(root, overwrite)
    counts = count(
        spark, corpus, (root / "counts").uri, counting, overwrite=overwrite, progress=progress
    )
    words = counts.vocabulary().words
    require_writable_words(words)
    model = train(
        spark, counts, (root / "model").uri, training, overwrite=overwrite, progress=progress
    )
    with progress.stage("Writing vectors"):
        write_text(root / TEXT, words, model.vectors())
        sign_text(root)
    return model
