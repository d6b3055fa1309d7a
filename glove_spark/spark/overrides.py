"""Changing a session's SQL settings for the length of some work."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession


@contextmanager
def overriding(spark: SparkSession, settings: Mapping[str, str | None]) -> Iterator[None]:
    """Set each of `settings`, or unset it for None, and afterwards put back what was there."""

    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                spark.conf.unset(name)
            else:
                spark.conf.set(name, value)

    theirs = setting_names(spark)
    before = {name: spark.conf.get(name) if name in theirs else None for name in settings}
    apply(settings)
    try:
        yield
    finally:
        apply(before)


def setting_names(spark: Any) -> list[str]:
    """List the SQL settings that the session has a value for."""
    return str(spark._jsparkSession.conf().getAll().keys().mkString("\n")).split("\n")
