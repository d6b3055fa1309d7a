"""Telling the data in a Hugging Face dataset's folder from its card, scripts and metadata."""

import re
from collections.abc import Collection

from glove_spark.location import Location

_CARD = "README.md"
_METADATA = r"dataset_infos?\.json|dataset_dict\.json"
_SIGN = re.compile(rf"(.*/)?({_METADATA}|\.cache/huggingface/.*|{_CARD})")
_HUB_KEY = re.compile(
    rb"(\xef\xbb\xbf)?\s*---\s*\n(?:(?!---).*\n)*?(dataset_info|configs|task_categories|"
    rb"size_categories|pretty_name|annotations_creators|license|language):"
)
_EXTRA = re.compile(
    rf"(.*/)?({_METADATA}|(state|croissant|info|metadata)\.json|cache-[0-9a-f]{{16}}.*\.arrow|"
    r"dummy/.*|(README|LICEN[CS]E|NOTICE|CITATION|CHANGELOG|requirements)(\.(md|txt|rst|cff))?|"
    r".*\.(pyc?|ipynb|sh|ya?ml|toml|lock|bib|png|jpe?g|gif|svg|pdf))",
    re.IGNORECASE,
)
_HEAD_BYTES = 16 << 10


def dataset_extras(folder: Location, names: Collection[str]) -> set[str]:
    """Return those of the files below a folder that are in a dataset, but are not its data."""
    roots = set()
    for sign in filter(None, map(_SIGN.fullmatch, names)):
        root = sign[1] or ""
        if sign[2] != _CARD or _is_card(
            folder / root if root else folder, f"{root}.gitattributes" in names
        ):
            roots.add(root)
    starts = tuple(roots)
    return {name for name in names if name.startswith(starts) and _EXTRA.fullmatch(name)}


def _is_card(root: Location, has_attributes: bool) -> bool:
    """A card need not have the Hub's keys, but the Hub still gives it attributes for Git."""
    if _HUB_KEY.match((root / _CARD).read(0, _HEAD_BYTES)):
        return True
    return has_attributes and b"filter=lfs" in (root / ".gitattributes").read(0, _HEAD_BYTES)
