"""Accuracy over several corpora, seeds and settings."""

import json
import statistics
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import glove_spark
from benchmarks import tools
from benchmarks.measure import EXISTING, SCORE_TITLES, print_head, print_row, score, show_scores
from glove_spark import CountSettings, TrainSettings


@click.command()
@click.argument("corpora", type=EXISTING, nargs=-1, required=True)
@click.option("--stanford", type=EXISTING, help="The folder of its programs. It runs once.")
@click.option("--seeds", default=3, show_default=True)
@click.option(
    "--settings",
    "variants",
    multiple=True,
    default=["{}"],
    metavar="JSON",
    help='A row of the table, such as {"optimizer": "sgd"}. May be repeated.',
)
def main(
    corpora: tuple[Path, ...], stanford: Path | None, seeds: int, variants: tuple[str, ...]
) -> None:
    """Print mean scores at 50 dimensions. CORPORA must be tokenised, a document on each line."""
    spark = glove_spark.start_spark()
    counting_names = {setting.name for setting in fields(CountSettings)}
    print_head("Corpus", "Tokens", "Settings", *SCORE_TITLES, "Analogies, range")
    for corpus in corpora:
        for variant in variants:
            chosen: dict[str, Any] = {"tokenizer": "whitespace", "dim": 50, **json.loads(variant)}
            counting = {name: chosen.pop(name) for name in counting_names & set(chosen)}
            with tempfile.TemporaryDirectory() as folder:
                counts = glove_spark.count(spark, corpus, folder, CountSettings(**counting))
                runs = []
                for seed in range(seeds):
                    settings, out = TrainSettings(seed=seed, **chosen), Path(folder, str(seed))
                    model = glove_spark.train(spark, counts, out, settings)
                    runs.append(score(glove_spark.Vectors.load(model)))
            means = {name: statistics.mean(run[name] for run in runs) for name in runs[0]}
            analogies = sorted(run["analogies"] for run in runs)
            row = corpus.name, f"{counts.manifest['tokens']:,}"
            spread = f"{analogies[0]:.1%} to {analogies[-1]:.1%}"
            print_row(*row, f"`{variant}`", *show_scores(means), spread)
        if stanford:
            with tempfile.TemporaryDirectory() as folder:
                result = tools.stanford(corpus, 50, Path(folder), stanford)
            print_row(*row, "Stanford GloVe", *show_scores(result.scores), "")


if __name__ == "__main__":
    main()
