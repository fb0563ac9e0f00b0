import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from contingency_matching.cli import main

# The per-trial reference loop and the simulation studies live beside the benchmarks.
sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[4] / "shared" / "data" / "matching"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip
        stop(f"the published data sets are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def run():
    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def write(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save
