"""The report's methods and files. test_browser.py opens the page itself."""

import base64
import gzip
import json
import random
import re
from pathlib import Path

import pytest

import contingency_llm as cg
from contingency_llm.output import drawing, overview, trials
from contingency_llm.output.methods import paragraphs, sentences
from contingency_llm.output.references import references
from contingency_llm.paradigms import CategoryLearning, ConcurrentVI


class Random(cg.BaseLLMClient):
    def reply(self, prompt):
        return random.Random(prompt).choice("12")


class Says(cg.BaseLLMClient):
    def __init__(self, text):
        self.text = text

    def reply(self, prompt):
        return self.text


def methods(subject=None, **settings):
    results = cg.run(ConcurrentVI(**{"steps": 12} | settings), subject or Random(), out=False)
    return " ".join(sentences(cg.summarize(results)))


def test_the_methods_claim_only_what_was_done():
    claims = ("presses and points so far", "rotated", "4 virtual participants", "law (Baum, 1974)")
    usual = methods(steps=40)
    assert [claim for claim in claims if claim not in usual] == []
    own = methods(template="Round {trial}: 1 or 2?")
    assert claims[0] not in own and claims[1] not in own and '"Round {trial}: 1 or 2?"' in own
    alone = methods(n_participants=1)
    assert claims[1] not in alone and "as 1 virtual participant." in alone
    assert "Baum" not in methods(Says("2"))
    stopped = cg.run_all(ConcurrentVI(steps=4), [Random()], out=False, max_calls=30)[0]
    said = " ".join(sentences(cg.summarize(stopped)))
    assert "4 virtual participants planned, 1 finished" in said and claims[1] not in said


def test_the_methods_say_enough_to_repeat_the_run():
    said = methods(
        language="ja", personas=["Be Ann.", "Be Bo."], instructions="Go\non", context="window:7"
    )
    for part in ("Japanese", '"Be Ann."; "Be Bo."', r'"Go\non"', "the last 7 trials", "seed 0"):
        assert part in said
    paradigm = CategoryLearning(types=["II", "VI"], blocks=3, repeats=2)
    said = " ".join(sentences(cg.summarize(cg.run(paradigm, cg.subjects.ExemplarLearner(c=4)))))
    for part in ("II, VI", "3 blocks", "2 time", "c 4"):
        assert part in said
    assert [each.split()[0] for each in references(said)] == ["Nosofsky", "Shepard,"]


def test_the_methods_state_the_framing_and_the_weights(server):
    said = methods(cg.load("claude-haiku-4-5"), steps=2, context="full", chat_turns=True,
                   system_prompt="You are a rat.", n_participants=1)  # fmt: skip
    for part in ("served as claude-served-1", '"You are a rat."', "turns of a chat", "max_tokens"):
        assert part in said
    results = cg.run(ConcurrentVI(steps=2), Random(), out=False)
    results.manifest.subject |= {"kind": "neural", "weights": "12fd25f", "chat": True}
    frame = {"chat": True, "start": "<s>You are Smol\n", "before_answer": "<a>"}
    results.manifest.serving = {"frame": frame, "dtype": "bfloat16", "device": "cuda"}
    results.stored[0].prefill = "Button"
    said = " ".join(sentences(cg.summarize(results)))
    for part in ("12fd25f", r'"<s>You are Smol\n"', "bfloat16 on cuda", 'with "Button"'):
        assert part in said


def test_a_study_s_methods_say_each_thing_once_and_of_whom():
    study = cg.Study(
        [Random()], {"context": ["window:3", "full"], "language": ["en", "ja"]}, steps=5
    )
    said = dict(paragraphs(study.run(out=False)))
    assert "last 3 trials" in said["With context window:3"]
    assert "Japanese" in said["With language ja"] and "5 trials" in said["All subjects"]
    assert " ".join(said.values()).count("Japanese") == 1


@pytest.fixture(scope="module")
def pair():
    names = (r"a&b_50%", "=x")
    subjects = [cg.MockLLMClient(b, name=name) for b, name in zip((0.15, 2), names, strict=True)]
    return [cg.summarize(each) for each in cg.run_all(ConcurrentVI(steps=40), subjects)]


def test_figures_and_tables_are_written_as_files_and_replaced(pair):
    pair[0].figures = []  # They take most of the time.
    cg.write_report(pair, "paper.html")
    folder = Path("paper-files")
    assert (folder / "overview.pdf").read_bytes().startswith(b"%PDF")
    assert "a&amp;b_50%" in (folder / "overview.svg").read_text(encoding="utf-8")
    share = pair[0].estimates["richer_share"]
    row = rf"{{a\&b\_50\%}} & {{share on the richer button}} & ${share.estimate:.3f}$"
    assert row in (folder / "estimates.tex").read_text(encoding="utf-8")
    assert f"'=x,richer_share,{pair[1].richer_share}" in (folder / "estimates.csv").read_text(
        "utf-8"
    )
    assert len(list(folder.glob("2-*.pdf"))) == 2
    (folder / "mine.txt").write_text("notes", encoding="utf-8")
    cg.write_report(pair[:1], "paper.html")
    assert not list(folder.glob("[12]-*")) and not (folder / "effects.csv").exists()
    assert (folder / "mine.txt").exists()


def test_a_name_that_misleads_or_is_taken_is_refused(pair):
    Path("notes-files").mkdir()
    Path("notes-files/overview.pdf").write_text("mine", encoding="utf-8")
    for name, message in (("paper.pdf", "end its name in .html"), ("notes.html", "no report's")):
        with pytest.raises(cg.LlmError, match=message):
            cg.write_report(pair, name)
    assert [path.name for path in Path().rglob("*.*")] == ["overview.pdf"]


