"""The folder of a run: counts, a model, and a text file of vectors."""

from glove_spark.errors import GloveError
from glove_spark.storage.location import Location
from glove_spark.storage.manifest import check_writable, stored_kind

TEXT = "vectors.txt"

SIGNATURE = ".glove-spark-vectors"
"""Holds the size of the text file that this tool wrote, to tell it from anyone else's."""


def sign_text(root: Location) -> None:
    with (root / SIGNATURE).writing() as file:
        file.write_text(str((root / TEXT).size()))


def has_own_text(root: Location) -> bool:
    """Say whether the folder has a text file of vectors that is as this tool left it."""
    if not (root / SIGNATURE).exists() or not (root / TEXT).is_file():
        return False
    with (root / SIGNATURE).reading() as file:
        return file.read_text() == str((root / TEXT).size())


def check_run_writable(root: Location, overwrite: bool) -> None:
    """Refuse now what would otherwise be refused after the counting."""
    if root.is_file() or stored_kind(root):
        raise GloveError(f"{root} exists, and is not the folder of a run. Choose another --out.")
    check_writable(root / "counts", "counts", overwrite)
    check_writable(root / "model", "model", overwrite)
    if (root / TEXT).exists() and not has_own_text(root):
        raise GloveError(
            f"{root / TEXT} exists, and this tool did not write it. Move it, or choose another "
            "--out."
        )
    if (root / TEXT).exists() and not overwrite:
        raise GloveError(f"{root / TEXT} already exists. Choose another --out, or add --overwrite.")
