"""The training job: stored counts in, a stored model out."""

from dataclasses import asdict
from functools import partial

from pyspark.sql import SparkSession

from glove_spark.errors import GloveError
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import TrainSettings
from glove_spark.spark.stage import explained_failures, spark_stage
from glove_spark.storage.counts import Counts
from glove_spark.storage.location import PathLike, locate
from glove_spark.storage.manifest import drafting
from glove_spark.storage.model import SIDES, Model, write_parameters
from glove_spark.training.executors import on_executors, task_slots
from glove_spark.training.recipe import choose_grid, choose_recipe
from glove_spark.training.rounds import fit


def train(
    spark: SparkSession,
    counts: Counts | PathLike,
    out: PathLike,
    settings: TrainSettings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Fit vectors to stored counts, and store the model in the folder `out`."""
    settings = settings or TrainSettings()
    if not isinstance(counts, Counts):
        counts = Counts.open(counts, spark)
    grid = choose_grid(settings, counts.words, counts.pairs, task_slots(spark))
    with drafting(locate(out, spark), "model", overwrite) as draft:
        counts.vocabulary().write(draft.data)
        with on_executors(spark, counts, grid, settings) as executors:
            with spark_stage(spark, progress, "Laying out tiles"):
                summary = executors.lay_out()
            if summary.cells != counts.pairs:
                raise GloveError(
                    f"{counts.root} should have {counts.pairs:,} pairs, but {summary.cells:,} were "
                    "read. Restore it, or count again."
                )
            recipe = choose_recipe(settings, grid, summary)
            with progress.stage("Training", "epoch"), explained_failures():
                progress.advance(0, recipe.epochs)
                model, costs = fit(recipe, partial(executors.run_round, recipe), progress)
        for side, name in enumerate(SIDES):
            write_parameters(draft.data, name, model.parameters(side))
        stored = draft.commit(
            {
                "words": counts.words,
                "dim": settings.dim,
                "epochs": len(costs),
                "cost": costs[-1],
                "costs": costs,
                "settings": asdict(settings),
                "chosen": recipe.describe(),
                "counts": counts.describe(),
            }
        )
    return Model(**vars(stored))
