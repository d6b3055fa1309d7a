"""Reading and replacing the manifest, which says what a result is and which files it has.

    OUT/glove-spark.json               the manifest
    OUT/data-<random>/_manifest.json   its copy
                     /...              the files

Some stores replace a file by deleting it and renaming another, so a crash can leave no manifest.
Readers then take the copy. The two are never replaced at the same time.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, cast

import msgspec

from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.storage.records import RECORDS, Kind, Manifest

MANIFEST, COPY = "glove-spark.json", "_manifest.json"
DATA_FOLDER = re.compile(r"data-[0-9a-f]{16}")
FORMAT_VERSION = 3


def fingerprint_of(*inputs: Any) -> str:
    """Return a short hash of some JSON values."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]


def data_folders(root: Location) -> list[Location]:
    names = [] if root.is_file() else sorted(root.names())
    return [root / name for name in names if DATA_FOLDER.fullmatch(name)]


def current_manifest(root: Location) -> Manifest | None:
    """Return the manifest of what is committed at `root`, if anything is."""
    if (root / MANIFEST).exists():
        return read_manifest(root / MANIFEST)
    copies = [data / COPY for data in data_folders(root) if (data / COPY).exists()]
    return read_manifest(copies[0]) if len(copies) == 1 else None


def stored_kind(root: Location) -> Kind | None:
    manifest = current_manifest(root)
    return manifest["kind"] if manifest else None


def commit_manifest(root: Location, manifest: Manifest) -> None:
    """Make `manifest` the current one. The caller must hold the lock."""
    repair_manifest(root)
    write_manifest(root / MANIFEST, manifest)
    repair_manifest(root)


def repair_manifest(root: Location) -> None:
    """Finish a commit: leave the manifest with one copy. The caller must hold the lock."""
    if not (manifest := current_manifest(root)):
        return
    if not (root / MANIFEST).exists():
        write_manifest(root / MANIFEST, manifest)
    for data in data_folders(root):
        copy = data / COPY
        if data.name != manifest["data"]:
            copy.remove()
        elif not copy.exists() or copy.read_all() != _encode(manifest):
            write_manifest(copy, manifest)


def write_manifest(file: Location, manifest: Manifest) -> None:
    with file.writing() as path:
        path.write_bytes(_encode(manifest))


def _encode(manifest: Manifest) -> bytes:
    return json.dumps({**manifest, "checksum": fingerprint_of(manifest)}, indent=2).encode() + b"\n"


def as_manifest(keys: Mapping[str, Any]) -> Manifest:
    """Check that the keys are those of their kind of result, with the right types."""
    return cast(Manifest, msgspec.convert(keys, RECORDS[keys["kind"]]))


def read_manifest(file: Location) -> Manifest:
    try:
        keys = msgspec.convert(json.loads(file.read_all()), dict[str, Any])
        if (version := keys["format_version"]) > FORMAT_VERSION:
            raise GloveError(
                f"{file.parent} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade glove-spark."
            )
        if (version >= 3 or "checksum" in keys) and keys.pop("checksum") != fingerprint_of(keys):
            raise ValueError("its checksum is wrong")
        return as_manifest(keys)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        copies = [data / COPY for data in data_folders(file.parent) if (data / COPY).exists()]
        source = f"its copy, {copies[0]}" if copies else "a backup, or write to another --out"
        raise GloveError(f"{file} is damaged ({cause}). Restore it from {source}.") from error
