"""An append counts each document once, or is refused, whatever happens to the files."""

import gzip
import json
import random
from itertools import count as numbers

import msgspec
import plain
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glove_spark import CountSettings, GloveError, Progress, count
from glove_spark.corpus import splits
from glove_spark.corpus.ledger import Ledger
from glove_spark.corpus.novelty import admit
from glove_spark.corpus.sources import read_corpus
from glove_spark.tokenizer import Tokenizer

EXACT = CountSettings(min_count=1, window=2)


class Folder:
    """A corpus whose files change. `files` has the documents that each holds."""

    def __init__(self, path, seed=0):
        path.mkdir()
        self.path, self.files, self.random, self.serial = path, {}, random.Random(seed), numbers()

    def fresh(self, documents):
        lengths = [self.random.choice([2, 5, 40]) for _ in range(documents)]
        return [" ".join(f"w{next(self.serial)}" for _ in range(n)) for n in lengths]

    def save(self, name, documents):
        self.files[name], file = documents, self.path / name
        lines = (json.dumps({"text": x}) if ".jsonl" in name else x for x in documents)
        content = "".join(line + self.random.choice(["\n", "\r\n"]) for line in lines).encode()
        if name.endswith(".parquet"):
            pq.write_table(pa.table({"text": pa.array(documents, pa.string())}), file)
        else:
            file.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)

    def take(self, name):
        (self.path / name).unlink()
        return self.files.pop(name)

    def change(self):
        """Do one thing that people do. Return whether an append must then be accepted."""
        name = self.random.choice(sorted(self.files))
        old, half = self.files[name], len(self.files[name]) // 2
        suffix = self.random.choice(["txt", "txt.gz", "jsonl", "parquet"])
        other = f"{next(self.serial)}.{suffix}"
        harmless = {
            "add": lambda: self.save(other, self.fresh(4)),
            "add twice": lambda: [self.save(n + other, x) for x in [self.fresh(2)] for n in "ab"],
            "touch": lambda: self.save(name, old),
            "copy": lambda: self.save(other, old),
            "convert": lambda: self.save(other, self.take(name)[::-1]),
            "rotate": lambda: (self.save(other, old), self.save(name, self.fresh(3))),
            "delete": lambda: (self.take(name), self.save(other, self.fresh(3))),
        }
        mixing = {
            "regenerate": lambda: self.save(name, self.fresh(1) + old),
            "edit": lambda: self.save(name, old[:half] + self.fresh(1) + old[half + 1 :]),
            "rename and grow": lambda: self.save(other, self.take(name) + self.fresh(2)),
            "rename and edit": lambda: self.save(other, self.take(name)[half:] + self.fresh(2)),
            "copy and grow": lambda: self.save(other, old + self.fresh(2)),
            "split": lambda: [
                self.save(f"{n}-{other}", x[n::2] + self.fresh(n))
                for x in [self.take(name)]
                for n in (0, 1)
            ],
        }
        # While a copy stays, a file with a part of its text is new text that repeats some.
        has_copy = sum(set(x) == set(old) for x in self.files.values()) > 1
        action = self.random.choice([*harmless, *([] if has_copy else mixing)])
        (harmless | mixing)[action]()
        return action in harmless

    def restore(self, files):
        for name in list(self.files):
            self.take(name)
        for name, documents in files.items():
            self.save(name, documents)


@pytest.fixture
def new_files(spark):
    """Take an append's decision, without the counting. Return the names of what it would read."""
    stored = [msgspec.json.encode(Ledger())]

    def new_files(corpus, **flags):
        ledger = msgspec.json.decode(stored[-1], type=Ledger)
        found = read_corpus(spark, corpus, EXACT, Progress(), ledger)
        found = admit(found, ledger, EXACT, Tokenizer(), Progress(), appending=True, **flags)
        if not found.sources:
            return []
        stored.append(msgspec.json.encode(ledger))
        return [file.location.name for file in found.files] or ["rows"]

    return new_files


@pytest.mark.parametrize("seed", range(4))
def test_any_series_of_changes(new_files, tmp_path, seed):
    folder, counted = Folder(tmp_path / "corpus", seed), []
    folder.save("first.txt", folder.fresh(6))
    must_accept, before = True, {}
    for _ in range(20):
        try:
            counted += [x for name in new_files(folder.path) for x in folder.files[name]]
        except GloveError as error:
            assert not must_accept, error  # noqa: PT017
            assert any(f"{folder.path / name} " in str(error) for name in folder.files)  # noqa: PT017
            folder.restore(before)
        assert len(counted) == len(set(counted))
        assert set(counted) >= {x for documents in folder.files.values() for x in documents}
        before, must_accept = dict(folder.files), folder.change()


