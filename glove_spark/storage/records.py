"""What a manifest holds, for each kind of result. docs/formats.md explains the keys."""

from typing import Any, Literal, TypedDict

Kind = Literal["counts", "model", "checkpoint"]


class _Optional(TypedDict, total=False):
    crc32: dict[str, int]
    """Of each whole file. From format 3."""
    checksums: dict[str, int]
    """Of the numbers in each NumPy file. Before format 3."""
    origin: str | None
    """The fingerprint of the job."""
    settings: dict[str, Any]
    seconds: dict[str, float]
    imported: dict[str, str]


class Manifest(_Optional):
    """What every result has."""

    kind: Kind
    format_version: int
    data: str
    files: dict[str, int]


class _CountsFacts(TypedDict, total=False):
    """What counts have, unless they were imported or are older than the key."""

    corpus_files: int
    corpus: dict[str, Any] | None
    documents: int
    tokens_in_vocabulary: int
    long_tokens: int
    skipped: int
    phrases: int
    deduped: dict[str, int]


class _CountsSizes(_CountsFacts):
    words: int
    pairs: int | None
    total: float
    triangular: bool


class Version(_CountsSizes):
    """Counts in Delta, as they stood after one batch."""

    version: int
    time: str
    batch: str
    delta_version: int
    tokens: int
    added_tokens: int
    stored_pairs: int
    tokens_missed: int
    tokens_shut_out: int
    drift: float


class CountsManifest(Manifest, _CountsSizes, total=False):
    """Counts in Delta repeat the keys of their latest `Version`."""

    tokens: int | None
    contexts: int
    history: list[Version]
    version: int
    time: str
    batch: str
    delta_version: int
    added_tokens: int
    stored_pairs: int
    tokens_missed: int
    tokens_shut_out: int
    drift: float


class _ModelSizes(Manifest):
    words: int
    dim: int
    epochs: int
    cost: float | None


class ModelManifest(_ModelSizes, total=False):
    costs: list[float]
    chosen: dict[str, Any]
    svd: dict[str, Any]
    subwords: dict[str, int]
    counts: dict[str, Any]


class CheckpointManifest(Manifest):
    epochs: int
    recipe: dict[str, Any]


RECORDS: dict[Kind, Any] = {
    "counts": CountsManifest,
    "model": ModelManifest,
    "checkpoint": CheckpointManifest,
}
