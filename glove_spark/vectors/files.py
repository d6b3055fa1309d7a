"""Reading a file of vectors in any format that holds its own words."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glove_spark.arrays import Floats
from glove_spark.errors import GloveError, reporting_damage
from glove_spark.file_types import suffix_of
from glove_spark.location import Location
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import VectorFormat
from glove_spark.vectors.archives import find_archive, unpacking
from glove_spark.vectors.binary import read_binary
from glove_spark.vectors.text import HEADER, first_lines, read_text

# Its magic number, or, before it had one, six small int32 settings, the loss and the model.
_FASTTEXT = re.compile(rb"\xba\x16\x4f\x2f|(..\0\0){6}[\x01-\x04]\0{3}[\x01-\x03]\0{3}", re.DOTALL)
_ENDS_IN_NUMBER = re.compile(rb"[ \t]([-+.,\de]*\d\.?|-?nan|-?inf)\s*\Z", re.IGNORECASE)
_ROWS_AT_ONCE = 8192


def vector_format_of(file: Location) -> VectorFormat:
    """Go by the name, less any compression."""
    named: dict[str, VectorFormat] = {"bin": "word2vec-binary", "npy": "npy", "parquet": "parquet"}
    return named.get(suffix_of(file.name), "glove")


def is_vector_file(location: Location) -> bool:
    """Whether this is a file, or a path into a zip archive, and so not the folder of a model."""
    return location.is_file() or find_archive(location) is not None


def content_of(head: bytes) -> Literal["text", "binary", "fasttext"] | None:
    """Tell the formats that hold their words by a file's start, as all of them get named .bin."""
    if _FASTTEXT.match(head):
        return "fasttext"
    header = HEADER.match(head)
    lines = first_lines(head[header.end() :] if header else head)
    numeric = sum(bool(_ENDS_IN_NUMBER.search(line[-99:])) for line in lines)
    if 2 * numeric >= len(lines) > 0 and bytes(8) not in head:  # A tar file pads text with zeros.
        return "text"
    return "binary" if header else None


def read_vectors(
    file: Location, format: VectorFormat | None = None, progress: Progress = SILENT
) -> tuple[list[str], Floats]:
    """Return distinct words and their vectors, and note the words that were repaired or dropped.

    The `format` ``glove`` says that text has no line of counts, and ``word2vec`` that it has one.
    """
    if (named := format or vector_format_of(file)) in ("npy", "stanford"):
        raise GloveError(f"{file} does not hold its words. Make a model with `glove-spark import`.")
    with reporting_damage(file):
        raw, vectors = (
            _read_parquet(file) if named == "parquet" else _read_by_content(file, format, progress)
        )
    words, rows = _distinct_words(file, raw, progress)
    if not words:
        raise GloveError(f"{file} has no words. Each vector needs one before it.")
    if len(words) < len(raw):
        vectors = np.require(vectors, requirements="W")
        for start in range(0, len(rows), _ROWS_AT_ONCE):  # In place, as a copy may not fit.
            moved = vectors[rows[start : start + _ROWS_AT_ONCE]]
            vectors[start : start + len(moved)] = moved
        vectors = vectors[: len(words)]
    require_finite(file, words, vectors)
    return words, vectors


def _read_by_content(
    file: Location, format: VectorFormat | None, progress: Progress
) -> tuple[list[bytes], Floats]:
    with unpacking(file, lambda head: content_of(head) in ("text", "binary")) as stream:
        if (content := content_of(stream.peek())) == "text":
            return read_text(file, stream, format, progress)
        if content == "binary":
            return read_binary(file, stream)
        if content == "fasttext":
            raise GloveError(f"{file} is a fastText model, which is not read. Use its .vec file.")
        raise GloveError(
            f"{file} starts with {stream.peek()[:30]!r}. It is neither UTF-8 text with a word and "
            "its numbers on each line, separated by spaces, nor word2vec's binary. Unpack any "
            "archive but .zip, .gz, .bz2 or .zst. Stanford's vectors.bin needs `glove-spark "
            "import --format stanford --vocab vocab.txt`."
        )


def _distinct_words(
    file: Location, raw: list[bytes], progress: Progress
) -> tuple[list[str], Sequence[int]]:
    """Decode the words, and choose the row of each: its first, or its first that is not cut."""
    words = [word.decode(errors="replace") for word in raw]
    cut = {n for n, word in enumerate(words) if "\ufffd" in word and word.encode() != raw[n]}
    if not cut and all(words) and len(set(words)) == len(words):
        return words, range(len(words))
    chosen: dict[str, int] = {}
    for row in sorted(range(len(words)), key=cut.__contains__):
        chosen.setdefault(words[row], row)
    changes = {
        "Repaired {:,} word(s) cut inside a character or not in UTF-8": sorted(cut),
        "Dropped {:,} repeated word(s)": [n for n, w in enumerate(words) if w and chosen[w] != n],
        "Dropped {:,} empty word(s)": [n for n, word in enumerate(words) if not word],
    }
    for change, rows in changes.items():
        if rows:
            example = f"{words[rows[0]][:60]!r} (word {rows[0] + 1:,})"
            progress.note(f"{change.format(len(rows))} in {file}, such as {example}")
    rows = sorted(row for word, row in chosen.items() if word)
    return [words[row] for row in rows], rows


def require_finite(file: Location, words: list[str], vectors: Floats) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
        raise GloveError(
            f"In {file}, the vector of {words[bad[0]]!r} is not finite. Train it again."
        )


def _read_parquet(file: Location) -> tuple[list[bytes], Floats]:
    with file.reading() as path:
        table = pq.read_table(path)
    if not {"word", "vector"} <= set(table.column_names):
        raise GloveError(
            f"{file} needs the columns word and vector, but has {', '.join(table.column_names)}."
        )
    problem = GloveError(
        f"In {file}, each row needs a word, and a list of as many numbers as the rest."
    )
    try:
        vectors = table["vector"].cast(pa.large_list(pa.float32()))
        words = table["word"].cast(pa.string()).cast(pa.binary())
    except pa.ArrowException as error:
        raise problem from error
    lengths = pc.unique(pc.list_value_length(vectors)).to_pylist()
    if words.null_count or len(lengths) != 1 or not lengths[0]:
        raise problem
    return words.to_pylist(), pc.list_flatten(vectors).to_numpy().reshape(len(words), -1)
