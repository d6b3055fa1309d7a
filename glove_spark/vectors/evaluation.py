"""Scoring vectors on analogies and word similarity.

Words are found as queries find them, and an answer is right in any case. Only questions whose words
are all known are scored; coverage says how many those are. With subwords, a second set of scores
also has those with unseen words, unless that is the answer of an analogy.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glove_spark.arrays import Doubles, Floats, Ints, as_list
from glove_spark.errors import GloveError
from glove_spark.kernels.jit import inline, kernel
from glove_spark.location import PathLike
from glove_spark.progress import SILENT, Progress
from glove_spark.storage.counts import Counts
from glove_spark.storage.model import Model
from glove_spark.storage.paths import locate
from glove_spark.vectors.files import is_vector_file
from glove_spark.vectors.fit import measure_fit
from glove_spark.vectors.lexicon import Lexicon
from glove_spark.vectors.questions import Question, read_analogies, read_similarities
from glove_spark.vectors.vectors import Vectors, unit

Scores = dict[str, Any]

_CANDIDATES_AT_ONCE = 256


def evaluate(
    vectors: Vectors | Model | PathLike,
    *,
    analogies: Sequence[PathLike] = (),
    similarity: Sequence[PathLike] = (),
    counts: Counts | PathLike | None = None,
    max_vocab: int | None = None,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Score vectors on each file, and on `counts`, using up to `max_vocab` of the words.

    Shares run from 0 to 1, and are None where nothing was scored.
    """
    analogies, similarity = map(as_list, (analogies, similarity))
    questions = [read_analogies(path) for path in analogies]
    ratings = [read_similarities(path) for path in similarity]
    loaded = vectors if isinstance(vectors, Vectors) else Vectors.load(vectors, progress=progress)

    def score(scorer: _Scorer) -> Scores:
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

    scores = score(scorer := _Scorer(loaded, max_vocab))
    if loaded.subwords:
        asked = (word for one in questions for part in one.values() for q in part for word in q)
        scorer.add_unseen({*asked, *(word for one in ratings for pair in one for word in pair[:2])})
        scores["with_unseen"] = score(scorer)
    if counts is not None:
        if isinstance(vectors, Vectors) or (
            not isinstance(vectors, Model) and is_vector_file(locate(vectors))
        ):
            raise GloveError("--counts needs a model: a file of vectors has no contexts or biases.")
        model = vectors if isinstance(vectors, Model) else Model.open(vectors)
        scores["counts"] = measure_fit(
            model, counts if isinstance(counts, Counts) else Counts.open(counts)
        )
    return scores


