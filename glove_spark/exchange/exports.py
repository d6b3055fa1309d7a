"""Writing a model, or counts, for other tools. Rows stream from disk to disk, without Spark."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glove_spark.arrays import Floats, Ints
from glove_spark.corpus.formats import compression_of
from glove_spark.errors import GloveError
from glove_spark.exchange import stanford
from glove_spark.progress import SILENT, Progress
from glove_spark.settings import ExportSettings
from glove_spark.storage.arrays import write_rows
from glove_spark.storage.counts import Counts
from glove_spark.storage.location import Location, PathLike, check_file_writable, locate
from glove_spark.storage.manifest import stored_kind
from glove_spark.storage.model import SIDES, Model
from glove_spark.storage.word_lists import WordList, write_word_list
from glove_spark.threads import in_groups
from glove_spark.vectors.binary import write_binary
from glove_spark.vectors.files import vector_format_of
from glove_spark.vectors.text import UNWRITABLE, as_lists, write_text

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

UNKNOWN = "<unk>"

_NUMBERS_AT_ONCE = 1 << 18
_RARE_WORDS = 100
_UNWRITABLE = {
    "stanford": stanford.UNWRITABLE,
    "npy": r"[ \t\r\n]|^\x{feff}",
    "parquet": None,
    "delta": None,
}


def export(
    source: Model | Counts | PathLike,
    out: PathLike,
    settings: ExportSettings | None = None,
    *,
    spark: SparkSession | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[str]:
    """Write a model's vectors to the file `out`, or counts to the folder `out`.

    Return the names of the files. Only remote paths and Delta need `spark`.
    """
    settings, target = settings or ExportSettings(), locate(out, spark)
    if compression_of(target.name):
        raise GloveError(
            f"Exports are not compressed, but {target} is named as if it were. Rename it."
        )
    settings = replace(settings, format=settings.format or vector_format_of(target))
    if not isinstance(source, Model | Counts):
        source = _open(source, settings, target, spark)
    if isinstance(source, Model) and settings.format == "delta":
        from glove_spark.exchange.delta import publishing  # It loads PySpark.

        with publishing(spark, target, overwrite) as staged, progress.stage("Exporting"):
            _write_model(_Table(source, settings, progress), settings, [staged])
        return [str(target)]
    if isinstance(source, Counts):
        if settings != ExportSettings(format="stanford"):
            raise GloveError("Counts are exported with --format stanford, and no other option.")
        files = [target / "cooccurrence.bin", target / "vocab.txt"]
    else:
        listed = settings.format in ("stanford", "npy")
        files = [target, stanford.vocab_beside(target)][: 1 + listed]
    for file in files:
        check_file_writable(file, overwrite)
    with target.removed_on_failure(), ExitStack() as stack, progress.stage("Exporting"):
        paths = [stack.enter_context(file.writing()) for file in reversed(files)][::-1]
        if isinstance(source, Counts):
            stanford.write_counts(source, paths[0], paths[1], progress)
        else:
            _write_model(_Table(source, settings, progress), settings, paths)
    return [str(file) for file in files]


def write_glove(model: Model, file: Path) -> None:
    """Write the ``vectors.txt`` of a run."""
    settings = ExportSettings(format="glove")
    _write_model(_Table(model, settings, SILENT), settings, [file])


def _open(
    path: PathLike, settings: ExportSettings, target: Location, spark: SparkSession | None
) -> Model | Counts:
    """Of a run, Stanford's format takes the counts, unless the output is named as a file is."""
    root = locate(path, spark)
    kind = None if root.is_file() else stored_kind(root)
    in_run = not kind and settings.format == "stanford" and not target.name.endswith(".bin")
    return Counts.open(path, spark) if kind == "counts" or in_run else Model.open(path, spark)


