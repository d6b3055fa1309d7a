import shutil

import numpy as np
import plain
import pytest
from processes import crashes

from glove_spark import (
    Counts,
    GloveError,
    Model,
    SvdSettings,
    TrainSettings,
    Vectors,
    import_vectors,
    info,
    run,
    svd,
    train,
)
from glove_spark.storage.paths import locate
from glove_spark.storage.run import check_run_folder

SMALL = TrainSettings(dim=8)


def test_vectors_txt_holds_word_plus_context_most_frequent_first(finished):
    model, text = Model.open(finished), Vectors.load(finished / "vectors.txt")
    assert text.words == model.vocabulary().words.to_pylist()
    assert np.all(np.diff(model.vocabulary().frequencies) <= 0)
    both = model.parameters("words") + model.parameters("contexts")
    np.testing.assert_array_equal(text.array, both[:, :8])


def test_info_on_each_kind_of_folder(finished):
    cells = plain.stored_cells(Counts.open(finished))
    for folder in (finished, finished / "counts"):
        facts = info(folder)
        assert (facts["words"], facts["tokens"], facts["pairs"]) == (60, 12_000, len(cells))
        assert facts["total"] == pytest.approx(sum(cells.values()))
    for folder in (finished, finished / "model"):
        facts = info(folder)
        assert (facts["words"], facts["dim"], facts["epochs"]) == (60, 8, 15)
        assert facts["cost"] == facts["costs"][-1] < facts["costs"][0]


def test_overwriting_a_run_spares_other_files(spark, topics, finished, tmp_path):
    shutil.copytree(finished, out := tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(GloveError, match="--overwrite"):
        run(spark, topics, out, training=SMALL)
    run(spark, topics, out, training=TrainSettings(dim=3), overwrite=True)
    assert Vectors.load(out / "vectors.txt").array.shape == (60, 3)
    assert (out / "notes.txt").read_text() == "mine"
    assert len(list(out.glob("*/data-*"))) == 2


@pytest.mark.parametrize("in_a_run", [False, True])
def test_someone_elses_vectors_txt_is_never_replaced(spark, topics, finished, tmp_path, in_a_run):
    if in_a_run:
        shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    (tmp_path / "vectors.txt").write_text("mine")
    with pytest.raises(GloveError, match="did not write it"):
        run(spark, topics, tmp_path, training=SMALL, overwrite=True)
    assert (tmp_path / "vectors.txt").read_text() == "mine"


def test_a_run_on_another_hadoop_file_system(spark, topics, finished, tmp_path, remote):
    shutil.copy(topics, tmp_path / "corpus.txt")
    run(spark, f"{remote}/*.txt", f"{remote}/out", training=SMALL)
    assert info(f"{remote}/out", spark)["words"] == 60
    assert (tmp_path / "out/vectors.txt").read_bytes() == (finished / "vectors.txt").read_bytes()


def test_a_runs_text_follows_its_model(spark, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    (tmp_path / "v.txt").write_text("a 1 2\nb 3 4\n")
    for replace_model in (
        lambda: train(spark, out, out / "model", TrainSettings(dim=5), overwrite=True),
        lambda: svd(spark, out, out / "model/", SvdSettings(dim=3), overwrite=True),
        lambda: import_vectors(tmp_path / "v.txt", out / "model", overwrite=True),
    ):
        expected = replace_model().vectors()
        np.testing.assert_array_equal(Vectors.load(out / "vectors.txt").array, expected)
    (tmp_path / "v.txt").write_text("a 1 2\nnew york 3 4\n")
    import_vectors(tmp_path / "v.txt", out / "model", overwrite=True)
    assert not (out / "vectors.txt").exists()


def test_a_runs_text_stays_its_own_through_any_crash(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    (file := tmp_path / "v.txt").write_text("a 1 2\nb 3 4\n")
    with crashes(out, tmp_path / "crashes") as folders:
        import_vectors(file, out / "model", overwrite=True)
    for folder in folders:
        check_run_folder(locate(folder))
        assert len(Vectors.load(folder)) in (2, 60)
