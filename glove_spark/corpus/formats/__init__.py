"""The formats of a corpus's files. Each module has a `FORMAT`, and `file_types` lists them."""

import codecs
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
    choose_columns: Callable[[bytes, InputFile], tuple[str, ...]] | None = None
    """Chooses from a file's start, for a format whose tasks might otherwise choose differently."""
    start: re.Pattern[bytes] | None = None
    """How its files begin, if their names may not show the format."""
    has_records: bool = True
    """Whether its documents have other fields, for --where."""


def format_named(name: str) -> Format:
    found: Format = import_module(f"{__name__}.{CORPUS_FORMATS[name][0]}").FORMAT
    return found


def format_starting(head: bytes) -> str:
    """Name the format of a file whose name says nothing."""
    head = head.removeprefix(codecs.BOM_UTF8).lstrip()
    starts = {name: format_named(name).start for name in CORPUS_FORMATS}
    return next((name for name, start in starts.items() if start and start.match(head)), "text")
