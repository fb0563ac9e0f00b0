"""In a table of trials, a column that changes the answer stops, and a harmless one does not."""

import numpy as np
import pandas as pd
import pytest
from made_counts import slopes, stacked

import contingency_matching as cm

PLAIN = {"model": "policy compression"}


def learner(n_sessions=8, n_trials=100, forced=0.0, beta=0.15, seed=0, first_forced=0):
    """A Q-learner on reversals, written out so that it shares nothing with the package."""
    rng, rows = np.random.default_rng(seed), []
    for session in range(n_sessions):
        values, better = [0.0, 0.0], rng.integers(2)
        for trial in range(n_trials):
            better ^= trial % 25 == 24
            is_forced = rng.random() < forced or trial % 25 < first_forced
            second = 0.5 if is_forced else 1 / (1 + np.exp((values[0] - values[1]) / beta))
            choice = int(rng.random() < second)
            reward = int(rng.random() < (0.8 if choice == better else 0.2))
            values[choice] += 0.35 * (reward - values[choice])
            rows.append((session, trial, choice, reward, int(is_forced), int(better)))
    return pd.DataFrame(rows, columns=["session", "trial", "choice", "reward", "f", "better"])


TRIALS = learner()


CORE = ["session", "trial", "choice", "reward"]


def height(data, **options):
    return cm.learn_table(data, **PLAIN, **options).fits[0].comparison.learner.log_likelihood


def right(data, **options):
    own = data.choice, data.reward
    return pytest.approx(
        cm.fit_model(PLAIN["model"], *own, sessions=data.session, **options).log_likelihood
    )


def test_columns_worked_out_from_the_choices_are_harmless():
    stay = TRIALS.choice.eq(TRIALS.choice.shift())
    data = TRIALS.assign(
        correct=TRIALS.choice.eq(TRIALS.better),
        stay=stay,
        run=TRIALS.groupby((~stay).cumsum()).cumcount() + 1,
        previous=TRIALS.reward.shift(),
        score=TRIALS.groupby("session").reward.cumsum(),
        block=TRIALS.trial // 25,
        in_block=TRIALS.trial % 25,
        rt=np.random.default_rng(0).gamma(3, size=len(TRIALS)),
        id=TRIALS.trial,
        date=[f"5/6/2023 {9 + n // 600}:{n // 10 % 60:02}" for n in range(len(TRIALS))],
    )
    assert height(data) == right(TRIALS)
    assert height(data.drop(columns="trial")) == right(TRIALS)


@pytest.mark.parametrize(
    ("data", "suggested", "options"),
    [
        (
            TRIALS[CORE].rename(columns={"session": "回", "trial": "試行"}),
            "--session 回",
            {"session": "回"},
        ),
        (TRIALS[CORE].rename(columns={"session": "Tag"}), "--session Tag", {"session": "Tag"}),
        (
            TRIALS[CORE[1:]].rename(columns={"trial": "essai"}),
            "--session essai",
            {"session": "essai"},
        ),
        (
            TRIALS[CORE].rename(columns={"trial": "nr"}).sort_values("choice", kind="stable"),
            "--trial nr",
            {"trial": "nr"},
        ),
        (
            TRIALS[CORE]
            .rename(columns={"trial": "nr", "session": "Tag"})
            .sample(frac=1, random_state=0),
            "--trial nr --session Tag",
            {"trial": "nr", "session": "Tag"},
        ),
        (TRIALS[CORE].rename(columns={"trial": "nr"})[::-1], "--trial nr", {"trial": "nr"}),
        (
            TRIALS.assign(session=TRIALS.session // 2, imagen=TRIALS.session % 2).sort_values(
                ["session", "trial"]
            )[["session", "imagen", "choice", "reward"]],
            "--session imagen",
            {"session": "imagen"},
        ),
    ],
)
def test_sessions_tasks_and_order_are_known_by_the_choices(data, suggested, options):
    with pytest.raises(cm.MatchingError, match=suggested):
        height(data)
    assert height(data, **options) == right(TRIALS)


