import numpy as np
import pyarrow as pa
import pytest
from gensim.models import KeyedVectors

from glove_spark import GloveError, Vectors
from glove_spark.vectors import text

WORDS = ["the", "<unk>", '"', "a,b", "no\u00a0break", "next\u0085line", "null", "1", "中"]


@pytest.mark.parametrize("dim", [1, 37])
def test_every_bit_comes_back_here_and_in_gensim(tmp_path, dim):
    random = np.random.default_rng(0)
    shape = len(WORDS), dim
    array = (random.normal(size=shape) * 10.0 ** random.integers(-9, 9, shape)).astype(np.float32)
    text.write_text(
        tmp_path / "v.txt",
        [(pa.array(WORDS[n : n + 2]), array[n : n + 2]) for n in range(0, len(WORDS), 2)],
    )
    ours = Vectors.load(tmp_path / "v.txt")
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "v.txt", no_header=True)
    assert ours.words == theirs.index_to_key == WORDS
    np.testing.assert_array_equal(ours.array, array)
    np.testing.assert_array_equal(theirs.vectors, array)


@pytest.mark.parametrize(
    "content",
    [
        "a 1 2\nb 3 4",
        "2 2\na 1 2 \nb 3 4 \n",
        "\ufeffa 1 2\r\nb 3 4\r\n\r\n",
        "\ufeff2 2\na 1 2\nb 3 4",
    ],
)
def test_files_as_other_tools_write_them(tmp_path, content):
    (tmp_path / "v.txt").write_bytes(content.encode())
    vectors = Vectors.load(tmp_path / "v.txt")
    assert (vectors.words, vectors.array.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    "content", ["", "a\nb\n", "a 1 2\nb 3\n", "a 1 x\n", "a\t1 2\n", "a 1 nan\n", "3 1\na 1\n"]
)
def test_broken_files_are_refused(tmp_path, content):
    (tmp_path / "v.txt").write_text(content)
    with pytest.raises(GloveError, match=r"v\.txt"):
        Vectors.load(tmp_path / "v.txt")
