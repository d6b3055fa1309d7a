"""Common Crawl's WET files: WARC files whose ``conversion`` records are the text of pages."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from glove_spark.corpus.formats import Format
from glove_spark.corpus.formats.records import read_records
from glove_spark.corpus.input_file import LONGEST_RECORD, Chunk, InputFile, Record
from glove_spark.corpus.lines import BufferStream
from glove_spark.errors import GloveError

_FIELDS = {
    "url": "WARC-Target-URI",
    "language": "WARC-Identified-Content-Language",
    "date": "WARC-Date",
}
_START = re.compile(rb"WARC/[01]\.\d+ *[\r\n]")
_FRAME_BYTES = 18
"""A record's first line and its blank ones, and one more."""
_REMEDY = "Download it again"


def read_wet(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    return read_records(_pages(buffers, file), file)


def _pages(buffers: Iterable[bytes], file: InputFile) -> Iterator[Record]:
    for number, (record, content) in enumerate(_sound_records(buffers, file), 1):
        if (kind := record.get("WARC-Type")) == "response":
            raise GloveError(
                f"{file.source} holds HTTP responses, not their text. Use the crawl's WET files."
            )
        if kind == "conversion":
            page = {field: record.get(header) for field, header in _FIELDS.items()}
            try:
                yield {**page, "text": content.decode(file.settings.encoding)}
            except UnicodeDecodeError as error:
                file.reject(
                    f"is not {error.encoding.upper()} text in {_place(number, record)}", _REMEDY
                )


def _place(number: int, headers: Any) -> str:
    return f"record {number} ({headers.get(_FIELDS['url']) or 'which has no URL'})"


def _sound_records(buffers: Iterable[bytes], file: InputFile) -> Iterator[tuple[Any, bytes]]:
    """Yield a record's headers and content once the next is seen to start where it ends.

    If its length is wrong, it may hold the next one's headers.
    """
    from fastwarc.warc import ArchiveIterator  # Other formats need not wait for it.

    rest, skips = iter(buffers), file.settings.skip_bad_records
    first = next(rest, b"").removeprefix(BOM_UTF8)
    if _START.match(first) and not re.match(rb"\S+\r\n", first):
        raise GloveError(
            f"{file.source} has had its line ends changed, so its records' lengths no longer hold. "
            f"{_REMEDY}, and copy it as binary."
        )
    stream = BufferStream(chain([first], rest))
    # In its quirks mode, the library passes over damage without a word.
    records = ArchiveIterator(stream, parse_http=False, stream_detect=False, quirks_mode=skips)
    held, end, number = None, 0, 0
    try:
        for record in chain(records, [None]):
            if skips and (record.stream_pos if record is not None else stream.tell()) > end:
                file.reject(f"is not WARC after its record {number}", _REMEDY)
            elif held:
                yield held
            if record is None:
                return
            headers, size, number = record.headers, record.content_length, number + 1
            content = record.reader.read() if size <= LONGEST_RECORD else b""
            lines = (
                (len(name) + len(value.encode()) + 4 for name, value in headers.to_tuples())
                if skips
                else ()
            )
            held, end = (headers, content), record.stream_pos + sum(lines) + size + _FRAME_BYTES
            if len(content) < size or headers.get("Content-Length") is None:
                file.reject(f"has {_place(number, headers)} cut short, or too long", _REMEDY)
                held = None
    except OSError as error:
        if error.errno:
            raise
        file.reject(f"is not WARC after its record {number} ({error})", _REMEDY)


FORMAT = Format(parse=read_wet, start=_START)
