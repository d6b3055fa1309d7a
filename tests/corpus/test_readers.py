"""Files as people save them, through the readers that tasks run."""

import bz2
import csv
import gzip
import io
import json
from itertools import groupby
from unittest import mock

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glove_spark import CountSettings, GloveError
from glove_spark.corpus import lines
from glove_spark.corpus.columns import arrow_columns
from glove_spark.corpus.formats import delimited
from glove_spark.corpus.formats.jsonl import json_columns
from glove_spark.corpus.input_file import InputFile, Tally
from glove_spark.corpus.parsing import read_stream
from glove_spark.corpus.tokens import even_chunks
from glove_spark.file_types import format_of
from glove_spark.kernels.splitting import split
from glove_spark.tokenizer import Tokenizer

CLEAN = [["one", "café"], ["two", "three"]]


def read(name, content, tally=None, **chosen):
    """Return the tokens of each document that has any."""
    settings = CountSettings(**chosen)
    content = content.encode() if isinstance(content, str) else content
    file, documents, begun = (
        InputFile(name, settings, tally or Tally(), format=format_of(name)),
        [],
        False,
    )
    for chunk in even_chunks(read_stream(pa.BufferReader(content), file)):
        first, *others = split(
            chunk.documents, Tokenizer(rule=settings.tokenizer, segments=False)
        ).to_pylist()
        documents += [documents.pop() + first if begun else first, *others]
        begun = chunk.continues
    return list(filter(None, documents))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffOne cafe\u0301\r\n\r\n two\u00a0three"),
        ("a", "one café\rtwo three\r"),
        ("A.TXT.GZ", gzip.compress("one café\n".encode()) + gzip.compress(b"two three")),
        ("a.bz2", bz2.compress("one café\n".encode()) + bz2.compress(b"two three")),
        ("a.zst", b"".join(pa.compress(x.encode(), "zstd") for x in ("one café\n", "two three"))),
        (
            "a.jsonl",
            '\ufeff{"text": "one\\ncaf\\u00e9"}\r\n\r\n{"text": null}\n{"text":"two three"}',
        ),
        (
            "a.json",
            '{"text": "one café", "x": NaN}\n{}\n{"text": NaN}\n{"text": "two\u2028three"}\n',
        ),
        ("a.ndjson", '{"text": ["one", null, "café"]}\n{"text": ["two", "three"]}'),
        ("a.csv", '\ufeffid,text\r\n1,"one,\r\n""café"""\r\n\r\n2,\r\n,\r\n3,two three'),
        ("a.csv", "Id;Text\n1;one, café\n2;two three\n"),
        ("a.csv", "sep=|\nid|text\n1|one café\n2|two three\n"),
        ("a.csv", '\n"id","review"\n1,one café\n2,two three\n'),
        ("a.csv", ",title, text\n0,x,one café\n1,y,two three\n"),
        ("a.csv", "id|label|text\n1|x|one café\n2|y|two three"),
        ("a.jsonl.1", '{"text": "one café"}\n{"text": "two three"}'),
        ("a.tsv", 'id\ttext\n1\t"\none\tcafé"\n2\ttwo three'),
        ("a.csv.gz", gzip.compress("text\none café\ntwo three".encode())),
        ("a.tsv", 'id\ttext\n1\t"one\n café"\n2\ttwo "three\n'),
        ("a.tsv", 'id\ttext\n1\t"one" café\n2\t"two three\n'),
        ("a.tsv", 'id\ttext\n1\t"one café\n2\ttwo three"\n'),
    ],
)
def test_ordinary_files_equal_the_clean_one(name, content):
    assert read(name, content) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig", "gb18030"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", "one café\r\ntwo three"), ("a.csv", "text\none café\ntwo three")]
)
def test_other_encodings(name, text, encoding):
    assert read(name, text.encode(encoding), encoding=encoding) == CLEAN


def test_a_table_without_a_header():
    with pytest.raises(GloveError, match=r"first text.*no header, 2"):
        read("a.tsv", "1\tone café\n2\ttwo three")
    assert read("a.tsv", "1\tone café\n2\ttwo three", text_column="2") == CLEAN


@given(
    st.lists(st.text('ab é,;"\r\n'), max_size=8),
    st.integers(1, 9),
    st.sampled_from(["csv", "jsonl"]),
)
def test_what_the_standard_library_writes_in_blocks_of_any_size(texts, size, kind):
    file = io.StringIO(newline="")
    if kind == "csv":
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    else:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts)
    with (
        mock.patch.object(lines, "_BUFFER_BYTES", size),
        mock.patch.object(delimited, "_LINES_AT_ONCE", size),
    ):
        found = read(f"a.{kind}", file.getvalue(), tokenizer="whitespace")
    assert found == [text.split() for text in texts if text.split()]


