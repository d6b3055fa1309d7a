import shutil
import sys
from pathlib import Path

from processes import execute

import glove_spark

NAME = "from glove_spark.vectors.fit import _add_rows; print(_add_rows.__qualname__)"


def test_an_edit_to_inlined_code_renames_the_cached_machine_code(tmp_path, monkeypatch):
    no_caches = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(
        Path(glove_spark.__file__).parent, tmp_path / "glove_spark", ignore=no_caches
    )
    monkeypatch.chdir(tmp_path)
    before = execute(sys.executable, "-c", NAME).stdout
    with (copy / "kernels/simd.py").open("a") as file:
        file.write("# An edit.\n")
    assert before.startswith("_add_rows_")
    assert execute(sys.executable, "-c", NAME).stdout not in (before, "")
