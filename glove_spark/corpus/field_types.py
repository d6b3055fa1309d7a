"""The types of records' fields, found from all of the records, since a sample can mislead."""

import json
import re
from collections.abc import Iterable
from datetime import date, datetime
from functools import reduce
from typing import Any

from pyspark.sql import types

from glove_spark.corpus.formats.records import is_null
from glove_spark.corpus.input_file import Record, UntypedRecord

Kind = Any
"""None until a value is seen; a type of scalar; a list of one kind; or a dict of kinds."""

MOST_FIELDS = 1000
"""An object with more keys is a map, and stays JSON text."""

_SCALARS = {
    bool: types.BooleanType(),
    int: types.LongType(),
    float: types.DoubleType(),
    bytes: types.BinaryType(),
    date: types.DateType(),
    datetime: types.TimestampType(),
}
_CELL = re.compile(
    r"\s*(?:(?P<int>-?(?:0|[1-9]\d{0,17}))|(?P<bool>true|false)|(?P<null>|N/?A|NaN|NULL|None)|"
    r"(?P<float>-?(?:(?:0|[1-9]\d*)\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?))\s*",
    re.IGNORECASE | re.ASCII,
)
"""``007`` and a very long number are ids, which must keep their digits."""
_ID_KEY = re.compile(r"(?i:^id|[_ ]id|version|code|number)$|Id$")
"""In such a column, ``1.10`` is not 1.1."""
_CELL_KINDS = {"int": int, "bool": bool, "null": None, "float": float}


def kind_of(value: Any) -> Kind:
    if isinstance(value, list):
        return [reduce(merged, map(kind_of, value), None)]
    if isinstance(value, dict):
        return {key: kind_of(inner) for key, inner in value.items()}
    if is_null(value):
        return None
    is_huge = isinstance(value, int) and abs(value) >= 2**63
    return type(value) if type(value) in _SCALARS and not is_huge else str


def field_kind(records: Iterable[Record], key: str, known: Kind) -> Kind:
    """Widen a kind to hold one field of some records."""
    for record in records:
        if known is str:
            break
        if (value := record.get(key)) is not None and isinstance(record, UntypedRecord):
            cell = _CELL.fullmatch(value)
            is_id = cell and cell.lastgroup == "float" and _ID_KEY.search(key)
            known = merged(known, _CELL_KINDS[str(cell.lastgroup)] if cell and not is_id else str)
        else:
            known = merged(known, kind_of(value))
    return known


def merged(first: Kind, second: Kind) -> Kind:
    if first is None or second is None or first == second:
        return second if first is None else first
    if isinstance(first, list) and isinstance(second, list):
        return [merged(first[0], second[0])]
    if isinstance(first, dict) and isinstance(second, dict):
        both = first | {key: merged(first.get(key), kind) for key, kind in second.items()}
        return both if len(both) <= MOST_FIELDS else str
    return float if (first, second) in ((int, float), (float, int)) else str


def spark_type(kind: Kind) -> types.DataType:
    if isinstance(kind, list):
        return types.ArrayType(spark_type(kind[0]))
    if isinstance(kind, dict):
        fields = [types.StructField(key, spark_type(inner)) for key, inner in kind.items()]
        return types.StructType(fields) if fields else types.StringType()
    return _SCALARS.get(kind, types.StringType())


def as_text(value: Any) -> bytes | None:
    """Write a field's value so that Spark can cast or parse it."""
    if is_null(value):
        return None
    if isinstance(value, bool | float | list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, bytes) else str(value).encode(errors="replace")