def test_learners_under_an_unknown_name_are_not_pooled():
    data = pd.concat([TRIALS.assign(Tier="a"), learner(beta=0.8, seed=1).assign(Tier="b")])
    data["session"] += 8 * (data.Tier == "b")
    with pytest.raises(cm.MatchingError, match="--subject Tier"):
        height(data)
    assert height(data, subject="Tier") == right(TRIALS)


def two_tasks_in_turns(seed):
    data = learner(4, beta=0.3, seed=seed)
    data = data.assign(x=data.session % 2, session=data.session // 2)
    return data.sort_values(["session", "trial"])


def short_games(seed):
    return learner(80, 5, seed=seed).rename(columns={"session": "x"})


def runs_of_forced_trials(seed):
    return learner(4, seed=seed, first_forced=7).rename(columns={"f": "x"})


def free_rewards(seed):
    data = learner(seed=seed)
    is_free = data.reward * (np.random.default_rng(seed).random(len(data)) < 0.2)
    return data.assign(x=is_free, reward=data.reward - is_free)


def a_session_for_each_learner(seed):
    parts = (learner(1, 300, beta=beta, seed=seed + n) for n, beta in enumerate([0.12, 0.2, 0.5]))
    return pd.concat(part.assign(session=n, x="pqr"[n]) for n, part in enumerate(parts))


def crossover(seed):
    """Each of eight subjects has one session on the drug, and one without."""
    parts = []
    for subject, session in np.ndindex(8, 2):
        drug = (subject + session) % 2
        own = learner(1, beta=0.15 + 0.25 * drug, seed=[seed, subject, session])
        parts.append(own.assign(subject=subject, session=session, x=drug))
    return pd.concat(parts)


def laser(seed):
    """On the marked trials, most choices are a coin's."""
    data = learner(forced=0.25, seed=seed)
    return data.assign(x=data.f | (np.random.default_rng(seed + 99).random(len(data)) < 0.25))


def infusion_half_way(seed):
    before, after = (learner(4, beta=beta, seed=seed) for beta in (0.12, 0.5))
    return pd.concat([before.assign(x=0), after.assign(x=1)]).sort_values("session", kind="stable")


def stimuli_that_change_sides(seed):
    data = learner(4, seed=seed)
    swapped = np.random.default_rng(seed + 99).integers(2, size=len(data))
    return data.assign(x=data.choice, choice=data.choice ^ swapped)


def amounts_beside_a_flag(seed):
    """A drop that the subject hardly notices is flagged as a reward too."""
    data = learner(4, seed=seed)
    drops = np.random.default_rng(seed + 99).random(len(data)) < 0.5
    return data.assign(x=np.where(data.reward, 8, drops), reward=data.reward | drops)


def question(data):
    try:
        cm.learn_table(
            data.filter(["subject", "session", "x", "choice", "reward"]), model="forgetting"
        )
    except cm.MatchingError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("make", "suggested"),
    [
        (two_tasks_in_turns, "Give --session x"),
        (short_games, "Give --session x"),
        (runs_of_forced_trials, "Give --forced x=1"),
        (free_rewards, "Give --free-reward x"),
        (a_session_for_each_learner, "Give --subject x"),
        (crossover, "Give --by x"),
        (laser, "--by x"),
        (infusion_half_way, "--by x --carry-over x"),
        (stimuli_that_change_sides, "Give --choice x"),
        (amounts_beside_a_flag, "Give --reward x --amounts"),
    ],
)
def test_a_column_that_changes_beta_is_seldom_missed(make, suggested):
    assert sum(suggested in question(make(seed)) for seed in range(10)) >= 9


