"""Generated text whose vocabulary and pairs keep growing with its length, as real text's do."""

from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.arrays import Ints

_DOCUMENT = 2000
_DOCUMENTS_AT_ONCE = 500


def draw_ranks(random: np.random.Generator, size: int, core: int) -> Ints:
    """Draw from Zipf's law: exponent 1 for the `core` words, and 1.8 for an endless tail."""
    head = np.log((core + 2) / 2)
    point = random.random(size) * (head + 1 / 0.8)
    tail = (core + 2) * (1 - 0.8 * np.maximum(point - head, 0)) ** -1.25
    ranks = np.where(point < head, 2 * np.exp(np.minimum(point, head)), np.minimum(tail, 1e15))
    return np.asarray(ranks.astype(np.int64) - 2)


def write_corpus(path: Path, tokens: int, core: int = 6000) -> Path:
    """Write documents in which, as in an article, a word that has come tends to come again."""
    random = np.random.default_rng(0)
    documents = tokens // _DOCUMENT
    with path.open("wb") as file:
        for start in range(0, documents, _DOCUMENTS_AT_ONCE):
            shape = min(_DOCUMENTS_AT_ONCE, documents - start), _DOCUMENT
            fresh = draw_ranks(random, shape[0] * _DOCUMENT, core).reshape(shape)
            repeated = np.take_along_axis(fresh, random.integers(150, size=shape), axis=1)
            ranks = np.where(random.random(shape) < 0.4, repeated, fresh).ravel()
            words = pc.binary_join_element_wise("w", pa.array(ranks).cast(pa.string()), "x", "")
            lines = pa.ListArray.from_arrays(np.arange(0, len(words) + 1, _DOCUMENT), words)
            file.write("\n".join(pc.binary_join(lines, " ").to_pylist()).encode() + b"\n")
    return path


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--tokens", default=146_000_000, show_default=True)
def main(file: Path, tokens: int) -> None:
    """Write generated text to FILE."""
    write_corpus(file, tokens)


if __name__ == "__main__":
    main()
