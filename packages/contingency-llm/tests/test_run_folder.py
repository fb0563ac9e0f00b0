import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import fixed_answer

import contingency_llm as cg
from contingency_llm.core.records import shared_length


class Client(cg.BaseLLMClient):
    def __init__(self, fail_at=None):
        self.fail_at, self.prompts = fail_at, []

    def reply(self, prompt):
        if len(self.prompts) == self.fail_at:
            raise OSError("down; the key was sk-SECRET")
        self.prompts.append(prompt)
        return fixed_answer(prompt)


def run(client, out="out", **settings):
    settings = {"steps": 6, "n_participants": 2} | settings
    return cg.run(cg.paradigms.ConcurrentVI(**settings), client, out=out)


def trials(results):
    return [(r.key, r.response, r.reinforced) for r in results.records]


def test_a_failed_call_is_no_trial_and_resuming_gives_the_unbroken_run():
    with pytest.raises(cg.RunStopped, match="OSError") as stopped:
        run(Client(fail_at=17))
    assert len(stopped.value.results.records) == 17
    assert "SECRET" not in Path("out/Client/run.json").read_text() + str(stopped.value)
    resumed = run(client := Client(), out="out/Client")
    assert len(client.prompts) == 43
    assert trials(resumed) == trials(run(Client(), out=False))
    assert cg.load_results("out").stopped is None


def test_an_unfinished_run_is_estimated_from_whole_participants_only():
    with pytest.raises(cg.RunStopped):
        run(Client(fail_at=40))
    result = cg.summarize(cg.load_results("out"))
    assert result.sessions.choices.shape == (1, 5, 6)
    assert any("1 participant who finished" in warning for warning in result.warnings)


@pytest.mark.parametrize("n_cut", [2, 50])
def test_a_torn_last_line_costs_that_line_only(n_cut):
    whole = run(Client())
    path = whole.folder / "trials.jsonl"
    path.write_bytes(path.read_bytes()[:-n_cut])
    assert len(cg.load_results("out").records) == 59
    assert trials(run(client := Client())) == trials(whole) == trials(cg.load_results("out"))
    assert len(client.prompts) == 1


def test_damage_in_the_middle_is_named_and_nothing_is_lost():
    path = run(Client()).folder / "trials.jsonl"
    damaged = path.read_bytes().replace(b'"trial":3', b'"trial:3', 1)
    path.write_bytes(damaged)
    with pytest.raises(cg.LlmError, match="line 4: damaged"):
        run(Client())
    assert path.read_bytes() == damaged


def test_changed_settings_are_named_and_participants_can_be_added():
    run(Client())
    with pytest.raises(cg.LlmError, match="seed was 0, now 1; steps was 6, now 7"):
        run(Client(), steps=7, seed=1)
    assert len(run(client := Client(), n_participants=3).records) == 90
    assert len(client.prompts) == 30
    assert len(run(Client(), n_participants=1).records) == 30
    stored = cg.load_results("out")
    assert (len(stored.records), stored.stopped) == (90, None)


def test_two_processes_cannot_share_a_folder():
    class Intruding(Client):
        name = "subject-1"

        def reply(self, prompt):
            command = [sys.executable, "-m", "contingency_llm", "run", "--mock", "--out", "out"]
            self.other = subprocess.run(command, capture_output=True, text=True)
            return "1"

    run(client := Intruding(), steps=1, n_participants=1, conditions=[(1, 1)])
    assert client.other.returncode == 2 and "another process" in client.other.stderr


@pytest.mark.parametrize("context", ["totals", "full", "window:3"])
def test_prompts_are_rebuilt_exactly_from_space_linear_in_trials(context):
    sizes = []
    for steps in (30, 300):
        run(
            client := Client(),
            out=str(steps),
            steps=steps,
            context=context,
            conditions=[(0.2, 0.6)],
        )
        stored = cg.load_results(str(steps))
        assert stored.prompts() == client.prompts
        sizes.append((stored.folder / "trials.jsonl").stat().st_size)
    assert sizes[1] < 11 * sizes[0]


@given(st.lists(st.integers(0, 1)), st.lists(st.integers(0, 1)))
def test_shared_length(a, b):
    n = shared_length(a, b)
    assert a[:n] == b[:n] and (n == min(len(a), len(b)) or a[n] != b[n])


def test_a_folder_of_format_1_opens_whole():
    results = cg.load_results(Path(__file__).parent / "data" / "format-1")
    assert (len(results.records), results.misses) == (12, {"unreadable": 4})
    assert results.prompts()[2].endswith("Trial 2: no valid answer\nTrial 3. Your press (1 or 2):")
    assert results.usage.calls == 12
    assert cg.summarize(results).sessions.counts()[0].sum() == 8
    assert cg.write_report([results], "report.html", files=False).exists()


def test_a_newer_format_is_refused():
    path = run(Client()).folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(cg.LlmError, match="newer"):
        cg.load_results("out")


def test_a_models_text_stays_text_in_the_page_and_the_table(cli):
    hostile = {2: "<script>alert(1)</script>", 3: "=cmd()", 4: "\ud800\x00$\\x$"}

    class Hostile(cg.BaseLLMClient):
        name = "<img src=x>"

        def reply(self, prompt):
            return next(
                (t for n, t in hostile.items() if f"Trial {n}." in prompt), fixed_answer(prompt)
            )

    run(Hostile(), steps=30)
    cli("report out --no-files")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert (
        "&lt;script&gt;alert(1)" in page and page.count("<script") == 1 and "<img src=x" not in page
    )
    assert page.count('src="') == page.count('src="data:') == 3
    cli("export out")
    with Path("out/trials.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[2]["text"], rows[2]["choice"]) == (300, "'=cmd()", "")


def test_report_and_export_overwrite_nothing_of_the_users(cli):
    cli("run --mock --mock-beta 1 --steps 20 --out out")
    Path("mine.html").write_text("mine")
    cli("report out -o mine.html", exit_code=2)
    assert Path("mine.html").read_text() == "mine"
    cli("report out --no-files"), cli("report out --no-files"), cli("export out")
    assert "--overwrite" in cli("export out", exit_code=2).stderr
    assert "no run folder" in cli("report nowhere", exit_code=2).stderr
