"""Vectors as text: a word and its numbers on each line."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError
from glove_spark.storage.location import Location
from glove_spark.threads import map_ahead

_NUMBERS_AT_ONCE = 1 << 18


def require_writable_words(words: pa.Array) -> None:
    """Refuse words that would be read back as something else."""
    if len(unfit := words.filter(pc.match_substring_regex(words, r"[ \r\n]"))):
        raise GloveError(
            f"The token {unfit[0].as_py()!r} holds a space or a line break, which a text file of "
            "vectors cannot. Join its parts with '_', or call count and train instead of run."
        )


def write_text(file: Path, words: pa.Array, vectors: Floats) -> None:
    """Write GloVe's text format, with just enough digits to read back the same float32."""
    require_writable_words(words)
    dim = vectors.shape[1]
    step = max(1, _NUMBERS_AT_ONCE // dim)

    def render(start: int) -> pa.Buffer:
        numbers = pa.array(vectors[start : start + step].ravel()).cast(pa.string())
        rows = pa.ListArray.from_arrays(np.arange(0, len(numbers) + 1, dim), numbers)
        parts = words[start : start + step], " ", pc.binary_join(rows, " "), "\n"
        lines = pc.binary_join_element_wise(*parts, "")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()

    with file.open("wb") as out:
        out.writelines(map_ahead(render, range(0, len(words), step), pa.cpu_count()))


def read_text(file: Location) -> tuple[list[str], Floats]:
    """Read GloVe's text format, or word2vec's, which starts with a line of two counts."""
    with file.reading() as path:
        with path.open("rb") as start:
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
                "must be a word and the same count of numbers, separated by single spaces."
            ) from error
    if header and has_header and len(words) != int(header[0].split()[0]):
        raise GloveError(
            f"{file} has {len(words):,} words, unlike its first line. Is it cut short?"
        )
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        word = words[bad[0]].as_py()
        raise GloveError(f"In {file}, the vector of {word!r} is not finite. Train it again.")
    return words.to_pylist(), vectors
