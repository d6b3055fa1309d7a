"""The commands that read a result, and need no Spark: info, neighbors, analogy and ratios."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

import glove_spark
from glove_spark.cli.display import choose_display
from glove_spark.cli.options import json_option, with_options
from glove_spark.cli.session import session_if_remote, spark_options
from glove_spark.cli.tables import printable, show, table
from glove_spark.storage.manifest import stored_kind
from glove_spark.storage.paths import locate

_VERSION = (
    "version {version}: {time}, {added_tokens:,} tokens added, {words:,} words, drift {drift:.2%}"
)


@with_options(spark_options())
@click.command()
@click.argument("path")
@json_option
def info(path: str, as_json: bool, **flags: Any) -> None:
    """Show the sizes and settings of counts, a model or a run."""
    with session_if_remote(flags, path) as (spark, _):
        facts = glove_spark.info(path, spark)
    click.echo(json.dumps(facts, indent=2) if as_json else "\n".join(_outline(facts)))


_top = partial(click.option, "--top", type=click.IntRange(min=1), show_default=True)


@click.command()
@click.argument("vectors")
@click.argument("words", nargs=-1, required=True)
@_top(default=8, help="Neighbours of each.")
def neighbors(vectors: str, words: tuple[str, ...], top: int) -> None:
    """Print the words nearest to each of WORDS, with their cosines.

    VECTORS is a model, a run, or a GloVe, word2vec or Parquet file.
    """
    for word, found in zip(words, _load(vectors).nearest(words, top), strict=True):
        click.echo(f"{printable(word)}: {_listed(found)}")


@click.command()
@click.argument("vectors")
@click.argument("words", nargs=3, metavar="A B C")
@_top(default=5, help="Answers to print.")
def analogy(vectors: str, words: tuple[str, str, str], top: int) -> None:
    """A is to B as C is to what? For example: man king woman."""
    click.echo(_listed(_load(vectors).analogy(*words, top)))


def _load(path: str) -> "glove_spark.Vectors":
    return glove_spark.Vectors.load(path, progress=choose_display(quiet=False))


def _listed(found: list[tuple[str, float]]) -> str:
    return ", ".join(f"{printable(word)} {cosine:.2f}" for word, cosine in found)


@click.command()
@click.argument("counts")
@click.argument("first")
@click.argument("second")
@click.argument("probes", nargs=-1)
@click.option("--model", metavar="MODEL", help="Show its predictions too. [default: a run's own]")
@_top(default=10, help="With no probes: how many to list for each word.")
@click.option(
    "--min-count", default=3.0, show_default=True, help="With no probes: ignore those with less."
)
@json_option
def ratios(
    counts: str, first: str, second: str, probes: tuple[str, ...], as_json: bool, **flags: Any
) -> None:
    """Compare how likely each of PROBES is near FIRST and near SECOND.

    With no probes, list the words that best tell the two apart.
    """
    opened = glove_spark.Counts.open(counts)
    if not flags["model"] and stored_kind(locate(counts) / "model"):
        flags["model"] = counts
    found = glove_spark.ratios(opened, first, second, probes, **flags)
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    titles = [f"P(k|{first})", f"P(k|{second})", "ratio"]
    titles += [f"model {title}" for title in titles if flags["model"]]
    rows = ([entry["probe"], *_shares(entry), *_shares(entry.get("model"))] for entry in found)
    click.echo(table([["k", *titles], *rows]))


def _shares(entry: dict[str, Any] | None) -> list[str]:
    if entry is None:
        return []
    ratio = "inf" if entry["first"] and entry["second"] == 0 else show(entry["ratio"], ".3g")
    return [show(entry["first"], ".2e"), show(entry["second"], ".2e"), ratio]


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
    return f"{value:,}" if type(value) is int else printable(str(value))
