"""Inside a task: from the rows of each of the `sources` to documents."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.corpus.columns import checked
from glove_spark.corpus.formats import format_named
from glove_spark.corpus.input_file import Chunk, InputFile, Tally
from glove_spark.corpus.lines import read_buffers
from glove_spark.corpus.splits import Split
from glove_spark.errors import GloveError
from glove_spark.settings import CorpusSettings

RecordBatches = Iterator[pa.RecordBatch]


class Options(NamedTuple):
    settings: CorpusSettings
    shared_columns: dict[str, tuple[str, ...]]
    """By format."""
    keeps_records: bool

    def file(self, source: str, format: str, tally: Tally) -> InputFile:
        columns = self.shared_columns[format]
        return InputFile(source, self.settings, tally, False, format, columns, self.keeps_records)


def read_local(
    shares: list[list[Split]], options: Options, record_batches: RecordBatches, tally: Tally
) -> Iterator[Chunk]:
    for task in [task for arrow in record_batches for task in arrow["id"].to_pylist()]:
        for path, kind, _, _, part in shares[task]:
            try:
                stream = pa.OSFile(os.fsencode(path))
            except OSError as error:
                raise GloveError(
                    f"Cannot open {path} ({os.strerror(error.errno or 0)}). On a cluster, the "
                    "corpus must be where every executor can read it, such as hdfs:// or s3a://."
                ) from None
            with stream:
                yield from read_stream(stream, options.file(path, kind, tally), part)


def read_contents(
    kind: str, options: Options, record_batches: RecordBatches, tally: Tally
) -> Iterator[Chunk]:
    for arrow in record_batches:
        for content, source in zip(*arrow.columns, strict=True):
            file = options.file(unquote(source.as_py()), kind, tally)
            yield from read_stream(pa.BufferReader(content.as_buffer()), file)


def read_lines(
    kind: str, options: Options, record_batches: RecordBatches, tally: Tally
) -> Iterator[Chunk]:
    def joined(lines: pa.Array) -> bytes:
        whole = pa.LargeListArray.from_arrays([0, len(lines)], lines.cast(pa.large_binary()))
        return bytes(pc.binary_join(whole, pa.scalar(b"\n", pa.large_binary()))[0].as_py() + b"\n")

    for source, runs in groupby(by_source(record_batches), itemgetter(0)):
        buffers = (joined(lines) for _, (lines,) in runs)
        yield from _parse(buffers, options.file(source, kind, tally))


def read_table(
    name: str, settings: CorpusSettings, record_batches: RecordBatches, tally: Tally
) -> Iterator[Chunk]:
    for source, cells in by_source(record_batches):
        yield checked(cells, name, InputFile(source, settings, tally))


def by_source(record_batches: RecordBatches) -> Iterator[tuple[str, list[pa.Array]]]:
    """Cut rows where their last column, the URI of their file, changes."""
    for arrow in record_batches:
        *columns, sources = arrow.columns
        runs, start = pc.run_end_encode(sources), 0
        for source, stop in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield unquote(source), [cells[start:stop] for cells in columns]
            start = stop


def read_stream(
    stream: pa.NativeFile, file: InputFile, part: range | None = None
) -> Iterator[Chunk]:
    if read_columns := format_named(file.format).read_columns:
        return read_columns(stream, file, part)
    if part is None:
        return _parse(read_buffers(stream, file), file)
    stream.seek(part.start)
    file = file._replace(midway=part.start > 0)
    return _parse(read_buffers(stream, file, len(part)), file)


def _parse(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    parse = format_named(file.format).parse
    assert parse
    return parse(buffers, file)
