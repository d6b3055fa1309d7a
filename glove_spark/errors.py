"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class GloveError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


@contextmanager
def reporting_damage(what: object) -> Iterator[None]:
    """Explain a stored file that the enclosed code cannot decode."""
    try:
        yield
    except (GloveError, MemoryError):
        raise
    except Exception as error:  # Decoders fail on damage in many ways, KeyError among them.
        cause = str(error).partition("\n")[0]
        raise GloveError(f"Cannot read {what} ({cause}). Restore it, or make it again.") from error


def gigabytes(size: float) -> str:
    """Word a number of bytes for a message."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size / 1e6:.0f} MB"
