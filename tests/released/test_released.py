"""Results that earlier releases stored. Each archive has what its commit wrote, unchanged.

format-1.tar.gz is from 84aef35, and format-2.tar.gz from 5760bcc. All counted `FIRST` at
`SETTINGS`, as the file /srv/samples/first.txt. The counts in Delta then took the rows `SECOND`.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import plain
import pyarrow as pa
import pytest

from glove_spark import (
    Counts,
    CountSettings,
    ExportSettings,
    GloveError,
    SvdSettings,
    TrainSettings,
    Vectors,
    count,
    export,
    info,
    run,
    svd,
    train,
)

FIRST, SECOND = "the cat sat on the mat\nthe dog sat on the log\n", "a cat and a dog"
SETTINGS = CountSettings(min_count=1, window=2)


@pytest.fixture
def old(tmp_path):
    for name in ("format-1", "format-2"):
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.gz")) as archive:
            archive.extractall(tmp_path / name, filter="data")
    return tmp_path


def assert_counts_of(counts, folder, *texts):
    documents = [line.split() for text in texts for line in text.splitlines()]
    export(counts, folder / "exported", ExportSettings(format="stanford"), overwrite=True)
    expected = plain.cooccurrences(documents, dict(plain.vocabulary(documents, SETTINGS)), SETTINGS)
    assert plain.read_stanford(folder / "exported") == expected


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("format-1/run", [FIRST]),
        ("format-2/run", [FIRST]),
        ("format-2/imported-counts", [FIRST]),
        ("format-2/delta", [FIRST, SECOND]),
    ],
)
def test_counts_open_and_train(spark, old, name, texts):
    assert_counts_of(Counts.open(old / name), old, *texts)
    costs = train(spark, old / name, old / "model", TrainSettings(dim=4)).manifest["costs"]
    assert costs[-1] < costs[0] / 10


def test_every_key_of_every_manifest_is_kept(old):
    manifests = list(old.rglob("glove-spark.json"))
    assert len(manifests) == 10
    for file in manifests:
        keys = json.loads(file.read_text())
        hidden = {"files", "checksums", "origin", "pairs"}
        assert info(file.parent).items() >= {k: keys[k] for k in keys.keys() - hidden}.items()


@pytest.mark.parametrize("name", ["format-1/run", "format-2/run", "format-2/imported-model"])
def test_models_open(old, name):
    model, text = (Vectors.load(x) for x in (old / name, old / name[:8] / "run/vectors.txt"))
    assert model.words == text.words
    np.testing.assert_array_equal(model.array, text.array)


def test_counts_by_document_give_the_same_svd(spark, old):
    model = svd(spark, old / "format-2/by-document", old / "m", SvdSettings(dim=2, transform="log"))
    values = info(old / "format-2/svd")["svd"]["singular_values"]
    assert model.manifest["svd"]["singular_values"] == pytest.approx(values, rel=1e-5)


def test_a_run_can_be_replaced(spark, topics, old):
    run(spark, topics, old / "format-1/run", training=TrainSettings(dim=2), overwrite=True)
    assert Vectors.load(old / "format-1/run/vectors.txt").array.shape == (60, 2)
    assert len(list(old.glob("format-1/run/*/data-*"))) == 2


def test_appends_go_on(spark, old, notes):
    out, frame = old / "format-2/delta", spark.createDataFrame([(SECOND,)], ["text"])
    (corpus := old / "corpus").mkdir()
    (corpus / "moved.txt").write_text(FIRST)
    (corpus / "third.txt").write_text(third := "dog dog dog bit the cat")
    for _ in range(2):
        assert_counts_of(count(spark, corpus, out, append=True), old, FIRST, SECOND, third)
    assert count(spark, frame, out, append=True).manifest["version"] == 2
    assert_counts_of(Counts.open(out, spark, version=0), old, FIRST)


@pytest.mark.parametrize(
    ("kept", "name"), [(None, "first.txt.1"), ("", "first.txt.1"), (FIRST, "first.txt.gz")]
)
def test_a_file_that_may_repeat_an_unsampled_one_is_refused(spark, old, kept, name):
    (ledger,) = old.glob("format-2/delta/*/*/ledger.json")
    ledger.write_text(ledger.read_text().replace("/srv/samples", str(old)))
    manifest = json.loads((file := old / "format-2/delta/glove-spark.json").read_text())
    manifest["files"][f"{ledger.parent.name}/ledger.json"] = ledger.stat().st_size
    file.write_text(json.dumps(manifest))
    if kept is not None:
        (old / "first.txt").write_text(kept)
    with pa.output_stream(old / name) as stream:
        stream.write(f"{FIRST}and more".encode())
    with pytest.raises(GloveError, match=rf"first\.txt is gone.*{name}"):
        count(spark, f"{old}/first.txt*", file.parent, append=True)


def test_counts_whose_manifest_is_lost_are_not_swept(spark, topics, old):
    (old / "format-2/delta/glove-spark.json").unlink()
    before = sorted(old.rglob("*"))
    with pytest.raises(GloveError, match="is missing"):
        count(spark, topics, old / "format-2/delta", append=True)
    assert sorted(old.rglob("*")) == before


def test_earlier_results_do_not_split_chinese(spark, old):
    for n in range(2):  # The second append finds the rule in the first one's own file.
        text = spark.createDataFrame([(f"the 我们喜欢北京 {n}",)], ["text"])
        counts = count(spark, text, old / "format-2/delta", append=True)
    assert plain.stored_words(counts)["我们喜欢北京"] == 2
    assert Vectors.load(old / "format-1/run").tokenize("我们喜欢北京") == ["我们喜欢北京"]
