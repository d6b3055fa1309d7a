"""Paths as the driver sees them: local ones directly, all others through Spark's Hadoop client."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from py4j.protocol import Py4JJavaError

from glove_spark.errors import GloveError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

PathLike = str | os.PathLike[str]


class Location(ABC):
    """A file or folder, which may not exist yet."""

    @property
    @abstractmethod
    def uri(self) -> str:
        """The full name, as Spark's writers take it."""

    @property
    def pattern(self) -> str:
        """The full name, as Spark's readers take it: they expand wildcards."""
        return re.sub(r"([\\\[\]{}*?])", r"\\\1", self.uri)

    @abstractmethod
    def __truediv__(self, name: str) -> Location: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def names(self) -> list[str]:
        """List what is directly in this folder."""

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Map the relative name of each file below this folder to its bytes."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Path]:
        """Give a local file with this one's content."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Path]:
        """Give a local file to write, which becomes this one if the block succeeds."""

    @abstractmethod
    def remove(self) -> None:
        """Delete this file, or this folder if it is empty. It need not exist."""


@dataclass(frozen=True)
class LocalLocation(Location):
    """A location that needs no JVM."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def uri(self) -> str:
        # A link keeps its own name, which tells Spark how the file is compressed.
        return f"file://{self.path.parent.resolve() / self.path.name}"

    def __truediv__(self, name: str) -> Location:
        return LocalLocation(self.path / name)

    def exists(self) -> bool:
        return self.path.exists()

    def is_file(self) -> bool:
        return self.path.is_file()

    @property
    def parent(self) -> Location:
        return LocalLocation(self.path.parent)

    def size(self) -> int:
        return self.path.stat().st_size

    def names(self) -> list[str]:
        return [child.name for child in self.path.iterdir()]

    def sizes(self) -> dict[str, int]:
        def fail(error: OSError) -> None:
            raise error

        walk = os.walk(self.path, onerror=fail, followlinks=True)
        files = (Path(folder, name) for folder, _, names in walk for name in names)
        return {file.relative_to(self.path).as_posix(): file.stat().st_size for file in files}

    def reading(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix=".glove-spark-", dir=self.path.parent)
        try:
            yield (draft := Path(folder, self.path.name))
            draft.replace(self.path)
        finally:
            shutil.rmtree(folder)

    def remove(self) -> None:
        if self.path.is_dir():
            with suppress(OSError):
                self.path.rmdir()
        else:
            self.path.unlink(missing_ok=True)


@dataclass(frozen=True)
class HadoopLocation(Location):
    """A location on HDFS, S3 or any other file system that the session can reach."""

    hadoop: Any
    """The Java package ``org.apache.hadoop.fs``."""
    system: Any
    path: Any

    def __str__(self) -> str:
        return self.uri

    @property
    def uri(self) -> str:
        return str(self.path.toString())

    def __truediv__(self, name: str) -> Location:
        return HadoopLocation(self.hadoop, self.system, self.hadoop.Path(f"{self.uri}/{name}"))

    def exists(self) -> bool:
        return bool(self.system.exists(self.path))

    def is_file(self) -> bool:
        return bool(self.system.isFile(self.path))

    @property
    def parent(self) -> Location:
        return HadoopLocation(self.hadoop, self.system, self.path.getParent())

    def size(self) -> int:
        return int(self.system.getFileStatus(self.path).getLen())

    def names(self) -> list[str]:
        return [status.getPath().getName() for status in self.system.listStatus(self.path)]

    def sizes(self) -> dict[str, int]:
        found, files = {}, self.system.listFiles(self.path, True)
        folder = self.uri.rstrip("/") + "/"
        while files.hasNext():
            status = files.next()
            found[status.getPath().toString().removeprefix(folder)] = status.getLen()
        return found

    @contextmanager
    def reading(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self.path.getName())
            self.system.copyToLocalFile(False, self.path, self.hadoop.Path(f"file:{copy}"), True)
            yield copy

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, self.path.getName()))
            self.system.copyFromLocalFile(False, True, self.hadoop.Path(f"file:{draft}"), self.path)

    def remove(self) -> None:
        if self.is_file() or (self.exists() and not self.names()):
            self.system.delete(self.path, False)


def locate(path: PathLike, spark: SparkSession | None = None) -> Location:
    """Resolve a path as Spark would: with no scheme, it is on the session's default file system."""
    name = os.fspath(path)
    if not name:
        raise GloveError("A path is empty. Give the name of a file or folder.")
    scheme = re.match(r"[A-Za-z][\w+.-]+(?=:/)", name)
    if spark is not None:
        conf = spark._jsparkSession.sessionState().newHadoopConf()
        if not (name if scheme else conf.get("fs.defaultFS")).startswith("file:"):
            return _on_hadoop(name, spark, conf)
    if scheme and scheme[0] != "file":
        raise GloveError(f"{name} is not local. Copy it here, or pass a SparkSession from Python.")
    # Path.expanduser would raise on a name such as ~draft.txt.
    return LocalLocation(Path(os.path.expanduser(re.sub("^file:/+", "/", name))))  # noqa: PTH111


def _on_hadoop(name: str, spark: Any, conf: Any) -> HadoopLocation:
    hadoop = spark._jvm.org.apache.hadoop.fs
    try:
        system = hadoop.Path(name).getFileSystem(conf)
    except Py4JJavaError as error:
        raise GloveError(
            f"Cannot reach {name}: {error.java_exception.getMessage()}. Check the path, and give "
            "Spark the JARs of that file system, for example with --conf spark.jars.packages=..."
        ) from error
    return HadoopLocation(hadoop, system, system.makeQualified(hadoop.Path(name)))
