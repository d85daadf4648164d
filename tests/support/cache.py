"""A folder for one run, in which parallel workers keep what is costly and the same for all."""

import contextlib
import fcntl
import os
import sys
import tempfile
from pathlib import Path

VARIABLE = "BRANT_TEST_CACHE"


@contextlib.contextmanager
def opened():
    """Make the folder. Workers that start inside the `with` inherit it."""
    with tempfile.TemporaryDirectory(prefix="brant-cache-") as folder:
        os.environ[VARIABLE] = folder
        yield


@contextlib.contextmanager
def entry(name):
    """A path that no other worker is given until the `with` ends. The first must fill it."""
    path = Path(os.environ[VARIABLE]) / name
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield path


@contextlib.contextmanager
def bytecode():
    """Have what is imported inside the `with` compiled only once."""
    before = sys.pycache_prefix, sys.dont_write_bytecode
    with entry("bytecode") as folder:
        sys.pycache_prefix, sys.dont_write_bytecode = str(folder), False
        try:
            yield
        finally:
            sys.pycache_prefix, sys.dont_write_bytecode = before
