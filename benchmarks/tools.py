"""Running each tool from text to vectors, at the settings of Stanford's own demo."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Usage, measure, score
from benchmarks.standalone import spark_environment, standalone

WINDOW, MIN_COUNT, EPOCHS = 15, 5, 15

Scorer = Callable[[Path], dict[str, float]]


@dataclass(frozen=True)
class Result:
    seconds: float
    stages: dict[str, float]
    peak_bytes: int
    scores: dict[str, float]


def release(corpus: Path, dim: int, folder: Path, checkout: Path, *flags: object) -> Result:
    return ours(corpus, dim, folder, *flags, prefix=["env", f"PYTHONPATH={checkout}"])


def ours(
    corpus: Path,
    dim: int,
    folder: Path,
    *flags: object,
    prefix: Sequence[str] = (),
    score: Scorer = score,
) -> Result:
    command = [
        *prefix,
        sys.executable,
        "-m",
        "glove_spark",
        "run",
        corpus,
        "--out",
        "out",
        "--overwrite",
    ]
    command += ["--tokenizer", "whitespace", "--window", str(WINDOW), "--dim", str(dim)]
    usage = measure([*command, "--epochs", EPOCHS, *flags], folder)
    took = re.findall(r"^\S+ (.+) took ([\d.]+) s$", usage.log, re.MULTILINE)
    stages = {stage.lower(): float(seconds) for stage, seconds in took}
    return Result(usage.seconds, stages, usage.peak_bytes, score(folder / "out/vectors.txt"))


def on_two_executors(corpus: Path, dim: int, folder: Path, *flags: object) -> Result:
    """The cluster is running already, but its executors are not. Their memory is not measured."""
    with standalone(folder) as (url, _):
        environment = spark_environment() | {"PYSPARK_PYTHON": sys.executable}
        prefix = ["env", *(f"{k}={v}" for k, v in environment.items() if "SPARK" in k)]
        cluster = "--master", url, "--conf=spark.executor.memory=2g", "--conf=spark.cores.max=2"
        return ours(corpus, dim, folder, *cluster, *flags, prefix=prefix)


def stanford_counts(corpus: Path, folder: Path, programs: Path) -> dict[str, Usage]:
    """Write the files ``vocab`` and ``counts``."""
    words = [programs / "vocab_count", "-min-count", MIN_COUNT, "-verbose", 0]
    pairs = [programs / "cooccur", "-vocab-file", "vocab", "-window-size", WINDOW, "-verbose", 0]
    return {
        "vocab_count": measure(words, folder, corpus, folder / "vocab"),
        "cooccur": measure(pairs, folder, corpus, folder / "counts"),
    }


def stanford(corpus: Path, dim: int, folder: Path, programs: Path) -> Result:
    shuffle = [programs / "shuffle", "-memory", 4, "-verbose", 0]
    train = [programs / "glove", "-vocab-file", "vocab", "-input-file", "shuffled", "-x-max", 10]
    train += ["-vector-size", dim, "-iter", EPOCHS, "-threads", os.cpu_count(), "-verbose", 0]
    usages = {
        **stanford_counts(corpus, folder, programs),
        "shuffle": measure(shuffle, folder, folder / "counts", folder / "shuffled"),
        "glove": measure([*train, "-save-file", "vectors"], folder),
    }
    stages = {name: usage.seconds for name, usage in usages.items()}
    peak = max(usage.peak_bytes for usage in usages.values())
    return Result(sum(stages.values()), stages, peak, score(folder / "vectors.txt"))


def word2vec(corpus: Path, dim: int, folder: Path, library: str) -> Result:
    program = Path(__file__).with_name("word2vec.py")
    usage = measure([sys.executable, program, library, corpus, dim, "vectors.txt"], folder)
    return Result(usage.seconds, {}, usage.peak_bytes, score(folder / "vectors.txt"))


def fasttext(corpus: Path, dim: int, folder: Path, program: Path, score: Scorer = score) -> Result:
    command = [program, "skipgram", "-input", corpus, "-output", "theirs", "-dim", dim]
    usage = measure([*command, "-thread", os.cpu_count(), "-verbose", 0], folder)
    return Result(usage.seconds, {}, usage.peak_bytes, score(folder / "theirs.vec"))