def test_the_overview_draws_each_run_on_its_own_row(pair):
    (axes,) = overview.forest(pair, ["sensitivity_total"], slice(None)).axes
    points = [line.get_xydata().tolist() for line in axes.lines if line.get_marker() == "o"]
    assert points == [[[each.sensitivity_total, row]] for row, each in enumerate(pair)]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a&b_50%", "=x"]


def test_a_run_without_an_answer_has_no_figure():
    results = cg.run(ConcurrentVI(steps=2), Says("no"), out=False, keep_going=True)
    page = cg.write_report([results], "report.html").read_text(encoding="utf-8")
    assert "<img" not in page and "BIC" not in page and "unreadable (40)" in page


def test_runs_of_one_name_are_still_compared():
    runs = [cg.run(ConcurrentVI(steps=1, seed=seed), cg.MockLLMClient()) for seed in (1, 2)]
    summaries = [
        cg.Summary(run, {"x": cg.Estimate(n, (n - 1, n + 1))}) for n, run in enumerate(runs)
    ]
    page = cg.write_report(summaries, "report.html", files=False).read_text(encoding="utf-8")
    assert "simulated minus simulated (2)" in page and runs[1].subject == "simulated"
    for first, shown in (("hf:lab/big", "big minus small"), ("hf:lab/small", "hf:lab/small minus")):
        runs[0].subject, runs[1].subject = first, "hf:firm/small"
        assert shown in cg.write_report(summaries, "report.html", files=False).read_text("utf-8")


def test_an_effect_names_its_two_means():
    paradigm = CategoryLearning(types=["I"], blocks=3)
    summary = cg.summarize(cg.run(paradigm, cg.subjects.ExemplarLearner()))
    assert re.search(r"0\.\d+ \(block 3\) vs 0\.\d+ \(block 1\)", str(summary))
    assert "answer probability" in str(summary)


def test_trials_past_the_page_s_room_are_left_out_and_counted():
    results = cg.run(ConcurrentVI(steps=200), Random(), out=False)
    part, whole = trials.packed(results, 10_000), trials.packed(results, 10**6)
    assert len(part.text) < 13_000 and 0 < part.n_trials < whole.n_trials == 4000
    lines = gzip.decompress(base64.b64decode(part.text)).splitlines()
    assert len(lines) == part.n_trials
    assert [json.loads(line)["response"] for line in lines] == [
        record.response for record in results.records[: part.n_trials]
    ]


def test_only_a_subscript_is_typeset():
    def draw(axes):
        axes.set(xlabel="log$_{10}$ ratio", ylabel="$5 or $9")
        axes.set_yticks([0], [r"$\nonsense$"])

    svg = drawing.rendered(drawing.drawn(cg.Figure("", draw)), with_pdf=False)["svg"].decode()
    assert r">$\nonsense$<" in svg and ">$5 or $9<" in svg and ">log$" not in svg


def test_each_run_s_methods_keep_their_order():
    def summary(name, **settings):
        subject = cg.MockLLMClient()
        subject.name = name
        return cg.summarize(cg.run(ConcurrentVI(steps=2, **settings), subject, out=False))

    runs = [summary("Ann"), summary("Bo"), summary("Cy", seed=3)]
    assert paragraphs(runs)[1][1].startswith("Bo was tested on")


def test_a_level_with_dollar_signs_is_not_typeset():
    canvas = drawing.drawn(cg.Figure("", lambda axes: axes.set_title("pay $x$ or $_{2}$")))
    assert b">pay $x$ or $_{2}$<" in drawing.rendered(canvas, with_pdf=False)["svg"]


def test_a_subject_that_follows_an_animal_is_not_said_to_choose():
    draws = random.Random(1)
    lines = ["session,choice,reward,p1,p2"]
    for trial in range(240):
        chances, side = draws.sample([0.1, 0.8], 2), draws.randrange(2)
        reward = int(draws.random() < chances[side])
        lines.append(f"{trial // 60},{side + 1},{reward},{chances[0]},{chances[1]}")
    Path("rat.csv").write_text("\n".join(lines), encoding="utf-8")
    paradigm = cg.paradigms.Foraging(like="rat.csv", follow=True, baited=False)
    said = " ".join(sentences(cg.summarize(cg.run(paradigm, cg.MockLLMClient(), out=False))))
    assert "the animal's earlier choices" in said and "Choices were drawn" not in said


@pytest.mark.parametrize("label", ["plain", "café"])
def test_a_pdf_has_the_letters_of_labels_that_appear_only_when_it_is_drawn(label):
    def draw(axes):
        axes.bar([label], [100])
        axes.set_yscale("log")

    files = drawing.rendered(drawing.drawn(cg.Figure("", draw)), with_pdf=True)
    assert b"LastResort" not in files["pdf"] and b"/FontFile2" in files["pdf"]
    assert f">{label}<".encode() in files["svg"] and b">$" not in files["svg"]


def test_no_clear_difference_is_claimed_only_for_what_was_compared():
    subjects = [cg.MockLLMClient(beta=0.2, name=name) for name in ("one", "twin")]
    runs = cg.run_all(ConcurrentVI(), subjects, out=False)
    page = cg.write_report(runs, "report.html", files=False).read_text("utf-8")
    (claim,) = re.findall(r"No clear difference in these: ([^<]*)", page)
    assert "share on the richer button" in claim and "order bias" not in claim
