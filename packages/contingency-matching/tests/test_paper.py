"""The analyses of a paper, against statsmodels and scipy."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

import contingency_matching as cm


def counts(seed, n=9, slope=0.8):
    rng = np.random.default_rng(seed)
    earned, amounts = rng.integers(2, 60, (n, 2)), rng.integers(1, 6, (n, 2))
    logit = np.log(earned**slope * amounts**0.4) @ [1, -1] + rng.normal(0.1, 0.3, n)
    first = rng.binomial(900, 1 / (1 + np.exp(-logit)))
    return np.c_[first, 900 - first], earned, amounts


def design(*pairs, log=np.log10):
    return sm.add_constant(np.column_stack([log(pair) @ [1, -1] for pair in pairs]))


@pytest.mark.parametrize("seed", range(4))
def test_the_concatenated_law(seed):
    behavior, earned, amounts = counts(seed)
    peer = sm.OLS(np.log10(behavior) @ [1, -1], design(earned, amounts)).fit()
    fit = cm.fit_matching(behavior, earned, terms={"amount": amounts})
    ours = [*fit.log10_bias_ci, *fit.sensitivity_ci, *fit.terms["amount"].sensitivity_ci]
    assert [*ours, fit.r_squared] == pytest.approx([*peer.conf_int().ravel(), peer.rsquared])
    assert "in step" in cm.fit_matching(behavior, earned, terms={"same": earned * 2}).reason


@pytest.mark.parametrize("seed", range(4))
def test_the_binomial_fit_keeps_zeros(seed):
    behavior, earned, amounts = counts(seed)
    behavior[0], earned[0], behavior[1, 1] = (0, 40), (0, 12), 0
    fit = cm.fit_matching(behavior, earned, terms={"amount": amounts}, binomial=True)
    total = behavior.sum(axis=1)
    predictors = design(earned + 0.5 * (np.arange(9) == 0)[:, None], amounts, log=np.log)
    model = sm.GLM(behavior[:, 0] / total, predictors, sm.families.Binomial(), var_weights=total)
    peer = model.fit(scale="X2", use_t=True, tol=1e-12)
    ours = [*np.multiply(fit.log10_bias_ci, np.log(10)), *fit.sensitivity_ci]
    assert [*ours, *fit.terms["amount"].sensitivity_ci] == pytest.approx(peer.conf_int().ravel())
    assert fit.n == 9 and cm.fit_matching(behavior, earned).n == 7


def test_exclusive_choice_has_no_binomial_slope():
    fit = cm.fit_matching([(0, 9), (0, 7), (8, 0)], [(1, 5), (2, 3), (6, 1)], binomial=True)
    assert fit.sensitivity is None and "exclusive" in fit.reason


def test_discriminability_with_a_side_in_extinction():
    behavior, earned, _ = counts(0)
    earned[0, 0] = 0

    def model(r, p, bias):
        return bias + np.log10(((1 - p) * r[0] + p * r[1]) / ((1 - p) * r[1] + p * r[0]))

    best, covariance = optimize.curve_fit(model, earned.T, np.log10(behavior) @ [1, -1], (0.2, 0))
    fit = cm.fit_discriminability(behavior, earned)
    assert (fit.n, fit.p_confusion, fit.log10_bias) == pytest.approx((9, *best), abs=1e-4)
    assert np.ptp(fit.p_confusion_ci) / 2 == pytest.approx(
        stats.t.ppf(0.975, 7) * covariance[0, 0] ** 0.5, rel=1e-3
    )
    assert fit.d == pytest.approx((1 - best[0]) / best[0], rel=1e-3)


def study(cells):
    frames = []
    for seed, (rat, dose) in enumerate(cells):
        frame = pd.DataFrame(
            np.hstack(counts(seed, slope=0.9 - 0.2 * dose)[:2]), columns=["B1", "B2", "R1", "R2"]
        )
        frames.append(frame.assign(rat=rat, dose=dose))
    result = cm.fit_table(pd.concat(frames), compare="dose", unreinforced=False)
    own = [[one.fit for one in result.fits if one.group["dose"] == str(dose)] for dose in range(3)]
    return result, [np.array([fit.sensitivity for fit in fits]) for fits in own], frames


def test_conditions_are_paired_by_subject():
    result, slopes, _ = study([(rat, dose) for rat in "abcde" for dose in range(3)])
    peers = [DescrStatsW(slopes[b] - slopes[a]) for a, b in ((0, 1), (0, 2), (1, 2))]
    holm = multipletests([peer.ttest_mean()[1] for peer in peers], method="holm")[1]
    for ours, peer, adjusted in zip(result.comparisons, peers, holm, strict=False):
        assert (ours.test, ours.parameter) == ("paired t", "sensitivity")
        assert (ours.t, ours.p_value, ours.df) == pytest.approx(peer.ttest_mean())
        assert (*ours.difference_ci, ours.p_holm) == pytest.approx(
            (*peer.tconfint_mean(), adjusted)
        )
    assert "paired t" in str(result) and "p_holm" in result.to_csv()


def test_groups_are_compared_by_welchs_test():
    result, slopes, _ = study([(rat, int(rat > "c")) for rat in "abcdefgh"])
    peer, ours = CompareMeans.from_data(slopes[1], slopes[0]), result.comparisons[0]
    assert (ours.t, ours.p_value, ours.df) == pytest.approx(peer.ttest_ind(usevar="unequal"))
    assert ours.difference_ci == pytest.approx(peer.tconfint_diff(usevar="unequal"))


def test_one_subjects_lines_are_compared_on_their_points():
    result, _, frames = study([("a", 0), ("a", 1)])
    first, second = (
        sm.OLS(np.log10(f.B1 / f.B2), design(f[["R1", "R2"]].to_numpy())).fit() for f in frames
    )
    t = (second.params.iloc[1] - first.params.iloc[1]) / np.hypot(
        first.bse.iloc[1], second.bse.iloc[1]
    )
    assert (result.comparisons[0].test, result.comparisons[0].t) == ("regression", pytest.approx(t))


def test_a_slope_from_two_points_stays_out_of_the_mean():
    frames = [np.hstack(counts(seed, n)[:2]) for seed, n in enumerate((6, 6, 6, 2))]
    data = pd.DataFrame(np.vstack(frames), columns=["B1", "B2", "R1", "R2"])
    result = cm.fit_table(
        data.assign(hen=np.repeat(list("abcd"), (6, 6, 6, 2))), unreinforced=False
    )
    assert result.means[0].n == 3 and "leaves out" in result.warnings[-1]


@pytest.mark.parametrize(
    ("first", "verdict"),
    [
        ([50, 52, 49, 51], "includes 0"),
        ([80, 60, 40, 20], "below 0"),
        ([20, 90, 15, 80], "includes 0 and 1"),
    ],
)
def test_a_flat_line_is_not_undermatching(first, verdict):
    behavior = np.c_[first, np.subtract(100, first)]
    assert cm.fit_matching(behavior, [(2, 8), (4, 6), (6, 4), (8, 2)]).verdict == verdict


def test_a_coins_counts_are_not_called_undermatching():
    run = cm.simulate_sessions(1000, seed=3)
    sides = {side: run.choices[0] == side - 1 for side in (1, 2)}
    counts = {f"responses_{side}": made.sum(axis=1) for side, made in sides.items()}
    counts |= {f"reinforcers_{s}": (made * run.rewards[0]).sum(axis=1) for s, made in sides.items()}
    assert [one.verdict for one in cm.fit_table(counts).fits] == ["includes 0", "below 0"]


def blocks(seed, baited, learns, n_blocks=30):
    rng, rows, choice, values = np.random.default_rng(seed), [], 0, np.zeros(2)
    for block in range(n_blocks):
        chances, armed = rng.permutation([(0.1, 0.5), (0.2, 0.4)][block % 2]), np.zeros(2, bool)
        for setups, luck in zip(rng.random((60, 2)) < chances, rng.random(60), strict=True):
            armed = armed & baited | setups
            choice = int(
                luck < 1 / (1 + np.exp(6 * (values[0] - values[1])))
                if learns
                else choice ^ (luck < 0.08)
            )
            rows.append((block, choice, int(armed[choice])))
            values[choice] += 0.2 * (armed[choice] - values[choice])
            armed[choice] = False
    data = pd.DataFrame(rows, columns=["block", "choice", "reward"])
    return cm.fit_table(data, choice="choice", condition="block").fits[0]


@pytest.mark.parametrize("baited", [False, True])
def test_the_chance_level_is_the_slope_of_a_subject_that_ignores_reward(baited):
    blind = [blocks(seed, baited, False) for seed in range(10)]
    slope = np.mean([one.fit.sensitivity for one in blind])
    assert slope > 0.2 and np.mean([one.chance.level for one in blind]) == pytest.approx(
        slope, abs=0.06
    )
    assert sum(one.verdict == "within chance" for one in blind) >= 8
    keen = blocks(0, baited, True)
    assert keen.chance.baited == baited and keen.chance.p_value < 0.01


@pytest.fixture(scope="module")
def mice():
    run = cm.simulate_sessions(0.2, n_trials=80, n_participants=2)
    labels = {"mouse": np.repeat(["a", "b"], 400), "session": np.arange(800) // 80}
    return pd.DataFrame(labels | {"choice": run.choices.ravel(), "reward": run.rewards.ravel()})


def test_cross_validation_and_the_group(mice):
    result = cm.learn_table(
        mice, model="forgetting", cross_validate=True, fix={"learning_rate": 0.1}
    )
    own, held_out = mice[:400], 0
    for session in range(5):
        seen, unseen = own[own.session != session], own[own.session == session]
        fit = cm.fit_model(
            "forgetting",
            seen.choice,
            seen.reward,
            sessions=seen.session,
            fixed={"learning_rate": 0.1},
        )
        held_out += fit.score(unseen.choice, unseen.reward)
    assert result.fits[0].held_out["forgetting"] == pytest.approx(held_out)
    (group,) = [model for model in result.summary if model.name == "forgetting"]
    betas = [one.fit_of("forgetting").parameters["beta"] for one in result.fits]
    assert group.parameters["beta"] == pytest.approx(stats.gmean(betas))
    assert "held-out" in str(result) and json.dumps(result.to_dict(), allow_nan=False)


def test_values_by_trial_and_figures(run, mice, tmp_path):
    mice.to_csv(source := tmp_path / "mice.csv", index=False)
    table, choices, lags = (tmp_path / name for name in ("trials.csv", "choices.svg", "lags.pdf"))
    command = "learn", source, "--model", "policy compression", "--json", "--by-trial"
    fits = json.loads(run(*command, table, "--plot", choices, "--monochrome").stdout)["fits"]
    rows = list(csv.DictReader(table.read_text().splitlines()))
    values = [0.0, 0.0]
    for row in rows[:80]:
        choice = int(row["choice"])
        error = float(row["reward"]) - values[choice]
        told = [float(row[name]) for name in ("value_1", "value_2", "prediction_error")]
        assert told == pytest.approx([*values, error], abs=1e-4)
        values[choice] += fits[0]["learning_rate"] * error
    assert len(rows) == 800 and "Choices: choice" in rows[0]["read_as"]
    assert "Choices: choice" in choices.read_text() and "#0072b2" not in choices.read_text()
    assert "holds other data" in run(*command, source, status=2).stderr
    run("learn", source, "--model", "lags", "--lags", 3, "--plot-lags", lags)
    result = cm.learn_table(mice, model="lags", lags=3)
    weights = result.fits[0].fit_of("lags").parameters
    drawn = cm.plot_lags(result).axes[0].lines[0].get_ydata()
    assert list(drawn) == [weights[f"rewarded_lag_{lag}"] for lag in (1, 2, 3)] and lags.exists()


def test_a_figure_names_its_measure_and_gives_its_equation():
    behavior, earned, _ = counts(0)
    fit = cm.fit_matching(behavior, earned, unreinforced=True)
    label = cm.plot_matching(fit, monochrome=True).axes[0].get_legend().get_texts()[0].get_text()
    assert label.startswith(f"unreinforced: $y$ = {fit.sensitivity:.2f}$x$")
