"""Locations on HDFS, S3 and the like, which the driver reaches through Spark's Hadoop client."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError

from glove_spark.errors import GloveError
from glove_spark.location import Location, Status
from glove_spark.spark.handles import driver_scratch, require_classic


@dataclass(frozen=True)
class HadoopLocation(Location):
    """A location on HDFS, S3 or any other file system that the session can reach."""

    spark: Any
    hadoop: Any
    """The Java package ``org.apache.hadoop.fs``."""
    system: Any
    full_name: str

    def __str__(self) -> str:
        return self.uri

    @property
    def uri(self) -> str:
        return self.full_name

    @property
    def _path(self) -> Any:
        return self.hadoop.Path(self.uri)

    def _at(self, path: Any) -> HadoopLocation:
        return replace(self, full_name=path.toString())

    def __truediv__(self, name: str) -> Location:
        return replace(self, full_name=f"{self.uri.rstrip('/')}/{name}")

    @property
    def parent(self) -> Location:
        return self._at(self._path.getParent())

    def exists(self) -> bool:
        return bool(self.system.exists(self._path))

    def is_file(self) -> bool:
        return bool(self.system.isFile(self._path))

    def status(self) -> Status | None:
        with _unless("FileNotFoundException"):
            return _hadoop_status(self.system.getFileStatus(self._path))
        return None

    def names(self) -> list[str]:
        with _unless("FileNotFoundException"):
            return [status.getPath().getName() for status in self.system.listStatus(self._path)]
        return []

    def files(self) -> dict[str, Status]:
        if not self.exists():
            return {}
        found, files = {}, self.system.listFiles(self._path, True)
        folder = self.uri.rstrip("/") + "/"
        while files.hasNext():
            status = files.next()
            found[status.getPath().toString().removeprefix(folder)] = _hadoop_status(status)
        return found

    def matches(self) -> list[Location]:
        return [self._at(one.getPath()) for one in self.system.globStatus(self._path) or []]

    def read(self, start: int, size: int) -> bytes:
        with closing(self.system.open(self._path)) as stream:
            stream.seek(start)
            return bytes(stream.readNBytes(size))

    @contextmanager
    def _local_copy(self) -> Iterator[tuple[Path, Any]]:
        with tempfile.TemporaryDirectory(dir=driver_scratch(self.spark)) as folder:
            copy = Path(folder, "copy" + "".join(Path(self.name).suffixes[-1:]))
            yield copy, self.hadoop.Path(f"file:{copy}")

    @contextmanager
    def reading(self) -> Iterator[Path]:
        with self._local_copy() as (file, path):
            self.system.copyToLocalFile(False, self._path, path, True)
            yield file

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with self._local_copy() as (file, path):
            yield file
            if self.system.hasPathCapability(self._path, "fs.capability.outputstream.abortable"):
                self.system.copyFromLocalFile(False, True, path, self._path)  # An atomic upload.
                return
            with self._stand_in() as name:
                draft = self.hadoop.Path((self.parent / name).uri)
                self.system.copyFromLocalFile(False, True, path, draft)
                self._replace_with(draft)

    def _replace_with(self, draft: Any) -> None:
        with _unless("UnsupportedFileSystemException"):
            uri, conf = self.system.getUri(), self.system.getConf()
            context = self.hadoop.FileContext.getFileContext(uri, conf)
            rename = self.hadoop.Options.Rename
            options = self.spark.sparkContext._gateway.new_array(rename, 1)
            options[0] = rename.OVERWRITE
            context.rename(draft, self._path, options)  # Atomic on HDFS.
            return
        self.system.delete(self._path, False)
        if not self.system.rename(draft, self._path):
            raise OSError(f"Cannot rename a file to {self}")

    def touch(self) -> None:
        self.system.create(self._path, True).close()

    def remove(self) -> None:
        if self.is_file() or not self.names():
            self.system.delete(self._path, False)


def _hadoop_status(status: Any) -> Status:
    return Status(status.getLen(), status.getModificationTime() / 1000)


@contextmanager
def _unless(java_exception: str) -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        if error.java_exception.getClass().getSimpleName() != java_exception:
            raise


def hadoop_conf(spark: Any) -> Any:
    """Return Hadoop's configuration, with the session's own settings in it."""
    require_classic(spark)
    return spark._jsparkSession.sessionState().newHadoopConf()


def on_hadoop(name: str, spark: Any, conf: Any) -> HadoopLocation:
    hadoop = spark._jvm.org.apache.hadoop.fs
    try:
        system = hadoop.Path(name).getFileSystem(conf)
    except Py4JJavaError as error:
        raise GloveError(
            f"Cannot reach {name}: {error.java_exception.getMessage()}. Check the path, and give "
            "Spark the JARs of that file system, for example with --conf spark.jars.packages=..."
        ) from error
    full_name = system.makeQualified(hadoop.Path(name)).toString()
    return HadoopLocation(spark, hadoop, system, full_name)
