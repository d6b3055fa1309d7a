"""The whole job beside its peers: time by stage, peak memory and accuracy."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from benchmarks import tools
from benchmarks.measure import EXISTING, SCORE_TITLES, print_head, print_row, show_scores


@click.command()
@click.argument("corpus", type=EXISTING)
@click.option(
    "--stanford",
    type=(str, EXISTING),
    multiple=True,
    metavar="LABEL FOLDER",
    help="A folder with Stanford's four programs. Speed is given relative to the first.",
)
@click.option(
    "--release", type=(str, EXISTING), metavar="LABEL FOLDER", help="A checkout of another release."
)
@click.option("--word2vec", is_flag=True, help="Also run gensim's skip-gram and MLlib's Word2Vec.")
@click.option("--fasttext", type=EXISTING, help="Its program. Ours then runs with --subwords too.")
@click.option("--dim", default=50, show_default=True)
@click.option("--epochs", type=int, multiple=True, help="Also run ours with this many epochs.")
@click.option("--partitions", type=int, multiple=True, help="Also run ours on this many.")
@click.option("--cluster", is_flag=True, help="Also run ours on two executors of one core.")
@click.option("--save", type=click.Path(path_type=Path), help="Write JSON for benchmarks.draw.")
def main(
    corpus: Path,
    stanford: tuple[tuple[str, Path], ...],
    release: tuple[str, Path] | None,
    word2vec: bool,
    fasttext: Path | None,
    dim: int,
    epochs: tuple[int, ...],
    partitions: tuple[int, ...],
    cluster: bool,
    save: Path | None,
) -> None:
    """Run each tool on CORPUS, one after another. It must be tokenised, a document on each line."""
    results: list[dict[str, Any]] = []

    def add(name: str, tool: Callable[..., tools.Result], *arguments: object, **facts: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            result = tool(corpus, dim, Path(folder), *arguments)
        results.append({"name": name, **facts, **asdict(result)})
        print_row(
            name,
            f"{result.seconds:.1f}",
            f"{results[0]['seconds'] / result.seconds:.1f}x",
            f"{result.peak_bytes / 1e9:.1f}",
            *show_scores(result.scores),
            ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in result.stages.items()),
        )
        if save:
            save.write_text(json.dumps(results, indent=1))

    print_head("Tool", "Seconds", "Speed", "Peak GB", *SCORE_TITLES, "Seconds by stage")
    for label, programs in stanford:
        add(f"Stanford GloVe, {label}", tools.stanford, programs)
    if fasttext:
        add("fastText skip-gram", tools.fasttext, fasttext)
    if release:
        add(f"Release {release[0]}", tools.release, release[1])
    add("glove-spark", tools.ours, epochs=tools.EPOCHS, partitions=1)
    if fasttext:
        add("glove-spark, subwords", tools.ours, "--subwords")
    for n in epochs:
        add(f"glove-spark, {n} epochs", tools.ours, "--epochs", n, epochs=n)
    for n in partitions:
        add(f"glove-spark, {n} partitions", tools.ours, "--partitions", n, partitions=n)
    if cluster:
        add("glove-spark, two executors", tools.on_two_executors)
    if word2vec:
        add("gensim skip-gram", tools.word2vec, "gensim")
        add("Spark MLlib Word2Vec", tools.word2vec, "mllib")


if __name__ == "__main__":
    main()
