"""Common Crawl's WET files: WARC files whose ``conversion`` records are the text of pages."""

import re
from collections.abc import Iterable, Iterator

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
_REMEDY = "Download it again"


def read_wet(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    return read_records(_pages(buffers, file), file)


def _pages(buffers: Iterable[bytes], file: InputFile) -> Iterator[Record]:
    from fastwarc.warc import ArchiveIterator, WarcRecordType  # Other formats need not wait for it.

    records = ArchiveIterator(BufferStream(buffers), parse_http=False, stream_detect=False)
    number = 0
    while True:
        number += 1
        try:
            if (record := next(records, None)) is None:
                return
            size, headers = record.content_length, record.headers
            content = record.reader.read() if size <= LONGEST_RECORD else b""
        except OSError as error:
            file.reject(f"is not WARC from its record {number} on ({error})", _REMEDY)
            return
        if record.record_type == WarcRecordType.response:
            raise GloveError(
                f"{file.source} holds HTTP responses, not their text. Use the crawl's WET files."
            )
        page = {field: headers.get(header) for field, header in _FIELDS.items()}
        place = f"record {number} ({page['url']})"
        if len(content) < size:
            file.reject(f"has {len(content):,} of {size:,} bytes in {place}", _REMEDY)
        elif record.record_type == WarcRecordType.conversion:
            try:
                yield {**page, "text": content.decode(file.settings.encoding)}
            except UnicodeDecodeError as error:
                file.reject(f"is not {error.encoding.upper()} text in {place}", _REMEDY)


FORMAT = Format(parse=read_wet, start=re.compile(rb"WARC/[01]\.\d+\r?\n"))
