"""Slow versions of the fast paths, plain enough to check by eye, and small data for them."""

import struct
import unicodedata
from collections import Counter
from fractions import Fraction

import numpy as np

from glove_spark.kernels.rows import Rows


def split_whitespace(text):
    for space in "\t\r\n":
        text = text.replace(space, " ")
    return [token for token in text.replace("\ufeff", "").split(" ") if token]


def split_words(text):
    tokens = [""]
    for character in unicodedata.normalize("NFC", text.lower()):
        kind = unicodedata.category(character)[0]
        if kind in "LN":
            tokens[-1] += character
        elif kind == "M" or character in "\u200c\u200d":
            tokens[-1] += character if tokens[-1] else ""
        elif character not in "\u00ad\u200e\u200f\u2060\ufeff":
            tokens.append("")
    return [token for token in tokens if token]


def vocabulary(documents, settings):
    seen = Counter(token for document in documents for token in document)
    ranked = sorted(seen.items(), key=lambda item: (-item[1], item[0].encode()))
    return [item for item in ranked if item[1] >= settings.min_count][: settings.max_vocab]


def cooccurrences(documents, known, settings):
    """Count exactly, in fractions, and round once at the end."""
    counts = Counter()
    for document in documents:
        tokens = [token for token in document if token in known]
        for at, later in enumerate(tokens):
            for distance in range(1, min(settings.window, at) + 1):
                earlier = tokens[at - distance]
                weight = Fraction(1, distance if settings.weighting == "harmonic" else 1)
                if settings.context != "right":
                    counts[later, earlier] += weight
                if settings.context != "left":
                    counts[earlier, later] += weight
    return {pair: float(count) for pair, count in counts.items()}


def cells_of(batches, mirror):
    """Turn `Rows` into {(word id, context id): count}, and insist that no cell comes twice."""
    cells = {}
    for rows in batches:
        words = np.repeat(rows.words, np.diff(rows.offsets)).tolist()
        for i, j, count in zip(words, rows.contexts.tolist(), rows.counts.tolist(), strict=True):
            for cell in {(i, j), (j, i)} if mirror else {(i, j)}:
                assert cell not in cells
                cells[cell] = count
    return cells


def stored_cells(counts):
    """Read stored counts as {(word, context): count}."""
    words = counts.vocabulary().words.to_pylist()
    cells = cells_of(counts.rows(), counts.triangular)
    return {(words[i], words[j]): x for (i, j), x in cells.items()}


def rows_of(matrix):
    """Turn a dense matrix into `Rows`."""
    words, contexts = np.nonzero(matrix)
    offsets = np.searchsorted(words, np.arange(len(matrix) + 1))
    ids = np.arange(len(matrix), dtype=np.int32)
    return Rows(ids, offsets, contexts.astype(np.int32), matrix[words, contexts])


def predictions(words, contexts):
    """Each side is (rows, dim + 1), with the biases last."""
    return words[:, :-1] @ contexts[:, :-1].T + words[:, -1:] + contexts[:, -1]


def weights_and_logs(matrix, x_max=100, alpha=0.75):
    weights = np.where(matrix > 0, np.minimum(1, (matrix / x_max) ** alpha), 0)
    return weights, np.log(np.where(matrix > 0, matrix, 1))


def objective(words, contexts, weights, logs):
    return 0.5 * np.sum(weights * (predictions(words, contexts) - logs) ** 2)


def gradients(words, contexts, weights, logs):
    pull = weights * (predictions(words, contexts) - logs)
    return (
        np.column_stack([pull @ contexts[:, :-1], pull.sum(axis=1)]),
        np.column_stack([pull.T @ words[:, :-1], pull.sum(axis=0)]),
    )


def zipf_documents(seed, documents=60, longest=80, words=120):
    random = np.random.default_rng(seed)
    lengths = random.integers(0, longest, documents)
    return [[f"w{rank % words}" for rank in random.zipf(1.3, length)] for length in lengths]


def topic_documents(seed=0, topics=6, words=10, documents=600):
    """Each document draws on one topic, whose words are named like t3w7."""
    random = np.random.default_rng(seed)
    return [
        [f"t{topic}w{word}" for word in random.integers(words, size=20)]
        for topic in random.integers(topics, size=documents)
    ]


def write_corpus(path, documents):
    path.write_text("".join(" ".join(tokens) + "\n" for tokens in documents), encoding="utf-8")
    return path


def read_stanford(folder):
    words = [line.split(" ")[0] for line in (folder / "vocab.txt").read_text().splitlines()]
    records = list(struct.iter_unpack("<iid", (folder / "cooccurrence.bin").read_bytes()))
    cells = {(words[i - 1], words[j - 1]): x for i, j, x in records}
    assert len(cells) == len(records)
    return cells


def dense(counts):
    matrix = np.zeros((counts.words, counts.contexts))
    for cell, count in cells_of(counts.rows(), counts.triangular).items():
        matrix[cell] = count
    return matrix


def join_phrases(tokens, phrases):
    """From the left, and the longest first."""
    words, at = [], 0
    while at < len(tokens):
        fitting = [p for p in phrases if tuple(tokens[at : at + len(p)]) == p]
        size = max(map(len, fitting), default=1)
        words.append("_".join(tokens[at : at + size]))
        at += size
    return words


def stored_words(counts):
    vocabulary = counts.vocabulary()
    return dict(zip(vocabulary.words.to_pylist(), vocabulary.frequencies.tolist(), strict=True))


def assert_counts(counts, documents, settings):
    known = dict(vocabulary(documents, settings))
    assert stored_words(counts) == known
    assert stored_cells(counts) == cooccurrences(documents, known, settings)
    assert counts.manifest["documents"] == sum(map(bool, documents))


def wet_record(text, kind="conversion", **headers):
    """Write one record as Common Crawl does."""
    content = text.encode() if isinstance(text, str) else text
    named = {"url": "WARC-Target-URI", "language": "WARC-Identified-Content-Language"}
    lines = ["WARC/1.0", f"WARC-Type: {kind}", "WARC-Date: 2024-05-18T01:58:10Z"]
    lines += [f"{named[name]}: {value}" for name, value in headers.items()]
    lines += ["Content-Type: text/plain", f"Content-Length: {len(content)}", "", ""]
    return "\r\n".join(lines).encode() + content + b"\r\n\r\n"
