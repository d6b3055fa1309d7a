"""Plain text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from glove_spark.corpus.formats import LINE_END, Format
from glove_spark.corpus.input_file import Chunk, InputFile
from glove_spark.corpus.lines import Ending, whole_lines

_BLANK_LINE = re.compile(rb"\n[ \t\f\r]*\n|\r[ \t\f]*\r")
_LONGEST_BLANK = 1 << 16


def read_text(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    """Make each line a document, or each paragraph, or the whole file."""
    unit, before = file.settings.document, b""
    for buffer, ending in whole_lines(buffers, file, cut_long=True):
        ends: Any = []
        if unit == "line":
            data = np.frombuffer(buffer, np.uint8)
            ends = np.flatnonzero((data == ord("\n")) | (data == ord("\r")))
        elif unit == "paragraph":  # A blank line may have begun in the buffer before.
            ends = [max(0, m.end() - len(before)) for m in _BLANK_LINE.finditer(before + buffer)]
            before = (text := before + buffer)[len(text.rstrip()) :][-_LONGEST_BLANK:]
        offsets = np.r_[0, ends, len(buffer)].astype(np.int64)
        continues = ending is Ending.WORD or (unit != "line" and ending is Ending.LINE)
        documents = pa.LargeStringArray.from_buffers(
            len(offsets) - 1, *map(pa.py_buffer, (offsets, buffer))
        )
        yield Chunk(documents, continues, file.source)


FORMAT = Format(
    parse=read_text,
    document_ends={"line": LINE_END, "paragraph": _BLANK_LINE, "file": None},
    has_records=False,
)
