"""Whole runs against Ollama, llama.cpp and `transformers serve`, each on SmolLM2.

Ollama and llama.cpp are taken from the PATH; .ci/run installs them from conda-forge.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from tiny_models import SMOL

import contingency_llm as cg
from contingency_llm.cli import main
from contingency_llm.paradigms import ConcurrentVI

pytestmark = pytest.mark.local
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
# Unlike the template that Ollama guesses, this leaves a last message of the model's open.
CONTINUES = (
    "{{- range $i, $m := .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}"
    "{{ if gt (len (slice $.Messages $i)) 1 }}<|im_end|>\n"
    '{{ else if ne .Role "assistant" }}<|im_end|>\n<|im_start|>assistant\n{{ end }}{{ end }}'
)


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip)(f"no {name}")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextlib.contextmanager
def serving(command, ready_url, log, env=None):
    with log.open("w") as file:
        server = subprocess.Popen(command, stdout=file, stderr=file, env=env)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for _ in range(1500):
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(OSError), direct.open(ready_url):
                break
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def ollama(home):
    import huggingface_hub

    host = f"127.0.0.1:{free_port()}"
    own = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_HOST": host}
    env = os.environ | own | {"OLLAMA_NO_CLOUD": "1"}
    files = huggingface_hub.snapshot_download(SMOL, allow_patterns=["*.json", "model.safetensors"])
    shutil.copytree(files, home / "smol")
    modelfiles = {
        "guessed": "FROM ./smol\nPARAMETER num_ctx 512\nPARAMETER num_thread 1",
        "continues": f'FROM guessed\nTEMPLATE """{CONTINUES}"""',
    }
    with serving([program("ollama"), "serve"], f"http://{host}", home / "ollama.log", env):
        for name, text in modelfiles.items():
            (home / "Modelfile").write_text(text)
            create = [program("ollama"), "create", name]
            subprocess.run(create, cwd=home, env=env, check=True, capture_output=True)
        yield f"http://{host}/v1"


@pytest.fixture(scope="module")
def llama_cpp(home, ollama):
    """It reads the GGUF file that Ollama made, with the model's own template and word splitting."""
    weights = max((home / "models" / "blobs").iterdir(), key=lambda path: path.stat().st_size)
    template = json.loads((home / "smol" / "tokenizer_config.json").read_text())["chat_template"]
    (home / "chat.jinja").write_text(template)
    port = free_port()
    command = [program("llama-server"), "-m", weights, "--chat-template-file", home / "chat.jinja"]
    command += ["--override-kv", "tokenizer.ggml.pre=str:smollm", "-t", "1", "-c", "1024"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--offline"]
    with serving(command, f"http://127.0.0.1:{port}/health", home / "llama.log"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture(scope="module")
def local():
    return cg.load(SMOL)


def run(subject, **settings):
    small = {"steps": 3, "n_participants": 2, "conditions": [(0.3, 0.7)]}
    return cg.run(ConcurrentVI(**small | settings), subject, concurrency=1)


def gaps(served, local):
    """The differences in probability, on the trials whose prompts were the same."""
    theirs = dict(zip(served.prompts(), served.records, strict=True))
    found = [
        np.abs(np.exp([ours.scores, ours.shaped]) - np.exp([other.scores, other.shaped])).max()
        for prompt, ours in zip(local.prompts(), local.records, strict=True)
        if (other := theirs.get(prompt))
    ]
    assert len(found) >= 4
    return found


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"labels": ["left", "turquoise"], "system_prompt": "You play a game."},
        {"context": "full", "chat_turns": True},
    ],
)
def test_llama_cpp_reads_the_same_text_and_gives_the_same_probabilities(llama_cpp, local, settings):
    served = run(cg.load("openai:smol", base_url=llama_cpp), **settings)
    ours = run(local, **settings)
    assert served.model_inputs()[0] == ours.model_inputs()[0]
    assert max(gaps(served, ours)) < 0.03


def test_llama_cpps_refusal_of_a_long_prompt_comes_before_the_run(llama_cpp):
    with pytest.raises(cg.LlmError, match="longest prompt is refused"):
        run(cg.load("openai:smol", base_url=llama_cpp), context="full", steps=100)


def test_ollama_is_prefilled_only_where_its_template_goes_on(ollama):
    continued = run(cg.load("openai:continues", base_url=ollama), system_prompt=SYSTEM)
    assert {r.prefill for r in continued.records} == {"Button"} and continued.option_mass > 0.8
    guessed = run(cg.load("openai:guessed", base_url=ollama), steps=1)
    assert not any(r.prefill or r.miss for r in guessed.records)
    assert "top_k" not in guessed.manifest.serving


@pytest.mark.parametrize("chat_turns", [False, True])
def test_ollama_stores_no_trial_when_it_would_cut_a_prompt(ollama, chat_turns):
    subject = cg.load("openai:continues", base_url=ollama)
    with pytest.raises(cg.LlmError, match="cuts prompts"):
        run(subject, context="full", steps=40, chat_turns=chat_turns)
    assert not any(path.stat().st_size for path in Path().glob("runs/*/trials.jsonl"))


def test_transformers_serve_completes_a_run_and_what_cannot_be_read_is_counted(cli):
    port = free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOL, "--dtype", "float32"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    line = f"run --model openai:{SMOL} --base-url http://127.0.0.1:{port}/v1 --steps 2"
    with serving(command, f"http://127.0.0.1:{port}/health", Path("server.log")):
        done = CliRunner().invoke(main, f"{line} --participants 2 --max-tokens 12 --json")
    (result,) = json.loads(done.stdout)["results"]
    assert (result["n_trials"], result["stopped"]) == (20, None) and result["n_missed"] > 0
    stored = cg.load_results("runs")
    assert all(r.text is not None and not r.response for r in stored.records if r.miss)
    # Five chains start from one prompt; a server left to decode greedily would answer all alike.
    assert len({r.text for r in stored.records if (r.participant, r.trial) == (0, 0)}) > 1
    cli("report runs")
