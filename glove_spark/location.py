"""Paths as the driver sees them, and the local ones among them."""

from __future__ import annotations

import glob
import os
import re
import secrets
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from glove_spark.errors import GloveError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class GivenPath:
    """A name that is surely a path or a URI, and not a text. `Path` would change ``s3a://``."""

    name: str

    def __fspath__(self) -> str:
        return self.name


SCHEME = re.compile(r"[A-Za-z][\w+.-]+:/")


class Status(NamedTuple):
    size: int
    modified: float
    """Seconds, by the clock of the file system."""


class Location(ABC):
    """A file or folder, which may not exist yet."""

    @property
    @abstractmethod
    def uri(self) -> str:
        """The full name, as Spark's writers take it."""

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def pattern(self) -> str:
        """The full name, as Spark's readers take it: they expand wildcards."""
        return re.sub(r"([\\\[\]{}*?])", r"\\\1", self.uri)

    @abstractmethod
    def __truediv__(self, name: str) -> Location: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    def resolved(self) -> Location:
        """Follow any links."""
        return self

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def status(self) -> Status | None:
        """Describe this file, if it exists."""

    @abstractmethod
    def names(self) -> list[str]:
        """List what is directly in this folder, which need not exist."""

    @abstractmethod
    def files(self) -> dict[str, Status]:
        """Describe each file below this folder, which need not exist, by its relative name."""

    def sizes(self) -> dict[str, int]:
        return {name: status.size for name, status in self.files().items()}

    @abstractmethod
    def matches(self) -> list[Location]:
        """Take this name as a pattern, and list what it matches."""

    @abstractmethod
    def read(self, start: int, size: int) -> bytes:
        """Read up to `size` bytes of this file."""

    def read_all(self) -> bytes:
        with self.reading() as path:
            return path.read_bytes()

    @abstractmethod
    def reading(self) -> AbstractContextManager[Path]:
        """Give a local file with this one's content."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Path]:
        """Give a local file to write, which replaces this one if the work succeeds.

        Nobody sees a part of it. But some stores delete the old file first, so there may be none.
        """

    @abstractmethod
    def touch(self) -> None:
        """Make this an empty file, modified now."""

    @abstractmethod
    def remove(self) -> None:
        """Delete this file, or this folder if it is empty. It need not exist."""

    @contextmanager
    def removed_on_failure(self) -> Iterator[None]:
        """Take this folder away again if the work makes it, fails, and leaves it empty."""
        existed = self.exists()
        try:
            yield
        except BaseException:
            if not existed:
                self.remove()
            raise

    @contextmanager
    def _stand_in(self) -> Iterator[str]:
        """Name a sibling to write in this file's place. Those of killed writers go afterwards."""
        prefix = f".glove-spark-{zlib.crc32(os.fsencode(self.name)):08x}-"
        own = prefix + secrets.token_hex(8)
        try:
            yield own
        except BaseException:
            (self.parent / own).remove()
            raise
        for name in self.parent.names():
            if name.startswith(prefix):
                (self.parent / name).remove()


@dataclass(frozen=True)
class LocalLocation(Location):
    """A location that needs no JVM."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def uri(self) -> str:
        # A link keeps its own name, which tells how the file is compressed.
        return f"file://{self.path.parent.resolve() / self.path.name}"

    @property
    def name(self) -> str:
        return self.path.name

    def __truediv__(self, name: str) -> Location:
        return LocalLocation(self.path / name)

    @property
    def parent(self) -> Location:
        return LocalLocation(self.path.parent)

    def resolved(self) -> Location:
        return LocalLocation(self.path.resolve())

    def exists(self) -> bool:
        return self.path.exists()

    def is_file(self) -> bool:
        return self.path.is_file()

    def status(self) -> Status | None:
        try:
            return _local_status(self.path)
        except FileNotFoundError:
            return None

    def names(self) -> list[str]:
        try:
            return [child.name for child in self.path.iterdir()]
        except FileNotFoundError:
            return []

    def files(self) -> dict[str, Status]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        walk = os.walk(self.path, onerror=fail, followlinks=True)
        files = (Path(folder, name) for folder, _, names in walk for name in names)
        return {file.relative_to(self.path).as_posix(): _local_status(file) for file in files}

    def matches(self) -> list[Location]:
        names = glob.glob(str(self), recursive=True)  # noqa: PTH207 (it may be absolute)
        return [LocalLocation(Path(name)) for name in names]

    def read(self, start: int, size: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    def reading(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._stand_in() as name:
            yield (draft := self.path.with_name(name))
            with draft.open("rb") as file:  # Or a power cut could leave the name without the data.
                os.fsync(file.fileno())
            draft.replace(self.path)

    def touch(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()

    def remove(self) -> None:
        if self.path.is_dir():
            with suppress(OSError):
                self.path.rmdir()
        else:
            self.path.unlink(missing_ok=True)


def _local_status(path: Path) -> Status:
    found = path.stat()
    # Copying and unpacking can set mtime back, but not ctime.
    return Status(found.st_size, max(found.st_mtime, found.st_ctime))


def is_delta_table(location: Location) -> bool:
    return not location.is_file() and (location / "_delta_log").exists()


def check_file_writable(file: Location, overwrite: bool) -> None:
    if file.exists() and not file.is_file():
        raise GloveError(f"{file} is a folder, but the output is a file. Choose another --out.")
    if file.exists() and not overwrite:
        raise GloveError(f"{file} already exists. Choose another --out, or add --overwrite.")


def is_remote(name: str) -> bool:
    return bool(SCHEME.match(name)) and not name.startswith("file:")


def plain_path(uri: str) -> str:
    """Take the scheme off a local URI, and leave any other as it is."""
    return uri.removeprefix("file://")
