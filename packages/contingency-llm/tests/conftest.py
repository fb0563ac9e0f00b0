import os

import pytest
from click.testing import CliRunner
from hypothesis import settings
from loopback import Server

from contingency_llm.cli import main
from contingency_llm.engine import gate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees a real key or address, or writes into the checkout."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(gate, "FIRST_WAIT_S", 0.001)


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-SECRET-1234")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-SECRET-5678")
        yield server


@pytest.fixture
def cli():
    def invoke(line, *more, exit_code=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return invoke
