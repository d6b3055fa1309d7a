"""From a file's bytes to lines of valid UTF-8, in blocks, and from those to documents."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from glove_spark.corpus.formats import compression_of
from glove_spark.corpus.reading import LONGEST_RECORD, Piece, Reading

_BLOCK_BYTES = 1 << 20
_LONG_LINE = 1 << 16
BLANK_LINE = re.compile(rb"\n[ \t\f\r]*\n|\r[ \t\f]*\r")
_ENDS = (b"\n\r", b"\n\r \t")
"""What ends a line, and what ends a word."""

# Bytes that another encoding cannot decode become invalid UTF-8, so that one check serves all.
codecs.register_error("glove-spark", lambda error: ("\udcff", error.end))


class Ending(Enum):
    """What a block ends with."""

    LINE = auto()
    WORD = auto()
    FILE = auto()


def read_blocks(stream: pa.NativeFile, file: Reading, size: float = math.inf) -> Iterator[bytes]:
    """Decompress a stream, up to `size` bytes."""
    if codec := compression_of(file.source):
        stream = pa.CompressedInputStream(stream, codec)
    # A read that meets damage gives nothing, so short ones save more of such a file.
    step = _BLOCK_BYTES // 64 if codec and file.settings.skip_bad_records else _BLOCK_BYTES
    try:
        while block := stream.read(int(min(size, step))):
            size -= len(block)
            yield block
    except OSError as error:
        if error.errno:  # The disk's fault, which may pass, and not the file's.
            raise
        file.reject(f"is a damaged archive ({str(error).strip()})", "Restore or replace it")


def whole_lines(
    blocks: Iterable[bytes], file: Reading, *, cut_long: bool = False, check: bool = True
) -> Iterator[tuple[bytes, Ending]]:
    """Regroup blocks so that each ends with a line or, with `cut_long`, at least with a word."""
    valid = partial(_valid, file=file, cut_long=cut_long) if check else bytes
    held: list[bytes] = []
    size, discarding = 0, False
    for block in _as_utf8(blocks, file):
        if discarding:
            if not (ends := [at for at in map(block.find, _ENDS[cut_long]) if at >= 0]):
                continue
            block, discarding = block[min(ends) :], False
        held.append(block)
        if (size := size + len(block)) < _BLOCK_BYTES:
            continue
        for ending in (Ending.LINE, Ending.WORD)[: 1 + cut_long]:
            if cut := max(map(block.rfind, _ENDS[ending is Ending.WORD])) + 1:
                yield valid(b"".join([*held[:-1], block[:cut]])), ending
                held, size = [block[cut:]], len(block) - cut
                break
        if size > LONGEST_RECORD:
            what = "a stretch without spaces" if cut_long else "a line"
            file.reject(f"has {what} of over {LONGEST_RECORD >> 20} MB", "Check its format")
            start = b"".join(held)[: 2 * _BLOCK_BYTES]
            kept = start[: max(map(start.rfind, _ENDS[cut_long])) + 1]
            held, size, discarding = [kept], len(kept), True
    yield valid(b"".join(held)), Ending.FILE


def lines_of(texts: Iterable[str]) -> Iterator[str]:
    """Split blocks of whole lines, without their byte-order marks."""
    return chain.from_iterable(io.StringIO(x.replace("\ufeff", ""), newline="") for x in texts)


def read_text(blocks: Iterable[bytes], file: Reading) -> Iterator[Piece]:
    """Make each line a document, or each paragraph, or the whole file."""
    unit, before = file.settings.document, b""
    for block, ending in whole_lines(blocks, file, cut_long=True):
        ends: Any = []
        if unit == "line":
            data = np.frombuffer(block, np.uint8)
            ends = np.flatnonzero((data == ord("\n")) | (data == ord("\r")))
        elif unit == "paragraph":  # A blank line may have begun in the block before.
            ends = [max(0, m.end() - len(before)) for m in BLANK_LINE.finditer(before + block)]
            before = (text := before + block)[len(text.rstrip()) :][-_LONG_LINE:]
        offsets = np.r_[0, ends, len(block)].astype(np.int64)
        buffers = pa.py_buffer(offsets), pa.py_buffer(block)
        continues = ending is Ending.WORD or (unit != "line" and ending is Ending.LINE)
        documents = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
        yield Piece(documents, continues, file.source)


def _as_utf8(blocks: Iterable[bytes], file: Reading) -> Iterator[bytes]:
    encoding = file.settings.encoding
    decoder = codecs.getincrementaldecoder(encoding)("glove-spark")
    try:
        for number, block in enumerate(blocks):
            if encoding != "utf-8":
                block = decoder.decode(block).encode(errors="surrogatepass")
            # UTF-16 without a byte-order mark is valid UTF-8, with every other byte a zero.
            is_first = number == 0 and not file.midway
            if is_first and 4 * block.count(0, 0, 4096) > min(len(block), 4096):
                raise UnicodeError("many of its bytes are zero")
            yield block
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
    except UnicodeError as error:
        _reject_encoding(file, str(error))


def _valid(block: bytes, file: Reading, cut_long: bool) -> bytes:
    """Leave out each line that is not UTF-8 or, of a very long one, each such word."""
    if block.isascii() or first_fault(block) is None:
        return block
    lines = []
    for line in block.splitlines(keepends=True):
        if first_fault(line) is None:
            lines.append(line)
            continue
        text = line.rstrip(b"\r\n")
        words = text.split(b" ") if cut_long and len(text) > _LONG_LINE else [text]
        lines += [b" ".join(word for word in words if is_valid(word, file)), line[len(text) :]]
    return b"".join(lines)


def is_valid(text: bytes, file: Reading) -> bool:
    if (at := first_fault(text)) is not None:
        _reject_encoding(file, f"near {text[max(0, at - 20) : at + 20]!r}")
    return at is None


def first_fault(text: bytes) -> int | None:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def _reject_encoding(file: Reading, detail: str) -> None:
    file.reject(
        f"is not {file.settings.encoding.upper()} text ({detail})",
        "Name its encoding, such as --encoding cp1252 or --encoding utf-16",
    )
