import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from processes import crashes, files_below

from glove_spark import GloveError
from glove_spark.spark.hadoop import HadoopLocation
from glove_spark.storage.draft import Draft, delete_result, drafting
from glove_spark.storage.manifest import FORMAT_VERSION, MANIFEST
from glove_spark.storage.paths import locate
from glove_spark.storage.stored import open_stored

FACTS = {"words": 1, "dim": 1, "epochs": 0, "cost": None}


@pytest.fixture(params=["local", "hadoop"])
def root(request, tmp_path):
    """The folder tmp_path/out, reached directly or through a real Hadoop file system."""
    if request.param == "local":
        return locate(tmp_path / "out")
    location = locate(f"{request.getfixturevalue('remote')}/out", request.getfixturevalue("spark"))
    assert isinstance(location, HadoopLocation)
    return location


def put(location, text):
    with location.writing() as file:
        file.write_text(text)


def store(root, text, overwrite=False):
    with drafting(root, "model", overwrite) as draft:
        put(draft.data / "words.npy", text)
        return draft.commit(FACTS)


def content(root):
    with (open_stored(root, "model").data / "words.npy").reading() as file:
        return file.read_text()


def data_folders(root):
    return [name for name in root.names() if name.startswith("data-")]


def test_nothing_is_visible_before_the_commit(root):
    with drafting(root, "model", overwrite=False) as draft:
        put(draft.data / "words.npy", "one")
        with pytest.raises(GloveError, match="no finished model"):
            open_stored(root, "model")
        draft.commit(FACTS)
    assert content(root) == "one"
    assert open_stored(root, "model").manifest["format_version"] == FORMAT_VERSION


def test_replacing_needs_leave(root):
    store(root, "old")
    with pytest.raises(GloveError, match="--overwrite"):
        store(root, "new")
    assert content(root) == "old"
    store(root, "new", overwrite=True)
    assert content(root) == "new"
    assert len(data_folders(root)) == 1


def test_a_failed_job_leaves_the_old_result_and_nothing_else(root):
    store(root, "old")
    before = root.sizes()

    def fail():
        with drafting(root, "model", overwrite=True) as draft:
            put(draft.data / "words.npy", "new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert root.sizes() == before
    assert content(root) == "old"


def test_an_interruption_after_the_commit_keeps_the_result(root, monkeypatch):
    store(root, "old")

    def interrupt(_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr("glove_spark.storage.draft._discard", interrupt)
    with pytest.raises(KeyboardInterrupt):
        store(root, "new", overwrite=True)
    assert content(root) == "new"


def test_other_peoples_files_are_never_deleted(root):
    old = store(root, "old")
    theirs = [root / "notes.txt", old.data / "notes.txt", root / f"data-{'0' * 16}" / "words.npy"]
    for file in theirs:
        put(file, "mine")
    store(root, "new", overwrite=True)
    assert all(file.exists() for file in theirs)
    assert not (old.data / "words.npy").exists()


def test_counts_cannot_replace_a_model(root):
    store(root, "old")
    with pytest.raises(GloveError, match="would be lost"), drafting(root, "counts", overwrite=True):
        pass
    with pytest.raises(GloveError, match="holds a model"):
        open_stored(root, "counts")


def test_the_slower_of_two_jobs_is_refused(root):
    with drafting(root, "model", overwrite=True) as slower:
        put(slower.data / "words.npy", "slower")
        store(root, "faster")
        with pytest.raises(GloveError, match="Another job"):
            slower.commit(FACTS)
    assert content(root) == "faster"
    assert len(data_folders(root)) == 1


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_jobs_that_commit_at_once_exactly_one_wins(root, overwrite):
    together = threading.Barrier(4)

    def race(text):
        with suppress(GloveError), drafting(root, "model", overwrite) as draft:
            put(draft.data / "words.npy", text)
            draft.seal(FACTS)
            together.wait()
            draft.publish()
            draft.finish()
            return text

    with ThreadPoolExecutor(4) as pool:
        winners = list(filter(None, pool.map(race, "abcd")))
    assert winners == [content(root)]
    assert sorted(root.names()) == [*data_folders(root), MANIFEST]
    assert len(data_folders(root)) == 1


def test_a_killed_jobs_files_go_with_the_next_commit(root):
    killed = Draft(root, "model", overwrite=False)
    put(killed.data / "words.npy", "half")
    store(root, "whole")
    assert not killed.data.exists()


def test_damage_is_reported(root):
    file = store(root, "whole").data / "words.npy"
    put(file, "cut")
    with pytest.raises(GloveError, match="3 bytes instead of 5"):
        content(root)
    file.remove()
    with pytest.raises(GloveError, match="is missing"):
        content(root)
    put(root / MANIFEST, "{")
    with pytest.raises(GloveError, match="is damaged"):
        content(root)


def test_a_later_format_is_refused(root):
    manifest = store(root, "one").manifest
    put(root / MANIFEST, json.dumps(manifest | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(GloveError, match="Upgrade"):
        content(root)


@pytest.mark.parametrize("earlier", ["old", None])
def test_a_crash_at_any_file_operation_of_a_commit(tmp_path, earlier):
    root = locate(tmp_path / "out")
    root.path.mkdir()
    if earlier:
        store(root, earlier)
    with crashes(root.path, tmp_path / "crashes") as folders:
        store(root, "new", overwrite=True)
    assert not all((folder / MANIFEST).exists() for folder in folders)
    found = []
    for number, crashed in enumerate(map(locate, folders)):
        found.append(content(crashed) if earlier or (crashed / MANIFEST).exists() else None)
        with crashes(crashed.path, tmp_path / f"second-{number}") as second:
            store(crashed, "newer", overwrite=bool(found[-1]))
        assert files_below(crashed.path) == files_below(root.path)
        if found[-1]:
            assert {content(locate(folder)) for folder in second} == {found[-1], "newer"}
    assert found == sorted(found, key=[earlier, "new"].index)
    assert set(found) == {earlier, "new"}


def test_a_lost_manifest_is_taken_from_its_copy(root):
    store(root, "old")
    (root / MANIFEST).remove()
    assert content(root) == "old"
    with pytest.raises(GloveError, match="already exists"):
        store(root, "new")


def test_published_data_without_any_manifest_is_not_swept(root):
    data = store(root, "old").data
    for file in (root / MANIFEST, data / "_manifest.json"):
        file.remove()
    with pytest.raises(GloveError, match=f"is missing, but {data}"):
        store(root, "new")
    assert (data / "words.npy").exists()


def test_a_deleted_result_never_comes_back_in_part(tmp_path):
    store(root := locate(tmp_path / "out"), "old")
    with crashes(root.path, tmp_path / "crashes") as folders:
        delete_result(root)
    for folder in folders:
        if not (folder / MANIFEST).exists():
            with pytest.raises(GloveError, match="no finished"):
                content(locate(folder))
