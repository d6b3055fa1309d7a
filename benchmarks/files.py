"""The same text in each shape of input, and a model in each format of output."""

import bz2
import csv
import gzip
import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import get_args

import click
import pyarrow as pa
import pyarrow.parquet as pq

import glove_spark
from benchmarks.measure import EXISTING, measure, median_seconds, print_head, print_row
from glove_spark.settings import VectorFormat


def shapes(corpus: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    data = corpus.read_bytes()
    documents = data.decode().splitlines()
    words = data.split()
    short = [b" ".join(words[at : at + 20]).decode() for at in range(0, len(words), 20)]

    def saved(name: str, content: bytes) -> Path:
        (folder / name).write_bytes(content)
        return folder / name

    def as_json(texts: list[str]) -> bytes:
        return "".join(
            json.dumps({"id": n, "text": x}) + "\n" for n, x in enumerate(texts)
        ).encode()

    def as_csv(name: str, texts: list[str]) -> Path:
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
                [("id", "text"), *enumerate(texts)]
            )
        return folder / name

    yield "Text, in lines", corpus
    yield "Text, as one line", saved("line.txt", data.replace(b"\n", b" "))
    yield "One gzip file", saved("a.txt.gz", gzip.compress(data, 6))
    yield "One zstd file", saved("a.txt.zst", pa.compress(data, "zstd", asbytes=True))
    yield "One bzip2 file", saved("a.txt.bz2", bz2.compress(data))
    (folder / "many").mkdir()
    for n in range(10_000):
        saved(
            f"many/{n}.txt",
            b" ".join(words[len(words) * n // 10_000 : len(words) * (n + 1) // 10_000]),
        )
    yield "10,000 files", folder / "many"
    yield "JSON Lines", saved("a.jsonl", as_json(documents))
    yield "CSV", as_csv("a.csv", documents)
    pq.write_table(pa.table({"text": documents}), folder / "a.parquet")
    yield "Parquet", folder / "a.parquet"
    yield "Text, 20 tokens a line", saved("short.txt", "\n".join(short).encode())
    yield "JSON Lines, 20 tokens a record", saved("short.jsonl", as_json(short))
    yield "CSV, 20 tokens a record", as_csv("short.csv", short)


@click.group()
def main() -> None:
    """Run one of the two."""


@main.command()
@click.argument("corpus", type=EXISTING)
@click.option("--repeats", default=3, show_default=True)
def read(corpus: Path, repeats: int) -> None:
    """Time counting CORPUS in each shape: the median with Spark running, and one whole command."""
    print_head("Input", "Seconds, Spark running", "Against lines", "Whole command", "Against lines")
    with glove_spark.start_spark() as spark, tempfile.TemporaryDirectory() as name:
        folder, first = Path(name), None
        count = partial(glove_spark.count, spark, out=folder / "out", overwrite=True)
        median_seconds(partial(count, corpus), 2)
        for title, path in list(shapes(corpus, folder)):
            command = [
                sys.executable,
                "-m",
                "glove_spark",
                "count",
                path,
                "--out=out",
                "--overwrite",
            ]
            warm, whole = (
                median_seconds(partial(count, path), repeats),
                measure(command, folder).seconds,
            )
            first = first or (warm, whole)
            print_row(
                title,
                f"{warm:.1f}",
                f"{warm / first[0]:.2f}",
                f"{whole:.1f}",
                f"{whole / first[1]:.2f}",
            )


@main.command()
@click.argument("run", type=EXISTING)
def write(run: Path) -> None:
    """Time the commands that export the model and the counts of RUN, and import them again."""
    print_head("Format", "MB", "Export, seconds", "MB a second", "Import, seconds")
    jobs = [(format, "model", format, "") for format in get_args(VectorFormat)]
    for title, part, format, inner in [
        *jobs,
        ("stanford, counts", "counts", "stanford", "cooccurrence.bin"),
    ]:
        with tempfile.TemporaryDirectory() as name:
            tool, out = [sys.executable, "-m", "glove_spark"], Path(name, "out")
            there = measure(
                [*tool, "export", run / part, "--format", format, "--out", out], out.parent
            )
            back = measure(
                [*tool, "import", out / inner, "--format", format, "--out", "back"], out.parent
            )
            size = (out / inner).stat().st_size / 1e6
            print_row(
                *(title, f"{size:.0f}", f"{there.seconds:.1f}", f"{size / there.seconds:.0f}"),
                f"{back.seconds:.1f}",
            )


if __name__ == "__main__":
    main()
