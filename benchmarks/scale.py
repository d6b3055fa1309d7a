"""Large corpora and large models on a standalone cluster of two executors, with limited memory."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click
import psutil
from pyspark.sql import SparkSession

import glove_spark
from benchmarks.measure import EXISTING, print_head, print_row
from benchmarks.standalone import spark_environment, standalone
from benchmarks.text import write_corpus
from benchmarks.watch import Watch, result_bytes, skews
from glove_spark import Cluster, CountSettings, Size, TrainSettings

_TWO_EXECUTORS = Cluster(executors=2, executor_cores=1)


class Rig(NamedTuple):
    spark: SparkSession
    workers: list[psutil.Popen]
    folder: Path

    @property
    def events(self) -> Path:
        return self.folder / "events"

    def run(
        self, corpus: Path, counting: CountSettings, training: TrainSettings
    ) -> tuple[dict[str, Any], Watch]:
        watch = Watch(self.workers, self.folder)
        with tempfile.TemporaryDirectory(dir=self.folder) as out, watch.sampling():
            model = glove_spark.run(self.spark, corpus, out, counting, training, progress=watch)
            assert glove_spark.Vectors.load(out).array.shape[1] == training.get_dim()
        return model.describe(), watch


@contextmanager
def rig(local: bool, conf: dict[str, str], dim: int) -> Iterator[Rig]:
    """Start Spark, and warm it up so that no run pays for start-up or for compiling a kernel."""
    os.environ.update(spark_environment(), PYSPARK_PYTHON=sys.executable)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url, workers = ("local[2]", []) if local else stack.enter_context(standalone(folder))
        conf |= {"spark.task.maxFailures": "1"}  # A retry would hide a lack of memory.
        log = {"enabled": "true", "dir": str(folder / "events"), "compress": "false"}
        conf |= {f"spark.eventLog.{key}": value for key, value in log.items()}
        conf |= {"spark.eventLog.rolling.enabled": "false", "spark.ui.enabled": "false"}
        (folder / "events").mkdir()
        ready = Rig(stack.enter_context(glove_spark.start_spark(url, conf)), workers, folder)
        warming = write_corpus(folder / "warm.txt", 5_000_000)
        ready.run(warming, CountSettings(), TrainSettings(dim=dim, epochs=2))
        yield ready


def _gb(size: float) -> str:
    return f"{size / 1e9:.2f}"


def _beside(measured: float, planned: float) -> str:
    return f"{_gb(measured)} ({_gb(planned)})"


@click.group()
def main() -> None:
    """Run one of the two."""


@main.command()
@click.argument("corpora", type=EXISTING, nargs=-1, required=True)
@click.option("--local", is_flag=True, help="Use local mode, without limits, instead.")
def text(corpora: tuple[Path, ...], local: bool) -> None:
    """Run each corpus with 2 GB for each executor's JVM, and 2 GB for each Python worker."""
    limits = {"spark.executor.memory": "2g", "spark.executor.pyspark.memory": "2g"}
    training = TrainSettings(dim=50)
    print_head(
        *("Corpus", "Tokens", "Words", "Pairs", "Counting, ns a token", "Training, ns a pair"),
        *(
            "Slowest task / median, by stage",
            "Worker GB",
            "Scratch GB (planned)",
            "Seconds (planned)",
        ),
    )
    with rig(local, {} if local else limits, training.get_dim()) as ready:
        for corpus in corpora:
            facts, watch = ready.run(corpus, CountSettings(), training)
            tokens, words, pairs = (facts["counts"][key] for key in ("tokens", "words", "pairs"))
            cluster = Cluster(executor_cores=2) if local else _TWO_EXECUTORS
            planned = glove_spark.plan(Size(tokens, words), cluster, training=training)
            counting = watch.seconds["Counting words"] + watch.seconds["Counting pairs"]
            fitting = watch.seconds["Laying out tiles"] + watch.seconds["Training"]
            slowest = (
                max(skews(watch.tasks(ready.events, stage)), default=1)
                for stage in ("Counting words", "Counting pairs", "Laying out tiles", "Training")
            )
            print_row(
                *(corpus.name, f"{tokens:,}", f"{words:,}", f"{pairs:,}"),
                f"{counting / tokens * 1e9:.0f}",
                f"{fitting / pairs * 1e9:.0f}",
                ", ".join(f"{skew:.2f}" for skew in slowest),
                _gb(watch.peaks["worker"]),
                _beside(watch.peaks["disk"], planned["scratch_per_executor"] * (1 if local else 2)),
                f"{counting + fitting:.0f} ({planned['seconds']['total']:.0f})",
            )


@main.command()
@click.option("--partitions", type=int, multiple=True, default=(16, 64), show_default=True)
@click.option("--words", default=1_000_000, show_default=True)
@click.option("--dim", default=300, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def model(partitions: tuple[int, ...], words: int, dim: int, rounds: int) -> None:
    """Train, save, export and load a large model, with the driver at Spark's stock settings."""
    counting = CountSettings(min_count=1, max_vocab=words, window=5)
    print_head(
        *("Partitions", "Driver GB", "Its Python (planned)", "Worker GB (planned)"),
        *("GB to the driver a round (planned)", "Driver GB by round", "Disk GB by round"),
        "Seconds (planned)",
    )
    with rig(False, {"spark.executor.memory": "2g"}, dim) as ready:
        corpus = write_corpus(ready.folder / "wide.txt", 15 * words, core=words)
        for number in partitions:
            training = TrainSettings(dim=dim, epochs=rounds, merges_per_epoch=1, partitions=number)
            facts, watch = ready.run(corpus, counting, training)
            assert facts["words"] == words
            planned = glove_spark.plan(Size(15 * words, words), _TWO_EXECUTORS, counting, training)
            inbound = result_bytes(watch.tasks(ready.events, "Training")) / rounds
            print_row(
                number,
                _gb(watch.peaks["driver"]),
                _beside(watch.peaks["driver's Python"], planned["memory"]["driver_python"]),
                _beside(watch.peaks["worker"], planned["memory"]["worker"]),
                _beside(inbound, planned["traffic_per_round"]["driver_in"]),
                *(", ".join(_gb(one[kind]) for one in watch.epochs) for kind in ("driver", "disk")),
                f"{sum(watch.seconds.values()):.0f} ({planned['seconds']['total']:.0f})",
            )
            click.echo(f"Seconds by stage: {watch.seconds}", err=True)


if __name__ == "__main__":
    main()
