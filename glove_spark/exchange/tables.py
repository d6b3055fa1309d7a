"""Reading and checking a table of (word, context, count)."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from glove_spark.corpus.files import find_files, require_visible
from glove_spark.counting.cells import LEAST_COUNT, MOST_COUNT
from glove_spark.delimiters import rank_delimiters
from glove_spark.errors import GloveError
from glove_spark.file_types import format_of
from glove_spark.location import PathLike
from glove_spark.progress import Progress
from glove_spark.settings import CountsFormat

_COLUMNS = ("word", "context", "count")


def read_table(
    spark: SparkSession, source: PathLike | DataFrame, format: CountsFormat, progress: Progress
) -> DataFrame:
    """Return the three columns, as two strings and a double. Refuse the first bad record."""
    frame = (
        source if isinstance(source, DataFrame) else _read_files(spark, source, format, progress)
    )
    names = [name.strip().casefold() for name in frame.columns]
    if any(names.count(name) != 1 for name in _COLUMNS):
        raise GloveError(
            "A table of counts needs the columns word, context and count, but this has "
            f"{', '.join(map(repr, frame.columns[:30])) or 'none'}. In a CSV file, name them in "
            "the first row."
        )
    numbered = frame.toDF(*map(str, range(len(names))))
    word, context, count = (sql.col(str(names.index(name))) for name in _COLUMNS)
    word, context = word.cast("string"), context.cast("string")
    number = sql.expr(f"try_cast(`{names.index('count')}` as double)")
    rows = numbered.where(sql.coalesce(word, context, count.cast("string")).isNotNull())
    sound = number.between(LEAST_COUNT, MOST_COUNT)
    for text in (word, context):  # A pattern sees bytes that are not UTF-8 as U+FFFD.
        sound &= (text != "") & ~text.rlike("\ufffd")
    if bad := rows.where(~sql.coalesce(sound, sql.lit(False))).select(word, context, count).head():
        raise GloveError(
            f"The table's first bad record is {str(tuple(bad))[:200]}. Each needs a word and a "
            "context in UTF-8, and a count above 0. Mend or remove it."
        )
    return rows.select(word.alias("word"), context.alias("context"), number.alias("count"))


def _read_files(
    spark: SparkSession, path: PathLike, format: CountsFormat, progress: Progress
) -> DataFrame:
    files = find_files(spark, [path], progress)
    require_visible(files)
    kinds = {format_of(file.location.name) if format == "table" else format for file in files}
    if len(kinds) > 1 or "text" in kinds:
        raise GloveError(
            f"Cannot tell the format of {path}. Use --format csv, tsv, jsonl or parquet."
        )
    reader, patterns = spark.read.option("mode", "FAILFAST"), [f.location.pattern for f in files]
    if "parquet" in kinds:
        return reader.parquet(*patterns)
    if "jsonl" in kinds:
        return reader.json(patterns, primitivesAsString=True)
    header = spark.read.text(patterns[0]).head()
    return reader.csv(
        patterns,
        sep=[*rank_delimiters(header or [], ",\t;", cells=3), ","][0],
        header=True,
        enforceSchema=False,  # So that a file with other columns is refused.
        escape='"',
        unescapedQuoteHandling="RAISE_ERROR",
    )
