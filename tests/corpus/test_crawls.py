"""Corpora as they are published: WET files, WikiExtractor's folders and Hugging Face's."""

import bz2
import gzip
import json

import plain
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain import wet_record

from glove_spark import CountSettings, GloveError, count
from glove_spark.corpus import splits
from glove_spark.corpus.datasets import dataset_extras
from glove_spark.corpus.formats import format_starting
from glove_spark.corpus.input_file import InputFile, Tally
from glove_spark.corpus.parsing import read_stream
from glove_spark.location import LocalLocation

DOCUMENTS = [tokens for tokens in plain.zipf_documents(3, documents=72) if tokens]
EVERY_WORD = CountSettings(min_count=1)
INFO = wet_record("software: a crawler", "warcinfo")


def tagged(title, text):
    return f'<doc id="7" url="?curid=7" title="{title}">\n{title}\n\n{text}\n\n</doc>\n'


def as_json(title, text):
    return json.dumps({"id": "7", "revid": "9", "url": "u", "title": title, "text": text}) + "\n"


def arrow_bytes(texts, writer=pa.ipc.new_stream):
    table, sink = pa.table({"text": texts, "label": range(len(texts))}), pa.BufferOutputStream()
    with writer(sink, table.schema) as stream:
        stream.write_table(table, max_chunksize=2)
    return sink.getvalue().to_pybytes()


def read(format, content, **chosen):
    content, tally = content.encode() if isinstance(content, str) else content, Tally()
    file = InputFile("f", CountSettings(**chosen), tally, format=format)
    chunks = read_stream(pa.BufferReader(content), file)
    return [text.split() for chunk in chunks for text in chunk.documents.to_pylist()], tally.skipped


@pytest.mark.parametrize("route", ["local", "local, cut up", "remote"])
def test_a_folder_of_published_formats(spark, tmp_path, remote, monkeypatch, route):
    parts = [DOCUMENTS[n::8] for n in range(8)]
    pages = [
        [wet_record("\n".join(tokens), url="http://a.example") for tokens in part] for part in parts
    ]

    def articles(write, part):
        return "".join(write(tokens[0], " ".join(tokens[1:])) for tokens in part).encode()

    files = {
        "a.warc.wet.gz": b"".join(map(gzip.compress, [INFO, *pages[0]])),
        "unnamed": b"".join([INFO, *pages[1]]),
        "AA/wiki_00": articles(tagged, parts[2]),
        "AA/wiki_01": articles(as_json, parts[3]),
        "AA/wiki_02.bz2": bz2.compress(articles(tagged, parts[4])),
        "AB/wiki_00.bz2": bz2.compress(articles(as_json, parts[5])),
        "data-0.arrow": arrow_bytes(list(map(" ".join, parts[6]))),
        "b.feather": arrow_bytes(list(map(" ".join, parts[7])), pa.ipc.new_file),
    }
    for name, content in files.items():
        (tmp_path / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "corpus" / name).write_bytes(content)
    if route == "local, cut up":
        monkeypatch.setattr(splits, "MOST_A_TASK", 8000)
        monkeypatch.setattr(splits, "_LEAST_A_TASK", 800)
    counts = count(
        spark, f"{remote if route == 'remote' else tmp_path}/corpus", tmp_path / "c", EVERY_WORD
    )
    plain.assert_counts(counts, DOCUMENTS, EVERY_WORD)


def test_a_page_that_quotes_a_warc_header_stays_one_document():
    page = wet_record("before\r\n\r\nWARC/1.0\r\nafter")
    assert read("wet", INFO + page + wet_record("", "metadata")) == (
        [["before", "WARC/1.0", "after"]],
        0,
    )


A, B = wet_record("a", url="http://a.example"), wet_record("b")
WIKI_A, WIKI_B = tagged("a", ""), tagged("b", "")


