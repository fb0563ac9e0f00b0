"""Folders of every released format open, and are finished as they were begun."""

import json
import os
import shutil
from pathlib import Path
from typing import Annotated

import pytest
from loopback import Server, fixed_answer, message, prompt_of

import contingency_llm as cg
import contingency_matching as cm
from contingency_llm.paradigms import ConcurrentVI

DATA = Path(__file__).parent / "data"
RELEASED = Path(__file__).parents[4] / "shared" / "data" / "released"
CLAUDE = "claude-haiku-4-5"


@pytest.fixture
def released():
    if not RELEASED.exists():
        missing = pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip
        missing(f"{RELEASED} is not there")
    return lambda name: shutil.copytree(RELEASED / name, name, copy_function=shutil.copyfile)


@pytest.mark.parametrize("name", ["simulated", "claude-ja", "timed"])
def test_released_runs_export_the_same_counts(released, cli, name):
    assert "unfinished" not in cli("export", released(name)).stderr
    assert Path(name, "counts.csv").read_bytes() == (RELEASED / f"{name}-counts.csv").read_bytes()


def test_a_released_experiment_is_whole_until_it_is_cut(released, cli):
    results = cg.load_results(released("categories"))
    assert results.finished == [0, 1] and cg.summarize(results).estimates["learning, type I"].ci
    whole = (results.folder / "trials.jsonl").read_bytes()
    (results.folder / "trials.jsonl").write_bytes(whole[: len(whole) * 3 // 4])
    assert cg.load_results("categories").finished == [0]
    cli("resume categories")
    assert cg.load_results("categories").rows() == results.rows()


def test_the_released_stopped_run_takes_63_more_calls(released, server, cli):
    begun = cg.load_results(released("claude-stopped")).prompts()
    server.script = lambda body: message("2") | {"model": body["model"]}
    cli("resume claude-stopped --base-url", server.url)
    done = cg.load_results("claude-stopped")
    assert (len(server.bodies), len(done.records), done.stopped) == (63, 100, None)
    assert set(begun) < set(done.prompts())
    assert set(map(prompt_of, server.bodies)) <= set(done.prompts())


@pytest.mark.parametrize(("version", "first_named"), [(1, "1212"), (2, "1122")])
@pytest.mark.parametrize("how", ["resume", "the same command"])
def test_our_own_sample_of_each_format_resumes(server, cli, monkeypatch, version, first_named, how):
    shutil.copytree(DATA / f"format-{version}-stopped", "it")
    begun = cg.load_results("it")
    assert (len(begun.records), begun.finished) == (23, [0, 1])
    for _ in range(2):
        if how == "resume":
            for name, default in {"steps": 7, "seed": 9, "temperature": 0.5}.items():
                monkeypatch.setattr(ConcurrentVI, name, default)
            cli("resume it --base-url", server.url)
        else:
            line = f"run --model {CLAUDE} --condition .2 .6 --condition .6 .2 --steps 5 --seed 5"
            personas = "--persona", "You are Ann.", "--persona", "You are Bo."
            cli(f"{line} --context window:2 --out it", *personas)
    done = cg.load_results("it")
    assert (len(server.bodies), done.stopped) == (17, None)
    assert done.prompts()[:23] == begun.prompts()
    assert [record.response for record in done.records] == list(map(fixed_answer, done.prompts()))
    assert "".join(record.options[0] for record in done.records[::10]) == first_named


def paradigm_of_release(n):
    class Doors(ConcurrentVI):
        steps, n_participants = 3, 2

    if n == 1:
        return Doors

    class Doors(Doors):
        harmless: int = 7
        greeting: Annotated[str, cg.About(before="")] = "Hello."

        def preamble(self, query):
            return [self.greeting]

    return Doors


@pytest.mark.parametrize("out", [None, "named"])
def test_a_run_survives_new_settings_and_new_keys(server, out):
    (stopped,) = cg.run_all(paradigm_of_release(1)(), [cg.load(CLAUDE)], out=out, max_calls=11)
    for name in ("trials.jsonl", "run.json"):
        path = stopped.folder / name
        path.write_text(path.read_text().replace('"calls"', '"new":[1],"calls"'))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"later": 1}))
    path = stopped.folder / "trials.jsonl"
    path.write_text(path.read_text().replace('"block"', '"mood":"calm","block"'))
    later = paradigm_of_release(2)
    for _ in range(2):
        done = cg.run(later(), cg.load(CLAUDE), out=out)
        assert (done.folder, len(server.bodies)) == (stopped.folder, 30)
    assert "Hello" not in "".join(done.prompts())
    assert cg.run(later(greeting="Hello."), cg.load(CLAUDE)).prompts()[0].startswith("Hello.")
    with pytest.raises(cg.LlmError, match="harmless was 7, now 8"):
        cg.run(later(harmless=8), cg.load(CLAUDE), out=done.folder)


