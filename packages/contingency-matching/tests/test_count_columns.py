"""In a table of counts, a column that changes the answer stops, and a harmless one does not."""

import numpy as np
import pandas as pd
import pytest
from made_counts import BIRDS, EARNED, bird, line, slopes, stacked

import contingency_matching as cm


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


def test_a_conditions_sessions_are_one_piece_of_evidence():
    misses = np.repeat([0.1, 0.05, -0.05, 0.1, 0, 0.05, -0.1, 0.05, -0.05, 0, -0.1, 0.05], 10)
    data = bird(earned=np.repeat(np.tile(EARNED, (2, 1)), 10, axis=0), extra=misses)
    data = data.assign(fase=np.arange(120) // 10, ronde=np.arange(120) // 60)
    assert cm.fit_table(data, condition="fase", last=5).fits[0].fit.n == 12


def test_a_session_pasted_twice_stops_the_fit_unless_a_column_tells_the_rows_apart():
    sessions = BIRDS[0].assign(session=range(len(BIRDS[0])))
    twice = pd.concat([sessions, sessions[-1:]])
    with pytest.raises(cm.MatchingError, match="row 7 repeats an earlier row"):
        cm.fit_table(twice)
    assert cm.fit_table(twice, keep_summaries=True).fits[0].fit.n == 7
    assert cm.fit_table(twice.assign(run=[1] * 6 + [2]), ignore="run").fits[0].fit.n == 7


def test_rows_pasted_twice_and_sides_in_another_order():
    twice = pd.concat([BIRDS[0], BIRDS[0][:2]])
    assert "row 7 repeats an earlier row" in cm.fit_table(twice).warnings[0]
    with pytest.raises(cm.MatchingError, match=r"--behavior tryck_v tryck_h --rei.* mat_v mat_h"):
        cm.fit_table(BIRDS[0].set_axis(["tryck_v", "tryck_h", "mat_h", "mat_v"], axis=1))


@pytest.mark.parametrize("shuffled", [False, True])
def test_subjects_that_repeat_the_conditions_are_not_pooled_whatever_the_scatter(shuffled):
    misses = np.array([1, -1, -1, 1, 0, 0]) * 0.25
    data = stacked("gris", {"a": bird(0.6, extra=misses), "b": bird(0.92, extra=-misses)})
    with pytest.raises(cm.MatchingError, match="--subject gris"):
        cm.fit_table(data.sample(frac=1, random_state=0) if shuffled else data)
    alike = stacked("gris", {"a": bird(extra=misses), "b": bird(extra=-misses)})
    assert slopes(alike) == pytest.approx([line(alike)])


def test_subjects_with_two_conditions_each():
    two = EARNED[[0, 4]]
    data = stacked("duif", {"a": bird(0.5, 0, 1, two), "b": bird(0.95, 0, 2, two)})
    with pytest.raises(cm.MatchingError, match="--subject duif"):
        cm.fit_table(data)
    alike = stacked("duif", {n: bird(seed=n, earned=two) for n in range(4)})
    assert slopes(alike) == pytest.approx([line(alike)])


def test_many_like_subjects_are_let_through_though_the_extremes_differ():
    birds = [bird(extra=one) for one in np.random.default_rng(1).normal(0, 0.05, (12, 6))]
    assert np.ptp(list(map(line, birds))) > 0.1
    data = stacked("duif", dict(enumerate(birds)))
    assert slopes(data) == pytest.approx([line(data)])


@pytest.mark.parametrize("drugged", [0.55, 0.85])
def test_a_noisy_factor_that_shows_only_over_the_named_subjects(drugged):
    rng = np.random.default_rng(4)
    doses = {"sal": 0.85, "amph": drugged}
    rats = {
        rat: stacked("stof", {n: bird(a, extra=rng.normal(0, 0.15, 6)) for n, a in doses.items()})
        for rat in "abcd"
    }
    data = stacked("rat", rats)
    if drugged == doses["sal"]:
        assert slopes(data) == pytest.approx(list(map(line, rats.values())))
    else:
        with pytest.raises(cm.MatchingError, match="--compare stof"):
            cm.fit_table(data)


def test_many_subjects_called_session_in_a_table_of_trials():
    rng = np.random.default_rng(0)
    session, block = np.indices((20, 6)).reshape(2, -1).repeat(150, axis=1)
    ratio = (EARNED[block, 0] / EARNED[block, 1]) ** 0.5

    def fit(biases):
        choice = rng.random(len(block)) > 1 / (1 + 10 ** -biases[session] / ratio)
        reward = rng.random(len(block)) < np.where(choice, 1, ratio) / (1 + ratio)
        data = {"session": session, "block": block, "choice": choice, "reward": reward}
        return cm.fit_table(data, choice="choice", condition="block")

    assert fit(np.linspace(-0.05, 0.05, 20)).fits[0].fit.n == 120
    with pytest.raises(cm.MatchingError, match="--subject session"):
        fit(np.linspace(-0.35, 0.35, 20))


def test_a_column_that_only_labels_a_term():
    parts = {ml: bird(seed=ml, extra=0.5 * np.log10(ml / 2)).assign(ml1=ml) for ml in (1, 2, 8)}
    data, term = stacked("deel", parts).assign(ml2=2), {"amount": ["ml1", "ml2"]}
    assert slopes(data, term=term) == pytest.approx([0.8], abs=0.02)
    two_birds = pd.concat([data, data.assign(B1=3 * data.B1, deel=data.deel + 10)])
    with pytest.raises(cm.MatchingError, match="--subject deel"):
        cm.fit_table(two_birds, term=term)


def test_a_column_that_says_which_side_was_preferred_is_harmless():
    rng = np.random.default_rng(3)
    x = np.repeat([-0.6, -0.2, 0, 0.2, 0.6], 12)
    y = 0.8 * x + rng.normal(0, 0.2, len(x))
    data = {"B1": (900 * 10**y).round(), "B2": [900] * 60, "R1": (60 * 10**x).round()}
    data |= {"R2": [60] * 60, "bird": ["P1"] * 60, "favorito": np.where(y > 0, "izq", "der")}
    wanted = np.polyfit(np.log10(data["R1"] / 60), np.log10(data["B1"] / 900), 1)[0]
    assert cm.fit_table(data).fits[0].fit.sensitivity == pytest.approx(wanted)
