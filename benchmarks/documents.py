"""Document vectors as features: accuracy on a labelled set, and tokens a second on one core."""

import csv
from functools import partial
from pathlib import Path

import click
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import EXISTING, median_seconds, print_head, print_row
from glove_spark import Vectors


@click.command()
@click.argument("labelled", type=EXISTING)
@click.argument("models", type=EXISTING, nargs=-1, required=True)
def main(labelled: Path, models: tuple[Path, ...]) -> None:
    """Cross-validate in five folds. LABELLED is CSV with no header: a label, and then text."""
    with labelled.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.reader(lines))
    texts, labels = [" ".join(row[1:]) for row in rows], [row[0] for row in rows]
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    print_head("Vectors", "Accuracy, mean", "Accuracy, SIF", "Million tokens a second")
    for model in models:
        vectors = Vectors.load(model)
        features = vectors.embed(texts, "mean"), vectors.embed(texts, "sif")
        scores = (cross_val_score(classifier, own, labels).mean() for own in features)
        tokens = sum(len(vectors.tokenize(text)) for text in texts)
        speed = tokens / median_seconds(partial(vectors.embed, texts), 5) / 1e6
        print_row(model.name, *(f"{score:.3f}" for score in scores), f"{speed:.1f}")


if __name__ == "__main__":
    main()
