import json

import numpy as np
import pytest

import contingency_matching as cm
from contingency_matching.benchmark.chance import baited_replay


def learner(beta=0.2, n_participants=4, **options):
    run = cm.simulate_sessions(beta, n_participants=n_participants, **options)
    return run.choices, run.rewards


def analyzed(*arguments, **options):
    analysis = cm.analyze_choices(*arguments, **options)
    json.dumps(analysis.to_dict(), allow_nan=False)
    assert "<table>" in analysis._repr_html_()
    return analysis


def test_a_learner_is_described():
    choices, rewards = learner(0.3)
    found = analyzed(choices, rewards)
    assert found.responses[:, 1].tolist() == choices.sum(axis=(0, 2)).tolist()
    line = cm.fit_matching(found.responses, found.reinforcers, unreinforced=True)
    assert (found.unreinforced.sensitivity, found.unreinforced.ln_bias) == (
        line.sensitivity,
        line.ln_bias,
    )
    for fit in (found.total, found.unreinforced):
        assert fit.chance.interval[0] < fit.chance.level < fit.chance.interval[1] < fit.sensitivity
    assert found.estimated_beta_ci[0] < 0.3 < found.estimated_beta_ci[1]
    assert found.lookup.beta == pytest.approx(0.3, rel=0.2)
    assert (found.rule, found.warnings) == ("policy compression", ())
    assert found.to_dict() == cm.analyze_choices(choices, rewards).to_dict()


def test_a_coins_chance_level_is_its_own_slope_and_not_zero():
    found = analyzed(*learner(1e9, n_trials=1000))
    assert found.unreinforced.chance.level == pytest.approx(-1.69, abs=0.05)
    assert found.total.chance.level == pytest.approx(0, abs=0.02)
    assert found.estimated_beta is None and "not shown" in found.beta_reason


def test_one_participant_has_estimates_but_no_interval_over_participants():
    found = analyzed(*learner(n_participants=1, n_trials=200))
    assert found.total.sensitivity > 0.5 and found.estimated_beta_ci
    assert found.total.sensitivity_ci is None and "two participants" in found.total.ci_reason
    difference = cm.compare_analyses(found, found).sensitivity_total
    assert (difference.difference, difference.ci) == (0, None)


def test_missed_trials_are_counted_and_never_fitted():
    choices, rewards = learner()
    choices[:, 0], rewards[:, 0] = cm.MISSED, 0
    found = analyzed(choices, rewards)
    assert (found.n_missed, found.answered.tolist()) == (400, [0, 400, 400, 400, 400])
    assert found.total.excluded[0].label == "condition 1 (0.1, 0.9)"
    assert any("leaves out condition 1" in warning for warning in found.warnings)
    nothing = analyzed(np.full_like(choices, cm.MISSED), 0 * rewards)
    assert (nothing.total.sensitivity, nothing.rule, nothing.exclusive_preference) == (None,) * 3
    assert "second subject" in cm.compare_analyses(found, nothing).estimated_beta.reason


@pytest.mark.parametrize("buttons", [(1, 1, 1, 1), (0, 1, 0, 1)])
def test_exclusive_preference_has_no_slope_even_when_counterbalanced(buttons):
    rng = np.random.default_rng(0)
    choices = np.array(buttons)[:, None, None] ^ (rng.random((4, 5, 100)) < 0.02)
    found = analyzed(choices, rng.random(choices.shape) < 0.5)
    assert "% of responses" in found.exclusive_preference
    assert (found.total.sensitivity, found.lookup.beta, found.estimated_beta) == (None,) * 3


def test_another_schedule_needs_its_own_replay_and_simulator():
    choices, rewards = learner(0.4)
    bare = analyzed(choices, rewards, None)
    assert bare.total.chance.reason == bare.lookup.reason == "not computed for this schedule"

    def simulator(betas, n_participants, n_trials, rng):
        run = cm.simulate_sessions(
            2 * betas, n_trials=n_trials, n_participants=n_participants, seed=rng
        )
        return run.responses, run.reinforcers

    replay = baited_replay(np.array(cm.DEFAULT_CONDITIONS))
    given = analyzed(choices, rewards, None, replay=replay, simulator=simulator)
    built_in = cm.analyze_choices(choices, rewards)
    assert given.total.chance == built_in.total.chance
    assert given.lookup.candidates[-1] == pytest.approx(built_in.lookup.beta / 2, rel=0.1)
    assert (given.lookup.status, given.lookup.beta) == ("unsupported", None)
    assert (bare.uses_reward, given.uses_reward) == (None, True)
    assert given.richer_share == built_in.richer_share


