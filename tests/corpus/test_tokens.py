from unittest import mock

import plain
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glove_spark.corpus import tokens
from glove_spark.corpus.input_file import Chunk
from glove_spark.kernels.splitting import tokenize
from glove_spark.tokenizer import Tokenizer

AWKWARD = " \t\r\naZ9'-.éİΣ\u0301\u00a0\u0085\u00ad\u200d\ufeff\ufe0f\U000e0100中𝒜😀"
TEXTS = st.lists(st.text(st.sampled_from(AWKWARD)) | st.text(), max_size=6)


def split(texts, tokenizer):
    return tokenize(
        pa.array(texts, pa.large_string()), Tokenizer(rule=tokenizer, segments=False)
    ).to_pylist()


@given(TEXTS)
def test_whitespace_equals_plain(texts):
    assert split(texts, "whitespace") == [plain.split_whitespace(text) for text in texts]


@given(TEXTS)
def test_words_equals_plain(texts):
    assert split(texts, "words") == [plain.split_words(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, World! It's 2024...", ["hello", "world", "it", "s", "2024"]),
        ("Cafe\u0301 CAFÉ", ["café", "café"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("ΟΔΟΣ οδος", ["οδος", "οδος"]),
        ("می\u200cخواهم", ["می\u200cخواهم"]),
        ("co\u00adoperate\u00a0now ❤\ufe0f", ["cooperate", "now"]),
    ],
)
def test_words_in_many_scripts(text, expected):
    assert split([text], "words") == [expected]


def test_whitespace_keeps_what_stanford_keeps():
    assert split(["a\u00a0b\tC,\u0085 <unk>"], "whitespace") == [["a\u00a0b", "C,\u0085", "<unk>"]]


@given(st.lists(TEXTS), st.integers(1, 20), st.sampled_from(["words", "whitespace"]))
def test_joining_and_cutting_pieces_changes_no_token(parts, size, tokenizer):
    documents, begun = [], False
    with mock.patch.object(tokens, "_BYTES_AT_ONCE", size):
        for chunk in tokens.even_chunks(Chunk(pa.array(p, pa.large_string())) for p in parts):
            first, *others = split(chunk.documents.to_pylist(), tokenizer)
            documents += [documents.pop() + first if begun else first, *others]
            begun = chunk.continues
    assert documents == split([text for part in parts for text in part], tokenizer)
