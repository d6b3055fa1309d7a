"""Committing a result, so that readers see all of it or none of it.

    OUT/glove-spark.json      the manifest: format, version, settings, and every file's size
    OUT/data-<random>/...     the files

A job writes its files under a new name and then writes the manifest, which is the commit. That
needs no folder rename, which object stores lack, and keeps the old result until the new is whole.
"""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Literal

from glove_spark.errors import GloveError
from glove_spark.storage.location import Location

Kind = Literal["counts", "model"]

MANIFEST = "glove-spark.json"
FORMAT_VERSION = 1

_DATA = re.compile(r"data-[0-9a-f]{16}")
_CLAIM = "_glove-spark"
# All that this tool, or Spark for it, writes in a data folder. Nothing else is ever deleted.
_OURS = re.compile(
    rf"{_CLAIM}|vocabulary\.parquet|(words|contexts)\.npy|\.glove-spark-.*"
    r"|pairs/(_temporary/.*|\.?(_SUCCESS|part-\d+-[0-9a-f-]{36}.*\.parquet)(\.crc)?)"
)


@dataclass(frozen=True)
class Stored:
    """A committed result."""

    root: Location
    manifest: dict[str, Any]

    @property
    def data(self) -> Location:
        return self.root / str(self.manifest["data"])

    def describe(self) -> dict[str, Any]:
        """Return what users may want to know: all of the manifest but the list of files."""
        return {key: value for key, value in self.manifest.items() if key != "files"}


def stored_kind(root: Location) -> Kind | None:
    """Say what is committed at `root`, if anything."""
    return _read_manifest(root)["kind"] if (root / MANIFEST).exists() else None


def open_stored(root: Location, kind: Kind) -> Stored:
    """Open the result at `root`, or the one inside a `run` folder, and check that it is whole."""
    if not root.exists():
        raise GloveError(f"{root} does not exist. Check the path.")
    if stored_kind(root) is None and stored_kind(root / kind):
        root = root / kind
    if (found := stored_kind(root)) != kind:
        command = "count" if kind == "counts" else "train"
        held = {"counts": "counts", "model": "a model", None: f"no finished {kind}"}[found]
        raise GloveError(
            f"{root} holds {held}. "
            f"Give the --out folder of a finished `glove-spark {command}` or `glove-spark run`."
        )
    stored = Stored(root, _read_manifest(root))
    sizes = stored.data.sizes() if stored.data.exists() else {}
    for name, size in stored.manifest["files"].items():
        if sizes.get(name) != size:
            state = f"has {sizes[name]} bytes instead of {size}" if name in sizes else "is missing"
            raise GloveError(f"{stored.data / name} {state}. Restore it, or make the {kind} again.")
    return stored


def check_writable(root: Location, kind: Kind, overwrite: bool) -> None:
    """Refuse an output that would replace something without leave."""
    if root.is_file():
        raise GloveError(f"{root} is a file, but the output is a folder. Choose another --out.")
    found = stored_kind(root)
    if not found and (stored_kind(root / "counts") or stored_kind(root / "model")):
        raise GloveError(f"{root} is the folder of a run. Choose another --out, or one inside it.")
    if found and found != kind:
        raise GloveError(f"{root} holds the {found}, which would be lost. Choose another --out.")
    if found and not overwrite:
        raise GloveError(f"{root} already exists. Choose another --out, or add --overwrite.")


class Draft:
    """A result that is being written. No reader sees it before `commit`."""

    def __init__(self, root: Location, kind: Kind, overwrite: bool) -> None:
        self._root, self._kind, self._overwrite = root, kind, overwrite
        self._name = f"data-{secrets.token_hex(8)}"
        self.data = root / self._name
        with (self.data / _CLAIM).writing() as file:
            file.touch()

    @property
    def is_current(self) -> bool:
        """Whether the manifest names this draft's files."""
        return bool(stored_kind(self._root)) and _read_manifest(self._root)["data"] == self._name

    def commit(self, facts: dict[str, Any]) -> Stored:
        """Make the files in `data` the result, and clear away those of earlier jobs."""
        files = {
            name: size
            for name, size in sorted(self.data.sizes().items() if self.data.exists() else ())
            if not PurePosixPath(name).name.startswith((".", "_"))
        }
        head = {"kind": self._kind, "format_version": FORMAT_VERSION}
        manifest = {**head, **facts, "data": self._name, "files": files}
        with (self._root / MANIFEST).writing() as file:
            file.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
            check_writable(self._root, self._kind, self._overwrite)
            if not (self.data / _CLAIM).exists():
                raise GloveError(
                    f"Another job wrote {self._root} meanwhile. Give each its own --out."
                )
        for name in self._root.names():
            if name != self._name and _DATA.fullmatch(name) and self.is_current:
                _discard(self._root / name)
        return Stored(self._root, manifest)


@contextmanager
def drafting(root: Location, kind: Kind, overwrite: bool) -> Iterator[Draft]:
    """Start a result, and remove its files again unless it is committed.

    Enter this before the long work, which then never starts if the output cannot be written.
    """
    check_writable(root, kind, overwrite)
    existed = root.exists()
    draft = Draft(root, kind, overwrite)
    try:
        yield draft
    finally:
        if not draft.is_current:
            _discard(draft.data)
            if not existed:
                root.remove()


def _discard(data: Location) -> None:
    """Delete our files in a data folder, and the folders that this leaves empty."""
    if not (data / _CLAIM).exists():
        return
    # The claim goes first, so that a job that is still writing here can no longer commit.
    (data / _CLAIM).remove()

    def clear(location: Location, name: str) -> None:
        if not location.is_file():
            for child in location.names():
                clear(location / child, f"{name}/{child}".lstrip("/"))
        elif not _OURS.fullmatch(name):
            return
        location.remove()

    clear(data, "")


def _read_manifest(root: Location) -> dict[str, Any]:
    try:
        with (root / MANIFEST).reading() as file:
            manifest: dict[str, Any] = json.loads(file.read_bytes())
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise GloveError(
            f"{root / MANIFEST} is damaged. Restore it, or delete it and run the job again."
        ) from error
    if version > FORMAT_VERSION:
        raise GloveError(
            f"{root} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade glove-spark."
        )
    return manifest
