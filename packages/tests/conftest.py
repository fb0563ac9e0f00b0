import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def chamber_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTINGENCY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def chamber_compiler():
    if not any(map(shutil.which, ["c++", "g++", "clang++"])):
        missing = pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip
        missing("there is no C++ compiler")


@pytest.fixture
def run(tmp_path):
    def command(words, *more):
        name, *arguments = words.split()
        program = shutil.which(name, path=Path(sys.executable).parent) or name
        done = subprocess.run([program, *arguments, *more], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    return command
