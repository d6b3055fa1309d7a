import gzip

import pytest

from glove_spark import CountSettings, GloveError, Progress, count
from glove_spark.corpus.files import read_corpus


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, message):
        self.notes.append(message)


def lines(spark, corpus, progress=None):
    frame = read_corpus(spark, corpus, progress or Progress()).frame
    return sorted(row.text for row in frame.collect())


def test_files_folders_and_patterns(spark, tmp_path):
    (tmp_path / "deep/_er").mkdir(parents=True)
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "b.md").write_text("b")
    (tmp_path / "deep/_er/c.txt.gz").write_bytes(gzip.compress(b"c"))
    assert lines(spark, tmp_path) == ["a", "b", "c"]
    assert lines(spark, f"{tmp_path}/*.txt") == ["a"]
    assert lines(spark, f"{tmp_path}/**/*.gz") == ["c"]
    assert lines(spark, [f"file://{tmp_path}/b.md", tmp_path / "deep"]) == ["b", "c"]


def test_a_file_reached_twice_counts_once(spark, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    assert lines(spark, [tmp_path, tmp_path / "a.txt"]) == ["a"]


@pytest.mark.parametrize("name", ["a b.txt", "a[1].txt", "{a,b}.txt", "100%20.txt", "é#?.txt"])
def test_odd_names_are_not_patterns(spark, tmp_path, name):
    (tmp_path / name).write_text("right")
    (tmp_path / "a1.txt").write_text("wrong")
    assert lines(spark, tmp_path / name) == ["right"]


def test_no_file_is_skipped_without_a_word(spark, tmp_path):
    for name in ("a.txt", "_SUCCESS", ".DS_Store"):
        (tmp_path / name).write_text(name)
    assert lines(spark, tmp_path, progress := Notes()) == ["a.txt"]
    assert ".DS_Store" in progress.notes[0]
    (tmp_path / "_more.txt").write_text("more")
    with pytest.raises(GloveError, match=r"_more\.txt.*Rename it"):
        lines(spark, tmp_path)


def test_our_own_output_is_not_taken_for_text(spark, finished, topics):
    with pytest.raises(GloveError, match="own output"):
        lines(spark, finished)
    assert lines(spark, [f"{finished}/*.txt", topics]) == lines(spark, topics)


def test_a_link_is_read_by_its_own_name(spark, tmp_path):
    (tmp_path / "blob").write_bytes(gzip.compress(b"a"))
    (tmp_path / "a.txt.gz").symlink_to("blob")
    assert lines(spark, tmp_path / "a.txt.gz") == ["a"]


def test_bad_utf8_names_the_file(spark, tmp_path):
    (tmp_path / "old one.txt").write_bytes("fine\ncafé au lait\n".encode("latin-1"))
    with pytest.raises(GloveError, match=r"old one\.txt is not UTF-8.*caf.*iconv"):
        count(spark, tmp_path / "old one.txt", tmp_path / "out", CountSettings(min_count=1))


def test_a_dataframe_needs_one_text_column(spark):
    with pytest.raises(GloveError, match="id:bigint"):
        lines(spark, spark.range(1))


def test_tables_are_not_counted_as_lines(spark, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}')
    with pytest.raises(GloveError, match="only plain text"):
        lines(spark, tmp_path)


def test_a_cut_archive_names_the_file(spark, tmp_path):
    (tmp_path / "cut off.txt.gz").write_bytes(gzip.compress(b"a b c\n" * 999)[:-20])
    with pytest.raises(GloveError, match=r"Cannot read .*cut off\.txt\.gz"):
        count(spark, tmp_path / "cut off.txt.gz", tmp_path / "out")
