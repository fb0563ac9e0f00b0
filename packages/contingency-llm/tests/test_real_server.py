"""A whole run against `transformers serve`."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import contingency_llm as cg
from contingency_llm.cli import main

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def real_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOL, "--dtype", "float32"]
    with Path("server.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log
        )
    try:
        for _ in range(600):
            assert server.poll() is None, Path("server.log").read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()


@pytest.mark.local
def test_a_run_completes_and_counts_what_it_cannot_read(real_server, cli):
    line = f"run --model openai:{SMOL} --base-url {real_server} --steps 3 --participants 2"
    done = CliRunner().invoke(main, [*line.split(), "--max-tokens", "12", "--json"])
    (result,) = json.loads(done.stdout)["results"]
    assert (result["n_trials"], result["stopped"]) == (30, None) and result["n_missed"] > 0
    stored = cg.load_results("runs")
    assert all(
        record.text is not None and not record.response for record in stored.records if record.miss
    )
    # Five chains start from one prompt; a server left to decode greedily would answer all alike.
    assert len({r.text for r in stored.records if (r.participant, r.trial) == (0, 0)}) > 1
    cli("report runs")
