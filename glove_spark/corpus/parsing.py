"""Inside a task: from the rows of each of the `sources` to documents."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from glove_spark.corpus import records
from glove_spark.corpus.delimited import read_csv
from glove_spark.corpus.lines import read_blocks, read_text
from glove_spark.corpus.portions import Portion
from glove_spark.corpus.reading import Piece, Reading, Tally
from glove_spark.errors import GloveError
from glove_spark.settings import CountSettings, InputFormat

Batches = Iterator[pa.RecordBatch]


class Options(NamedTuple):
    settings: CountSettings
    for_json: CountSettings
    """With the key filled in. JSON has no header, so each task might choose another."""

    def reading(self, source: str, kind: InputFormat, tally: Tally) -> Reading:
        if kind != "jsonl":
            return Reading(source, self.settings, tally)
        key = self.for_json.text_column or "text"
        guessed = not self.settings.text_column and key.strip().casefold() != "text"
        return Reading(source, self.for_json, tally, key_was_guessed=guessed)


def read_local(
    shares: list[list[Portion]], options: Options, batches: Batches, tally: Tally
) -> Iterator[Piece]:
    for task in [task for batch in batches for task in batch["id"].to_pylist()]:
        for path, kind, _, _, part in shares[task]:
            try:
                stream = pa.OSFile(os.fsencode(path))
            except OSError as error:
                raise GloveError(
                    f"Cannot open {path} ({os.strerror(error.errno or 0)}). On a cluster, the "
                    "corpus must be where every executor can read it, such as hdfs:// or s3a://."
                ) from None
            with stream:
                yield from read_stream(stream, kind, options.reading(path, kind, tally), part)


def read_contents(
    kind: InputFormat, options: Options, batches: Batches, tally: Tally
) -> Iterator[Piece]:
    for batch in batches:
        for content, source in zip(*batch.columns, strict=True):
            file = options.reading(unquote(source.as_py()), kind, tally)
            yield from read_stream(pa.BufferReader(content.as_buffer()), kind, file)


def read_lines(
    kind: InputFormat, options: Options, batches: Batches, tally: Tally
) -> Iterator[Piece]:
    def joined(lines: pa.Array) -> bytes:
        whole = pa.LargeListArray.from_arrays([0, len(lines)], lines.cast(pa.large_binary()))
        return bytes(pc.binary_join(whole, pa.scalar(b"\n", pa.large_binary()))[0].as_py() + b"\n")

    for source, runs in groupby(_by_source(batches), itemgetter(0)):
        blocks = (joined(lines) for _, lines in runs)
        yield from _parse(blocks, kind, options.reading(source, kind, tally))


def read_table(
    name: str, settings: CountSettings, batches: Batches, tally: Tally
) -> Iterator[Piece]:
    for source, cells in _by_source(batches):
        yield records.checked(cells, name, Reading(source, settings, tally))


def _by_source(batches: Batches) -> Iterator[tuple[str, pa.Array]]:
    for batch in batches:
        cells, sources = batch.columns
        runs, start = pc.run_end_encode(sources), 0
        for source, stop in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield unquote(source), cells[start:stop]
            start = stop


def read_stream(
    stream: pa.NativeFile, kind: InputFormat, file: Reading, part: range | None = None
) -> Iterator[Piece]:
    if kind == "parquet":
        return records.read_parquet(stream, file, part)
    if part is None:
        return _parse(read_blocks(stream, file), kind, file)
    stream.seek(part.start)
    file = file._replace(midway=part.start > 0)
    return _parse(read_blocks(stream, file, len(part)), kind, file)


def _parse(blocks: Iterable[bytes], kind: InputFormat, file: Reading) -> Iterator[Piece]:
    if kind == "text":
        return read_text(blocks, file)
    if kind == "jsonl":
        return records.read_json(blocks, file)
    return read_csv(blocks, file, "," if kind == "csv" else "\t")