def test_a_series_of_real_appends_equals_a_recount(spark, tmp_path):
    folder, out, documents = Folder(tmp_path / "corpus", 5), tmp_path / "out", set()
    folder.save("first.txt", folder.fresh(3))
    before = {}
    for _ in range(8):
        try:
            counts = count(spark, folder.path, out, EXACT, append=True)
        except GloveError:
            folder.restore(before)
        documents.update(*folder.files.values())
        before, _ = dict(folder.files), folder.change()
    tokens = [document.split() for document in documents]
    assert len(counts.manifest["history"]) > 1
    known = dict(plain.vocabulary(tokens, EXACT))
    assert plain.stored_cells(counts) == plain.cooccurrences(tokens, known, EXACT)


@pytest.mark.parametrize("name", ["x.txt", "y.txt"])
def test_an_edit_in_the_middle_of_a_large_file(new_files, tmp_path, name):
    folder, padding = Folder(tmp_path / "corpus"), ["a b"] * (1 << 18)
    folder.save("x.txt", [*padding, "c d", *padding])
    new_files(folder.path)
    folder.restore({name: [*padding, "e f", *padding]})
    with pytest.raises(GloveError, match=f"{name} .*--allow-overlap"):
        new_files(folder.path)
    assert new_files(folder.path, allow_overlap=True) == [name]


def test_a_line_that_grew_under_another_name(new_files, tmp_path):
    (tmp_path / "x.txt").write_text("a b")
    new_files(tmp_path)
    (tmp_path / "x.txt").rename(tmp_path / "x.txt.1").write_text("a b c d")
    with pytest.raises(GloveError, match=r"x\.txt\.1 .* 100% of .*x\.txt"):
        new_files(tmp_path)


def test_a_fingerprint_does_not_depend_on_who_reads_the_file(
    new_files, tmp_path, remote, monkeypatch
):
    plain.write_corpus(tmp_path / "a b%20.txt", plain.zipf_documents(0))
    assert new_files(f"{remote}/a b%20.txt") == ["a b%20.txt"]
    monkeypatch.setattr(splits, "_LEAST_A_TASK", 400)
    assert new_files(tmp_path) == []


def test_shared_boilerplate_is_no_overlap(new_files, tmp_path):
    folder = Folder(tmp_path / "corpus")
    for day in range(5):
        folder.save(f"{day}.txt", ["all rights reserved", f"news {day}"])
        assert new_files(folder.path) == [f"{day}.txt"]
    folder.restore({"later.txt": ["all rights reserved", "more news"]})
    assert new_files(folder.path) == ["later.txt"]


def test_a_dataframe_with_one_more_row(spark, new_files):
    rows = [("a b",), ("c d",), ("e f",)]
    assert new_files(spark.createDataFrame(rows[:2])) == ["rows"]
    with pytest.raises(GloveError, match="100% of an earlier DataFrame"):
        new_files(spark.createDataFrame(rows))
    assert new_files(spark.createDataFrame(rows[2:])) == ["rows"]


def test_an_edit_beside_its_backup(new_files, tmp_path):
    folder = Folder(tmp_path / "corpus")
    folder.save("x.txt", ["a b", "c d"])
    new_files(folder.path)
    folder.restore({"x.txt.bak": ["a b", "c d"], "x.txt": ["a b", "e f"]})
    with pytest.raises(GloveError, match=r"50% of .*x\.txt"):
        new_files(folder.path)


def test_an_append_takes_the_json_key_that_a_recount_would(new_files, tmp_path):
    (tmp_path / "b.jsonl").write_text('{"title": "one", "text": "real text"}')
    new_files(tmp_path)
    (tmp_path / "a.jsonl").write_text('{"title": "my dataset"}')
    with pytest.raises(GloveError, match=r"a\.jsonl has no 'text'"):
        new_files(tmp_path)


def test_a_delta_table_whose_name_looks_escaped(spark, new_files, tmp_path):
    spark.createDataFrame([("a b",)], ["text"]).write.format("delta").save(f"{tmp_path}/a%20b")
    assert new_files(tmp_path / "a%20b") == ["rows"]
