"""The files of Stanford's GloVe: ``vocab.txt``, ``cooccurrence.bin`` and ``vectors.bin``."""

from pathlib import Path

import numpy as np

from glove_spark.arrays import Floats, Ints, Records
from glove_spark.errors import GloveError
from glove_spark.kernels.rows import RECORD, Rows
from glove_spark.location import Location
from glove_spark.progress import Progress
from glove_spark.storage.counts import Counts
from glove_spark.storage.word_lists import WordList, read_word_list, write_word_list
from glove_spark.vectors.writing import unwritable


def vocab_beside(file: Location) -> Location:
    """Name the list of words that goes with a file that has none."""
    return file.parent / f"{file.name}.vocab.txt"


def find_vocab(file: Location, given: Location | None) -> WordList:
    """Read the list of words that was given, or else the one beside the file."""
    beside = (place for place in (vocab_beside(file), file.parent / "vocab.txt") if place.exists())
    if not (found := given or next(beside, None)):
        raise GloveError(f"{file} does not hold its words. Give their file with --vocab.")
    entries = read_word_list(found)
    if (own := vocab_beside(file)) != found and own.exists():
        theirs = read_word_list(own).words
        if theirs != entries.words and sorted(theirs) == sorted(entries.words):
            raise GloveError(
                f"{found} has the words of {own} in another order, so they would get each other's "
                "rows. Leave --vocab out."
            )
    return entries


def holds_counts(file: Location) -> bool:
    """Tell counts from vectors: the upper half of a float64 is zero or huge, and never an id."""
    head = file.read(0, 1000 * RECORD.itemsize)
    contexts = np.frombuffer(head, RECORD, len(head) // RECORD.itemsize)["context"]
    return bool(2 * np.count_nonzero((contexts > 0) & (contexts < 1 << 28)) >= len(contexts))


def write_counts(counts: Counts, records: Path, vocab: Path, progress: Progress) -> None:
    counts.require_word_contexts()
    vocabulary = counts.vocabulary()
    if problem := unwritable(vocabulary.words, "stanford")[1]:
        raise GloveError(f"The counts have {problem}. Count again with those in --stop-words.")
    # After an append, ids do not follow frequency. An exported model does, and shares vocab.txt.
    order = vocabulary.by_frequency()
    numbers, words = (
        np.argsort(order).astype(np.int32) + 1,
        vocabulary.words.take(order).to_pylist(),
    )
    if "<unk>" in words:
        progress.note("Stanford's glove cannot save vectors for <unk>. Rename it in vocab.txt")
    write_word_list(vocab, WordList(words, vocabulary.frequencies[order].tolist()))
    # The first id of a one-sided record is the earlier word.
    swap = counts.manifest["settings"].get("context") == "left"
    from glove_spark.storage.summing import summed_rows

    with records.open("wb") as file:
        for rows in summed_rows(counts):
            cells = _records(rows, numbers, swap)
            file.write(cells.view(np.uint8).data)
            if counts.triangular:
                mirrored = _records(rows, numbers, swap=True)[cells["word"] != cells["context"]]
                file.write(mirrored.view(np.uint8).data)


def _records(rows: Rows, numbers: Ints, swap: bool) -> Records:
    cells = np.empty(len(rows.counts), RECORD)
    ids = np.repeat(numbers[rows.words], np.diff(rows.offsets)), numbers[rows.contexts]
    (cells["word"], cells["context"]), cells["count"] = ids[:: -1 if swap else 1], rows.counts
    return cells


def read_vectors(file: Location, words: int) -> list[Floats]:
    """Return the word rows and the context rows, each with its bias last."""
    with file.reading() as path:
        width, extra = divmod(size := path.stat().st_size, 2 * 8 * words)
        if extra or width < 2:
            raise GloveError(
                f"{file} has {size:,} bytes, which is not two rows of float64 for each of "
                f"{words:,} words. Give the --vocab that it was trained with."
            )
        with np.errstate(all="ignore"):
            return list(np.memmap(path, "<f8", "r", shape=(2, words, width)).astype(np.float32))
