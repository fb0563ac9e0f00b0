"""A model on an animal's own schedule, and following its recorded trials."""

import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest

import contingency_llm as cg
import contingency_matching as cm
from contingency_llm.output.report import drawn
from contingency_llm.paradigms import Foraging

DATA = Path(__file__).resolve().parents[4] / "shared" / "data" / "matching"
LENGTHS = (150, 90, 120, 100)


def real(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not at hand")
    return DATA / name


def rat(baited=True, lengths=LENGTHS):
    """(session, choice, reward, p1, p2) rows of a rat that stays after a win, and often misses."""
    generator, rows = random.Random(3), []
    for session, length in enumerate(lengths, 1):
        waiting, side, won = [False, False], 0, False
        for trial in range(length):
            pair = (0.5, 0.1) if (trial // 30 + session) % 2 else (0.1, 0.5)
            waiting = [
                (baited and w) or generator.random() < p for w, p in zip(waiting, pair, strict=True)
            ]
            if generator.random() < 0.05:
                rows.append((session, "", 0, *pair))
                continue
            side = side if generator.random() < (0.9 if won else 0.5) else 1 - side
            won, waiting[side] = waiting[side], False
            rows.append((session, ("left", "right")[side], int(won), *pair))
    return rows


def saved(rows, header="session,choice,reward,p1,p2", name="rat.csv"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return name


@pytest.mark.parametrize("baited", [True, False])
def test_the_subject_gets_the_animals_probabilities_and_its_baiting(baited):
    paradigm = Foraging(like=saved(rat(baited)))
    records = cg.run(paradigm, cg.MockLLMClient()).records
    had = [(r.chain + 1, r.condition["p1"], r.condition["p2"]) for r in records]
    assert had == [(row[0], *row[3:]) for row in rat(baited)] and paradigm.baited is baited


def test_the_animal_is_measured_as_the_subject_is(cli):
    cli("experiment foraging --model simulated:beta=0.15 --out first --like", saved(rat()))
    first = cg.summarize(cg.load_results("first"))
    rows = [
        (r.chain, r.response, r.reward, r.condition["p1"], r.condition["p2"])
        for r in first.results.records
    ]
    # The first subject's trials, now read as an animal's.
    second = cg.summarize(cg.run(Foraging(like=saved(rows)), cg.MockLLMClient(beta=3)))
    animal = second.details["animal"]["estimates"]
    for name in ("sensitivity", "richer_share"):
        assert animal[name] == first.estimates[name].to_dict()
    assert second.lead[1].startswith("Beside the animal: it is less sensitive")
    assert len(list(map(drawn, second.figures))) == 4


def test_the_folder_needs_the_file_no_more(cli):
    line = "experiment foraging --model simulated --json --out run --set steps=70 --like"
    (whole,) = json.loads(cli(line, saved(rat())).stdout)["results"]
    Path("rat.csv").unlink()
    (trials,) = Path("run").glob("*/trials.jsonl")
    trials.write_text("".join(trials.read_text().splitlines(keepends=True)[:100]))
    (resumed,) = json.loads(cli("resume run --json").stdout)["results"]
    assert whole["n_trials"] == 4 * 70
    assert str(cg.summarize(cg.load_results("run"))).count("first 70 trials") == 1
    assert (resumed["animal"], resumed["estimates"]) == (whole["animal"], whole["estimates"])
    saved(rat(lengths=(150, 90, 120, 60)))
    assert "like" in cli(line, "rat.csv", exit_code=2).stderr


def test_learns_options_read_another_layout_to_the_same_trials(cli):
    rows = [
        ("A7", day, n, {"left": 5, "right": 6, "": 9}[c], *more)
        for n, (day, c, *more) in enumerate(rat())
    ]
    rows += [("B2", *row[1:]) for row in rows[:80]]
    random.Random(0).shuffle(rows)
    name = saved(rows, "rat,day,trial,lever,pellet,L,R", "other.csv")
    line = f"experiment foraging --model simulated --like {name} --choice lever --reward pellet"
    line += " --missed 9 --probability L --probability R"
    assert "--where rat=" in cli(line, exit_code=2).stderr
    cli(line + " --where rat=A7 --out run")
    stored = cg.load_results("run").paradigm["like"]["sessions"]
    plain = Foraging(like=saved(rat())).like["sessions"]
    assert sorted(map(json.dumps, stored)) == sorted(map(json.dumps, plain))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s, c, r, p1, p2: (s, c, r, p2, p1), "--probability p2 --probability p1"),
        (lambda s, c, r, p1, p2: (s, c, r, 100 * p1, 100 * p2), "row 2: p1 and p2 must be prob"),
        (lambda s, c, r, p1, p2: (s, c, r, p1, ""), "row 2: p1 and p2 must be prob"),
        (lambda s, c, r, p1, p2: (s, c, r, 0.95, 0.9), "do not predict the rewards"),
        (lambda s, c, r, p1, p2: (s, c, r * (2.5 + s), p1, p2), "several sizes"),
    ],
)
def test_a_file_that_would_give_another_schedule_is_refused(change, words):
    with pytest.raises(cg.LlmError, match=words):
        Foraging(like=saved([change(*row) for row in rat()]))


