"""Changing a session's SQL settings for the length of some work."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

_lock = threading.RLock()
_users: Counter[tuple[SparkSession, str]] = Counter()
_before: dict[tuple[SparkSession, str], str | None] = {}
"""What is overridden, and its own value. Jobs on other threads may be using it too."""


@contextmanager
def overriding(spark: SparkSession, settings: Mapping[str, str | None]) -> Iterator[None]:
    """Set each of `settings`, or unset it for None, until the last job that wants it has ended."""
    with _lock:
        theirs = setting_names(spark)
        for name, value in settings.items():
            _before.setdefault(
                (spark, name), spark.conf.get(name, None) if name in theirs else None
            )
            _users[spark, name] += 1
            _set(spark, name, value)
    try:
        yield
    finally:
        with _lock:
            for name in settings:
                _users[spark, name] -= 1
                if not _users[spark, name]:
                    del _users[spark, name]
                    _set(spark, name, _before.pop((spark, name)))


def _set(spark: SparkSession, name: str, value: str | None) -> None:
    if value is None:
        spark.conf.unset(name)
    else:
        spark.conf.set(name, value)


def setting_names(spark: Any) -> set[str]:
    """List the SQL settings that the session has a value for, apart from what `overriding` did."""
    with _lock:
        names = str(spark._jsparkSession.conf().getAll().keys().mkString("\n")).split("\n")
        ours = {name: value for (session, name), value in _before.items() if session is spark}
    return {*names} - {*ours} | {name for name, value in ours.items() if value is not None}
