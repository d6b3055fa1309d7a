"""The text file of vectors in the folder of a run, which has no manifest to say whose it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glove_spark.errors import GloveError
from glove_spark.location import Location
from glove_spark.storage.manifest import stored_kind

TEXT = "vectors.txt"

_SIGNATURE = ".glove-spark-vectors"
"""Holds the size of the text file that this tool wrote, and of the one that it was replacing."""
_SIGNATURE_COPY = f"{_SIGNATURE}-next"
"""Stands in while the signature is replaced, which is not atomic on every store."""


@contextmanager
def writing_text(root: Location) -> Iterator[Path]:
    """Give a local file that becomes the run's text. It is signed first, in case of a crash."""
    with (root / TEXT).writing() as file:
        yield file
        sizes = [file.stat().st_size, *(old.size for old in [(root / TEXT).status()] if old)]
        for name in [_SIGNATURE_COPY] * (root / _SIGNATURE).exists() + [_SIGNATURE]:
            with (root / name).writing() as signature:
                signature.write_text(" ".join(map(str, sizes)))
        (root / _SIGNATURE_COPY).remove()


def has_own_text(root: Location) -> bool:
    """Say whether the folder has a text file of vectors that is as this tool left it."""
    signatures = (root / name for name in (_SIGNATURE, _SIGNATURE_COPY))
    sizes = [size for file in signatures if file.exists() for size in file.read_all().split()]
    return (text := (root / TEXT).status()) is not None and b"%d" % text.size in sizes


def check_run_folder(root: Location) -> None:
    """Refuse a folder in which a run would replace what is not a run's."""
    if root.is_file() or stored_kind(root):
        raise GloveError(f"{root} exists, and is not the folder of a run. Choose another --out.")
    if (root / TEXT).exists() and not has_own_text(root):
        raise GloveError(
            f"{root / TEXT} exists, and this tool did not write it. Move it, or choose another "
            "--out."
        )
