"""JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from glove_spark.corpus.columns import choose_column
from glove_spark.corpus.formats import LINE_END, Format
from glove_spark.corpus.formats.records import MAY_HOLD_TEXT, read_records
from glove_spark.corpus.input_file import Chunk, InputFile, Record
from glove_spark.corpus.lines import lines_of, whole_lines

_SAMPLE = 1000


def json_columns(head: bytes, file: InputFile) -> tuple[str, ...]:
    """Choose the keys from the first records of a file, if it has any.

    Nested values may hide the text, so they stop a lone string, such as an id, from being obvious.
    """
    is_text: dict[str, bool] = {}
    for record in islice(json_objects([head], file), _SAMPLE):
        for key, value in record.items():
            is_text[key] = is_text.get(key, False) or isinstance(value, MAY_HOLD_TEXT)
    given, known = file.settings.text_columns, {key.strip().casefold() for key in is_text}
    absent = {key for key in given if key.strip().casefold() not in known}
    if not is_text or (given and len(absent) == len(given)):
        return ()
    textual = [key for key in is_text if is_text[key]]
    return tuple(
        key if key and key in absent else choose_column(list(is_text), textual, key, file.source)
        for key in given or [None]
    )


def read_json(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    return read_records(json_objects(buffers, file), file)


def json_objects(buffers: Iterable[bytes], file: InputFile) -> Iterator[Record]:
    decode = json.JSONDecoder(strict=False).decode
    for line in lines_of(buffer.decode() for buffer, _ in whole_lines(buffers, file)):
        try:
            record = decode(line) if not line.isspace() else {}
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        else:
            file.reject(
                f"has a line that is not one JSON object ({line.strip()[:60]!r})",
                "Put one object on each line (`jq -c '.[]'` does that to an array)",
            )


FORMAT = Format(parse=read_json, document_ends={"line": LINE_END}, choose_columns=json_columns)
