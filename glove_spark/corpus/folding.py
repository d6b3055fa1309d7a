"""The spelling that the ``words`` tokeniser gives to text, which queries must follow too."""

import unicodedata


def normalize(text: str) -> str:
    """Lower-case text, and compose its accents."""
    return unicodedata.normalize("NFC", text.lower())
