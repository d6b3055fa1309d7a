"""Taking turns to commit in a folder, on any file system.

Object stores have neither locks nor an atomic rename, but a listing shows every finished write. So
a job puts up a flag and then looks for others. Two that come at once both see a flag, step back,
and try again after a random wait. A flag that its owner has stopped renewing is taken down.
"""

import random
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from glove_spark.location import Location

_FLAG = ".glove-spark-lock-"
_LEASE_SECONDS = 30.0


@contextmanager
def locked(folder: Location) -> Iterator[None]:
    """Wait until no other job holds the lock of this folder, and then hold it."""
    flag = folder / (_FLAG + secrets.token_hex(8))
    released = threading.Event()

    def renew() -> None:
        while not released.wait(_LEASE_SECONDS / 6):
            with suppress(Exception):  # There are five more tries before the lease ends.
                flag.touch()

    renewer = threading.Thread(target=renew, daemon=True)
    try:
        while not _is_alone(flag):
            flag.remove()
            time.sleep(random.random() / 2)
        renewer.start()
        yield
    finally:
        released.set()
        if renewer.is_alive():
            renewer.join()
        flag.remove()


def _is_alone(flag: Location) -> bool:
    flag.touch()
    folder = flag.parent
    flags = {name: (folder / name).status() for name in folder.names() if name.startswith(_FLAG)}
    if not (own := flags.pop(flag.name, None)):
        return False
    for name, other in flags.items():
        if not other:  # Its owner stepped back, and may be putting it up again just now.
            continue
        if own.modified - other.modified < _LEASE_SECONDS:
            return False
        (folder / name).remove()
    return True
