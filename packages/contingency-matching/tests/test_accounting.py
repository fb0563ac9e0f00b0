"""A column that changes the answer stops the command, a harmless one does not, in any language."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import contingency_matching as cm

EARNED = np.array([(14, 121), (33, 104), (70, 66), (101, 36), (125, 15), (52, 85)])
PLAIN = {"model": "policy compression"}


def bird(slope=0.8, bias=0.0, seed=0, earned=EARNED, extra=0.0):
    noise = np.random.default_rng(seed).normal(0, 0.02, len(earned))
    ratio = 10 ** (slope * np.log10(earned[:, 0] / earned[:, 1]) + bias + noise + extra)
    left = (3100 * ratio / (1 + ratio)).round().astype(int)
    counts = np.c_[left, 3100 - left + np.arange(len(left)) % 6 * 7, earned]
    return pd.DataFrame(counts, columns=["B1", "B2", "R1", "R2"])


def line(frame):
    return cm.fit_matching(frame[["B1", "B2"]], frame[["R1", "R2"]]).sensitivity


def slopes(data, **options):
    return [one.fit.sensitivity for one in cm.fit_table(data, unreinforced=False, **options).fits]


def stacked(name, frames):
    return pd.concat(
        [frame.assign(**{name: label}) for label, frame in frames.items()], ignore_index=True
    )


BIRDS = [bird(0.9, 0.1, 1), bird(0.55, -0.1, 2), bird(0.75, 0, 3)]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("Taube", [41, 42, 43]),
        ("個体", "甲乙丙"),
        ("cage n°", "xyz"),
        ("Испытуемый", ["Ан", "Бо", "Ви"]),
    ],
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_subject_is_known_by_its_own_line(name, labels, shuffled):
    data = stacked(name, dict(zip(labels, BIRDS, strict=True)))
    data = data.sample(frac=1, random_state=0) if shuffled else data
    with pytest.raises(cm.MatchingError, match=f"--subject '?{name}.*--ignore"):
        cm.fit_table(data)
    assert sorted(slopes(data, subject=name)) == pytest.approx(sorted(map(line, BIRDS)))
    assert slopes(data, ignore=name) == pytest.approx([line(data)])


def test_harmless_columns_are_listed_and_let_through():
    earned = np.tile(EARNED, (3, 1))
    data = bird(earned=earned).assign(
        Wiederholung=np.repeat([1, 2, 3], 6),
        Bedingung=list("abcdef") * 3,
        Gewicht=np.arange(18) % 5 + 410,
        VI1=(6000 / earned[:, 0]).round(-1),
        VI2=(6000 / earned[:, 1]).round(-1),
        Notiz=[""] * 17 + ["Lampe kaputt"],
    )
    result = cm.fit_table(data)
    assert result.fits[0].fit.sensitivity == pytest.approx(line(data))
    assert result.notes[-1] == "Not used: Wiederholung, Bedingung, Gewicht, VI1, VI2, Notiz"
    assert result.notes[-1] in result.to_csv() and not result.warnings


def test_files_are_subjects_if_their_lines_differ(tmp_path):
    for number, frame in zip((2, 10, 1), BIRDS, strict=True):
        frame.to_csv(tmp_path / f"rat{number}.csv", index=False)
    with pytest.raises(cm.MatchingError, match="--subject file"):
        cm.fit_table(tmp_path)
    assert slopes(tmp_path, subject="file") == pytest.approx([line(BIRDS[at]) for at in (2, 0, 1)])


@pytest.mark.parametrize(
    "rows",
    [
        {"Mittelwert": "mean", "Streuung": "std"},
        {"合計値": "sum"},
        {"Médiane": "median"},
        {"Promedio": "mean", "EE": "sem", "mín": "min"},
        {"": "mean"},
    ],
)
@pytest.mark.parametrize("digits", [0, 2])
def test_a_summary_is_known_by_its_numbers(rows, digits):
    parts = {}
    for name, frame in zip("uvw", BIRDS, strict=True):
        summaries = frame.agg(list(rows.values())).round(digits).assign(fase=list(rows))
        parts[name] = pd.concat([frame.assign(fase=range(1, 7)), summaries])
    assert slopes(stacked("bird", parts)) == pytest.approx(list(map(line, BIRDS)))


def test_a_group_mean_posing_as_a_subject_and_a_total_on_top():
    frames = {
        name: frame.assign(ratio=list("abcdef")) for name, frame in zip("uvw", BIRDS, strict=True)
    }
    frames["Gruppe"] = (sum(BIRDS) / 3).round(1).assign(ratio=list("abcdef"))
    assert slopes(stacked("bird", frames)) == pytest.approx(list(map(line, BIRDS)))
    on_top = pd.concat([BIRDS[0].agg(["sum"]), BIRDS[0]]).assign(x=["Summe", *"abcdef"])
    assert slopes(on_top) == pytest.approx([line(BIRDS[0])])


def test_a_summary_of_a_column_with_a_blank_or_edited_cell():
    data = BIRDS[0].assign(B1=[np.nan, *BIRDS[0].B1[1:]])
    for source in (data, BIRDS[0]):
        rows = pd.concat([data, source.agg(["mean", "std"]).round(1)])
        assert slopes(rows.assign(n=[*range(6), "x̄", "s"])) == pytest.approx([line(data)])


def test_a_word_alone_drops_no_row():
    data = BIRDS[0].assign(effort=["easy", "easy", "mean", "mean", "hard", "hard"])
    assert slopes(data) == pytest.approx([line(data)])
    stale = BIRDS[0].assign(step=[1, 2, 3, 4, 5, "Total"])
    with pytest.raises(cm.MatchingError, match=r"--where 'step!=Total'.*--keep-summaries"):
        cm.fit_table(stale)
    assert slopes(stale, where="step!=Total") == pytest.approx([line(stale[:5])])
    assert slopes(stale, keep_summaries=True) == pytest.approx([line(stale)])


def test_indifference_in_a_balanced_design_is_no_mean():
    counts = [(200, 800, 10, 50), (800, 200, 50, 10), (500, 500, 30, 30)]
    data = pd.DataFrame(counts, columns=BIRDS[0].columns).assign(ratio=["1:5", "5:1", "1:1"])
    assert cm.fit_table(data).fits[0].fit.n == 3


def test_numbered_headings(write):
    body = (frame.to_csv(header=False) for frame in BIRDS)
    path = write("n,B1,B2,R1,R2\n" + "".join(f"{907 + n}\n{rows}" for n, rows in enumerate(body)))
    with pytest.raises(cm.MatchingError, match="--subject heading"):
        cm.fit_table(path)
    assert slopes(path, subject="heading") == pytest.approx(list(map(line, BIRDS)))


def test_another_pair_that_behavior_follows():
    grams = np.array([(1, 4), (4, 1), (1, 4), (4, 1), (2, 2), (2, 2)])
    data = bird(extra=0.5 * np.log10(grams[:, 0] / grams[:, 1]))
    data.columns = ["toques_izq", "toques_der", "premios_izq", "premios_der"]
    pairs = {"behavior": data.columns[:2].tolist(), "reinforcers": data.columns[2:].tolist()}
    with pytest.raises(cm.MatchingError, match="perhaps --behavior toques_izq toques_der --rei"):
        cm.fit_table(data)
    data[["gramos_izq", "gramos_der"]] = grams
    with pytest.raises(cm.MatchingError, match="--term gramos gramos_izq gramos_der"):
        cm.fit_table(data, **pairs)
    with pytest.raises(cm.MatchingError, match="no place for a --term"):
        cm.fit_table(data, **pairs, term={"g": data.columns[4:]}, discriminability=True)
    (one,) = cm.fit_table(data, **pairs, term={"g": ["gramos_izq", "gramos_der"]}).fits
    assert (one.fit.sensitivity, one.fit.terms["g"].sensitivity) == pytest.approx(
        (0.8, 0.5), abs=0.03
    )


def test_names_that_mislead():
    feeder = BIRDS[0].assign(T1=[2, 2, 5, 5, 2, 5], T2=[5, 2, 2, 5, 2, 2])
    assert len(slopes(feeder)) == 1 and len(slopes(feeder, time=["T1", "T2"])) == 2
    data = BIRDS[0].set_axis(["R1", "R2", "Futter1", "Futter2"], axis=1)
    with pytest.raises(cm.MatchingError, match="--behavior R1 R2 --reinforcers Futter1 Futter2"):
        cm.fit_table(data.assign(T1=data.R1 * 0.7, T2=data.R2 * 0.7))
    with pytest.raises(cm.MatchingError, match="R1 holds rates"):
        cm.fit_table(BIRDS[0] / 45, correction=0.5)


def test_letter_case_is_a_slip_or_another_subject():
    first, second = (frame.assign(session=range(6)) for frame in BIRDS[:2])
    assert slopes(stacked("rat", {"aB": first, "Ab": second})) == pytest.approx(
        [line(first), line(second)]
    )
    later = second.assign(session=range(6, 12))
    assert len(slopes(stacked("rat", {"aB": first, "Ab": later}))) == 1


def test_a_list_of_values_is_no_decimal():
    data = stacked("mg", dict(zip([2, 2.5, 5], BIRDS, strict=True)))
    assert slopes(data, where="mg=2,5") == pytest.approx([line(data[data.mg != 2.5])])


def steady():
    data = bird(earned=np.repeat(EARNED[[0, 3, 0, 2]], 4, axis=0))
    return data.assign(fase=np.repeat(list("XYXZ"), 4))


def last_of(data, rows):
    return line(data.iloc[:, :4].groupby(np.arange(16) // 4).apply(lambda own: own[-rows:].sum()))


def test_steady_state_counts_sessions_whatever_they_are_called():
    data, options = steady(), {"condition": "fase", "last": 2}
    backwards = data.assign(Sitzung=range(16))[::-1]
    with pytest.raises(cm.MatchingError, match="--session Sitzung"):
        cm.fit_table(backwards, **options)
    assert slopes(backwards, session="Sitzung", **options) == pytest.approx([last_of(data, 2)])
    halves = data.assign(séance=np.arange(16) // 2)
    with pytest.raises(cm.MatchingError, match="--session séance"):
        cm.fit_table(halves, **options)
    assert slopes(halves, session="séance", **options) == pytest.approx([last_of(data, 4)])
    own_count = data.assign(session=np.repeat([18, 9, 31, 13], 4) + np.arange(16) % 4)
    assert slopes(own_count, **options) == pytest.approx([last_of(data, 2)])
    assert cm.fit_table(data[:-3], **options).fits[0].fit.n == 3
    assert cm.fit_table(data[:-3], **options, min_sessions=1).fits[0].fit.n == 4


def test_long_tables_and_ratios():
    wide = BIRDS[0]
    sides = {
        side: pd.DataFrame({"day": range(6), "pecks": wide[f"B{n}"], "rewards": wide[f"R{n}"]})
        for side, n in (("verde", 2), ("rojo", 1))
    }
    long = stacked("tecla", sides).sample(frac=1, random_state=1)
    with pytest.raises(cm.MatchingError, match="--side tecla"):
        cm.fit_table(long)
    assert slopes(long, side="tecla") == pytest.approx([line(wide)])
    shares = {"x": wide.B1 / (wide.B1 + wide.B2), "y": wide.R1 / (wide.R1 + wide.R2)}
    with pytest.raises(cm.MatchingError, match="--scale proportion"):
        cm.fit_table(shares, ratios=["x", "y"])
    assert slopes(shares, ratios=["x", "y"], scale="proportion") == pytest.approx([line(wide)])
    logs = {"ln(B1/B2)": np.log(wide.B1 / wide.B2), "ln(R1/R2)": np.log(wide.R1 / wide.R2)}
    assert cm.fit_table(logs).fits[0].fit.log10_bias == pytest.approx(
        cm.fit_table(wide).fits[0].fit.log10_bias
    )


def test_subjects_that_saw_different_ratios_are_not_pooled():
    low = np.array([(8, 130), (15, 120), (30, 105), (55, 85)])
    parts = {"p": bird(0.5, -0.3, 1, low), "q": bird(0.5, 0.3, 2, low[:, ::-1])}
    data = stacked("oiseau", parts)
    assert line(data) > 0.8
    with pytest.raises(cm.MatchingError, match="--subject oiseau"):
        cm.fit_table(data)


def test_subjects_in_merged_cells_or_inside_a_label():
    data = stacked("poule", dict(zip("uvw", BIRDS, strict=True)))
    with pytest.raises(cm.MatchingError, match=r"each poule \(u, v, w\)"):
        cm.fit_table(data.assign(poule=data.poule.where(~data.poule.duplicated())))
    with pytest.raises(cm.MatchingError, match=r"part of poule \(u, v, w\)"):
        cm.fit_table(data.assign(poule=[f"{p}-{n % 6}" for n, p in enumerate(data.poule)]))


def test_a_filter_does_not_account_for_the_values_that_it_keeps():
    data = stacked("ratón", dict(zip("uvw", BIRDS, strict=True)))
    with pytest.raises(cm.MatchingError, match="--subject ratón"):
        cm.fit_table(data, where="ratón!=w")
    assert "--subject ratón" in cm.fit_table(data, where="ratón=u,v").warnings[0]
    assert not cm.fit_table(data, where="ratón=u,v", ignore="ratón").warnings


def test_weak_evidence_of_subjects_is_a_warning():
    misses = np.array([1, -1, -1, 1, 0, 0]) * 0.1
    data = stacked("gris", {"a": bird(0.65, extra=misses), "b": bird(0.92, extra=-misses)})
    (warning,) = cm.fit_table(data).warnings
    assert "--subject gris" in warning and not cm.fit_table(data, ignore="gris").warnings


def test_a_conditions_sessions_are_one_piece_of_evidence():
    misses = np.repeat([0.1, 0.05, -0.05, 0.1, 0, 0.05, -0.1, 0.05, -0.05, 0, -0.1, 0.05], 10)
    data = bird(earned=np.repeat(np.tile(EARNED, (2, 1)), 10, axis=0), extra=misses)
    data = data.assign(fase=np.arange(120) // 10, ronde=np.arange(120) // 60)
    assert cm.fit_table(data, condition="fase", last=5).fits[0].fit.n == 12


def test_dates_of_any_spacing_order_the_sessions():
    data, options = steady(), {"condition": "fase", "last": 2}
    dated = data.assign(fecha=pd.date_range("2022-05-13", periods=16, freq="3D").astype(str))
    assert slopes(dated, **options) == pytest.approx([last_of(data, 2)])
    with pytest.raises(cm.MatchingError, match="--session fecha"):
        cm.fit_table(dated[::-1], **options)


def test_extremes_a_cut_mean_and_a_rounded_group_mean_are_summaries():
    data = BIRDS[0]
    for rows in (data.agg(["min", "max"]), (data.agg(["mean", "sem"]) * np.c_[[1, 2]]).astype(int)):
        both = pd.concat([data, rows]).assign(n=[*range(6), "kolme", "LV95"])
        assert slopes(both) == pytest.approx([line(data)])
    frames = dict(zip("uvw", BIRDS, strict=True)) | {"grupp": (sum(BIRDS) / 3).round()}
    data = stacked("bird", frames).assign(n=np.arange(24) % 6)
    assert slopes(data) == pytest.approx(list(map(line, BIRDS)))


def test_an_sd_under_each_mean():
    spreads = BIRDS[1] * 0.11
    data = pd.concat([BIRDS[0].assign(v="x̄"), spreads.assign(v="DT")]).sort_index(kind="stable")
    with pytest.raises(cm.MatchingError, match="v is 'DT' looks like the SD"):
        cm.fit_table(data)
    assert slopes(data, where="v=x̄") == pytest.approx([line(BIRDS[0])])


def test_rows_pasted_twice_and_sides_in_another_order():
    twice = pd.concat([BIRDS[0], BIRDS[0][:2]])
    assert "row 7 repeats an earlier row" in cm.fit_table(twice).warnings[0]
    with pytest.raises(cm.MatchingError, match=r"--behavior tryck_v tryck_h --rei.* mat_v mat_h"):
        cm.fit_table(BIRDS[0].set_axis(["tryck_v", "tryck_h", "mat_h", "mat_v"], axis=1))


def learner(n_sessions=8, n_trials=100, forced=0.0, beta=0.15, seed=0):
    """A Q-learner on reversals, written out so that it shares nothing with the package."""
    rng, rows = np.random.default_rng(seed), []
    for session in range(n_sessions):
        values, better = [0.0, 0.0], rng.integers(2)
        for trial in range(n_trials):
            better ^= trial % 25 == 24
            is_forced = rng.random() < forced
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
    with pytest.raises(cm.MatchingError, match="--forced lado or"):
        height(data)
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


CASES = Path(__file__).resolve().parents[4] / "shared" / "cases" / "tables"
SUGGESTED = {
    "subject_unrecognised": "--subject Box",
    "last_counts_rows": "--ignore component",
    "bird_number_headings": "--subject heading",
    "session_and_trial_unrecognised": "--session ses_idx",
    "R_means_responses": "--behavior RL RR --reinforcers FL FR",
    "magnitude_ignored": "--term magnitude magnitude_left magnitude_right",
}


def numbered_cases():
    if not CASES.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{CASES} is absent"))]
    cases = json.loads((CASES / "cases.json").read_text(encoding="utf-8"))
    wanted = re.compile(r'"(\w*sensitivity|logL)": ')
    return [
        pytest.param(case, id=case["id"])
        for case in cases
        if wanted.search(json.dumps(case["right"])) and case["id"] != "correction_on_rates"
    ]


@pytest.mark.parametrize("case", numbered_cases())
def test_the_collected_cases(run, monkeypatch, case):
    monkeypatch.chdir(CASES)
    command = shlex.split(case["command"])[1:]
    if flags := SUGGESTED.get(case["id"]):
        assert flags in run(*command, status=2).stderr
        command += flags.split()
    command += ["--model", "forgetting"] * (command[0] == "learn")
    fits, wanted = json.loads(run(*command, "--json").stdout)["fits"], case["right"]
    if "logL" in wanted:
        assert fits[0]["log_likelihood"] == pytest.approx(wanted["logL"], abs=0.006)
        return
    got = [fit["sensitivity"] for fit in fits if fit["measure"] == "total"]
    got += [term["sensitivity"] for term in fits[0]["terms"].values()]
    got += [fit["sensitivity"] for fit in fits if fit["measure"] in wanted]
    listed = re.findall(r'sensitivity": ([\d.]+)', json.dumps(wanted))
    assert got == pytest.approx(list(map(float, listed)), abs=6e-4)
