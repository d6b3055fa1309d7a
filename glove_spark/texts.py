"""Documents from Python: any iterable of strings or of lists of tokens, or a column of either."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from glove_spark.errors import GloveError
from glove_spark.threads import in_groups

_SIZE_AT_ONCE = 1 << 20
_SIZE_OF_EACH = 100
_ROWS_AT_ONCE = 4096
_TEXT, _TOKENS = pa.large_string(), pa.large_list(pa.large_string())


def as_documents(documents: Iterable[Any]) -> Iterator[pa.Array]:
    """Read them once, into Arrow arrays of one type. A missing one is null."""
    if hasattr(documents, "columns"):  # Looping over a table would give its columns.
        raise GloveError("Give one column of the table, such as table['text'].")
    if isinstance(column := documents, pa.Array | pa.ChunkedArray):
        parts = (column[at : at + _ROWS_AT_ONCE] for at in range(0, len(column), _ROWS_AT_ONCE))
        documents = (document for part in parts for document in part.to_pylist())
    kind, missing = None, 0
    for held in in_groups(documents, _size, _SIZE_AT_ONCE):
        present = [one for one in held if hasattr(one, "__len__")]
        kinds = {_TEXT if isinstance(one, str) else _TOKENS for one in present} | ({kind} - {None})
        if len(kinds) > 1 or any(isinstance(one, bytes | dict) for one in present):
            raise _refusal("not a mixture, bytes or dicts")
        kind = kinds.pop() if kinds else None
        try:
            array = pa.array([None] * missing + held, kind or _TEXT, from_pandas=True)
        except (pa.ArrowException, UnicodeEncodeError) as error:
            raise _refusal(str(error)) from None
        missing = 0 if kind else len(array)  # Their type is not known yet.
        yield from [array] * (not missing)
    if missing:
        yield pa.nulls(missing, _TEXT)


def without_nulls(documents: pa.Array) -> pa.Array:
    """Take a missing document for an empty one."""
    return documents.fill_null(pa.scalar("" if documents.type == _TEXT else [], documents.type))


def _size(document: Any) -> int:
    return _SIZE_OF_EACH + (len(document) if hasattr(document, "__len__") else 0)


def _refusal(cause: str) -> GloveError:
    return GloveError(f"The documents must all be strings, or all be lists of strings ({cause}).")
