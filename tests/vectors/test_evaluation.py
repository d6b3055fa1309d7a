import numpy as np
import pytest

from glove_spark import Vectors, evaluate
from glove_spark.vectors.questions import read_analogies, read_similarities


@pytest.fixture(scope="module")
def analogies(datapath):
    return datapath("questions-words.txt")


@pytest.fixture(scope="module")
def wordsim(datapath):
    return datapath("wordsim353.tsv")


@pytest.fixture(scope="module")
def vectors(analogies, wordsim):
    """Noisy vectors that get some analogies right, lack some words, and have some in two cases."""
    random = np.random.default_rng(0)
    known = {}
    for section in list(read_analogies(analogies).values())[::3]:
        offset = random.normal(size=12)
        for a, b, _, _ in (map(str.lower, question) for question in section):
            start = known.setdefault(a, random.normal(size=12))
            known.setdefault(b, start + offset + random.normal(size=12) / 2)
    for word in [word for pair in read_similarities(wordsim)[20:] for word in pair[:2]]:
        known.setdefault(word.lower(), random.normal(size=12))
    known |= {
        word.title().swapcase(): known[word] + random.normal(size=12) / 9
        for word in list(known)[::7]
    }
    return Vectors(list(known), np.array(list(known.values()), np.float32))


@pytest.fixture(scope="module")
def theirs(gensim, vectors):
    keyed = gensim.models.KeyedVectors(12)
    keyed.add_vectors(vectors.words, vectors.array)
    return keyed


def test_analogies_agree_with_gensim(vectors, theirs, analogies):
    (ours,) = evaluate(vectors, analogies=[analogies])["analogies"]
    total, sections = theirs.evaluate_word_analogies(analogies)

    def share(syntactic):
        chosen = [s for s in sections[:-1] if s["section"].startswith("gram") == syntactic]
        right, wrong = (sum(len(s[key]) for s in chosen) for key in ("correct", "incorrect"))
        return right / (right + wrong)

    assert 0.1 < total < 0.9
    assert [ours["total"], ours["semantic"], ours["syntactic"]] == [
        total,
        share(False),
        share(True),
    ]
    assert ours["coverage"] == len(sections[-1]["correct"] + sections[-1]["incorrect"]) / 19544


@pytest.mark.filterwarnings("ignore:Call to deprecated `init_sims`")
def test_sections_cosmul_and_a_restricted_vocabulary_agree_with_gensim(
    gensim, vectors, theirs, analogies
):
    (ours,) = evaluate(vectors, analogies=[analogies], max_vocab=400)["analogies"]
    _, sections = theirs.evaluate_word_analogies(analogies, restrict_vocab=400)
    assert [
        (s["name"], s["answered"], round((s["cosadd"] or 0) * s["answered"]))
        for s in ours["sections"]
    ] == [
        (s["section"], len(s["correct"] + s["incorrect"]), len(s["correct"])) for s in sections[:-1]
    ]
    small = Vectors(vectors.words[:400], vectors.array[:400]).to_gensim()
    asked = [map(str.lower, q) for q in sections[-1]["correct"] + sections[-1]["incorrect"]]
    right = [small.most_similar_cosmul([b, c], [a], 1)[0][0] == d for a, b, c, d in asked]
    assert 0 < ours["cosmul"]["total"] == np.mean(right) != ours["total"]


def test_similarity_agrees_with_gensim(vectors, theirs, wordsim):
    (ours,) = evaluate(vectors, similarity=[wordsim])["similarity"]
    _, spearman, percent_unknown = theirs.evaluate_word_pairs(wordsim)
    assert ours["spearman"] == pytest.approx(spearman[0], abs=1e-4)
    assert ours["coverage"] == pytest.approx(1 - percent_unknown / 100)


def test_neighbors_agree_with_gensim(vectors, theirs):
    assert dict(vectors.neighbors("athens")) == pytest.approx(
        dict(theirs.most_similar("athens")), abs=1e-6
    )


def test_no_answerable_question_is_zero_coverage(tmp_path):
    (analogies := tmp_path / "analogies.txt").write_text(": family\nboy girl king queen\n")
    (wordsim := tmp_path / "pairs.tsv").write_text("boy\tgirl\t7\nking\tqueen\t8\n")
    scores = evaluate(
        Vectors(["zz"], np.zeros((1, 2), np.float32)), analogies=[analogies], similarity=[wordsim]
    )
    assert (scores["analogies"][0]["total"], scores["analogies"][0]["coverage"]) == (None, 0)
    assert (scores["similarity"][0]["spearman"], scores["similarity"][0]["coverage"]) == (None, 0)