class _Table:
    """The rows to write: the words that the format can hold, and perhaps `UNKNOWN`."""

    def __init__(self, model: Model, settings: ExportSettings, progress: Progress) -> None:
        if settings.vectors in ("context", "both") and not model.predicts_counts:
            raise GloveError(f"{model.root} has no context vectors. Leave --vectors out.")
        vocabulary = model.vocabulary()
        self.sides = [model.parameters(side) for side in SIDES]
        order = vocabulary.by_frequency()
        self._ids = order[_writable_ids(vocabulary.words.take(order), settings, progress)]
        self.words = vocabulary.words.take(self._ids)
        self.frequencies = vocabulary.frequencies[self._ids]
        self._adds_unknown = settings.unk and pc.index(self.words, UNKNOWN).as_py() < 0
        if self._adds_unknown:
            self.words = pa.concat_arrays([self.words, pa.array([UNKNOWN])])
            self.frequencies = np.append(self.frequencies, 0)
        elif settings.unk:
            progress.note(f"{UNKNOWN} is already a word, and keeps its own vector")

    def blocks(self) -> Iterator[tuple[pa.Array, Floats, Floats]]:
        """Yield words with their word and context rows, biases included."""
        words, contexts = self.sides
        step = max(1, _NUMBERS_AT_ONCE // words.shape[1])
        for start in range(0, len(self._ids), step):
            ids = self._ids[start : start + step]
            yield self.words[start : start + len(ids)], words[ids], contexts[ids]
        if self._adds_unknown:  # As Stanford's: the mean of the rarest words.
            word, context = (
                side[self._ids[-_RARE_WORDS:]].mean(axis=0, keepdims=True) for side in self.sides
            )
            yield self.words[-1:], word, context


def _writable_ids(words: pa.Array, settings: ExportSettings, progress: Progress) -> Ints:
    if not (pattern := _UNWRITABLE.get(settings.format or "", UNWRITABLE)):
        return np.arange(len(words))
    unfit = np.asarray(pc.match_substring_regex(words, pattern))
    if unfit.any():
        example = words[int(unfit.argmax())].as_py()[:60]
        problem = f"{unfit.sum():,} word(s) that the format cannot hold, such as {example!r}"
        if not settings.skip_unwritable or unfit.all():
            raise GloveError(
                f"The model has {problem}. Use --format parquet, or add --skip-unwritable."
            )
        progress.note(f"Left out {problem}")
    return np.flatnonzero(~unfit)


def _write_model(table: _Table, settings: ExportSettings, paths: list[Path]) -> None:
    blocks = (
        (words, _combine(word[:, :-1], context[:, :-1], settings.vectors))
        for words, word, context in table.blocks()
    )
    dim = (table.sides[0].shape[1] - 1) * (2 if settings.vectors == "both" else 1)
    header, path = b"%d %d\n" % (len(table.words), dim), paths[0]
    match settings.format:
        case "glove":
            write_text(path, blocks)
        case "word2vec":
            write_text(path, blocks, header)
        case "word2vec-binary":
            write_binary(path, blocks, header)
        case "parquet" | "delta":
            _write_parquet(path, blocks)
        case "npy":
            write_rows(
                path,
                np.dtype(np.float32),
                (len(table.words), dim),
                (vectors for _, vectors in blocks),
            )
            write_word_list(paths[1], WordList(table.words.to_pylist(), None))
        case "stanford":
            with path.open("wb") as file:
                for side in (0, 1):
                    file.writelines(rows[side].astype("<f8").data for _, *rows in table.blocks())
            write_word_list(paths[1], WordList(table.words.to_pylist(), table.frequencies.tolist()))


def _combine(word: Floats, context: Floats, which: str) -> Floats:
    if which == "sum":
        return word + context
    return np.hstack({"word": [word], "context": [context], "both": [word, context]}[which])


def _write_parquet(path: Path, blocks: Iterator[tuple[pa.Array, Floats]]) -> None:
    schema = pa.schema({"word": pa.string(), "vector": pa.list_(pa.float32())})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for group in in_groups(blocks, lambda block: block[1].nbytes, 64 << 20):
            batches = (pa.record_batch([words, as_lists(rows)], schema) for words, rows in group)
            writer.write_table(pa.Table.from_batches(batches))
