"""When stored trials are reused, and when a run counts as finished."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import contingency_llm as cg
from contingency_llm.paradigms import CategoryLearning, ConcurrentVI, Rows


def run(client, **options):
    return cg.run(ConcurrentVI(steps=3, n_participants=2), client, **options)


class Helped(cg.BaseLLMClient):
    def __init__(self, answer):
        self.held, self.n_calls = {"model_key": np.array([answer])}, 0

    def reply(self, prompt):
        self.n_calls += 1
        return str(self.held["model_key"][0])


class Declared(Helped):
    def settings(self):
        return {"answer": int(self.held["model_key"][0])}


def test_an_own_client_is_always_stored_and_always_asked(caplog):
    runs = [run(Helped(answer)) for answer in (1, 2, 2)]
    assert [(r.records[0].response, r.n_resumed) for r in runs] == [("1", 0), ("2", 0), ("2", 0)]
    assert [cg.load_results(r.folder).records[0].response for r in runs] == ["1", "2", "2"]
    assert f"out={str(runs[0].folder)!r}" in caplog.messages[0]


def test_naming_the_folder_reuses_its_trials_and_says_so(caplog):
    folder = run(Helped(1)).folder
    assert run(client := Helped(1), out=folder).n_resumed == 30 and not client.n_calls
    assert "30 trials are already there" in caplog.text and "old code's" in caplog.text


def test_a_client_that_declares_its_settings_is_found_again(caplog):
    last = Declared(1)
    folders = [run(client).folder for client in (Declared(1), Declared(2), last)]
    assert folders[0] == folders[2] != folders[1] and not last.n_calls
    assert f"Resuming {folders[0]}" in caplog.text


def test_a_subclass_of_a_built_in_subject_declares_nothing(server):
    class Steered(cg.APILLMClient):
        pass

    assert [run(Steered("claude-haiku-4-5")).n_resumed for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("edit", ["text", "amount", "data", "parse"])
def test_an_edited_paradigm_gets_a_folder_of_its_own(edit):
    def paradigm(edited):
        class Mine(cg.Paradigm):
            context, response_mode = "cumulative", "generate"

            def trials(self, participant, draws):
                return [cg.Trial(cg.Stimulus("Go:"))] * 3

            def outcome(self, trial, response, uniform):
                text = "Well." if edited == "text" else "Good."
                return cg.Outcome(1 + (edited == "amount"), text, {"x": edited == "data"})

            def parse(self, text, trial):
                return text * (1 + (edited == "parse"))

        return Mine()

    runs = [cg.run(paradigm(each), Declared(1)) for each in (None, edit, None, edit)]
    assert [each.n_resumed for each in runs] == [0, 0, 3, 3]


@pytest.mark.parametrize("at_a_line_end", [True, False])
@pytest.mark.parametrize(
    "paradigm",
    [
        ConcurrentVI(steps=8, labels=["A", "B"]),
        CategoryLearning(types=[1], blocks=2, n_participants=4),
        Rows(stimuli=[{"text": f"t{n}", "answer": "A"} for n in range(9)], options=["A", "B"]),
    ],
)
def test_a_cut_file_does_not_pass_as_finished(cli, paradigm, at_a_line_end):
    path = cg.run(paradigm, Helped("A"), out="out").folder / "trials.jsonl"
    kept = path.read_bytes()[: int(0.6 * path.stat().st_size)]
    path.write_bytes(kept[: kept.rindex(b"\n") + 1] if at_a_line_end else kept)
    results = cg.load_results("out")
    assert "was it cut?" in results.stopped
    assert len(results.finished) == paradigm.n_participants // 2
    assert "unfinished" in cli("export out").stderr
    assert cg.run(paradigm, Helped("A"), out="out").stopped is None


def test_a_whole_last_line_is_kept_without_its_newline():
    path = run(Helped(1), out="out").folder / "trials.jsonl"
    path.write_bytes(path.read_bytes()[:-1])
    assert cg.load_results("out").stopped is None
    cg.run(ConcurrentVI(steps=3, n_participants=4), client := Helped(1), out="out")
    assert (client.n_calls, len(cg.load_results("out").records)) == (30, 60)


def test_those_who_finished_count_after_more_are_started():
    def categories(n, **options):
        paradigm = CategoryLearning(types=[2], blocks=2, n_participants=n)
        return cg.run_all(paradigm, [Alternating()], out="out", **options)[0]

    class Alternating(cg.BaseLLMClient):
        def reply(self, prompt):
            return "AB"[len(prompt) % 2]

    whole = cg.summarize(categories(6)).estimates
    assert categories(50, max_calls=6 * 16 + 9).stopped
    summary = cg.summarize(cg.load_results("out"))
    assert summary.estimates == whole and whole["learning, type II"].ci
    assert "the estimates use the 6 participants who finished" in summary.warnings


def test_a_sliding_window_takes_little_more_room_than_the_whole_history():
    def size(context):
        paradigm = ConcurrentVI(
            steps=300, n_participants=1, conditions=[(0.4, 0.2)], context=context
        )
        return (cg.run(paradigm, Helped(1)).folder / "trials.jsonl").stat().st_size

    assert size("window:100") < 1.2 * size("full")


class Told(cg.Paradigm):
    context = "cumulative"

    def trials(self, participant, draws):
        return [cg.Trial(cg.Stimulus("Go:"), ("1", "2"))] * 6


def test_an_edit_to_the_start_of_later_prompts_is_seen(monkeypatch):
    monkeypatch.setattr(Told, "preamble", lambda self, query: ["Be quick."])
    assert [cg.run(Told(), Declared(1)).n_resumed for _ in range(2)] == [0, 6]
    monkeypatch.setattr(Told, "preamble", lambda _, q: ["Be quick." if q.number < 3 else "Wait."])
    assert cg.run(Told(), Declared(1)).prompts()[-1].startswith("Wait.")


def test_an_edit_to_the_start_of_the_answer_is_seen(monkeypatch):
    class Prefilled(Declared):
        def respond(self, queries):
            return [cg.Reply("1", prefill=query.prefill) for query in queries]

    def n_resumed(start):
        monkeypatch.setattr(Told, "answer_start", lambda self, query: start)
        return cg.run(Told(), Prefilled(1)).n_resumed

    assert list(map(n_resumed, ["Key", "Lever", "Key"])) == [0, 0, 6]


@pytest.mark.parametrize(
    "added", [{"system_prompt": "Be a pigeon."}, {"reward_template": "Grain: {amount}"}]
)
def test_a_newer_setting_in_a_subclass_is_not_taken_for_that_of_an_older_run(added):
    class Chatty(Declared):
        abilities = frozenset({"text", "chat"})

    path = cg.run(Told(), Chatty(1)).folder / "run.json"
    document = json.loads(path.read_text())
    del document["paradigm"][next(iter(added))]
    path.write_text(json.dumps(document))
    edited = type("Told", (Told,), added)
    assert cg.run(edited(), Chatty(1)).n_resumed == 0
    (begun,) = cg.resume(path.parent, subjects=[Chatty(1)], paradigm=edited)
    assert begun.n_resumed == 6 and not getattr(begun.source, next(iter(added)))


def test_a_setting_that_holds_code_or_a_set_is_found_again():
    class Paid(Told):
        payoff: object = None
        kinds: object = None

        def outcome(self, trial, response, uniform):
            return cg.Outcome(self.payoff(response))

    def scaled(factor):
        return lambda response: factor * int(response)

    # 0 and 8 collide in a small set, so that its order follows the order of insertion.
    given = [(scaled(1), {0, 8}), (scaled(1), set([8, 0])), (scaled(2), {0, 8})]  # noqa: C405
    runs = [cg.run(Paid(payoff=payoff, kinds=kinds), Declared(1)) for payoff, kinds in given]
    assert [each.n_resumed for each in runs] == [0, 6, 0]


@pytest.mark.parametrize("text", ["", '{"format": "contingency-llm-run", "format_version": 99}'])
def test_trials_behind_an_unreadable_manifest_are_not_bought_again(text):
    (run(Declared(1)).folder / "run.json").write_text(text)
    with pytest.raises(cg.LlmError, match=r"run\.json.*move"):
        run(client := Declared(1))
    assert not client.n_calls


def test_a_wrapped_object_of_the_users_is_asked_again(monkeypatch):
    monkeypatch.setattr(cg.MockLLMClient, "worth_storing", True)
    assert [run(cg.MockLLMClient()).n_resumed for _ in range(2)] == [0, 30]
    monkeypatch.setattr(cg.MockLLMClient, "runs_own_code", True)
    assert run(cg.MockLLMClient()).n_resumed == 0


def test_the_matching_folder_with_the_most_trials_is_taken():
    whole = run(Declared(1)).folder
    later = shutil.copytree(whole, f"{whole}-2", copy_function=shutil.copyfile)
    Path(later, "trials.jsonl").write_text("")
    os.utime(whole / "run.json", (1, 1))
    assert run(Declared(1)).n_resumed == 30


def test_a_line_lost_from_the_middle_is_damage_and_costs_nothing():
    path = cg.run(ConcurrentVI(steps=9, n_participants=1), Declared(1)).folder / "trials.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:3] + lines[4:]))
    with pytest.raises(cg.LlmError, match="lacks trial 4 of participant 1"):
        cg.run(ConcurrentVI(steps=9, n_participants=1), client := Declared(1))
    assert not client.n_calls


def test_a_participants_copy_keeps_given_functions_and_shared_objects():
    class Pool(Told):
        bonus: object = None

        def validate(self):
            super().validate()
            self.left = self.also_left = [3]

        def outcome(self, trial, response, uniform):
            self.left[0] -= 1
            return cg.Outcome(self.also_left[0] + (self.bonus() if self.bonus else 0))

    results = cg.run(Pool(bonus=lambda: 10, n_participants=2), Declared(1))
    assert [record.reward for record in results.records] == [12, 11, 10, 9, 8, 7] * 2


def test_a_run_from_before_personas_were_crossed_buys_no_more_participants():
    personas = ["Calm.", "Bold.", "Shy."]
    old = cg.run(ConcurrentVI(steps=1, personas=personas, cross_personas=False), Declared(1))
    document = json.loads((old.folder / "run.json").read_text())
    del document["paradigm"]["cross_personas"]
    (old.folder / "run.json").write_text(json.dumps(document))
    again = cg.run(paradigm := ConcurrentVI(steps=1, personas=personas), client := Declared(1))
    assert (paradigm.n_participants, len(again.finished), client.n_calls) == (6, 4, 0)


def test_settings_that_hold_an_object_declare_too_little():
    class Wrapping(Helped):
        def settings(self):
            return {"helper": self.reply}

    assert [run(Wrapping(answer)).records[0].response for answer in (1, 2)] == ["1", "2"]


def test_outcome_data_that_json_lacks_is_stored_and_found_again():
    class Noting(Told):
        def outcome(self, trial, response, uniform):
            return cg.Outcome(1, data={"rate": float("nan"), "seen": {"b", "a"}, "by": object()})

    assert [cg.run(Noting(), Declared(1)).n_resumed for _ in range(2)] == [0, 6]
    data = cg.load_results("runs").records[0].data
    assert data == {"rate": None, "seen": ["a", "b"], "by": "<object object>"}


def test_an_error_in_the_users_code_is_placed_but_not_quoted():
    class Careless(Told):
        def outcome(self, trial, response, uniform):
            return cg.Outcome({"1": 1, "2": 0}[response])

    (results,) = cg.run_all(Careless(), [Helped("neither")])
    assert re.fullmatch(r"KeyError was raised in outcome \(test_identity.py:\d+\)", results.stopped)


def test_empty_lines_are_no_damage():
    path = run(Helped(1), out="out").folder / "trials.jsonl"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\n\r\n", 2) + b"\n\n")
    cg.run(ConcurrentVI(steps=3, n_participants=3), Helped(1), out="out")
    assert cg.load_results("out").finished == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "was", "now"),
    [
        ("run.json", '"n_participants": 2', '"n_participants": "2"'),
        ("run.json", '"n_participants"', '"participants"'),
        ("run.json", '"effects": []', '"effects": null'),
        ("trials.jsonl", '"participant":1', '"participant":"1"'),
    ],
)
def test_a_value_of_the_wrong_type_is_named(cli, name, was, now):
    path = run(Helped(1), out="out").folder / name
    path.write_text(path.read_text().replace(was, now))
    assert name in cli("export out", exit_code=2).stderr
