"""Opening a stored result. `draft` describes how one comes to be.

OUT/glove-spark.json      the manifest: format, version, settings, and every file's size
OUT/data-<random>/...     the files
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal

from glove_spark.errors import GloveError
from glove_spark.storage.location import Location

Kind = Literal["counts", "model", "checkpoint"]

MANIFEST = "glove-spark.json"
FORMAT_VERSION = 2
"""The latest. Only counts in Delta or by document need it. All else is written as version 1."""

_INTERNAL = ("files", "checksums", "origin")


@dataclass(frozen=True)
class Stored:
    """A whole result."""

    root: Location
    manifest: dict[str, Any]

    @property
    def data(self) -> Location:
        return self.root / str(self.manifest["data"])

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


def listed_files(folder: Location) -> dict[str, int]:
    """Size the files below a folder that a manifest lists: all but markers and bookkeeping."""
    return {
        name: size
        for name, size in sorted(folder.sizes().items())
        if not any(part.startswith((".", "_")) for part in name.split("/"))
    }


def fingerprint(*inputs: Any) -> str:
    """Name all that decides a result, so that work is reused only for the same job."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]


def current_manifest(root: Location) -> dict[str, Any]:
    """Return the manifest of what is committed at `root`. It is empty if nothing is."""
    return read_manifest(root / MANIFEST) if (root / MANIFEST).exists() else {}


def stored_kind(root: Location) -> Kind | None:
    """Say what is committed at `root`, if anything."""
    return current_manifest(root).get("kind")


def find_counts(root: Location) -> Location | None:
    """Return the folder of the counts at `root`, or inside the run there."""
    places = [] if root.is_file() else [root, root / "counts"]
    return next((place for place in places if stored_kind(place) == "counts"), None)


def open_stored(root: Location, kind: Kind) -> Stored:
    """Open the result at `root`, or the one inside a `run` folder, and check that it is whole."""
    stored = find_stored(root, kind)
    stored.require_whole()
    return stored


def find_stored(root: Location, kind: Kind) -> Stored:
    """Read the manifest for `open_stored`, without looking at the files."""
    if not root.exists():
        raise GloveError(f"{root} does not exist. Check the path.")
    if not (manifest := current_manifest(root)) and (manifest := current_manifest(root / kind)):
        root = root / kind
    if (found := manifest.get("kind")) != kind:
        command = "count" if kind == "counts" else "train"
        held = {"counts": "counts", None: f"no finished {kind}"}.get(found, f"a {found}")
        raise GloveError(
            f"{root} holds {held}. "
            f"Give the --out folder of a finished `glove-spark {command}` or `glove-spark run`."
        )
    return Stored(root, manifest)


def write_manifest(file: Location, manifest: dict[str, Any]) -> None:
    with file.writing() as path:
        path.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def read_manifest(file: Location) -> dict[str, Any]:
    try:
        with file.reading() as path:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
        if (version := int(manifest["format_version"])) > FORMAT_VERSION:
            raise GloveError(
                f"{file.parent} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade glove-spark."
            )
        if not {"kind", "data", "files"} <= manifest.keys():
            raise KeyError
    except (ValueError, KeyError, TypeError) as error:
        raise GloveError(
            f"{file} is damaged. Restore it, or delete it and run the job again."
        ) from error
    return manifest
