"""The whole job: text in, vectors out."""

from pyspark.sql import SparkSession

from glove_spark.corpus.memory import readable
from glove_spark.corpus.sources import Corpus
from glove_spark.counting.growth import expected_pairs
from glove_spark.counting.job import CountingJob
from glove_spark.counting.vocabulary import WordCounts
from glove_spark.errors import GloveError
from glove_spark.location import Location, PathLike
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import CountSettings, TrainSettings
from glove_spark.spark.stage import explained_failures
from glove_spark.storage.draft import drafting
from glove_spark.storage.lock import locked
from glove_spark.storage.manifest import stored_kind
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.storage.run import TEXT, check_run_folder
from glove_spark.training.job import (
    choose_fitting_grid,
    draft_model,
    finish_model,
    model_fingerprint,
    prepare,
)
from glove_spark.vectors.publishing import replacing_text
from glove_spark.vectors.writing import unwritable


@explained_failures()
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
    """Count and train, writing ``counts``, ``model`` and ``vectors.txt`` in the folder `out`.

    If an earlier call on the same files was cut short, this continues it. An earlier run's three
    results all stay until the three new ones are whole.
    """
    counting, training = counting or CountSettings(), training or TrainSettings()
    root = locate(out, spark)
    check_run_folder(root)
    if counting.context == "document":
        raise GloveError("GloVe does not train on --context document. Use count, and then svd.")
    with readable(spark, corpus) as corpus:
        return _run(spark, corpus, root, counting, training, overwrite, progress)


def _run(
    spark: SparkSession,
    corpus: Corpus,
    root: Location,
    counting: CountSettings,
    training: TrainSettings,
    overwrite: bool,
    progress: Progress,
) -> Model:
    training, start = prepare(spark, training, progress)
    job = CountingJob.of(spark, corpus, counting, progress)

    def refuse_early(word_counts: WordCounts) -> None:
        words = len(word_counts.vocabulary)
        if problem := unwritable(word_counts.vocabulary.words, "glove")[1]:
            raise GloveError(
                f"{TEXT} would have {problem}. Join their parts with '_', or use count and train "
                "instead of run."
            )
        choose_fitting_grid(
            spark, training, words, expected_pairs(word_counts.tokens, words, counting)
        )

    with (
        root.removed_on_failure(),
        drafting(root / "counts", "counts", overwrite, job.fingerprint) as first,
        drafting(
            root / "model", "model", overwrite, model_fingerprint(first.data.name, training, start)
        ) as second,
    ):
        if (root / TEXT).exists() and not overwrite and not second.result:
            raise GloveError(
                f"{root / TEXT} already exists. Choose another --out, or add --overwrite."
            )
        counts = job.fill(first, refuse_early)
        with locked(root):
            if not stored_kind(first.root):  # They replace nothing, and `train` can use them.
                first.publish()
                first.sweep()
        model = draft_model(spark, counts, second, training, start, progress)
        with replacing_text(root, model, progress):
            second.require_claim()
            first.publish()
            second.publish()
        finish_model(second)
        first.finish()
    return model
