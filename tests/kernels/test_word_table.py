import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from glove_spark.kernels.word_table import WordTable
from glove_spark.vectors.lexicon import Lexicon

STEMS = st.sampled_from(["", "abcdef", "abcdefgh", "abcdefghijklmn"])
WORDS = st.lists(st.builds(str.__add__, STEMS, st.text("aA\0éÉΣςe\u0301", max_size=3)), max_size=40)


@given(WORDS, WORDS)
def test_it_finds_what_a_list_does(words, others):
    tokens = others + words
    found = WordTable(pa.array(words, pa.string())).find(pa.array(["cut", *tokens])[1:])
    assert found.tolist() == [words.index(token) if token in words else -1 for token in tokens]


@given(WORDS, WORDS)
def test_a_lexicon_finds_many_words_as_it_does_one(words, others):
    lexicon, tokens = Lexicon(words), others + [word.upper() for word in words]
    found = lexicon.find_all(pa.array(tokens, pa.string())).tolist()
    assert [None if at < 0 else at for at in found] == list(map(lexicon.find, tokens))
