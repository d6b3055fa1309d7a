"""Opening a stored result, and checking its files against its manifest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from glove_spark.errors import GloveError, reporting_damage
from glove_spark.location import Location
from glove_spark.storage.checksums import crc32_of, crc32_of_all
from glove_spark.storage.manifest import current_manifest, stored_kind
from glove_spark.storage.records import Kind, Manifest

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Record = TypeVar("Record", bound=Manifest)

_INTERNAL = ("files", "crc32", "checksums", "origin")


@dataclass(frozen=True)
class Stored(Generic[Record]):
    """A whole result."""

    root: Location
    manifest: Record

    @property
    def data(self) -> Location:
        return self.root / self.manifest["data"]

    @property
    def crc32(self) -> dict[str, int]:
        manifest: Manifest = self.manifest
        return manifest.get("crc32", {})

    def describe(self) -> dict[str, Any]:
        """Return what users may want to know: the manifest, less its bookkeeping."""
        return {key: value for key, value in self.manifest.items() if key not in _INTERNAL}

    def damage(self) -> str | None:
        """Describe the first file that is missing or has the wrong size."""
        sizes = self.data.sizes()
        for name, size in self.manifest["files"].items():
            if name not in sizes:
                return f"{self.data / name} is missing"
            if sizes[name] != size:
                return f"{self.data / name} has {sizes[name]} bytes instead of {size}"
        return None

    def require_whole(self) -> None:
        if damage := self.damage():
            raise GloveError(f"{damage}. Restore it, or make the {self.manifest['kind']} again.")

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Give one of the files, checked. A failure to decode it is reported as damage."""
        with (self.data / name).reading() as path, reporting_damage(self.data / name):
            require_checksum(self.crc32, name, crc32_of(path))
            yield path

    def require_checksums(self, names: Sequence[str], spark: SparkSession) -> None:
        """Check files that Spark itself will decode."""
        for name, found in crc32_of_all(self.data, names, spark).items():
            with reporting_damage(self.data / name):
                require_checksum(self.crc32, name, found)


def require_checksum(expected: Mapping[str, int], name: str, found: int) -> None:
    """Files of earlier formats, and those that Delta's own tools rewrote, have none."""
    if expected.get(name, found) != found:
        raise ValueError("its checksum is wrong")


def listed_files(folder: Location) -> dict[str, int]:
    """Size the files below a folder that a manifest lists: all but markers and bookkeeping."""
    return {
        name: size
        for name, size in sorted(folder.sizes().items())
        if not any(part.startswith((".", "_")) for part in name.split("/"))
    }


def find_counts(root: Location) -> Location | None:
    """Return the folder of the counts at `root`, or inside the run there."""
    places = [] if root.is_file() else [root, root / "counts"]
    return next((place for place in places if stored_kind(place) == "counts"), None)


def open_stored(root: Location, kind: Kind) -> Stored[Any]:
    """Open the result at `root`, or the one inside a `run` folder, and check that it is whole."""
    stored = find_stored(root, kind)
    stored.require_whole()
    return stored


def find_stored(root: Location, kind: Kind) -> Stored[Any]:
    """Read the manifest for `open_stored`, without looking at the files."""
    if not root.exists():
        raise GloveError(f"{root} does not exist. Check the path.")
    if not (manifest := current_manifest(root)) and (manifest := current_manifest(root / kind)):
        root = root / kind
    if not manifest or manifest["kind"] != kind:
        command = "count" if kind == "counts" else "train"
        held = f"no finished {kind}"
        if manifest:
            held = "counts" if manifest["kind"] == "counts" else f"a {manifest['kind']}"
        raise GloveError(
            f"{root} holds {held}. "
            f"Give the --out folder of a finished `glove-spark {command}` or `glove-spark run`."
        )
    return Stored(root, manifest)
