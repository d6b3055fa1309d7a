"""Starting the product as users do, in a process of its own."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "glove_spark"]

QUICK_JVM = "-XX:TieredStopAtLevel=1"
"""For JVMs that would end before their optimising compiler has paid for itself."""


def execute(*arguments, **environment):
    return subprocess.run(
        arguments, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )


def require(available, what):
    """Skip a test that this machine cannot run, except where every test is meant to."""
    if not available:
        (pytest.fail if os.environ.get("GLOVE_SPARK_TEST_ALL") else pytest.skip)(f"Needs {what}")


def with_tmpfs(size, *folders):
    """Return a prefix that runs a command with its own empty file system at each folder."""
    require(
        sys.platform == "linux" and execute("sh", "-c", "unshare -rm true").returncode == 0,
        "Linux, and leave to run `unshare -rm`",
    )
    mounts = (f'mount -t tmpfs -o size={size} none "${n + 1}"' for n in range(len(folders)))
    script = " && ".join([*mounts, f"shift {len(folders)}", 'exec "$@"'])
    return ["unshare", "-rm", "sh", "-c", script, "sh", *folders]


def files_below(folder):
    """List the files below a folder with their random parts masked, to look for strays."""
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*"))
    return sorted(re.sub(r"[0-9a-f][0-9a-f-]{15,}", "*", name) for name in names)


@contextmanager
def crashes(folder, copies):
    """Give a list that gains a copy of `folder` as a kill at each file operation would leave it.

    Files are replaced as on GCS, by a delete and then a rename. The copies have no locks.
    """
    states, found = [], []

    def photograph():
        if folder.exists() and (state := sorted(folder.rglob("*"))) != [*states[-1:], None][0]:
            states.append(state)
            no_locks = shutil.ignore_patterns(".glove-spark-lock-*")
            found.append(shutil.copytree(folder, copies / str(len(found)), ignore=no_locks))

    def photographing(function):
        def wrapper(*arguments, **options):
            photograph()
            function(*arguments, **options)
            photograph()

        return wrapper

    def replace(draft, target):
        target.unlink(missing_ok=True)
        draft.rename(target)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("touch", "unlink", "rename", "mkdir", "rmdir"):
            patch.setattr(Path, name, photographing(getattr(Path, name)))
        patch.setattr(Path, "replace", replace)
        yield found
