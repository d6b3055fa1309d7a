"""Writing a result, so that readers see all of it or none of it, whenever the job is killed.

A job *claims* a new data folder, *seals* it once its files are whole, and *publishes* it.
docs/formats.md has the protocol.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.storage.checksums import crc32_of_all
from glove_spark.storage.lock import locked
from glove_spark.storage.manifest import (
    COPY,
    FORMAT_VERSION,
    MANIFEST,
    as_manifest,
    commit_manifest,
    current_manifest,
    data_folders,
    read_manifest,
    repair_manifest,
    stored_kind,
    write_manifest,
)
from glove_spark.storage.records import Kind
from glove_spark.storage.stored import Stored, listed_files

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

CLAIM, _UNPUBLISHED = "_glove-spark", "_unpublished"
_SEAL, _CONDEMNED = "_sealed.json", "_condemned"
# All that this tool, or Spark for it, writes in a data folder. Nothing else is ever deleted.
_OURS = re.compile(
    rf"{CLAIM}|{_UNPUBLISHED}|{_SEAL}|{COPY}"
    r"|(batch-[0-9a-f]{16}/)?(vocabulary\.parquet|(ledger|tokens)\.json|\.glove-spark-.*)"
    r"|((words|contexts)(-velocity)?|vectors|projection|ngrams|rates|costs)\.npy"
    r"|(pairs|batch-[0-9a-f]{16}/words)/"
    r"((_temporary|_delta_log|__magic[^/]*)/.*|\.glove-spark-.*|"
    r"\.?(_SUCCESS|part-\d+-[0-9a-f-]{36}.*\.parquet)(\.crc)?)"
)


class Draft:
    """A result that is being written. No reader sees it before `publish`.

    `fingerprint` covers all that decides the result, so that only the same job reuses it.
    """

    def __init__(
        self, root: Location, kind: Kind, overwrite: bool, fingerprint: str | None = None
    ) -> None:
        self.root, self._kind, self._overwrite, self.fingerprint = (
            root,
            kind,
            overwrite,
            fingerprint,
        )
        self.result = _find_sealed(root, fingerprint) if fingerprint else None
        """What the draft holds, once this job or an earlier try of it has sealed it."""
        self.data = self.result.data if self.result else root / f"data-{secrets.token_hex(8)}"
        self._check_writable()
        if not self.result:
            (self.data / CLAIM).touch()
            (self.data / _UNPUBLISHED).touch()

    @property
    def is_current(self) -> bool:
        """Whether the manifest names this draft's files."""
        manifest = current_manifest(self.root)
        return manifest is not None and manifest["data"] == self.data.name

    def seal(self, facts: dict[str, Any], spark: SparkSession | None = None) -> Stored[Any]:
        """Declare the files in `data` whole. `spark` reads those that `facts` has no CRC for."""
        files = facts.get("files") or listed_files(self.data)
        known = facts.get("crc32", {})
        crc32 = known | crc32_of_all(self.data, sorted(files.keys() - known), spark)
        head = {"kind": self._kind, "format_version": FORMAT_VERSION}
        tail = {"origin": self.fingerprint, "data": self.data.name, "files": files, "crc32": crc32}
        manifest = as_manifest(head | facts | tail)
        self.require_claim()
        write_manifest(self.data / _SEAL, manifest)
        self.result = Stored(self.root, manifest)
        return self.result

    def require_claim(self) -> None:
        """Stop a job that another has overtaken."""
        if not _is_claimed(self.data):
            raise GloveError(f"Another job wrote {self.root} meanwhile. Give each its own --out.")

    def publish(self) -> Stored[Any]:
        """Make the sealed files the result."""
        assert self.result
        with locked(self.root):
            self.require_claim()
            self._check_writable()
            if self.is_current:  # An append may have changed the manifest since.
                repair_manifest(self.root)
            else:
                commit_manifest(self.root, self.result.manifest)
            (self.data / _UNPUBLISHED).remove()
            for other in data_folders(self.root):
                if other != self.data and (other / CLAIM).exists():
                    (other / _CONDEMNED).touch()
        return self.result

    def sweep(self) -> None:
        """Delete the folders that `publish` condemned."""
        for other in data_folders(self.root):
            if (other / _CONDEMNED).exists():
                _discard(other)
            other.remove()  # If it is empty, its job was killed before it could claim it.

    def finish(self) -> None:
        """End the job, so that the same one is no longer a continuation of it."""
        self.sweep()
        (self.data / _SEAL).remove()

    def commit(self, facts: dict[str, Any], spark: SparkSession | None = None) -> Stored[Any]:
        """Seal, publish and finish."""
        self.seal(facts, spark)
        stored = self.publish()
        self.finish()
        return stored

    def abandon(self) -> None:
        """Remove the files of a job that failed, unless another try can use them."""
        reusable = self.result and self.fingerprint and _is_claimed(self.data)
        if not reusable and not self.is_current:
            _discard(self.data)

    def _check_writable(self) -> None:
        """Refuse an output that would replace something without --overwrite."""
        root = self.root
        if root.is_file():
            raise GloveError(f"{root} is a file, but the output is a folder. Choose another --out.")
        found = stored_kind(root)
        if not found and (stored_kind(root / "counts") or stored_kind(root / "model")):
            raise GloveError(
                f"{root} is the folder of a run. Choose another --out, or one inside it."
            )
        if found and found != self._kind:
            raise GloveError(
                f"{root} holds the {found}, which would be lost. Choose another --out."
            )
        if found and not self._overwrite and not self.is_current:
            raise GloveError(f"{root} already exists. Choose another --out, or add --overwrite.")
        for data in [] if found or self._overwrite else data_folders(root):
            if data != self.data and _was_published(data):
                raise GloveError(
                    f"{root / MANIFEST} is missing, but {data} may hold a finished result. Restore "
                    "that file, choose another --out, or replace the result with --overwrite."
                )


