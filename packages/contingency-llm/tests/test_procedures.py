"""Foraging, amounts and melioration, with subjects that know only their prompts."""

import csv
import json
import math
import random
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import contingency_llm as cg
import contingency_matching as cm
from contingency_llm.output.drawing import drawn
from contingency_llm.paradigms import Amounts, Foraging, Melioration
from contingency_llm.paradigms.procedures.foraging_summary import course_of
from contingency_llm.paradigms.procedures.reward_use import reward_p_value
from contingency_llm.paradigms.procedures.spread import balanced_share, jackknife
from contingency_llm.paradigms.procedures.tracking import OFFSETS, Course, track

SMALL = {
    "foraging": Foraging(n_participants=2, steps=80),
    "amounts": Amounts(n_participants=2, steps=15),
    "melioration": Melioration(n_participants=2, steps=20),
}


class Reader(cg.BaseLLMClient):
    """Answers by a function of the (button, points) pairs that its prompt shows."""

    name = "reader"

    def __init__(self, policy):
        self.policy, self.random = policy, random.Random(1)

    def reply(self, prompt):
        past = re.findall(r"pressed (\d), points ([\d.]+)", prompt)
        return str(self.policy([(int(b), float(points)) for b, points in past], self.random))


def stays_after_a_win(past, generator):
    if not past or generator.random() < 0.3:
        return generator.choice([1, 2])
    button, points = past[-1]
    return button if points else 3 - button


def summary_of(paradigm, policy):
    return cg.summarize(cg.run(paradigm, Reader(policy), keep_going=True))


def test_foraging_recovers_the_weights_of_win_stay_lose_shift():
    summary = summary_of(Foraging(steps=200, context="window:2"), stays_after_a_win)
    weight = math.log(0.85 / 0.15)
    for name, truth in (("rewarded_lag_1", weight), ("unrewarded_lag_1", -weight)):
        low, high = summary.estimates[name].ci
        assert low < truth < high and high - low < 1.5
    assert summary.lead[0].startswith("Uses reward: yes")
    assert summary.details["rule"] == "win-stay lose-shift"


def by_income(worth):
    def policy(past, generator):
        incomes = [1 + sum(worth(p) for b, p in past if b == button) for button in (1, 2)]
        return generator.choices([1, 2], incomes)[0]

    return policy


def test_a_slow_learner_is_found_by_its_schedule_and_is_never_called_blind():
    slow = cg.MockLLMClient(rule="matching to income", exponent=0.8)
    summary = cg.summarize(cg.run(Foraging(seed=3), slow))
    assert summary.lead[0].startswith("Uses reward: yes") and "shuffled" in str(summary.methods)
    course = course_of(summary.results)
    assert cm.luck_test(course.choices, course.rewards, course.set_ups) > 0.05
    few = cg.summarize(cg.run(Foraging(n_participants=2, seed=3), slow))
    assert few.lead[0].startswith("Uses reward: unclear") and few.details["uses_reward"] is None
    assert "shuffled" not in str(few.methods)


