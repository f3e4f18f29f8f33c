import os
import subprocess
import sys

import pytest

# The tests' arrays are tiny, and idle threads that spin would only compete with the work.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def command():
    """Runs the package's `igmc` command, and returns what it prints."""

    def run(*words):
        line = [sys.executable, "-m", "igmc", *map(str, words), "--quiet"]
        return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run
