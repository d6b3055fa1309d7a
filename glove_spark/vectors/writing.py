"""Writing a model's vectors in other tools' formats. Rows stream from disk to disk."""

from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from glove_spark.arrays import Floats, Ints, as_lists
from glove_spark.errors import GloveError
from glove_spark.progress import Progress
from glove_spark.settings import ExportSettings
from glove_spark.storage.arrays import write_rows
from glove_spark.storage.model import SIDES, Model
from glove_spark.storage.word_lists import WordList, write_word_list
from glove_spark.threads import in_groups
from glove_spark.vectors.binary import write_binary
from glove_spark.vectors.fasttext import write_fasttext
from glove_spark.vectors.subwords import Subwords
from glove_spark.vectors.text import write_text

UNKNOWN = "<unk>"

_NUMBERS_AT_ONCE = 1 << 18
_RARE_WORDS = 100
_UNWRITABLE = {
    **dict.fromkeys(("glove", "word2vec", "word2vec-binary"), r"[ \r\n]|^\x{feff}"),
    "fasttext": r"\x00",
    "npy": r"[ \t\r\n]|^\x{feff}",
    # Stanford's programs read words with scanf, into 1,000 bytes.
    "stanford": r"[ \t\r\n\v\f\x00]|^\x{feff}|^\C{1000}",
}


def unwritable(words: pa.Array, format: str) -> tuple[Any, str | None]:
    """Flag the words that a format's readers would take for something else, and describe them."""
    unfit = np.zeros(len(words), bool)
    if format in _UNWRITABLE:
        unfit = np.asarray(pc.match_substring_regex(words, _UNWRITABLE[format]))
    if not unfit.any():
        return unfit, None
    example = words[int(unfit.argmax())].as_py()[:60]
    return unfit, f"{unfit.sum():,} word(s) that the format cannot hold, such as {example!r}"


class _Rows:
    """The rows to write: the words that the format can hold, and perhaps `UNKNOWN`."""

    def __init__(self, model: Model, settings: ExportSettings, progress: Progress) -> None:
        if settings.vectors in ("context", "both") and not model.predicts_counts:
            raise GloveError(f"{model.root} has no context vectors. Leave --vectors out.")
        vocabulary = model.vocabulary()
        self.sides = (
            [model.parameters(side) for side in SIDES] if _needs_sides(settings) else model.terms()
        )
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

    def groups(self) -> Iterator[tuple[pa.Array, list[Floats]]]:
        """Yield words with their rows of each side, or of each term."""
        step = max(1, _NUMBERS_AT_ONCE // self.sides[0].shape[1])
        for start in range(0, len(self._ids), step):
            ids = self._ids[start : start + step]
            yield self.words[start : start + len(ids)], [side[ids] for side in self.sides]
        if self._adds_unknown:  # As Stanford's: the mean of the rarest words.
            rare = self._ids[-_RARE_WORDS:]
            yield self.words[-1:], [side[rare].mean(axis=0, keepdims=True) for side in self.sides]


def _needs_sides(settings: ExportSettings) -> bool:
    return bool(settings.vectors) or settings.format == "stanford"


def _writable_ids(words: pa.Array, settings: ExportSettings, progress: Progress) -> Ints:
    unfit, problem = unwritable(words, settings.format or "glove")
    if problem:
        if not settings.skip_unwritable or unfit.all():
            raise GloveError(
                f"The model has {problem}. Use --format parquet, or add --skip-unwritable."
            )
        progress.note(f"Left out {problem}")
    return np.flatnonzero(~unfit)


def write_vectors(model: Model, settings: ExportSettings, progress: Progress, *paths: Path) -> None:
    """Write the vectors to the first path and, if the format has no words, those to the second."""
    table = _Rows(model, settings, progress)
    width = model.manifest["dim"]
    groups = (
        (words, _combine([side[:, :width] for side in sides], settings.vectors))
        for words, sides in table.groups()
    )
    dim = width * (2 if settings.vectors == "both" else 1)
    header, path = b"%d %d\n" % (len(table.words), dim), paths[0]
    match settings.format:
        case "glove":
            write_text(path, groups)
        case "word2vec":
            write_text(path, groups, header)
        case "word2vec-binary":
            write_binary(path, groups, header)
        case "fasttext":
            ngrams = model.optional("ngrams")
            subwords = None if ngrams is None else Subwords(ngrams)
            write_fasttext(path, table.words, table.frequencies, groups, dim, subwords)
        case "parquet" | "delta":
            _write_parquet(path, groups)
        case "npy":
            write_rows(
                path,
                np.dtype(np.float32),
                (len(table.words), dim),
                (vectors for _, vectors in groups),
            )
            write_word_list(paths[1], WordList(table.words.to_pylist(), None))
        case "stanford":
            with path.open("wb") as file:
                for side in (0, 1):
                    file.writelines(rows[side].astype("<f8").data for _, rows in table.groups())
            write_word_list(paths[1], WordList(table.words.to_pylist(), table.frequencies.tolist()))


def _combine(sides: list[Floats], which: str | None) -> Floats:
    if which in (None, "sum"):
        return reduce(np.add, sides)
    return np.hstack({"word": sides[:1], "context": sides[1:], "both": sides}[str(which)])


def _write_parquet(path: Path, groups: Iterator[tuple[pa.Array, Floats]]) -> None:
    schema = pa.schema({"word": pa.string(), "vector": pa.list_(pa.float32())})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for held in in_groups(groups, lambda group: group[1].nbytes, 64 << 20):
            record_batches = (
                pa.record_batch([words, as_lists(rows)], schema) for words, rows in held
            )
            writer.write_table(pa.Table.from_batches(record_batches))
