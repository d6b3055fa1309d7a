"""Counting a crawl with Spark running: each published format, --dedupe, --phrases and --where."""

import gzip
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

import glove_spark
from benchmarks.measure import EXISTING, print_head, print_row
from glove_spark import CountSettings

_FILES, _WORDS_A_LINE = 8, 40


def _wet(number: int, text: str) -> bytes:
    head = f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: http://{number}.example\r\n"
    record = f"{head}Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n"
    return gzip.compress(record.encode(), 1)


def _tagged(number: int, text: str) -> bytes:
    return f'<doc id="{number}" url="u" title="a">\na\n\n{text}\n\n</doc>\n'.encode()


def _json(number: int, text: str) -> bytes:
    return json.dumps({"id": str(number), "url": "u", "title": "a", "text": text}).encode() + b"\n"


def _joined(write: Callable[[int, str], bytes], texts: list[str]) -> bytes:
    return b"".join(write(number, text) for number, text in enumerate(texts))


def _arrow(texts: list[str]) -> bytes:
    table, sink = pa.table({"text": texts}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table, max_chunksize=1000)
    return bytes(sink.getvalue())


_FORMATS: dict[str, Callable[[list[str]], bytes]] = {
    ".txt": lambda texts: "".join(x.replace("\n", " ") + "\n" for x in texts).encode(),
    ".warc.wet.gz": partial(_joined, _wet),
    ".tagged": partial(_joined, _tagged),
    ".wiki-json": partial(_joined, _json),
    ".arrow": _arrow,
}
_CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "text": (".txt", {}),
    "wet": (".warc.wet.gz", {}),
    "wikiextractor": (".tagged", {}),
    "wikiextractor --json": (".wiki-json", {}),
    "arrow": (".arrow", {}),
    "--dedupe": (".tagged", {"dedupe": True}),
    "--phrases": (".txt", {"phrases": True}),
    "--where": (".wiki-json", {"where": "title = 'a'"}),
}


def _pages(corpus: Path, tokens: int) -> Iterator[str]:
    """Take documents up to so many tokens, and give them lines as pages have."""
    with corpus.open(encoding="utf-8") as lines:
        for words in map(str.split, lines):
            starts = range(0, len(words), _WORDS_A_LINE)
            yield "\n".join(" ".join(words[at : at + _WORDS_A_LINE]) for at in starts)
            if (tokens := tokens - len(words)) <= 0:
                return


@click.command()
@click.argument("corpus", type=EXISTING)
@click.option("--tokens", default=100_000_000, show_default=True)
@click.option("--only", type=click.Choice(list(_CASES)), multiple=True, help="Beside plain text.")
@click.option("--gensim", is_flag=True, help="Also time its Phrases, and compare what it finds.")
def main(corpus: Path, tokens: int, only: tuple[str, ...], gensim: bool) -> None:
    """CORPUS must be tokenised, a document on each line."""
    spark, pages = glove_spark.start_spark(), list(_pages(corpus, tokens))
    cases = {name: case for name, case in _CASES.items() if name in ("text", *(only or _CASES))}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for suffix in {suffix for suffix, _ in cases.values()}:
            (folder / suffix[1:]).mkdir()
            for n in range(_FILES):
                (folder / suffix[1:] / f"{n}{suffix}").write_bytes(
                    _FORMATS[suffix](pages[n::_FILES])
                )
        warm = CountSettings(dedupe=True, phrases=True)
        glove_spark.count(spark, pa.array(pages[:2000]), folder / "warm", warm)
        del pages
        print_head("Corpus or flag", "Seconds", "Against plain text", "Seconds by stage")
        plain = 0.0
        for case, (suffix, chosen) in cases.items():
            chosen = chosen | ({"tokenizer": "whitespace"} if gensim else {})  # As gensim splits.
            began, out = time.perf_counter(), folder / "counts"
            counts = glove_spark.count(
                spark, folder / suffix[1:], out, CountSettings(**chosen), overwrite=True
            )
            seconds, stages = time.perf_counter() - began, counts.manifest["seconds"]
            plain = plain or seconds
            listed = ", ".join(f"{stage.lower()} {took:.1f}" for stage, took in stages.items())
            print_row(f"`{case}`", f"{seconds:.1f}", f"{seconds / plain:.2f}", listed)
            if gensim and chosen.get("phrases"):
                _beside_gensim(folder / suffix[1:], counts)


def _beside_gensim(folder: Path, counts: glove_spark.Counts) -> None:
    from gensim.models.phrases import Phrases

    began, lines = time.perf_counter(), (x for file in folder.iterdir() for x in file.open())
    theirs = set(Phrases(map(str.split, lines), max_vocab_size=10**10).export_phrases())
    seconds, tokenizer = time.perf_counter() - began, counts.tokenizer()
    ours = set(map("_".join, tokenizer.phrases if tokenizer else ()))
    print_row(
        "gensim's `Phrases`",
        f"{seconds:.1f}",
        "",
        f"{len(theirs):,} phrases, {len(theirs ^ ours)} differ",
    )


if __name__ == "__main__":
    main()