@pytest.mark.parametrize(
    ("format", "content", "message", "kept"),
    [
        ("wet", B + A[:-5], r"record 2 \(http://a.example\) cut short", "b"),
        ("wet", B + A[:40], "record 2", "b"),
        ("wet", wet_record(b"\xff", url="u") + B, r"not UTF-8 text in record 1 \(u\)", "b"),
        ("wet", A + b"junk\r\n" + B, "after its record 1", "b"),
        ("wet", A.replace(b"Length: 1", b"Length: 40") + A + B, "after its record 1", "b"),
        ("wikiextractor", WIKI_A + WIKI_B[:-8], 'from \'<doc id="7"', "a"),
        ("wikiextractor", WIKI_A[:-8] + WIKI_B, "not between", "b"),
        ("wikiextractor", WIKI_A + "junk\n" + WIKI_B, "from 'junk'", "ab"),
        ("wikiextractor", as_json("a", "") + "{\n", "not one JSON object", "a"),
        ("arrow", arrow_bytes(["a", "b", "c"])[:-20], "not a whole Arrow file", "ab"),
    ],
)
def test_a_broken_record_is_named_or_skipped(format, content, message, kept):
    with pytest.raises(GloveError, match=f"^f .*{message}.*--skip-bad-records"):
        read(format, content)
    assert read(format, content, skip_bad_records=True) == ([[word] for word in kept], 1)


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b" \r\n"])
def test_a_wet_file_that_was_saved_as_text_is_refused(line_end):
    content = A.replace(b"\r\n", line_end)
    assert format_starting(content) == "wet"
    with pytest.raises(GloveError, match="line ends changed"):
        read("wet", content)


def test_a_warc_file_of_responses_is_refused():
    with pytest.raises(GloveError, match="Use the crawl's WET files"):
        read("wet", INFO + wet_record("HTTP/1.1 200 OK\r\n\r\n<html>", "response"))


@pytest.mark.parametrize(
    "content",
    [
        tagged("Q&A", "x &lt;b&gt; &amp; y"),
        "\ufeff" + tagged("Q&A", "x &lt;b&gt; &amp; y").replace("\n", "\r\n").rstrip(),
        as_json("Q&A", "x &lt;b&gt; &amp; y"),
        as_json("Q&A", "Q&amp;A\n\nx &lt;b&gt; &amp; y"),
    ],
)
def test_every_form_of_an_article_gives_its_title_once_and_no_escapes(content):
    assert format_starting(content.encode()) == "wikiextractor"
    assert read("wikiextractor", content) == ([["Q&A", "x", "<b>", "&", "y"]], 0)


@pytest.mark.parametrize("head", [b"", b"WARC files are", b'<doc id="1">', b'{"text": "a"}'])
def test_other_text_stays_text(head):
    assert format_starting(head) == "text"


def test_only_the_data_of_a_hugging_face_dataset_counts(spark, tmp_path, notes):
    (root := tmp_path / "sets/news/data").mkdir(parents=True)
    pq.write_table(pa.table({"text": ["a b"]}), root / "train-00000-of-00001.parquet")
    (root / "citation-1.txt").write_text("c d")
    (root / "cache-0123456789abcdef.arrow").write_bytes(arrow_bytes(["a b"]))
    (root.parent / "README.md").write_text("---\ntags:\n- x\nlicense: mit\n---\n# The card")
    for name in ("news.py", "dataset_infos.json", "LICENSE", "state.json", ".gitattributes"):
        (root.parent / name).write_text('{"text": "not data"}')
    (tmp_path / "sets/README.md").write_text("e f")
    counts = count(spark, tmp_path / "sets", tmp_path / "c", EVERY_WORD, progress=notes)
    plain.assert_counts(counts, [["a", "b"], ["c", "d"], ["e", "f"]], EVERY_WORD)
    assert "Left out 6 file(s) that only describe a Hugging Face dataset" in notes.text


def test_a_folder_of_code_or_pages_is_no_dataset(tmp_path):
    (tmp_path / "README.md").write_text("---\ntitle: Home\n---\nlicense: mit")
    assert not dataset_extras(LocalLocation(tmp_path), {"README.md", "a.py", "b.csv"})