class _Scorer:
    def __init__(self, vectors: Vectors, max_vocab: int | None) -> None:
        self._directions = vectors.directions[:max_vocab]
        self._lexicon = Lexicon(vectors.words[:max_vocab])
        self._spelling = self._lexicon.spellings()
        self._vectors, self._unseen, self._unseen_ids = (
            vectors,
            self._directions[:0],
            dict[str, int](),
        )

    def add_unseen(self, words: set[str]) -> None:
        """Give ids and subwords' vectors to the unknown ones, which are no candidates."""
        unseen = sorted(word for word in words if self._lexicon.find(word) is None)
        self._unseen_ids = {word: n for n, word in enumerate(unseen, len(self._directions))}
        self._unseen = unit(self._vectors.unseen(unseen))
        self._spelling = np.r_[self._spelling, np.array([*self._unseen_ids.values()], int)]

    def _rows(self, ids: Ints) -> Floats:
        rows, is_unseen = self._directions.take(ids, 0, mode="clip"), ids >= len(self._directions)
        rows[is_unseen] = self._unseen[ids[is_unseen] - len(self._directions)]
        return rows

    def _find(self, words: list[str], width: int) -> tuple[Ints, Any]:
        """Take words in rows of `width`. Return the rows that are all known, as ids and flags."""
        found = (self._unseen_ids.get(word) or self._lexicon.find(word) for word in words)
        ids = np.array([-1 if own is None else own for own in found], int).reshape(-1, width)
        known = (ids >= 0).all(axis=1) & (ids[:, 3:] < len(self._directions)).all(axis=1)
        return ids[known], known

    def analogies(self, sections: dict[str, list[Question]]) -> Scores:
        asked = [(name, question) for name, section in sections.items() for question in section]
        ids, known = self._find([word for _, question in asked for word in question], 4)
        added, multiplied = self._answer(ids[:, :3]) == self._spelling[ids[:, 3]]
        names = np.array([name for name, _ in asked], str)[known]
        # The convention of Mikolov et al. 2013, whose syntactic sections are named gram1, gram2...
        syntactic = np.char.startswith(names, "gram")

        def shares(right: Any) -> Scores:
            parts = {"total": right, "semantic": right[~syntactic], "syntactic": right[syntactic]}
            return {name: _share(part) for name, part in parts.items()}

        return {
            **shares(added),
            "cosmul": shares(multiplied),
            "coverage": len(ids) / len(asked),
            "answered": len(ids),
            "questions": len(asked),
            "sections": [
                {
                    "name": name,
                    "cosadd": _share(added[names == name]),
                    "cosmul": _share(multiplied[names == name]),
                    "answered": int(np.sum(names == name)),
                    "questions": len(section),
                }
                for name, section in sections.items()
            ],
        }

    def similarity(self, pairs: list[tuple[str, str, float]]) -> Scores:
        ids, known = self._find([word for pair in pairs for word in pair[:2]], 2)
        firsts, seconds = self._rows(ids.T)
        cosines = np.einsum("ij,ij->i", firsts, seconds, dtype=np.float64)
        ratings = np.array([pair[2] for pair in pairs])[known]
        return {
            "spearman": _correlation(cosines, ratings, "spearman"),
            "pearson": _correlation(cosines, ratings, "pearson"),
            "coverage": len(ids) / len(pairs),
            "answered": len(ids),
            "pairs": len(pairs),
        }

    def _answer(self, questions: Ints) -> Ints:
        """Find the best word other than a, b and c, by 3CosAdd and by 3CosMul: (2, questions).

        Test sets reuse a few hundred words, so each one's cosines are worked out only once.
        """
        used, rows = np.unique(questions, return_inverse=True)
        probes, rows = self._rows(used), rows.reshape(-1, 3)
        used = self._spelling[used]
        best, answers = np.full((2, len(rows)), -np.inf, np.float32), np.full((2, len(rows)), -1)
        for start in range(0, len(self._directions) if len(rows) else 0, _CANDIDATES_AT_ONCE):
            span = slice(start, min(start + _CANDIDATES_AT_ONCE, len(self._directions)))
            cosines = probes @ self._directions[span].T
            for method, table in enumerate((cosines, (1 + cosines) / 2)):
                found = best[method], answers[method]
                _improve(table, bool(method), self._spelling[span], rows, used, *found)
        return answers


@inline
def _score(a: np.float32, b: np.float32, c: np.float32, multiply: bool) -> np.float32:
    """3CosMul is that of Levy and Goldberg 2014, on cosines moved into 0 to 1."""
    return b * c / (a + np.float32(1e-6)) if multiply else b - a + c


@kernel
def _improve(
    cosines: Floats,
    multiply: bool,
    candidates: Ints,
    rows: Ints,
    used: Ints,
    best: Floats,
    answers: Ints,
) -> None:
    for question in range(len(rows)):
        a, b, c = rows[question, 0], rows[question, 1], rows[question, 2]
        to_a, to_b, to_c, record = cosines[a], cosines[b], cosines[c], best[question]
        better = False
        for k in range(len(candidates)):  # Vectorised, and nearly always all there is to do.
            better |= bool(_score(to_a[k], to_b[k], to_c[k], multiply) > record)
        for k in range(len(candidates) if better else 0):
            score, word = _score(to_a[k], to_b[k], to_c[k], multiply), candidates[k]
            if score > best[question] and word not in (used[a], used[b], used[c]):
                best[question], answers[question] = score, word


def _share(flags: Any) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _correlation(first: Doubles, second: Doubles, method: str) -> float | None:
    import pandas as pd  # Only similarity needs it.

    found = float(pd.DataFrame({"first": first, "second": second}).corr(method).iloc[0, 1])
    return None if math.isnan(found) else found