@pytest.mark.parametrize("columns", [CORE, ["session", "choice", "reward"]])
@pytest.mark.parametrize(
    "x", [TRIALS.trial % 4 == 1, TRIALS.trial >= 50, TRIALS.trial.between(30, 60)]
)
def test_a_treatment_within_sessions_keeps_the_history_of_the_other_trials(columns, x):
    data = TRIALS[columns].assign(x=1 * x, mw=5 * x)
    told = {"carry_over": "x"} if x.iloc[-1] else {}
    fits = (result := cm.learn_table(data, **PLAIN, by="x", **told)).fits
    assert not result.summary
    tabled = pd.DataFrame(result.trial_records()).sort_values("row")
    assert tabled.x.astype(int).tolist() == data.x.tolist()
    assert [one.group for one in fits] == [{"x": "0"}, {"x": "1"}]
    for one, others in zip(fits, (x, ~x), strict=True):
        assert one.comparison.learner.log_likelihood == right(TRIALS, forced=others)
    assert height(data, where="x=1", **told) == right(TRIALS, forced=~x)


@pytest.mark.parametrize("columns", [CORE, ["session", "choice", "reward"]])
def test_blocks_that_follow_each_other_once_a_session_are_asked_about(columns):
    """They may be practice and test, two animals of one day, or before and after a drug."""
    is_late = TRIALS.trial >= 30
    data = TRIALS[columns].assign(x=np.where(is_late, "b", "a"))
    for options in ({"by": "x"}, {"where": "x=b"}):
        with pytest.raises(cm.MatchingError, match=r"--carry-over x .*--session x .*--subject x"):
            height(data, **options)
    for option in ("session", "subject"):
        assert height(data, where="x=b", **{option: "x"}) == right(TRIALS[is_late])
    assert height(data, where="x=a") == right(TRIALS[~is_late])
    assert height(TRIALS[columns].assign(x=TRIALS.trial * 0.5), where="x>=15") == right(
        TRIALS, forced=~is_late
    )


