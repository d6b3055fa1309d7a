"""The SVD job: stored counts in, a stored model out. The counts stay on the executors."""

from dataclasses import asdict
from functools import partial

import numpy as np
from pyspark.sql import SparkSession

from glove_spark.arrays import Floats
from glove_spark.baselines.products import Product
from glove_spark.baselines.randomized import sketch_width, truncated_svd
from glove_spark.errors import GloveError
from glove_spark.kernels.grid import Grid, make_grid
from glove_spark.kernels.objective import Objective
from glove_spark.location import PathLike
from glove_spark.progress import SILENT, Progress, Timed
from glove_spark.settings import SvdSettings, TrainSettings
from glove_spark.spark.resources import economize_addresses, measure_budget, training_slots
from glove_spark.spark.stage import explained_failures
from glove_spark.storage.counts import Counts
from glove_spark.storage.draft import drafting
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.training.memory import require_memory
from glove_spark.training.recipe import choose_grid
from glove_spark.training.runner import Runner, running
from glove_spark.training.shards import as_slice, shard_ids
from glove_spark.training.tile_cache import Tiling
from glove_spark.vectors.publishing import save_vectors

_MOST_BLOCKS = 32


@explained_failures()
def svd(
    spark: SparkSession,
    counts: Counts | PathLike,
    out: PathLike,
    settings: SvdSettings | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Factorise transformed counts as U S V', and store U sqrt(S) as a model."""
    settings, progress = settings or SvdSettings(), Timed(progress)
    counts = counts if isinstance(counts, Counts) else Counts.open(counts, spark)
    shape, dim = (counts.words, counts.contexts), settings.dim
    if dim > min(shape):
        raise GloveError(
            f"A {shape[0]:,} x {shape[1]:,} matrix has no {dim} dimensions. Use --dim {min(shape)} "
            "or less."
        )
    economize_addresses(spark)
    wanted = TrainSettings(partitions=settings.partitions, optimizer="adam")  # It skips no cell.
    width = sketch_width(shape, dim)
    square = choose_grid(wanted, max(shape), counts.stored_pairs, training_slots(spark))
    require_memory(square, width // 2, measure_budget(spark))  # It holds half of what Adam does.
    grid = make_grid(counts.words, square.partitions, min(square.blocks, _MOST_BLOCKS), shape[1])
    with drafting(locate(out, spark), "model", overwrite) as draft:
        with running(spark, counts, Tiling(grid, Objective()), progress) as runner:
            pairs = runner.lay_out().cells
            with progress.stage("Factorising", "iteration"):
                if settings.transform == "ppmi":
                    _send_shifts(runner, grid, settings.smoothing, width)
                multiply = partial(_multiply, runner, grid, settings.transform)
                left, values, iterations = truncated_svd(
                    multiply, shape, dim, settings.seed, progress
                )
        if not values[0]:
            raise GloveError("No pair has a positive PMI. Choose another --transform.")
        vectors = left * np.sqrt(values).astype(np.float32)
        facts = {
            "svd": {"iterations": iterations, "singular_values": values.tolist()},
            "settings": asdict(settings),
            "seconds": progress.seconds,
            "counts": counts.summary(pairs),
        }
        return save_vectors(
            draft, counts.vocabulary(), counts.tokenizer(), [vectors], facts, progress
        )


def _multiply(runner: Runner, grid: Grid, transform: str, side: int, dense: Floats) -> Floats:
    width = dense.shape[1]
    spans = {key: as_slice(ids) for key, ids in shard_ids(grid, width).items()}
    for key, span in spans.items():
        if key.side != side:
            runner.send(key, dense[span])
    keys = [key for key in spans if key.side == side]
    product = np.empty((grid[side].ids, width), np.float32)
    for shard in runner.run(Product(grid, transform, side, width), keys):
        product[spans[shard.key]] = shard.values
    return product


def _send_shifts(runner: Runner, grid: Grid, smoothing: float, width: int) -> None:
    """PMI = log X_ik - log X_i - log P(k), with P(k) smoothed as in Levy et al. 2015."""
    ones = [np.ones((axis.ids, 1), np.float32) for axis in reversed(grid)]
    words, contexts = (
        _multiply(runner, grid, "raw", n, ones[n])[:, 0].astype(float) for n in (0, 1)
    )
    smoothed = np.where(contexts > 0, contexts**smoothing, 0)
    shifts = [np.log(x.clip(1e-300)).astype(np.float32) for x in (words, smoothed / smoothed.sum())]
    for key, ids in shard_ids(grid, width).items():
        runner.send_constant(key, shifts[key.side][as_slice(ids)])
