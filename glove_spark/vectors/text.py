"""Vectors as text: a word and its numbers on each line."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError
from glove_spark.storage.location import Location
from glove_spark.threads import map_ahead

UNWRITABLE = r"[ \r\n]|^\x{feff}"
"""Matches the words that would be read back as something else."""


def require_writable_words(words: pa.Array) -> None:
    if len(unfit := words.filter(pc.match_substring_regex(words, UNWRITABLE))):
        raise GloveError(
            f"The token {unfit[0].as_py()!r} holds a space or a line break, which a text file of "
            "vectors cannot. Join its parts with '_', or use count and train instead of run."
        )


def as_lists(rows: Floats) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.arange(0, rows.size + 1, rows.shape[1]), rows.ravel())


def write_text(file: Path, blocks: Iterable[tuple[pa.Array, Floats]], header: bytes = b"") -> None:
    """Write words and their vectors, with just enough digits to read back the same float32."""

    def render(block: tuple[pa.Array, Floats]) -> pa.Buffer:
        words, vectors = block
        numbers = pc.binary_join(as_lists(vectors).cast(pa.list_(pa.string())), " ")
        lines = pc.binary_join_element_wise(words, " ", numbers, "\n", "")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()

    with file.open("wb") as out:
        out.write(header)
        out.writelines(map_ahead(render, blocks, pa.cpu_count()))


def read_text(file: Location) -> tuple[list[str], Floats]:
    """Read GloVe's text format, or word2vec's, which starts with a line of two counts."""
    with file.reading() as path:
        with io.BufferedReader(pa.input_stream(path)) as start:
            first, second = (start.readline().removeprefix(b"\xef\xbb\xbf") for _ in range(2))
        header = re.fullmatch(rb"\d+ (\d+)\s*", first)
        has_header = header is not None and int(header[1]) == len(second.split(b" ", 1)[-1].split())
        sample = (second if has_header else first).rstrip(b"\r\n")
        names = [str(n) for n in range(sample.count(b" ") + 1)]
        used = names[: sample.rstrip(b" ").count(b" ") + 1]  # word2vec ends lines with a space.
        try:
            table = csv.read_csv(
                path,
                csv.ReadOptions(column_names=names, skip_rows=int(has_header)),
                csv.ParseOptions(delimiter=" ", quote_char=False),
                csv.ConvertOptions(
                    column_types={name: pa.float32() for name in used} | {"0": pa.string()},
                    include_columns=used,
                    null_values=[],
                ),
            )
            words, *columns = table.columns
            vectors = np.column_stack(columns)
        except ValueError as error:
            raise GloveError(
                f"{file} is not a GloVe or word2vec text file ({str(error)[:120]!r}). Each line "
                "must be a word and the same count of numbers, separated by single spaces. Name a "
                "binary file *.bin."
            ) from error
    if pc.all(pc.match_substring_regex(words, r"\t[-+]?\.?\d")).as_py():
        raise GloveError(f"In {file}, a tab follows each word. Replace it with a space.")
    uncounted = int(words[-1].as_py() == "<unk>")  # Stanford's header leaves that row out.
    if header and has_header and len(words) - int(header[0].split()[0]) not in (0, uncounted):
        raise GloveError(
            f"{file} has {len(words):,} words, unlike its first line. Is it cut short?"
        )
    return words.to_pylist(), vectors
