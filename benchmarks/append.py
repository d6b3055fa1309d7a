"""Adding text to counts in Delta, and carrying the vectors forward."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import click
import numpy as np
from pyspark.sql import SparkSession

import glove_spark
from benchmarks.measure import (
    EXISTING,
    SCORE_TITLES,
    median_seconds,
    print_head,
    print_row,
    score,
    show_scores,
)
from glove_spark import CountSettings, TrainSettings, Vectors

_DELTA = CountSettings(tokenizer="whitespace", table_format="delta")


def _saved(path: Path, lines: list[bytes]) -> Path:
    path.write_bytes(b"".join(lines))
    return path


def _speed(spark: SparkSession, lines: list[bytes], folder: Path) -> None:
    count = partial(glove_spark.count, spark)
    new = _saved(folder / "new", lines[::21])
    old = _saved(folder / "old", [line for n, line in enumerate(lines) if n % 21])
    samples = []
    for _ in range(4):  # The first warms Spark up.
        count(old, folder / "grown", _DELTA, overwrite=True)
        append = partial(count, new, folder / "grown", append=True)
        recount = partial(count, [old, new], folder / "whole", _DELTA, overwrite=True)
        samples.append((median_seconds(append), median_seconds(recount)))
    appending, recounting = map(statistics.median, zip(*samples[1:], strict=True))
    print_head("Measure", "Result")
    print_row("A recount into Delta", f"{recounting:.2f} s")
    print_row("Appending 5%", f"{appending:.2f} s ({appending / recounting:.0%})")

    count(
        _saved(folder / "most", [x for n, x in enumerate(lines) if n % 100 >= 30]),
        folder / "many",
        _DELTA,
    )
    for n in range(30):
        many = count(_saved(folder / f"day-{n}", lines[n::100]), folder / "many", append=True)
    train = partial(
        glove_spark.train, spark, out=folder / "m", settings=TrainSettings(dim=50), overwrite=True
    )
    times = [
        [median_seconds(partial(train, folder / name)) for name in ("whole", "many")]
        for _ in range(3)
    ]
    none, thirty = map(min, zip(*times, strict=True))
    print_row("Training after no append", f"{none:.1f} s")
    print_row(
        "Training after 30 appends of 1%",
        f"{thirty:.1f} s, with drift {many.manifest['drift']:.1%}",
    )


def _warm(spark: SparkSession, lines: list[bytes], folder: Path) -> None:
    count, train = partial(glove_spark.count, spark), partial(glove_spark.train, spark)
    old = _saved(folder / "old", [line for n, line in enumerate(lines) if n % 10])
    new = _saved(folder / "new", lines[::10])
    before = Vectors.load(
        train(count(old, folder / "c", _DELTA), folder / "before", TrainSettings(dim=50))
    )
    count(new, folder / "c", append=True)
    count([old, new], folder / "all", _DELTA)
    warm = partial(TrainSettings, dim=50, epochs=3, init=str(folder / "before"))
    print_head("Model", *SCORE_TITLES, "Mean cosine to before")
    print_row("Before: 90% of the text", *show_scores(score(before)), "")
    for title, counts, settings in [
        ("A recount, and 15 epochs from nothing", "all", TrainSettings(dim=50)),
        ("An append, and 3 warm epochs", "c", warm()),
        ("The same, with `--anchor 1`", "c", warm(anchor=1)),
    ]:
        after = Vectors.load(train(folder / counts, folder / "after", settings, overwrite=True))
        ids = {word: number for number, word in enumerate(after.words)}
        cosines = np.sum(
            after.directions[[ids[w] for w in before.words]] * before.directions, axis=1
        )
        print_row(title, *show_scores(score(after)), f"{cosines.mean():.3f}")


@click.command()
@click.argument("corpus", type=EXISTING)
@click.argument("what", type=click.Choice(["speed", "warm"]))
def main(corpus: Path, what: str) -> None:
    """Split the lines of CORPUS, and time appends or score a warm start. Spark is running."""
    with glove_spark.start_spark(delta=True) as spark, tempfile.TemporaryDirectory() as folder:
        lines = corpus.read_bytes().splitlines(keepends=True)
        (_speed if what == "speed" else _warm)(spark, lines, Path(folder))


if __name__ == "__main__":
    main()
