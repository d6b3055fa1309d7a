"""Scoring vectors on analogies and word similarity.

Case is ignored: where a vocabulary has several spellings of a word, the most frequent stands for
it. Only questions whose words are all known are scored; coverage says how many those are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints
from glove_spark.corpus.folding import normalize
from glove_spark.jit import kernel
from glove_spark.storage.location import PathLike
from glove_spark.storage.model import Model
from glove_spark.vectors.questions import Question, read_analogies, read_similarities
from glove_spark.vectors.vectors import Vectors

Scores = dict[str, Any]

_CANDIDATES_AT_ONCE = 256


def evaluate(
    vectors: Vectors | Model | PathLike,
    *,
    analogies: Sequence[PathLike] = (),
    similarity: Sequence[PathLike] = (),
) -> dict[str, list[Scores]]:
    """Score vectors on each file. Shares run from 0 to 1, and are None where nothing was scored."""
    questions = [read_analogies(path) for path in analogies]
    ratings = [read_similarities(path) for path in similarity]
    scorer = _Scorer(vectors if isinstance(vectors, Vectors) else Vectors.load(vectors))
    return {
        "analogies": [
            {"file": str(path), **scorer.analogies(sections)}
            for path, sections in zip(analogies, questions, strict=True)
        ],
        "similarity": [
            {"file": str(path), **scorer.similarity(pairs)}
            for path, pairs in zip(similarity, ratings, strict=True)
        ],
    }


class _Scorer:
    def __init__(self, vectors: Vectors) -> None:
        self._directions = vectors.directions
        self._ids: dict[str, int] = {}
        self._stands_for = np.array(
            [self._ids.setdefault(normalize(word), n) for n, word in enumerate(vectors.words)]
        )

    def analogies(self, sections: dict[str, list[Question]]) -> Scores:
        asked = [(name, question) for name, section in sections.items() for question in section]
        known = [(name, q) for name, q in asked if all(word in self._ids for word in q)]
        ids = np.array([[self._ids[word] for word in q] for _, q in known], np.int64).reshape(-1, 4)
        right = self._answer(ids[:, :3]) == ids[:, 3]
        # The convention of Mikolov et al. 2013, whose syntactic sections are named gram1, gram2...
        syntactic = np.array([name.startswith("gram") for name, _ in known], bool)
        return {
            "total": _share(right),
            "semantic": _share(right[~syntactic]),
            "syntactic": _share(right[syntactic]),
            "coverage": len(known) / len(asked),
            "answered": len(known),
            "questions": len(asked),
        }

    def similarity(self, pairs: list[tuple[str, str, float]]) -> Scores:
        known = [pair for pair in pairs if pair[0] in self._ids and pair[1] in self._ids]
        firsts = self._directions[[self._ids[first] for first, _, _ in known]]
        seconds = self._directions[[self._ids[second] for _, second, _ in known]]
        cosines = np.einsum("ij,ij->i", firsts, seconds, dtype=np.float64)
        return {
            "spearman": _spearman(cosines, np.array([pair[2] for pair in known])),
            "coverage": len(known) / len(pairs),
            "answered": len(known),
            "pairs": len(pairs),
        }

    def _answer(self, questions: Ints) -> Ints:
        """3CosAdd: the word, other than a, b and c, with the greatest cos(b) - cos(a) + cos(c).

        Test sets reuse a few hundred words, so each one's cosines are worked out only once.
        """
        used, rows = np.unique(questions, return_inverse=True)
        probes, rows = self._directions[used], rows.reshape(-1, 3)
        best, answers = np.full(len(rows), -np.inf, np.float32), np.full(len(rows), -1)
        for start in range(0, len(self._directions), _CANDIDATES_AT_ONCE):
            span = slice(start, start + _CANDIDATES_AT_ONCE)
            cosines = probes @ self._directions[span].T
            _improve(cosines, self._stands_for[span], rows, used, best, answers)
        return answers


@kernel
def _improve(
    cosines: Floats, candidates: Ints, rows: Ints, used: Ints, best: Floats, answers: Ints
) -> None:
    for question in range(len(rows)):
        a, b, c = rows[question, 0], rows[question, 1], rows[question, 2]
        to_a, to_b, to_c, record = cosines[a], cosines[b], cosines[c], best[question]
        better = False
        for k in range(len(candidates)):  # Vectorised, and nearly always all there is to do.
            better |= to_b[k] - to_a[k] + to_c[k] > record
        for k in range(len(candidates) if better else 0):
            score, word = to_b[k] - to_a[k] + to_c[k], candidates[k]
            if score > best[question] and word not in (used[a], used[b], used[c]):
                best[question], answers[question] = score, word


def _share(flags: Any) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _spearman(first: Doubles, second: Doubles) -> float | None:
    if len(np.unique(first)) < 2 or len(np.unique(second)) < 2:
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _ranks(values: Doubles) -> Doubles:
    """Rank values, giving ties the mean of their ranks."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
