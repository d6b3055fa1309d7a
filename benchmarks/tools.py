"""Running each tool from text to vectors, at the settings of Stanford's own demo."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import measure, score

WINDOW, MIN_COUNT, EPOCHS = 15, 5, 15


@dataclass(frozen=True)
class Result:
    seconds: float
    stages: dict[str, float]
    peak_bytes: int
    scores: dict[str, float]


def ours(corpus: Path, dim: int, folder: Path, *flags: object) -> Result:
    command = [sys.executable, "-m", "glove_spark", "run", corpus, "--out", "out", "--overwrite"]
    command += ["--tokenizer", "whitespace", "--window", str(WINDOW), "--dim", str(dim)]
    usage = measure([*command, "--epochs", EPOCHS, *flags], folder)
    took = re.findall(r"^\S+ (.+) took ([\d.]+) s$", usage.log, re.MULTILINE)
    stages = {stage.lower(): float(seconds) for stage, seconds in took}
    return Result(usage.seconds, stages, usage.peak_bytes, score(folder / "out/vectors.txt"))


def stanford(corpus: Path, dim: int, folder: Path, programs: Path) -> Result:
    vocabulary, counts, shuffled = (folder / name for name in ("vocab", "counts", "shuffled"))
    known = ["-vocab-file", vocabulary]
    training = ["-input-file", shuffled, "-save-file", "vectors", "-threads", os.cpu_count()]
    training += ["-vector-size", dim, "-iter", EPOCHS, "-x-max", 10]
    steps: list[tuple[str, list[object], Path | None, Path | None]] = [
        ("vocab_count", ["-min-count", MIN_COUNT], corpus, vocabulary),
        ("cooccur", [*known, "-window-size", WINDOW, "-memory", 4], corpus, counts),
        ("shuffle", ["-memory", 4], counts, shuffled),
        ("glove", [*known, *training], None, None),
    ]
    usages = {
        name: measure([programs / name, *flags, "-verbose", 0], folder, source, sink)
        for name, flags, source, sink in steps
    }
    stages = {name: usage.seconds for name, usage in usages.items()}
    peak = max(usage.peak_bytes for usage in usages.values())
    return Result(sum(stages.values()), stages, peak, score(folder / "vectors.txt"))


def word2vec(corpus: Path, dim: int, folder: Path, library: str) -> Result:
    program = Path(__file__).with_name("word2vec.py")
    usage = measure([sys.executable, program, library, corpus, dim, "vectors.txt"], folder)
    return Result(usage.seconds, {}, usage.peak_bytes, score(folder / "vectors.txt"))
