"""WikiExtractor's files, with ``<doc>`` tags or from ``--json``. Both give the same records."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from glove_spark.corpus.formats import Format
from glove_spark.corpus.formats.jsonl import json_objects
from glove_spark.corpus.formats.records import read_records
from glove_spark.corpus.input_file import LONGEST_RECORD, Chunk, InputFile, Record
from glove_spark.corpus.lines import whole_lines

_START = re.compile(
    rb'<doc id="[^"]*" [^\n]*url="|\{(?=.*"url": ?")(?=.*"title": ?")"(id|revid|url|title|text)"'
)
_END = re.compile(rb"\n</doc>\r?\n|\n(?=\{\"id\": \"\d+\", \"(revid|url)\")")
_OPENING = re.compile(
    r'<doc id="(?P<id>[^"]*)" [^\n]*?url="(?P<url>.*?)" title="(?P<title>.*)">\s*\n'
)
_ESCAPES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&amp;": "&"}


def read_articles(buffers: Iterable[bytes], file: InputFile) -> Iterator[Chunk]:
    """A document is an article's title, and then its text."""
    buffers = iter(buffers)
    first = next(buffers, b"")
    is_json = first.decode(file.settings.encoding, "ignore").lstrip("\ufeff \r\n").startswith("{")
    articles = (json_objects if is_json else _tagged)(chain([first], buffers), file)
    return read_records(map(_titled, articles), file)


def _titled(article: Record) -> Record:
    """Only some versions of WikiExtractor repeat the title in JSON's text. All escape its HTML."""
    text, title = article.get("text"), article.get("title")
    if isinstance(text, str):
        for escape, character in _ESCAPES.items() if "&" in text else ():
            text = text.replace(escape, character)
        lacks_title = isinstance(title, str) and text.partition("\n")[0].strip() != title.strip()
        article["text"] = f"{title}\n{text}" if lacks_title else text
    return article


def _tagged(buffers: Iterable[bytes], file: InputFile) -> Iterator[Record]:
    """It is not XML: nothing escapes the text for certain, and no element holds the articles."""
    held = ""
    for buffer, _ in whole_lines(buffers, file):
        *whole, held = (held + buffer.decode().replace("\ufeff", "")).split("\n</doc>")
        for text in whole:
            *broken, last = text.lstrip().split('\n<doc id="')
            for part in broken:
                _reject(part, file)
            if opening := _OPENING.match(last := '<doc id="' * bool(broken) + last + "\n"):
                title = html.unescape(opening["title"])
                yield {**opening.groupdict(), "title": title, "text": last[opening.end() :].strip()}
            else:
                _reject(last, file)
        if len(held) > LONGEST_RECORD:
            held = _reject(held, file)
    if held.strip():
        _reject(held, file)


def _reject(text: str, file: InputFile) -> str:
    file.reject(
        f"has text that is not between <doc ...> and </doc>, from {text.strip()[:100]!r}",
        "Extract it again",
    )
    return ""


FORMAT = Format(parse=read_articles, document_ends={"line": _END}, start=_START)
