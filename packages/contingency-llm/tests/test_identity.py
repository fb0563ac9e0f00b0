"""When stored trials are reused, and when a run counts as finished."""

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
