"""The commands that read a result, and need no Spark: info, evaluate and neighbors."""

import json
from collections.abc import Iterator
from typing import Any

import click

import glove_spark
from glove_spark.cli.options import json_option

_VERSION = (
    "version {version}: {time}, {added_tokens:,} tokens added, {words:,} words, drift {drift:.2%}"
)


@click.command()
@click.argument("path")
@json_option
def info(path: str, as_json: bool) -> None:
    """Show the sizes and settings of counts, a model or a run."""
    facts = glove_spark.info(path)
    click.echo(json.dumps(facts, indent=2) if as_json else "\n".join(_outline(facts)))


@click.command()
@click.argument("vectors")
@click.option("--analogies", metavar="FILE", multiple=True, help="Four words a line.")
@click.option("--similarity", metavar="FILE", multiple=True, help="Two words and a rating a line.")
@json_option
def evaluate(
    vectors: str, analogies: tuple[str, ...], similarity: tuple[str, ...], as_json: bool
) -> None:
    """Score vectors on analogies and word similarity.

    VECTORS is a model, a run, or a GloVe, word2vec or Parquet file. Both flags may be repeated.
    """
    if not analogies and not similarity:
        raise click.UsageError("Give a test set with --analogies or --similarity.")
    scores = glove_spark.evaluate(vectors, analogies=analogies, similarity=similarity)
    if as_json:
        click.echo(json.dumps(scores, indent=2))
        return
    for score in scores["analogies"]:
        shares = (f"{key} {_show(score[key], '.1%')}" for key in ("total", "semantic", "syntactic"))
        click.echo(f"{score['file']}: {', '.join(shares)}, {_coverage(score, 'questions')}")
    for score in scores["similarity"]:
        spearman = _show(score["spearman"], ".3f")
        click.echo(f"{score['file']}: Spearman {spearman}, {_coverage(score, 'pairs')}")


@click.command()
@click.argument("vectors")
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--top", type=click.IntRange(min=1), default=8, show_default=True, help="Neighbours of each."
)
def neighbors(vectors: str, words: tuple[str, ...], top: int) -> None:
    """Print the words nearest to each of WORDS, with their cosines.

    VECTORS is a model, a run, or a GloVe, word2vec or Parquet file.
    """
    loaded = glove_spark.Vectors.load(vectors)
    for word in words:
        nearest = (f"{other} {cosine:.2f}" for other, cosine in loaded.neighbors(word, top))
        click.echo(f"{word}: {', '.join(nearest)}")


def _show(value: float | None, spec: str) -> str:
    return "n/a" if value is None else format(value, spec)


def _coverage(score: dict[str, Any], unit: str) -> str:
    return f"coverage {score['coverage']:.1%} ({score['answered']:,} of {score[unit]:,} {unit})"


def _outline(facts: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in facts.items():
        if key == "history" and value:
            yield f"{indent}history:"
            yield from (f"{indent}  {_VERSION.format_map(entry)}" for entry in value)
        elif isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from _outline(value, indent + "  ")
        elif value is not None:
            values = value if isinstance(value, list) else [value]
            yield f"{indent}{key}: {' '.join(map(_brief, values))}"


def _brief(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)