def test_shuffling_raises_few_alarms_at_participants_who_each_keep_to_a_button():
    generator, n_alarms = np.random.default_rng(0), 0
    for _ in range(100):
        richer = (np.arange(90) // 30 + generator.integers(2, size=(8, 1))) % 2
        set_ups = np.where(richer[..., None] == [0, 1], 0.4, 0.05)
        choices = np.repeat(generator.integers(2, size=(8, 1)), 90, axis=1)
        rewards = 1.0 * (generator.random((8, 90)) < np.where(choices == richer, 0.4, 0.05))
        arrays = choices, rewards, richer < 0, set_ups
        course = Course(*arrays, False, np.full(8, 90), np.arange(8), schedules_drawn=True)
        n_alarms += reward_p_value(course) <= 0.05
    assert n_alarms <= 8


def test_a_habit_has_a_slope_but_so_has_its_chance_level():
    def sticky(past, generator):
        return past[-1][0] if past and generator.random() < 0.85 else generator.choice([1, 2])

    summary = summary_of(Foraging(baited=False, context="window:1"), sticky)
    slope = summary.estimates["sensitivity"]
    assert slope.chance > 0.1 and slope.ci[0] < slope.chance < slope.ci[1]
    assert not summary.details["uses_reward"] and summary.details["rule"] == "choice history"


def test_a_bias_for_the_button_named_first_is_no_sensitivity():
    subject = cg.MockLLMClient(rule="win-stay lose-shift", lapse=1, order_bias=2)
    summary = cg.summarize(cg.run(Foraging(), subject))
    assert abs(summary.estimates["sensitivity"].estimate) < 0.15
    assert abs(summary.estimates["rewarded_lag_1"].estimate) < 0.3
    assert summary.details["rule"] == "fixed bias"


@pytest.mark.parametrize("baited", [True, False])
def test_a_reward_waits_only_if_baited(baited):
    paradigm = Foraging(probabilities=[(0.3, 0.3)], baited=baited, context="window:1")
    results = cg.run(paradigm, Reader(lambda past, _: 3 - past[-1][0] if past else 1))
    earned = np.mean([record.reward for record in results.stored])
    assert earned == pytest.approx(1 - 0.7**2 if baited else 0.3, abs=0.03)


def test_blocks_reverse_within_their_limits_and_the_prompt_does_not_show_them():
    results = cg.run(
        Foraging(n_participants=1, block_trials=(7, 9), steps=90), Reader(lambda *_: 1)
    )
    blocks = [[r for r in results.records if r.block == b] for b in range(10)]
    assert {len(block) for block in blocks} == {7, 8, 9}
    leads = [block[0].condition["p1"] > block[0].condition["p2"] for block in blocks]
    assert all(a != b for a, b in pairwise(leads))
    assert results.prompts()[-1].count("pressed 1") == 89 and "0.4" not in results.prompts()[-1]


def test_the_transition_curve_turns_when_the_subject_does():
    richer = np.tile(np.repeat([0, 1, 0, 1], 20), (4, 1))
    set_ups = np.where(richer[..., None] == [0, 1], 0.6, 0.1)
    choices = np.roll(richer, 3, axis=1)
    rewards = (np.random.default_rng(0).random(richer.shape) < 0.4).astype(float)
    course = Course(choices, rewards, richer < 0, set_ups, False, np.full(4, 80), np.arange(4))
    tracking = track(course)
    curve = dict(zip(OFFSETS.tolist(), tracking.transition[0], strict=True))
    assert [curve[offset] for offset in (-10, 0, 2, 3, 19)] == [0, 0, 0, 1, 1]
    assert math.isnan(curve[20])  # The next reversal.
    assert tracking.richer_share.estimate == pytest.approx(17 / 20)


def test_amounts_tells_a_subject_that_ignores_size_from_one_that_does_not():
    counts, weighs = (
        summary_of(Amounts(steps=40), by_income(worth)).estimates for worth in (bool, float)
    )
    assert counts["amount_sensitivity"].ci[0] < 0 < counts["amount_sensitivity"].ci[1]
    assert counts["rate_sensitivity"].ci[0] > 0.3 and weighs["amount_sensitivity"].ci[0] > 0.1
    assert weighs["richer_share"].p_value < 0.01


def test_amounts_does_not_call_blind_a_subject_whose_two_sensitivities_cancel():
    def likes_small_wins(past, generator):
        return by_income({0: 0, 1: 3, 3: 1}.get)(past, generator)

    paradigm = Amounts(probabilities=[(0.6, 0.2), (0.2, 0.6)], steps=30)
    summary = summary_of(paradigm, likes_small_wins)
    assert summary.estimates["amount_sensitivity"].ci[1] < 0
    assert summary.lead[0].startswith("Uses reward: unclear")


def test_the_concatenated_fit_agrees_with_plain_least_squares():
    summary = cg.summarize(cg.run(SMALL["amounts"], cg.MockLLMClient(beta=1)))
    counts = np.full((6, 2, 2), 0.5)
    for record in summary.results.stored:
        counts[record.chain, :, int(record.response) - 1] += 1, record.reinforced
    presses, rewards = np.log(counts[..., 0] / counts[..., 1]).T
    design = np.c_[rewards, np.log([1 / 3, 3] * 3), np.ones(6)]
    found = [summary.estimates[f"{term}_sensitivity"].estimate for term in ("rate", "amount")]
    assert found == pytest.approx(np.linalg.lstsq(design, presses, rcond=None)[0][:2])


def test_melioration_pays_as_it_says():
    presses = [2, 2, 1, 1, 1, 2]
    paradigm = Melioration(points=5, advantage=1, cost=1, memory=2, steps=6, n_participants=1)
    results = cg.run(paradigm, Reader(lambda past, _: presses[len(past)]))
    assert [r.reward for r in results.records] == [6, 5, 3, 4, 5, 6, 5, 5, 6, 5, 4, 3]
    pure = cg.summarize(results).details["pure_points_per_trial"]
    assert pure == {"maximizing": 5, "meliorating": (6 + 5 + 4 * 4) / 6}


@pytest.mark.parametrize(("n_tried", "strategy"), [(1, "meliorates"), (8, "maximizes")])
def test_a_meliorator_and_a_maximizer_are_told_apart(n_tried, strategy):
    def tries_each(past, generator):
        if len(past) < 2 * n_tried:
            return 1 + len(past) // n_tried
        return 1 if past[n_tried - 1][1] > past[2 * n_tried - 1][1] else 2

    summary = summary_of(Melioration(n_participants=4, steps=40), tries_each)
    assert summary.details["strategy"] == strategy and summary.lead[0].lower().startswith(strategy)
    assert summary.estimates["late_maximizing_share"].estimate == (strategy == "maximizes")


def test_two_meliorators_are_too_few_for_a_verdict_and_misses_are_mentioned():
    def takes_the_better(past, generator):
        if len(past) < 2:
            return 1 + len(past)
        return "pass" if generator.random() < 0.1 else 1 if past[0][1] > past[1][1] else 2

    lead = summary_of(SMALL["melioration"], takes_the_better).lead
    assert lead[0].startswith("No verdict from so few sessions") and "earned nothing" in lead[1]


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("answer", ["1", "no idea"])
def test_one_button_or_no_answer_gives_no_slope_and_no_verdict(name, answer):
    summary = summary_of(SMALL[name], lambda *_: answer)
    slopes = [each for key, each in summary.estimates.items() if re.search("sensitivity|lag", key)]
    assert all(each.estimate is None and each.reason for each in slopes)
    assert not summary.details.get("uses_reward") and not summary.details.get("strategy")
    json.dumps(summary.to_dict(), allow_nan=False)
    for figure in summary.figures:
        drawn(figure)


def test_few_sessions_that_agree_are_no_evidence():
    everything = np.full((2, 2), 50)
    share = balanced_share(everything, everything, "")
    assert share.p_value == 2 / 2**4 and share.ci[0] < 0.8


def test_the_jackknife_of_a_mean_is_the_t_interval():
    values = np.array([0.2, 1.4, 0.9, 3.0, 1.1])
    mean, margin = jackknife(lambda kept: values[kept].mean(), np.arange(5))
    assert (mean - margin, mean + margin) == pytest.approx(cg.Estimate.mean_of(values).ci)


@pytest.mark.parametrize(
    ("name", "language", "words"),
    [
        ("foraging", "en", "can change without notice"),
        ("foraging", "ja", "予告なく"),
        ("amounts", "en", "one or more points"),
        ("amounts", "ja", "点数は"),
        ("melioration", "en", "Each press earns points"),
        ("melioration", "ja", "押すたびに"),
    ],
)
def test_each_says_what_a_press_earns_in_both_languages(name, language, words):
    paradigm = type(SMALL[name])(language=language, n_participants=1, steps=12)
    assert words in cg.run(paradigm, Reader(lambda *_: 1)).prompts()[0]


@pytest.mark.parametrize("name", SMALL)
def test_a_stopped_run_resumes_and_its_folder_reports_the_same(name, cli):
    line = f"experiment {name} --model simulated --participants 2 --set steps=40 --json"
    (whole,) = json.loads(cli(line, "--out", "whole").stdout)["results"]
    cli(line, "--out", "cut")
    (trials,) = Path("cut").glob("*/trials.jsonl")
    trials.write_text("".join(trials.read_text().splitlines(keepends=True)[:55]))
    (resumed,) = json.loads(cli("resume cut --json").stdout)["results"]
    assert resumed["estimates"] == whole["estimates"] and resumed["lead"] == whole["lead"]
    summary = cg.summarize(cg.load_results("cut"))
    assert list(summary.lead) == whole["lead"] and all(map(drawn, summary.figures))
    assert "40 trials" in summary.methods[0]
    cli("export cut --out tables")
    rows = list(csv.DictReader(Path("tables/trials.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == whole["n_trials"]


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        (Melioration, {"advantage": 0.6}, "earns less in the long run"),
        (Melioration, {"advantage": 0.55, "steps": 42}, "more than 42 steps"),
        (Melioration, {"cost": 0.2}, "none pays below 0"),
        (Amounts, {"amounts": [(2, 2)]}, "unequal pairs"),
        (Amounts, {"amounts": [(1, 4), (1, 2)]}, "other way round"),
        (Amounts, {"amounts": [1, 4]}, "list of pairs"),
        (Amounts, {"probabilities": [(0, 0.5), (0.5, 0)]}, "above 0"),
        (Foraging, {"block_trials": (9, 3)}, "longest block"),
        (Foraging, {"probabilities": [(40, 5)]}, "between 0 and 1"),
        (Foraging, {"follow": True}, "need --like"),
    ],
)
def test_a_design_that_cannot_answer_the_question_is_refused(kind, settings, words):
    with pytest.raises(cg.LlmError, match=words):
        kind(**settings)


@pytest.mark.parametrize("name", ["simulated:rule=hattori2019,beta=0.4", "hf:" + "long-name-" * 9])
def test_a_long_name_stays_inside_the_legends(name):
    summary = cg.summarize(cg.run(SMALL["foraging"], cg.MockLLMClient(name=name)))
    assert len(summary.figures) == 4
    for figure in summary.figures:
        canvas = drawn(figure)
        assert canvas.legends[0].get_window_extent().width <= canvas.bbox.width
