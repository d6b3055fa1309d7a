"""The training kernel alone, without Spark: pairs a second on one core, or on a GPU."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.measure import print_head, print_row
from glove_spark import Counts, CountSettings, TrainSettings
from glove_spark.arrays import Doubles
from glove_spark.kernels.cpu import CpuKernel
from glove_spark.kernels.interface import Kernel
from glove_spark.kernels.objective import Objective
from glove_spark.kernels.rows import Rows
from glove_spark.kernels.stream import BREAK
from glove_spark.kernels.tile_files import TileFiles
from glove_spark.kernels.tiles import assemble, deal
from glove_spark.kernels.windows import make_window, sum_packed, sum_windows
from glove_spark.training.merge import Merger
from glove_spark.training.partition import Round, Training
from glove_spark.training.recipe import choose_grid, choose_recipe
from glove_spark.training.self_check import disagreement
from glove_spark.training.shards import by_side


def zipf_rows(words: int, tokens: int) -> Iterator[Rows]:
    """Count random text whose frequencies follow Zipf's law."""
    ranks = np.exp(np.random.default_rng(0).random(tokens) * np.log(words + 1))
    stream = ranks.astype(np.int32) - 1
    stream[::1000] = stream[-1] = BREAK
    window = make_window(CountSettings(), tokens)
    for _, part in sum_windows(stream, window, words, buckets=1):
        for rows in sum_packed([part], words):
            yield rows._replace(counts=rows.counts / window.unit)


class TimedKernel:
    """Takes the steps twice, and times the second. The first compiles, and touches the memory."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self.seconds = kernel, 0.0

    def train(self, *arguments: Any, **keywords: Any) -> Doubles:
        self._kernel.train(*arguments, **keywords)
        began = time.perf_counter()
        costs = self._kernel.train(*arguments, **keywords)
        self.seconds = time.perf_counter() - began
        return costs


def epoch_seconds(
    rows: Iterable[Rows],
    words: int,
    triangular: bool,
    dims: Iterable[int],
    threads: int,
    make_kernel: Callable[[int], Kernel] = CpuKernel,
) -> Iterator[tuple[int, int, float]]:
    """Yield the dimensions, the pairs, and the seconds of an epoch at the default settings."""
    defaults, kernel = TrainSettings(), TimedKernel(make_kernel(threads))
    grid = choose_grid(defaults, words, pairs=0, slots=1)
    with tempfile.TemporaryDirectory() as folder:
        dealt = (cells for _, cells in deal(rows, grid, triangular))
        histogram = assemble(dealt, grid, Objective(), Path(folder), threads)
        tiles = TileFiles(Path(folder), grid)
        for dim in dims:
            recipe = choose_recipe(TrainSettings(dim=dim), grid, Objective(), histogram)
            model = Merger.start(recipe)
            sent = by_side({key: model.shard(key) for key in model.shard_ids})
            round_ = Round(0, np.full(grid.blocks, recipe.learning_rate, np.float32))
            next(Training(recipe, round_, lambda _: kernel)(0, tiles, sent, [[], []], threads))
            yield dim, recipe.pairs, kernel.seconds


@click.command()
@click.argument("counts", required=False)
@click.option("--dim", type=int, multiple=True, default=(1, 37, 50, 100, 300), show_default=True)
@click.option("--words", default=1_000_000, show_default=True, help="Of the generated text.")
@click.option("--tokens", default=40_000_000, show_default=True, help="Of the generated text.")
@click.option("--cuda", is_flag=True, help="Use the first GPU. The model's transfers are included.")
def main(counts: str | None, dim: tuple[int, ...], words: int, tokens: int, cuda: bool) -> None:
    """Time epochs on COUNTS, or else on the counts of generated text."""
    rows, triangular = zipf_rows(words, tokens), True
    if counts:
        stored = Counts.open(counts)
        rows, words, triangular = stored.rows(), stored.words, stored.triangular
    make_kernel: Callable[[int], Kernel] = CpuKernel
    if cuda:
        from glove_spark.kernels.cuda.kernel import CudaKernel

        make_kernel = CudaKernel
        for size in dim:
            print(
                f"Beside the CPU at {size}:",
                disagreement(CudaKernel, size, "row-adam", 200) or "equal",
            )
    print_head("Words", "Pairs", "Dimensions", "Seconds an epoch", "Million pairs a second")
    for size, pairs, seconds in epoch_seconds(rows, words, triangular, dim, 1, make_kernel):
        print_row(
            f"{words:,}", f"{pairs:,}", size, f"{seconds:.2f}", f"{pairs / seconds / 1e6:.0f}"
        )


if __name__ == "__main__":
    main()
