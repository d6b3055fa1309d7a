"""The formats of a corpus's files. Each module has a `FORMAT`, and `file_types` lists them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib import import_module

import pyarrow as pa

from glove_spark.corpus.input_file import Chunk, InputFile
from glove_spark.file_types import CORPUS_FORMATS

LINE_END = re.compile(b"\n")


@dataclass(frozen=True, kw_only=True)
class Format:
    """How a format is read. It gives either `parse`, or `read_columns`."""

    parse: Callable[[Iterable[bytes], InputFile], Iterator[Chunk]] | None = None
    """Takes the decompressed bytes of a file, or of whole documents in it."""
    read_columns: Callable[[pa.NativeFile, InputFile, range | None], Iterator[Chunk]] | None = None
    """For a columnar format, which Spark reads if it is remote: takes a file, and row groups."""
    document_ends: dict[str, re.Pattern[bytes] | None] = field(
        default_factory=lambda: {"line": None}
    )
    """Each --document that it allows, and where a file can then be cut. By default, nowhere."""
    choose_column: Callable[[bytes, InputFile], str | None] | None = None
    """Chooses from a file's start, for a format whose tasks might otherwise choose differently."""


def format_named(name: str) -> Format:
    found: Format = import_module(f"{__name__}.{CORPUS_FORMATS[name][0]}").FORMAT
    return found
