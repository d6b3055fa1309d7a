"""The tokeniser, which counts and models store alike."""

from typing import Any

import msgspec

from glove_spark.location import Location
from glove_spark.storage.stored import Stored
from glove_spark.tokenizer import Tokenizer

TOKENS = "tokens.json"


def write_tokenizer(folder: Location, tokenizer: Tokenizer | None) -> None:
    if tokenizer:
        with (folder / TOKENS).writing() as file:
            file.write_bytes(msgspec.json.encode(tokenizer))


def read_tokenizer(stored: Stored[Any], name: str = TOKENS) -> Tokenizer | None:
    """Return None for what was imported."""
    if name in stored.manifest["files"]:
        with stored.reading(name) as file:
            return msgspec.json.decode(file.read_bytes(), type=Tokenizer)
    # Formats 1 and 2 have only the rule's name, and did not split Chinese, Japanese or Thai.
    settings = stored.manifest.get("counts", stored.manifest).get("settings") or {}
    return (
        Tokenizer(rule=settings["tokenizer"], segments=False) if "tokenizer" in settings else None
    )