def test_a_named_subjects_only_session_is_not_cut_in_silence():
    data = learner(1, 300)[["choice", "reward"]].assign(mouse="M1", x=np.arange(300) // 150)
    with pytest.raises(cm.MatchingError, match="--carry-over x"):
        height(data, by="x")


def test_a_treatment_with_ten_levels_is_found():
    """The stronger the light, the more of its trials are a coin's."""
    data = learner(16, forced=0.3)
    draws = np.random.default_rng(1).random((2, len(data)))
    power = np.where(data.f, draws.max(axis=0), draws.min(axis=0))
    assert "--by x" in question(data.assign(x=(10 * power).astype(int)))


def test_tasks_that_are_fitted_apart_are_not_taken_for_a_treatment():
    data = two_tasks_in_turns(0)[["session", "x", "choice", "reward"]]
    own = right(data[data.x == 0])
    for options in ({"by": "x"}, {"where": "x=0"}):
        with pytest.raises(cm.MatchingError, match="Give --session x"):
            height(data, **options)
        assert height(data, session="x", **options) == own
    assert height(data, by="x", carry_over="x") == right(data, forced=data.x == 1)
    # Trial numbers of its own show that a level is a task.
    assert height(two_tasks_in_turns(0)[[*CORE, "x"]], by="x") == own


@pytest.mark.parametrize("columns", [CORE, ["session", "choice", "reward"], ["choice", "reward"]])
def test_subjects_that_are_fitted_apart_share_no_history(columns):
    parts = {name: learner(1, 300, seed=n) for n, name in enumerate("abc")}
    data = stacked("Tier", parts)[["Tier", *columns]]
    fits = cm.learn_table(data, **PLAIN, by="Tier").fits
    assert [one.comparison.learner.log_likelihood for one in fits] == [*map(right, parts.values())]
    assert height(data, where="Tier=b") == right(parts["b"])


def test_a_label_that_fell_on_the_trials_by_chance_is_let_through():
    labels = np.random.default_rng(1).integers(2, size=(10, 400))
    tables = (learner(4, beta=0.3, seed=seed).assign(x=x) for seed, x in enumerate(labels))
    assert list(map(question, tables)) == [""] * 10


def test_the_end_of_a_long_table_is_checked_too():
    first, second = learner(30, 700), learner(10, 700, beta=0.4, seed=1)
    data = pd.concat([first.assign(x="Ka"), second.assign(x="Lu", session=second.session + 30)])
    assert "Give --subject x" in question(data)
    marks = np.where(np.arange(len(data)) == 27_500, "Forced", "not forced")
    assert "Give --forced x=Forced or" in question(data.assign(x=marks))


def test_what_comes_of_a_choice_is_no_condition():
    rng, right = np.random.default_rng(0), TRIALS.choice.eq(TRIALS.better)
    state = TRIALS.choice ^ (rng.random(len(TRIALS)) < 0.2)
    streak = right.groupby((~right).cumsum()).cumsum()
    assert question(TRIALS.assign(x=state)) == question(TRIALS.assign(x=streak)) == ""


def test_no_session_is_offered_where_memory_is_continuous():
    data = two_tasks_in_turns(0)[["session", "x", "choice", "reward"]]
    with pytest.raises(cm.MatchingError, match=r"Give --subject x(?!.*--session)"):
        height(data, continuous=True)


def test_tasks_are_known_by_amounts_where_every_choice_pays():
    data = two_tasks_in_turns(0)
    assert "Give --session x" in question(
        data.assign(reward=20 + 30 * data.reward + data.trial % 7)
    )


def test_the_best_reading_is_asked_about_and_one_answer_ignores_all():
    data = learner(8).assign(x=lambda d: d.session % 4, session=lambda d: d.session // 4)
    data = data.sort_values(["session", "trial"])[["session", "x", "choice", "reward"]]
    data.insert(0, "hue", data.x // 2)
    with pytest.raises(cm.MatchingError, match=r"Give --session x.* --ignore x --ignore hue$"):
        height(data)
    assert height(data, ignore=["x", "hue"]) == right(data)


def test_subjects_with_the_same_session_numbers(tmp_path):
    parts = {"a": learner(2), "b": learner(2, seed=1)}
    data = stacked("souris", parts)[["souris", "session", "choice", "reward"]]
    with pytest.raises(cm.MatchingError, match="sessions start over with each souris"):
        height(data)
    for name, part in parts.items():
        part[CORE].to_csv(tmp_path / f"{name}.csv", index=False)
    assert "--subject file" in cm.learn_table(tmp_path, **PLAIN).warnings[0]


def test_a_running_total_or_a_missing_code_is_no_amount():
    with pytest.raises(cm.MatchingError, match="running total"):
        height(TRIALS[CORE].assign(reward=TRIALS.groupby("session").reward.cumsum()))
    with pytest.raises(cm.MatchingError, match="holds 99, which looks like a code"):
        height(TRIALS[CORE].assign(reward=TRIALS.reward.where(TRIALS.trial != 3, 99)))


def test_a_column_that_names_the_forced_side():
    trials = learner(forced=0.4)
    data = trials[CORE].assign(lado=np.where(trials.f, trials.choice.map({0: "i", 1: "d"}), ""))
    with pytest.raises(cm.MatchingError, match=r"Give --forced lado=\w --forced lado=\w,"):
        height(data)
    assert height(data, forced=["lado=i", "lado=d"]) == height(data, forced="lado")
    assert height(data, forced="lado") == right(trials, forced=trials.f)


def test_forced_trials_teach_but_are_not_scored():
    trials = learner(forced=0.25)
    data, wanted = (
        trials[CORE].assign(Art=np.where(trials.f, "Zwang", "frei")),
        right(trials, forced=trials.f),
    )
    with pytest.raises(cm.MatchingError, match="--forced Art=Zwang"):
        height(data)
    assert height(data, forced="Art=Zwang") == wanted
    assert height(data, where="Art=frei") == wanted
    assert height(trials[CORE], where="trial>=10") == right(trials, forced=trials.trial < 10)


def test_blocks_that_fail_a_filter_are_learned_from():
    data = TRIALS[CORE].assign(light=TRIALS.trial // 25 % 2, rig=TRIALS.session % 2)
    assert height(data, where="light=0") == right(TRIALS, forced=data.light)
    assert height(data, where="rig=0") == right(TRIALS[data.rig == 0])


def test_a_stay_column_beside_missed_trials_is_harmless():
    choice = TRIALS.choice.where(np.random.default_rng(0).random(len(TRIALS)) > 0.1)
    data = TRIALS.assign(choice=choice, reward=TRIALS.reward * choice.notna())
    assert question(data.assign(x=choice.eq(choice.shift()))) == ""


def test_sizes_on_offer_are_asked_about():
    """Either side pays now and then, but only a large reward counts."""
    data = learner()
    size = np.where(data.choice == data.better, 9, 1)
    paid = np.random.default_rng(1).random(len(data)) < 0.8
    data = data[CORE].assign(reward=paid, size_a=9 - 8 * data.better, size_b=1 + 8 * data.better)
    for table in (data, data[CORE].assign(size=size)):
        with pytest.raises(cm.MatchingError, match=r"amounts in size.*--reward NEW_COL --amounts"):
            height(table)


def test_a_reward_for_each_side():
    data = TRIALS[CORE[:3]].assign(
        eau_g=TRIALS.reward * (1 - TRIALS.choice), eau_d=TRIALS.reward * TRIALS.choice
    )
    with pytest.raises(cm.MatchingError, match="--reward eau_g --reward eau_d"):
        height(data, reward="eau_g")
    assert height(data, reward=["eau_d", "eau_g"]) == right(TRIALS)
    # What each arm would have paid.
    arms = data.assign(eau_g=data.eau_g | TRIALS.choice, eau_d=data.eau_d | (1 - TRIALS.choice))
    assert height(arms, reward=["eau_g", "eau_d"]) == right(TRIALS)


def test_amounts_and_a_reward_on_a_missed_trial():
    amounts = TRIALS[CORE].assign(reward=TRIALS.reward * (2 + TRIALS.trial % 3))
    assert height(amounts) == right(amounts)
    missed = TRIALS[CORE].assign(choice=TRIALS.choice.where(TRIALS.trial != 7))
    assert height(missed) == right(TRIALS[TRIALS.trial != 7])


def test_a_missed_code_and_reward_codes_are_asked_for_together():
    data = TRIALS[CORE].assign(choice=TRIALS.choice + 1, reward=TRIALS.reward * (TRIALS.choice + 1))
    data.loc[data.trial == 7, ["choice", "reward"]] = 5, 0
    with pytest.raises(cm.MatchingError, match=r"--missed 5.*--rewarded 1 --rewarded 2"):
        height(data)
    assert height(data, missed=5, rewarded=[1, 2]) == right(TRIALS[TRIALS.trial != 7])


@pytest.mark.parametrize("code", [9, -1])
def test_a_code_for_a_lost_outcome_is_no_reward(code):
    data = TRIALS[CORE].assign(reward=TRIALS.reward.where(TRIALS.trial != 3, code))
    with pytest.raises(cm.MatchingError, match=f"holds {code}, which looks like a code"):
        cm.fit_table(data, choice="choice", condition="session")


def test_a_session_column_of_trials_that_holds_the_subject():
    rng = np.random.default_rng(4)
    session, block = np.indices((3, 8)).reshape(2, -1).repeat(200, axis=1)
    rich, luck = np.array([0.2, 0.4, 0.6, 0.8])[block % 4], rng.random((2, len(block)))

    def blocks(lean):
        choice = luck[0] < rich + lean * (session - 1)
        reward = luck[1] < np.where(choice, rich, 1 - rich)
        return {"session": session, "block": block, "choice": choice, "reward": reward}

    options = {"choice": "choice", "condition": "block"}
    with pytest.raises(cm.MatchingError, match=r"--subject session.*--session session"):
        cm.fit_table(blocks(0.15), **options)
    assert len(slopes(blocks(0.15), subject="session", **options)) == 3
    assert len(slopes(blocks(0.15), session="session", **options)) == 1
    assert len(slopes(blocks(0), **options)) == 1