def test_resume_needs_neither_the_stimuli_file_nor_the_flags(server, cli):
    Path("it.csv").write_text("text,options,answer,kind\n" + "up,1|2,1,a\ndown,1|2,2,b\n" * 3)
    line = "experiment rows --stimuli it.csv --model openai:m --max-tokens 50 --out out --seed 4"
    cli(line, "--price", "openai:m", 1, 2, "--max-calls", 3, "--instructions", "Go.", exit_code=1)
    Path("it.csv").rename("moved.csv")
    cli("resume out --max-cost 1 --max-calls 4", exit_code=1)
    Path("out/openai_m/inputs.json").unlink()
    assert "--stimuli" in cli("resume out", exit_code=2).stderr
    (result,) = json.loads(cli("resume out --stimuli moved.csv --json").stdout)["results"]
    assert result["n_trials"] == 6 and result["estimates"]["above chance"]["estimate"] is not None
    assert (server.bodies[-1]["max_tokens"], prompt_of(server.bodies[-1])[:3]) == (50, "Go.")


def test_resume_imports_no_code_unasked(server, cli):
    Path("mine.py").write_text(
        "import contingency_llm as cg\n"
        "class Mine(cg.paradigms.ConcurrentVI):\n"
        "    steps = 2\n"
        "    n_participants = 1\n"
    )
    cli(f"experiment mine.py:Mine --model {CLAUDE} --out out --max-calls 4", exit_code=1)
    assert "--paradigm FILE.py:Mine" in cli("resume out", exit_code=2).stderr
    cli("resume out --paradigm mine.py:Mine")
    assert len(server.bodies) == 10


def test_a_key_is_not_sent_to_an_address_that_only_a_folder_names(server, cli):
    with Server() as other:
        line = f"run --model {CLAUDE} --steps 1 --out out --max-calls 3 --base-url {other.url}"
        cli(line, exit_code=1)
        cli("resume out")
        assert len(other.bodies) == 20 and "SECRET" not in "".join(map(str, other.headers))


@pytest.mark.parametrize("change", ["--steps 3", "--steps 2 --max-tokens 8192"])
def test_a_run_that_nearly_matches_is_named_before_any_spending(server, cli, change):
    line = f"run --model {CLAUDE} --participants 2"
    cli(line, "--steps", 2, "--max-calls", 5, exit_code=1)
    (folder,) = Path("runs").iterdir()
    assert f"resume {folder}" in cli(f"{line} {change} --dry-run").stdout
    assert "already holds 5" in cli(f"{line} --steps 2 --dry-run").stdout
    said = cli(f"{line} {change}").stderr
    assert said.startswith(f"{folder} holds an unfinished run that differs only in")
    assert "holds" not in cli(f"{line} --steps 5 --seed 3 --language ja").stderr


def test_a_server_that_no_longer_says_what_it_serves_is_not_another(server, cli):
    line = "run --model openai:m --steps 1 --participants 2"
    cli(line, "--max-calls", 6, exit_code=1)
    server.loaded = None
    assert "5 trials are already there" in cli(line).stderr


def test_a_rule_that_its_name_does_not_rebuild_is_resumed_only_with_its_subject():
    subject = cg.MockLLMClient(rule=cm.Lags(2))  # Stored as "lags", which looks back five trials.
    cg.run(ConcurrentVI(steps=5, n_participants=1), subject, out="lagged")
    with pytest.raises(cg.LlmError, match="made in Python"):
        cg.resume("lagged")
    assert cg.resume("lagged", subjects=[subject])[0].n_resumed == 25