def test_choices_must_match_the_conditions():
    with pytest.raises(cm.MatchingError, match="2 conditions"):
        cm.analyze_choices(*learner(), [(0.1, 0.9), (0.9, 0.1)])


@pytest.mark.parametrize("beta", [0.25, 0.5, 1.0])
def test_the_lookup_is_calibrated_to_the_design(beta):
    design = [(0.05, 0.3), (0.2, 0.2), (0.3, 0.05)], 300
    run = cm.simulate_sessions(beta, *design, 2000, keep_trials=False, seed=9)
    slope = cm.fit_matching(
        run.responses.sum(0), run.reinforcers.sum(0), unreinforced=True
    ).sensitivity
    assert cm.estimate_beta_from_sensitivity(slope, *design) == pytest.approx(beta, rel=0.07)


def test_the_lookup_says_when_it_is_ambiguous_or_out_of_range():
    ambiguous = cm.look_up_beta(0.38)
    assert ambiguous.status == "ambiguous" and ambiguous.candidates[0] < 0.1 < ambiguous.beta
    assert (cm.look_up_beta(1.5).status, cm.look_up_beta(1.5).beta) == ("out of range", None)
    with pytest.warns(UserWarning, match="out of range"):
        assert cm.estimate_beta_from_sensitivity(-5) == 3


@pytest.mark.slow
def test_a_plans_precision_is_met_by_fresh_experiments():
    plan = cm.plan_experiment(0.2, trials=[50, 100], participants=[4, 8])
    best = plan.recommended
    assert (best.n_participants, best.n_trials) == (8, 50)
    runs = (learner(0.2, 8, n_trials=50, seed=seed) for seed in range(50))
    found = (cm.analyze_choices(*run, None, shown="totals") for run in runs)
    widths = [np.ptp(each.unreinforced.sensitivity_ci) / 2 for each in found]
    assert 0.65 <= np.mean(np.array(widths) <= best.half_width) <= 0.95


def test_a_plan_recommends_the_smallest_design_that_is_precise_enough():
    plan = cm.plan_experiment(0.25, trials=[50], participants=[1, 4, 8, 16])
    one, *widths = (design.half_width for design in plan.designs)
    assert one is None and widths[0] > 0.25 > widths[1] > widths[2]
    assert plan.recommended.n_participants == 8


def test_the_interval_of_a_difference_takes_each_end_from_the_sides_that_act_on_it():
    assert cm.difference_interval(10, (7, 15), 2, (-10, 6)) == (8 - 5, 8 + 13)
    assert cm.difference_interval(10, (7, 15), 2, (-10, 6), widening=2) == (8 - 10, 8 + 26)


def test_a_plan_for_beta_predicts_its_interval():
    (design,) = cm.plan_experiment(0.1, measure="beta", trials=[100], participants=[4]).designs
    widths = [np.ptp(np.log(cm.fit_learner(*learner(seed=seed)).beta_ci)) / 2 for seed in range(10)]
    assert design.half_width == pytest.approx(np.mean(widths), rel=0.1)


def test_many_conditions_are_shuffled_within_small_groups():
    pairs = [(p, 1 - p) for p in np.linspace(0.1, 0.9, 20)]
    run, replay, seen = cm.simulate_sessions(1e9, pairs, 100, 4), baited_replay(np.array(pairs)), []

    def watched(choices, assigned, rng):
        seen.append(assigned)
        return replay(choices, assigned, rng)

    found = cm.analyze_choices(run.choices, run.rewards, None, shown="totals", replay=watched)
    shuffles = max(seen, key=len)
    assert (np.sort(shuffles) == np.arange(20)).all()
    assert {len(set(session)) for session in shuffles.reshape(399, -1).T} == {5}
    assert found.unreinforced.chance.level == pytest.approx(found.unreinforced.sensitivity, abs=0.2)