@given(st.text("ab é\t\r\n"), st.integers(1, 9), st.sampled_from(["utf-8", "utf-16"]))
def test_text_in_blocks_of_any_size(text, size, encoding):
    content = text.encode(encoding)
    with mock.patch.object(lines, "_BUFFER_BYTES", max(size, 2)):
        by_line = read("a.txt", content, encoding=encoding)
        by_file = read("a.txt", content, encoding=encoding, document="file")
    assert by_line == [line.split() for line in text.splitlines() if line.split()]
    assert by_file == [text.split()] * bool(text.split())


BROKEN = [
    ("a.txt", b"one caf\xc3\xa9\nbad caf\xe9\ntwo three", r"not UTF-8.*caf\\xe9.*--encoding"),
    (
        "a.jsonl",
        '{"text": "one café"}\n{"text": "cut\n{"text": "two three"}',
        "not one JSON object",
    ),
    ("a.jsonl", '{"text": "one café"}\n{"text": 7}\n{"text": "two three"}', "has 7 as its 'text'"),
    ("a.jsonl", '{"text": "one café"}\n{"text": "\\ud83d"}\n{"text": "two three"}', "half of an"),
    (
        "a.jsonl",
        '{"text": "one café"}\n' + "[" * 99_999 + '\n{"text": "two three"}',
        "not one JSON",
    ),
    ("a.csv", 'id,text\n1,one café\n2,"open\n3,two three', "unmatched quote, on line 3"),
    ("a.csv", "id,text\n1,one café\n2,a,b\n3,two three", "3 cells where the first row has 2"),
    ("a.csv", b"id,text\n1,one caf\xc3\xa9\n\xff,x\n3,two three", "not UTF-8"),
    ("a.csv", b'id,text\n1,one caf\xc3\xa9\n2,"\xe9\na, b\nc"\n3,two three', "not UTF-8"),
    ("a.csv", b"r\xe9sum\xe9\none caf\xc3\xa9\ntwo three", "not UTF-8"),
]