@contextmanager
def drafting(
    root: Location, kind: Kind, overwrite: bool, fingerprint: str | None = None
) -> Iterator[Draft]:
    """Start a result, and abandon it if the work fails.

    Enter this before the long work, which then never starts if the output cannot be written.
    """
    with root.removed_on_failure():
        draft = Draft(root, kind, overwrite, fingerprint)
        try:
            yield draft
        except BaseException as error:
            try:
                if isinstance(error, Exception):
                    draft.require_claim()  # If the files were taken away, that is the cause.
            finally:
                draft.abandon()
            raise


def delete_result(root: Location) -> None:
    """Delete a result that this tool keeps for itself, with its drafts."""
    for data in data_folders(root):
        (data / COPY).remove()
    (root / MANIFEST).remove()
    for data in data_folders(root):
        _discard(data)
    for name in root.names():
        if name.startswith(".glove-spark-"):
            (root / name).remove()
    root.remove()


def _was_published(data: Location) -> bool:
    """Formats 1 and 2 did not mark their drafts, so those count as published too."""
    return _is_claimed(data) and not (data / _UNPUBLISHED).exists() and bool(listed_files(data))


def _is_claimed(data: Location) -> bool:
    # In the opposite order to `_discard`, which may be running.
    return not (data / _CONDEMNED).exists() and (data / CLAIM).exists()


def _find_sealed(root: Location, fingerprint: str) -> Stored[Any] | None:
    for data in data_folders(root):
        if (data / _SEAL).exists() and _is_claimed(data):
            sealed = Stored(root, read_manifest(data / _SEAL))
            if sealed.manifest.get("origin") == fingerprint and not sealed.damage():
                return sealed
    return None


def discard(data: Location, name: str) -> None:
    """Delete our files at or below a name in a data folder, and the folders left empty."""
    location = data / name if name else data
    if not location.is_file():
        # The markers go last, so that the next job knows what these are if this one is killed.
        for child in sorted(location.names(), key=lambda n: (n == CLAIM, n == _UNPUBLISHED)):
            discard(data, f"{name}/{child}".lstrip("/"))
    elif not _OURS.fullmatch(name):
        return
    location.remove()


def _discard(data: Location) -> None:
    discard(data, "")
    (data / _CONDEMNED).remove()
    data.remove()
