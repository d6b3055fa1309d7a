"""The whole job: text in, vectors out."""

from pyspark.sql import SparkSession

from glove_spark.corpus.files import Corpus
from glove_spark.counting.job import count
from glove_spark.errors import GloveError
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.storage.location import Location, PathLike, locate
from glove_spark.storage.manifest import check_writable, stored_kind
from glove_spark.storage.model import Model
from glove_spark.training.job import train
from glove_spark.vectors.text import require_writable_words, write_text

_TEXT = "vectors.txt"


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
    _check_all_writable(root, overwrite)
    counts = count(
        spark, corpus, str(root / "counts"), counting, overwrite=overwrite, progress=progress
    )
    words = counts.vocabulary().words
    require_writable_words(words)
    model = train(
        spark, counts, str(root / "model"), training, overwrite=overwrite, progress=progress
    )
    with progress.stage("Writing vectors"):
        write_text(root / _TEXT, words, model.vectors())
    return model


def _check_all_writable(root: Location, overwrite: bool) -> None:
    """Find out now, and not after the counting."""
    if root.is_file() or stored_kind(root):
        raise GloveError(f"{root} exists, and is not the folder of a run. Choose another --out.")
    check_writable(root / "counts", "counts", overwrite)
    check_writable(root / "model", "model", overwrite)
    if (root / _TEXT).exists() and not stored_kind(root / "model"):
        raise GloveError(
            f"{root / _TEXT} exists, and this tool did not write it. Move it, or choose another "
            "--out."
        )