@pytest.mark.parametrize(("name", "content", "message"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_record_stops_the_job_or_is_skipped_and_counted(name, content, message):
    with pytest.raises(GloveError, match=rf"^{name} .*{message}.*--skip-bad-records"):
        read(name, content)
    assert read(name, content, tally := Tally(), skip_bad_records=True) == CLEAN
    assert tally.skipped == 1


@pytest.mark.parametrize(
    ("name", "content", "chosen", "message"),
    [
        ("a.txt", "one two".encode("utf-16-le"), {}, "--encoding"),
        ("a.txt", "one two".encode("utf-16"), {}, "--encoding"),
        ("a.txt", b"one two", {"encoding": "utf-16"}, "not UTF-16"),
        ("a.txt", b"one \x81", {"encoding": "cp1252"}, "not CP1252"),
        ("a.gz", gzip.compress(b"a b c\n" * 999)[:-20], {}, "damaged archive"),
        ("a.zst", b"not zstd", {}, "damaged archive"),
        ("a.parquet", b"PAR1", {}, "not a whole Parquet"),
        ("a.json", '[\n {"text": "a"}\n]', {}, "jq"),
        ("a.tsv", 'text\n"a b\nc d\ne f"', {}, "line 2.*--quoting no"),
        ("a.tsv", 'label\ttext\nx\t"a b\ny\tc d"', {}, "--quoting no"),
        ("a.csv", "review,label\ngood film,pos\nbad film,neg", {"text_column": "1"}, "--header"),
        ("a.tsv", 'id\ttext\n1\t"a b\nx2\tc d\n3\te f"', {}, "--quoting no"),
        ("a.csv", "the review,label\na b,pos\nc d,pos", {"text_column": "1"}, "--header"),
        ("a.csv", "a,b\nc,d", {"header": "no"}, "position from 1 to 2"),
        ("a.csv", "title,body\na,b", {}, "'title', 'body'.*--text-column"),
        ("a.csv", "text,text\na,b", {}, "no obvious column"),
        ("a.csv", "id,text\n1,b", {"text_column": "txet"}, "'txet'.*'id', 'text'"),
        ("a.csv", "label,body\npos,\nneg,", {}, "no obvious column"),
        ("a.csv", "text;price, EUR\ngood;1,5", {}, "--delimiter ';'"),
        ("a.csv", "I came; I saw", {"text_column": "1"}, "--delimiter"),
        ("a.csv", "Great product\nbad one", {}, "first text"),
        ("a.tar.gz", b"", {}, "Unpack"),
    ],
)
def test_files_that_are_refused(name, content, chosen, message):
    with pytest.raises(GloveError, match=f"^{name},? .*{message}"):
        read(name, content, **chosen)


def test_zero_bytes_where_a_file_was_cut_into_portions_are_not_taken_for_utf16():
    content, file = b"first\n" + bytes(99) + b" last", InputFile("a.txt", CountSettings(), Tally())
    (chunk,) = read_stream(pa.BufferReader(content), file, range(6, len(content)))
    assert split(chunk.documents, Tokenizer()).to_pylist() == [["last"]]


def test_a_given_delimiter():
    assert read("a.csv", "1;one, café\n2;two, three", text_column="2", delimiter=";") == CLEAN


def test_most_of_a_cut_archive_is_kept():
    content = gzip.compress(b"a b c\n" * 50_000)[:-12]
    assert len(read("a.gz", content, skip_bad_records=True)) > 45_000


def test_an_id_beside_nested_text_is_not_obvious():
    file = InputFile("a.jsonl", CountSettings(), Tally())
    with pytest.raises(GloveError, match="no obvious column"):
        json_columns(b'{"id": "a1", "doc": {"text": "hello"}}', file)
    with pytest.raises(GloveError, match="no obvious column"):
        arrow_columns(pa.schema({"id": pa.string(), "content": pa.binary()}), CountSettings(), "")


def test_a_bad_byte_costs_a_very_long_line_only_one_word():
    content = b"a " * 50_000 + b"b\xffb c"
    assert read("a.txt", content, skip_bad_records=True) == [["a"] * 50_000 + ["c"]]


@pytest.mark.parametrize(
    ("name", "template"),
    [("a.txt", "one café\n%s\ntwo three"), ("a.csv", "text\none café\n%s\ntwo three")],
)
def test_a_record_past_the_limit(monkeypatch, name, template):
    monkeypatch.setattr(lines, "_BUFFER_BYTES", 16)
    monkeypatch.setattr(lines, "LONGEST_RECORD", 100)
    with pytest.raises(GloveError, match="of over"):
        read(name, template % ("x" * 999))
    assert read(name, template % ("x" * 999), skip_bad_records=True) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "chosen", "expected"),
    [
        ("a.tsv", 'id\ttext\n1\t"a b\n2\t1999\n\n3\tc d"', {}, "a b/1999/c d"),
        ("a.tsv", '1\t"a b\n2\tc d"', {"text_column": "2"}, "a b/c d"),
        ("a.tsv", 'text\n"a b\nc d\ne f"', {"quoting": "no"}, "a b/c d/e f"),
        ("a.tsv", 'text\n"a b\nc d\ne f"', {"quoting": "yes"}, "a b c d e f"),
        ("a.tsv", 'text\n"a ""b""\nc"', {}, "a b c"),
        ("a.csv", "good film,1\nbad film,0.5", {"text_column": "1"}, "good film/bad film"),
        ("a.tsv", 'score\ttext\n1\t"a b\nNA\tc d\n3\te f"', {}, "a b/c d/e f"),
        ("a.csv", "a b,NA\nc d,0.5", {"text_column": "1"}, "a b/c d"),
        ("a.csv", "review,stars\ngood film,1", {"text_column": "1"}, "good film"),
        ("a.csv", "label,text\npos,good film", {"text_column": "2"}, "good film"),
        ("a.csv", "great,pos\ngood film,pos", {"text_column": "1"}, "great/good film"),
        ("a.csv", "0,1\npos,good film", {"text_column": "1"}, "good film"),
        ("a.csv", "x,y\ngood film,pos", {"text_column": "1", "header": "yes"}, "good film"),
        ("a.csv", "great\ngood film", {"header": "no"}, "great/good film"),
        ("a.jsonl", '{"text": ["A cat.", null, "A dog."]}', {"arrays": "sentences"}, "a cat a dog"),
    ],
)
def test_the_right_cells_are_the_text(name, content, chosen, expected):
    assert "/".join(map(" ".join, read(name, content, **chosen))) == expected


@given(
    st.lists(st.sampled_from(["a", "é b", " ", ""])),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 9),
)
def test_paragraphs_in_blocks_of_any_size(texts, newline, size):
    expected = [
        " ".join(group).split()
        for filled, group in groupby(texts, lambda x: bool(x.strip()))
        if filled
    ]
    with mock.patch.object(lines, "_BUFFER_BYTES", size):
        assert read("a.txt", newline.join(texts), document="paragraph") == expected