@pytest.mark.parametrize(("codes", "names_side"), [((1, 2, 0), True), ((3, 4, 9), False)])
def test_codes_that_the_trials_confirm_need_no_options(codes, names_side):
    coded = dict(zip(("left", "right", ""), codes, strict=True))
    rows = [(s, coded[c], r * (coded[c] if names_side else 1), *p) for s, c, r, *p in rat()]
    plain = Foraging(like=saved(rat())).like
    like = Foraging(like=saved(rows)).like
    assert like["sessions"] == plain["sessions"] and f"coded {codes[2]}" in like["notes"][0]
    # A third choice that once pays may be a third option.
    with pytest.raises(cg.LlmError, match="two options"):
        Foraging(like=saved([*rows, (4, codes[2], 1, 0.5, 0.1)]))


def test_a_session_with_no_choice_is_no_unit_for_an_interval():
    rows = rat(lengths=(90, 90, 90)) + [(4, "", 0, 0.5, 0.1)] * 5
    summary = cg.summarize(cg.run(Foraging(like=saved(rows)), cg.MockLLMClient()))
    assert "stretches" in summary.details["animal"]["intervals_over"]


def test_an_animal_with_few_choices_is_not_said_to_ignore_reward():
    paradigm = Foraging(like=saved(rat(lengths=[14])), baited=True)
    summary = cg.summarize(cg.run(paradigm, cg.MockLLMClient()))
    animal = summary.details["animal"]
    assert animal["uses_reward"] is None and animal["uses_reward_p"] is None
    assert re.search(r"uses reward .* not tested\s+free choices +56 +1\d\n", str(summary))


def test_baiting_is_asked_for_when_the_rewards_cannot_show_it():
    name = saved(rat(lengths=[12]))
    with pytest.raises(cg.LlmError, match="--set baited=true"):
        Foraging(like=name)
    assert Foraging(like=name, baited=False).baited is False


def test_only_foraging_takes_an_animal(cli):
    name = saved(rat())
    assert (
        "need foraging"
        in cli("experiment amounts --model simulated --like", name, exit_code=2).stderr
    )
    assert (
        "need --like" in cli("experiment foraging --model simulated --missed 0", exit_code=2).stderr
    )


def test_a_follower_is_scored_on_the_animals_choices():
    weights = {"rewarded_lag_1": math.log(9)}
    weights |= {p.name: 0.0 for p in cm.Lags().parameters if p.name not in weights}
    subject = cg.MockLLMClient(rule="lags", **weights)
    summary = cg.summarize(cg.run(Foraging(like=saved(rat()), follow=True), subject))
    answered, expected = [row for row in rat() if row[1]], 0.0
    for before, now in zip([(0, "", 0), *answered], answered, strict=False):
        after_a_win = before[0] == now[0] and before[2]
        expected += math.log((0.9 if before[1] == now[1] else 0.1) if after_a_win else 0.5)
    best = summary.details["ranking"][0]
    assert best["is_subject"] and best["log_likelihood"] == pytest.approx(expected)
    assert summary.lead[0].startswith("Ranks 1 of") and all(map(drawn, summary.figures))


def test_a_follower_reads_the_animals_past_and_text_gets_no_rank():
    class AlwaysTwo(cg.BaseLLMClient):
        name = "two"

        def reply(self, prompt):
            return "2"

    results = cg.run(Foraging(like=saved(rat()), follow=True, n_participants=1), AlwaysTwo())
    answered = [row for row in rat() if row[1]]
    first = [("12"[row[1] == "right"], str(row[2])) for row in answered if row[0] == 1]
    last_prompt = results.prompts()[len(first) - 1]
    assert re.findall(r"pressed (\d), points (\d)", last_prompt) == first[:-1]
    summary = cg.summarize(results)
    on_right = np.mean([row[1] == "right" for row in answered])
    assert summary.estimates["agreement"].estimate == pytest.approx(on_right)
    assert summary.details["rank"] is None
    assert "need probabilities" in summary.estimates["log_likelihood_per_trial"].reason


def test_the_allen_session_is_not_baited_and_has_the_reference_weights():
    results = cg.run(Foraging(like=real("aind_689514.csv"), n_participants=1), cg.MockLLMClient())
    assert results.paradigm["baited"] is False and len(results.stored) == 432
    lags = cg.summarize(results).details["animal"]["lags"]
    assert lags["rewarded_lag_1"]["estimate"] == pytest.approx(1.072, abs=0.002)


@pytest.mark.slow
def test_the_mouse_is_baited_and_its_fitted_model_has_its_lag_weights():
    path, options = real("mouse_FOR01.npz"), {"missed": [0], "rewarded": [1, 2]}
    options["where"] = "session>=23"
    fit = cm.learn_table(path, model="hattori2019", **options).fits[0].fit_of()
    paradigm = Foraging(like=path, like_options={"where": options["where"]})
    assert paradigm.like == Foraging(like=path, like_options=options).like
    twin = cg.summarize(cg.run(paradigm, cg.MockLLMClient(rule="hattori2019", **fit.parameters)))
    own, mouse = (
        np.array([weight["estimate"] for weight in details["lags"].values()])
        for details in (twin.details, twin.details["animal"])
    )
    assert paradigm.baited and np.abs(own - mouse).mean() < 0.2 and mouse.max() > 1
