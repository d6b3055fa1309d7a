"""One flipped bit anywhere in a stored result is named, and never gives another answer."""

import json
import shutil

import numpy as np
import pytest

from glove_spark import CountSettings, GloveError, Vectors, count, ratios


def flipped(file, positions):
    """Yield while the file has each of some bits flipped in turn."""
    content = file.read_bytes()
    for at in positions:
        file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        yield
    file.write_bytes(content)


def test_every_file_of_a_run(finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    files = [x for kind in ("npy", "parquet") for x in out.rglob(f"[!.]*.{kind}")]
    assert len(files) >= 5
    for file in [*files, *out.rglob("glove-spark.json")]:
        size = file.stat().st_size
        for _ in flipped(
            file, [5, 10, size - 20, *np.random.default_rng(0).integers(size, size=9)]
        ):
            with pytest.raises(GloveError, match=f"{file.name}.*Restore"):
                ratios(out, "t0w0", "t0w1", model=out)


def test_a_manifest_that_lacks_a_key(finished, tmp_path):
    file = shutil.copytree(finished / "model", tmp_path / "model") / "glove-spark.json"
    keys = json.loads(file.read_text()) | {"format_version": 2}
    file.write_text(json.dumps({k: keys[k] for k in keys.keys() - {"words", "checksum"}}))
    with pytest.raises(GloveError, match=r"damaged.*`words`.*its copy"):
        Vectors.load(file.parent)


def test_what_only_an_append_reads(spark, topics, tmp_path):
    count(spark, topics, out := tmp_path / "out", CountSettings(table_format="delta"))
    (new := tmp_path / "new.txt").write_text("t0w0 t0w1")
    for file in [*out.rglob("ledger.json"), next(out.rglob("words/part-*"))]:
        for _ in flipped(file, [file.stat().st_size // 2]):
            with pytest.raises(GloveError, match=f"{file.name}.*checksum"):
                count(spark, new, out, append=True)
