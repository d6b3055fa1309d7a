"""From a file's bytes to lines of valid UTF-8, in buffers."""

import codecs
import io
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from glove_spark.corpus.input_file import LONGEST_RECORD, InputFile
from glove_spark.file_types import compression_of

_BUFFER_BYTES = 1 << 20
_LONG_LINE = 1 << 16
_ENDS = (b"\n\r", b"\n\r \t")
"""What ends a line, and what ends a word."""

# Bytes that another encoding cannot decode become invalid UTF-8, so that one check serves all.
codecs.register_error("glove-spark", lambda error: ("\udcff", error.end))


class Ending(Enum):
    """What a buffer ends with."""

    LINE = auto()
    WORD = auto()
    FILE = auto()


def read_buffers(stream: pa.NativeFile, file: InputFile, size: float = math.inf) -> Iterator[bytes]:
    """Decompress a stream, up to `size` bytes."""
    if codec := compression_of(file.source):
        stream = pa.CompressedInputStream(stream, codec)
    # A read that meets damage gives nothing, so short ones save more of such a file.
    step = _BUFFER_BYTES // 64 if codec and file.settings.skip_bad_records else _BUFFER_BYTES
    try:
        while buffer := stream.read(int(min(size, step))):
            size -= len(buffer)
            yield buffer
    except OSError as error:
        if error.errno:  # The disk's fault, which may pass, and not the file's.
            raise
        file.reject(f"is a damaged archive ({str(error).strip()})", "Restore or replace it")


def whole_lines(
    buffers: Iterable[bytes], file: InputFile, *, cut_long: bool = False, check: bool = True
) -> Iterator[tuple[bytes, Ending]]:
    """Regroup buffers so that each ends with a line or, with `cut_long`, at least with a word."""
    valid = partial(_valid, file=file, cut_long=cut_long) if check else bytes
    held: list[bytes] = []
    size, discarding = 0, False
    for buffer in _as_utf8(buffers, file):
        if discarding:
            if not (ends := [at for at in map(buffer.find, _ENDS[cut_long]) if at >= 0]):
                continue
            buffer, discarding = buffer[min(ends) :], False
        held.append(buffer)
        if (size := size + len(buffer)) < _BUFFER_BYTES:
            continue
        for ending in (Ending.LINE, Ending.WORD)[: 1 + cut_long]:
            if cut := max(map(buffer.rfind, _ENDS[ending is Ending.WORD])) + 1:
                yield valid(b"".join([*held[:-1], buffer[:cut]])), ending
                held, size = [buffer[cut:]], len(buffer) - cut
                break
        if size > LONGEST_RECORD:
            what = "a stretch without spaces" if cut_long else "a line"
            file.reject(f"has {what} of over {LONGEST_RECORD >> 20} MB", "Check its format")
            start = b"".join(held)[: 2 * _BUFFER_BYTES]
            kept = start[: max(map(start.rfind, _ENDS[cut_long])) + 1]
            held, size, discarding = [kept], len(kept), True
    yield valid(b"".join(held)), Ending.FILE


def lines_of(texts: Iterable[str]) -> Iterator[str]:
    """Split buffers of whole lines, without their byte-order marks."""
    return chain.from_iterable(io.StringIO(x.replace("\ufeff", ""), newline="") for x in texts)


def _as_utf8(buffers: Iterable[bytes], file: InputFile) -> Iterator[bytes]:
    if (encoding := file.settings.encoding) != "utf-8":
        texts = codecs.iterdecode(buffers, encoding, "glove-spark")
        buffers = (text.encode(errors="surrogatepass") for text in texts)
    try:
        for number, buffer in enumerate(buffers):
            # UTF-16 without a byte-order mark is valid UTF-8, with every other byte a zero.
            is_first = number == 0 and not file.midway
            if is_first and 4 * buffer.count(0, 0, 4096) > min(len(buffer), 4096):
                raise UnicodeError("many of its bytes are zero")
            yield buffer
    except UnicodeError as error:
        _reject_encoding(file, str(error))


def _valid(buffer: bytes, file: InputFile, cut_long: bool) -> bytes:
    """Leave out each line that is not UTF-8 or, of a very long one, each such word."""
    if _is_utf8(buffer):
        return buffer
    lines = []
    for line in buffer.splitlines(keepends=True):
        if first_fault(line) is None:
            lines.append(line)
            continue
        text = line.rstrip(b"\r\n")
        words = text.split(b" ") if cut_long and len(text) > _LONG_LINE else [text]
        lines += [b" ".join(word for word in words if is_valid(word, file)), line[len(text) :]]
    return b"".join(lines)


def _is_utf8(buffer: bytes) -> bool:
    """Arrow checks faster than Python decodes."""
    with suppress(pa.ArrowInvalid):
        return len(pa.array([buffer], pa.large_binary()).cast(pa.large_string())) == 1
    return False


def is_valid(text: bytes, file: InputFile) -> bool:
    if (at := first_fault(text)) is not None:
        _reject_encoding(file, f"near {text[max(0, at - 20) : at + 20]!r}")
    return at is None


def first_fault(text: bytes) -> int | None:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def _reject_encoding(file: InputFile, detail: str) -> None:
    file.reject(
        f"is not {file.settings.encoding.upper()} text ({detail})",
        "Name its encoding, such as --encoding cp1252 or --encoding utf-16",
    )


class BufferStream(io.RawIOBase):
    """Buffers as a file, for a library that reads one."""

    def __init__(self, buffers: Iterable[bytes]) -> None:
        self._buffers, self._rest, self._position = filter(None, buffers), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, target: Any) -> int:
        rest = self._rest or memoryview(next(self._buffers, b""))
        size = min(len(target), len(rest))
        target[:size], self._rest = rest[:size], rest[size:]
        self._position += size
        return size
