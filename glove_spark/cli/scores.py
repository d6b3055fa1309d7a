"""The commands that judge a model: evaluate and report."""

import json
from collections.abc import Iterator
from typing import Any

import click

import glove_spark
from glove_spark.cli.display import choose_display
from glove_spark.cli.options import json_option, with_options
from glove_spark.cli.tables import show, table

_TEST_SETS = [
    click.Option(["--analogies"], metavar="FILE", multiple=True, help="Four words a line."),
    click.Option(
        ["--similarity"], metavar="FILE", multiple=True, help="Two words and a rating a line."
    ),
]
_FIT = {
    "cost": "cost",
    "cross_entropy": "cross-entropy",
    "kl_divergence": "KL divergence",
    "weighted_cross_entropy": "cross-entropy, by count",
    "weighted_kl_divergence": "KL divergence, by count",
}


@with_options(_TEST_SETS)
@click.command()
@click.argument("vectors", nargs=-1, required=True)
@click.option("--counts", metavar="COUNTS", help="Also measure how well models predict these.")
@click.option(
    "--max-vocab", type=click.IntRange(min=1), help="Score only this many frequent words."
)
@json_option
def evaluate(vectors: tuple[str, ...], as_json: bool, **tests: Any) -> None:
    """Score vectors on analogies and word similarity, side by side.

    Each of VECTORS is a model, a run, or a GloVe, word2vec or Parquet file. The flags for test sets
    may be repeated.
    """
    if not any(tests[name] for name in ("analogies", "similarity", "counts")):
        raise click.UsageError("Give a test set with --analogies or --similarity, or --counts.")
    tests["progress"] = choose_display(quiet=False)
    results = [{"vectors": path, **glove_spark.evaluate(path, **tests)} for path in vectors]
    if as_json:
        click.echo(json.dumps(results if len(results) > 1 else results[0], indent=2))
        return
    columns = []
    for result in results:
        columns.append([("", result["vectors"]), *_cells(result)])
        if "with_unseen" in result:
            columns.append([("", "with unseen words"), *_cells(result | result["with_unseen"])])
    click.echo(
        table([[row[0][0], *(cell for _, cell in row)] for row in zip(*columns, strict=True)])
    )


def _cells(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def both(added: float | None, multiplied: float | None) -> str:
        return f"{show(added, '.1%'):>7} {show(multiplied, '.1%'):>7}"

    for score in result["analogies"]:
        yield score["file"], "3CosAdd 3CosMul"
        for section in score["sections"]:
            yield f"  {section['name']}", both(section["cosadd"], section["cosmul"])
        for name in ("semantic", "syntactic", "total"):
            yield f"  {name}", both(score[name], score["cosmul"][name])
        yield "  coverage", _coverage(score, "questions")
    for score in result["similarity"]:
        yield score["file"], ""
        yield "  Spearman", show(score["spearman"], ".3f")
        yield "  coverage", _coverage(score, "pairs")
    if fit := result.get("counts"):
        yield "counts", ""
        yield from ((f"  {title}", f"{fit[name]:.4f}") for name, title in _FIT.items())
        yield "  coverage", f"{fit['coverage']:.1%}"


def _coverage(score: dict[str, Any], unit: str) -> str:
    return f"{score['coverage']:.1%} of {score[unit]:,}"


@with_options(_TEST_SETS)
@click.command()
@click.argument("model")
@click.option("--out", required=True, metavar="FILE", help="The page to write.")
@click.option("--overwrite", is_flag=True, help="Replace that file.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
def report(model: str, out: str, quiet: bool, **flags: Any) -> None:
    """Write one HTML page about a model, which works offline."""
    glove_spark.report(model, out, progress=(progress := choose_display(quiet)), **flags)
    progress.note(f"Written to {out}")
