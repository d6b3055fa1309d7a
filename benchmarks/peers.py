"""The commands that use a model, as whole processes, beside gensim or SciPy doing the same."""

import sys
import tempfile
from pathlib import Path

import click

import glove_spark
from benchmarks.measure import EXISTING, measure, print_head, print_row

_GENSIM = "from gensim.models import KeyedVectors as K; "
_LOAD = _GENSIM + "k = K.load('native', mmap='r'); "
_SVD = """
import sys, numpy as np, scipy.sparse as sp, scipy.sparse.linalg as la, glove_spark
counts = glove_spark.Counts.open(sys.argv[1])
parts = [(r.counts, np.repeat(r.words, np.diff(r.offsets)), r.contexts) for r in counts.rows()]
x, i, j = map(np.concatenate, zip(*parts))
half = sp.csr_array((x.astype("f4"), (i, j)), shape=(counts.words,) * 2)
x = (half + sp.tril(half, -1).T).tocoo()
sums = x.sum(axis=1)
x.data = np.log(x.data / sums[x.row] / (sums**0.75 / (sums**0.75).sum())[x.col]).clip(0)
x.eliminate_zeros()
np.save("left", la.svds(x.tocsr(), 100)[0])
"""


@click.command()
@click.argument("run", type=EXISTING)
@click.option("--text", is_flag=True, help="Also write and read text, which takes gensim minutes.")
@click.option("--svd", is_flag=True, help="Also factorise the run's symmetric counts.")
def main(run: Path, text: bool, svd: bool) -> None:
    """Time queries, exports and imports of the model in RUN."""
    vectors = glove_spark.Vectors.load(run)
    a, b, c = vectors.words[100:103]
    jobs = {
        "neighbors": (["neighbors", run, a], f"{_LOAD}k.most_similar({a!r})"),
        "analogy": (["analogy", run, a, b, c], f"{_LOAD}k.most_similar({[b, c]}, {[a]})"),
    }
    for name in ["word2vec-binary"] + ["word2vec"] * text:
        binary = f"binary={name != 'word2vec'}"
        jobs[f"export --format {name}"] = (
            ["export", run / "model", f"--format={name}", f"--out={name}"],
            f"{_LOAD}k.save_word2vec_format('theirs', {binary})",
        )
        jobs[f"import --format {name}"] = (
            ["import", name, f"--format={name}", f"--out=from-{name}"],
            f"{_GENSIM}K.load_word2vec_format({name!r}, {binary}).save('loaded')",
        )
    if svd:
        jobs["svd"] = ["svd", run, "--out=svd"], _SVD
    with tempfile.TemporaryDirectory() as folder:
        vectors.to_gensim().save(f"{folder}/native")
        print_head(f"{len(vectors):,} words of {vectors.dim}", "Seconds", "The peer's")
        for name, (ours, theirs) in jobs.items():
            commands = ["-m", "glove_spark", *ours], ["-c", theirs, run]
            times = (measure([sys.executable, *one], Path(folder)).seconds for one in commands)
            print_row(f"`{name}`", *(f"{seconds:.1f}" for seconds in times))


if __name__ == "__main__":
    main()
