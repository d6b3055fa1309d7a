import gzip
import os
import re

import pytest

from glove_spark import GloveError
from glove_spark.corpus.files import find_files
from glove_spark.corpus.splits import Split, share_out


@pytest.fixture
def names(spark, notes):
    return lambda *paths: [file.location.name for file in find_files(spark, paths, notes)]


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_files_folders_and_patterns(names, tmp_path, remote):
    make(tmp_path, "a.txt", "b.md", "deep/_er/c.txt.gz")
    for root in (tmp_path, remote):
        assert names(f"{root}/deep", f"{root}/*.txt") == ["a.txt", "c.txt.gz"]
    assert names(tmp_path) == ["a.txt", "b.md", "c.txt.gz"]
    assert names(f"{tmp_path}/**/*.gz", f"file://{tmp_path}/b.md") == ["b.md", "c.txt.gz"]


def test_a_file_reached_twice_counts_once(names, tmp_path):
    make(tmp_path, "a.txt")
    assert names(tmp_path, tmp_path / "a.txt") == ["a.txt"]


def test_no_file_is_skipped_without_a_word(names, notes, tmp_path):
    make(tmp_path, "a.txt", "_more.txt", "_SUCCESS", ".DS_Store", "_temporary/0/part-0")
    assert names(tmp_path) == ["_more.txt", "a.txt"]
    assert "Left out 2 hidden file(s), such as" in notes.text
    assert names(tmp_path / ".DS_Store") == [".DS_Store"]


def test_a_pattern_reaches_neither_unfinished_output_nor_a_delta_tables_files(
    names, notes, tmp_path
):
    make(
        tmp_path, ".cache/a.json", ".cache/_temporary/0/b.json", "t/_delta_log/0", "t/d=1/c.parquet"
    )
    assert names(f"{tmp_path}/.cache/**/*.json") == ["a.json"]
    assert "Left out 1" in notes.text
    with pytest.raises(GloveError, match="holds a Delta table"):
        names(f"{tmp_path}/t/*/*.parquet")


def test_a_pipe_is_refused(names, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path, f"{tmp_path}/p*"):
        with pytest.raises(GloveError, match="pipe is a pipe"):
            names(path)


def test_a_link_keeps_its_own_name(names, tmp_path):
    (tmp_path / "blob").write_bytes(gzip.compress(b"a"))
    (tmp_path / "a.txt.gz").symlink_to("blob")
    assert names(tmp_path / "a.txt.gz") == ["a.txt.gz"]


def test_tasks_get_even_shares_of_whole_lines(tmp_path):
    (file := tmp_path / "a.txt").write_bytes(b"nine byte\n" * 900_001)
    small = [Split(str(n), "text", 100 * n, None) for n in range(200)]
    shares = share_out([Split(str(file), "text", 9_000_010, re.compile(b"\n")), *small], slots=4)
    loads = [sum(split.work for split in share) for share in shares]
    assert len(loads) == 4
    assert max(loads) < 1.1 * min(loads)
    parts = [split.part for share in shares for split in share if split.part]
    assert sum(map(len, parts)) == 9_000_010
    assert all(part.start % 10 == 0 for part in parts)
