"""Russian, an inflected language, beside fastText.

A question is two forms of one lemma, and the same two forms of another, such as the nominative and
the genitive of two nouns. They are drawn from the corpus's words, as pymorphy3 parses them.
"""

import random
import re
import tempfile
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path

import click
from pymorphy3 import MorphAnalyzer

import glove_spark
from benchmarks import tools
from benchmarks.measure import EXISTING, print_head, print_row

_CHANGES, _QUESTIONS_EACH = 40, 100


def _questions(words: Counter[str]) -> str:
    parse, forms = MorphAnalyzer().parse, defaultdict[str, dict[str, str]](dict)
    for word in (word for word, times in words.items() if times >= tools.MIN_COUNT):
        likeliest = parse(word)[0]
        forms[likeliest.normal_form][str(likeliest.tag)] = word
    changes = defaultdict(list)
    for own in forms.values():
        for first, second in permutations(own, 2):
            changes[first, second].append(f"{own[first]} {own[second]}")
    commonest, draw = sorted(changes.values(), key=len)[-_CHANGES:], random.Random(0).sample
    return "\n".join(
        " ".join(draw(pairs, 2)) for pairs in commonest for _ in range(_QUESTIONS_EACH)
    )


@click.command()
@click.argument("texts", type=EXISTING, nargs=-1, required=True)
@click.option("--fasttext", type=EXISTING, required=True, help="Its program.")
def main(texts: tuple[Path, ...], fasttext: Path) -> None:
    """Train at 100 dimensions on TEXTS, which are UTF-8 with a paragraph on each line."""
    lines = (line for file in texts for line in file.read_text("utf-8").lower().splitlines())
    text = "\n".join(" ".join(re.findall(r"[^\W_]+", line)) for line in lines)
    with tempfile.TemporaryDirectory() as name:
        corpus, questions = (folder := Path(name)) / "corpus.txt", folder / "questions.txt"
        corpus.write_text(text, "utf-8")
        questions.write_text(_questions(words := Counter(text.split())), "utf-8")
        print_head(f"{words.total():,} tokens", "Seconds", "Analogies")

        def score(file: Path) -> dict[str, float]:
            return {
                "total": glove_spark.evaluate(file, analogies=[questions])["analogies"][0]["total"]
            }

        for tool, result in (
            ("glove-spark", tools.ours(corpus, 100, folder, score=score)),
            ("With `--subwords`", tools.ours(corpus, 100, folder, "--subwords", score=score)),
            ("fastText skip-gram", tools.fasttext(corpus, 100, folder, fasttext, score=score)),
        ):
            print_row(tool, f"{result.seconds:.1f}", f"{result.scores['total']:.1%}")


if __name__ == "__main__":
    main()
