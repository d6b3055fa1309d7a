import plain
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glove_spark.corpus import tokens

AWKWARD = " \t\r\naZ9'-.éİΣ\u0301\u00a0\u0085\u00ad\u200d\ufeff\ufe0f\U000e0100中𝒜😀"
TEXTS = st.lists(st.text(st.sampled_from(AWKWARD)) | st.text(), max_size=6)


def split(texts, tokenizer):
    return tokens.tokenize(pa.array(texts, pa.large_string()), tokenizer).to_pylist()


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


def test_chunks_are_bounded_and_lose_nothing(monkeypatch):
    monkeypatch.setattr(tokens, "_BYTES_AT_ONCE", 300)
    monkeypatch.setattr(tokens, "_CHUNK_BYTES", 3000)
    documents = plain.zipf_documents(0)
    texts = [None, *map(" ".join, documents)]
    batch = pa.record_batch({"text": texts, "source": ["here"] * len(texts)})
    chunks = list(tokens.token_chunks([batch[:20], batch[20:]], "whitespace"))
    assert len(chunks) > 3
    assert [document for chunk in chunks for document in chunk.to_pylist()] == documents
