import datetime

import numpy as np
import pytest

import contingency_matching as cm

COUNTS = np.array([(900, 300, 60, 20), (610, 590, 40, 41), (250, 980, 15, 66), (1100, 190, 72, 8)])
LINE = cm.fit_matching(COUNTS[:, :2], COUNTS[:, 2:])


def table(names="B1,B2,R1,R2", counts=COUNTS, **others):
    return dict(zip(names.split(","), np.transpose(counts), strict=True)) | others


def measures(result):
    return [one.measure for one in result.fits]


@pytest.mark.parametrize(
    "names",
    [
        "B1,B2,R1,R2",
        "responses_1,responses_2,reinforcers_1,reinforcers_2",
        "Left Pecks,Right Pecks,Left Rfts,Right Rfts",
        "pressesL,pressesR,rewardsL,rewardsR",
        "BL,BR,RL,RR",
        "Resp (key A),Resp (key B),SR A,SR B",
    ],
)
def test_obvious_names_are_recognized(names):
    result = cm.fit_table(dict(reversed(table(names).items())))
    assert measures(result) == ["total", "unreinforced"]
    assert result.fits[0].fit.log10_bias == LINE.log10_bias


@pytest.mark.parametrize(
    "names",
    [
        "w,x,y,z",
        "resp_1,resp_2,programmed_reinf_1,programmed_reinf_2",
        "resp_1,resp_2,reinf_left,reinf_right",
        "response_time_1,response_time_2,reinf_1,reinf_2",
    ],
)
def test_other_names_get_the_columns_and_the_flags(names):
    with pytest.raises(cm.MatchingError, match=f"{names.replace(',', ', ')}. .*--behavior"):
        cm.fit_table(table(names))


def test_naming_one_pair_backwards_turns_the_other_too():
    fit = cm.fit_table(table(), behavior=["b2", "b1"]).fits[0].fit
    assert (fit.sensitivity, -fit.log10_bias) == pytest.approx((LINE.sensitivity, LINE.log10_bias))
    crossed = cm.fit_table(table(), behavior=["B2", "B1"], reinforcers=["R1", "R2"])
    assert "opposite orders" in crossed.warnings[0]


def test_a_negative_slope_and_frequent_reinforcers_are_pointed_out():
    assert "sides correspond" in cm.fit_table(table("B1,B2,R2,R1")).warnings[0]
    assert "below 0" in cm.fit_table(table(counts=COUNTS * [1, 1, 9, 9])).notes[-1]
    assert "below 0" not in cm.fit_table(table()).notes[-1]


def test_each_measure_appears_only_where_it_means_something():
    timed = table(time_1_s=COUNTS[:, 0], time_2_s=COUNTS[:, 1])
    assert measures(cm.fit_table(timed)) == ["total", "unreinforced", "time"]
    assert measures(cm.fit_table(timed, behavior=["time_1_s", "time_2_s"])) == ["time"]
    assert measures(cm.fit_table(table("resp_per_min_1,resp_per_min_2,rft_1,rft_2"))) == ["total"]
    assert measures(cm.fit_table(table(counts=COUNTS[:, ::-1]))) == ["total"]
    football = table("pass,rush,pass_yards,rush_yards")
    pairs = {"behavior": ["pass", "rush"], "reinforcers": ["pass_yards", "rush_yards"]}
    assert measures(cm.fit_table(football, **pairs)) == ["total"]
    assert measures(cm.fit_table(football, **pairs, unreinforced=True)) == ["total", "unreinforced"]


def test_subjects_are_pooled_only_on_request_and_models_are_averaged_apart():
    counts = np.vstack([COUNTS + np.array([50 * i, 0, 0, 0]) for i in range(4)])
    both = table(
        counts=counts, model=np.repeat(["a", "b"], 8), participant=np.repeat([1, 2, 1, 2], 4)
    )
    result = cm.fit_table(both, by="model", unreinforced=False)
    slopes = [one.fit.sensitivity for one in result.fits]
    assert [(mean.group, mean.over, mean.n) for mean in result.means] == [
        ({"model": name}, "participant", 2) for name in "ab"
    ]
    assert result.means[1].sensitivity == pytest.approx(np.mean(slopes[2:]))
    summed = cm.fit_table(both | {"c": [1, 2, 3, 4] * 4}, by="model", pool=True, sum_by="c").fits[0]
    sums = counts[:4] + counts[4:8]
    assert summed.fit.sensitivity == cm.fit_matching(sums[:, :2], sums[:, 2:]).sensitivity


def test_summary_rows_are_left_out_but_initials_are_not():
    names = ["SD"] * 4 + ["JK"] * 8
    data = {"subject": names} | table(counts=np.tile(COUNTS, (3, 1)))
    assert [one.fit.n for one in cm.fit_table(data).fits] == [4, 4, 8, 8]
    counts = np.vstack([COUNTS, COUNTS.mean(0), COUNTS.std(0, ddof=1).round(1)])
    result = cm.fit_table({"subject": ["JK"] * 4 + ["Mean", "SD"]} | table(counts=counts))
    assert [one.fit.n for one in result.fits] == [4, 4] and "row 5, 6" in result.warnings[0]


def sessions():
    counts = np.random.default_rng(0).integers((200, 200, 5, 5), (900, 900, 90, 90), (12, 4))
    return counts, table(
        counts=counts, phase=list("AAAABBBBAAAA"), session=[f"s{n}" for n in range(1, 13)]
    )


def assert_points(fit, sums):
    assert 10 ** fit.points[:, ::-1] == pytest.approx(sums[:, ::2] / sums[:, 1::2])


def test_a_b_a_stays_three_conditions_in_session_order():
    counts, data = sessions()
    last_two = counts.reshape(3, 4, 4)[:, 2:].sum(axis=1)
    backwards = {name: list(cells)[::-1] for name, cells in data.items()}
    for rows in (data, backwards):
        assert_points(cm.fit_table(rows, condition="phase", last=2).fits[0].fit, last_two)
    without_b = cm.fit_table(data, condition="phase", last=2, where="phase!=b")
    assert_points(without_b.fits[0].fit, last_two[::2])
    assert "fewer than 5 sessions" in cm.fit_table(data, condition="phase", last=5).warnings[0]


def test_a_blank_row_is_named_and_left_out_of_its_sum():
    counts, data = sessions()
    data["B1"] = [*data["B1"][:11], None]
    result = cm.fit_table(data, condition="phase", unreinforced=False)
    assert_points(result.fits[0].fit, np.add.reduceat(counts[:11], [0, 4, 8]))
    assert result.warnings == ("the total sums leave out row 12 (blank or negative)",)


@pytest.mark.parametrize(
    ("where", "n"), [("session>=4", 9), ("Session = s1,s2", 2), (["phase=a", "session<10"], 5)]
)
def test_filters(where, n):
    assert cm.fit_table(sessions()[1], where=where).fits[0].fit.n == n


def test_a_session_column_brings_the_robust_interval_and_its_absence_a_warning():
    x = np.linspace(-1, 1, 60)
    drifting = table(
        counts=np.c_[10 ** (0.9 * x + 0.3 * np.sin(9 * x) + 3), [1e3] * 60, 10**x, [1] * 60]
    )
    bare = cm.fit_table(drifting)
    assert "--successive" in bare.warnings[0]
    fit = cm.fit_table(drifting | {"Day": range(60)}).fits[0].fit
    assert np.ptp(fit.sensitivity_robust_ci) > 2 * np.ptp(fit.sensitivity_ci)
    assert fit.sensitivity_ci == bare.fits[0].fit.sensitivity_ci


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (table(B1=[1, 2, "*3", 4]), {}, r"row 3, column B1: '\*3' is not a number"),
        (table(bird=["a", "", "b", ""]), {}, "row 2: bird is blank"),
        (table(), {"by": "bird"}, "no column 'bird'; its columns are B1"),
        (table(), {"last": 5}, "--last needs --condition"),
        (table(), {"where": "B1!=7"}, "does not have; it has 250, 610, 900"),
        (table(), {"where": "B1<0"}, "no row is left"),
        (table(), {"where": "B1"}, "cannot read the filter"),
        (table(), {"behavior": ["B1", "B1"]}, "no column twice"),
        (table(), {"correction": -1}, "correction"),
    ],
)
def test_unusable_requests_name_the_cause(data, options, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.fit_table(data, **options)


LAST_TWO = sessions()[0].reshape(3, 4, 4)[:, 2:].sum(axis=1)
DAYS = [datetime.date(2023, 12, 25) + datetime.timedelta(n) for n in range(12)]
SHUFFLED = np.random.default_rng(0).permutation(12)


def reordered(data, rows):
    return {name: [cells[row] for row in rows] for name, cells in data.items()}


def last_two(data, **options):
    return cm.fit_table(data, condition="phase", last=2, **options).fits[0].fit


@pytest.mark.parametrize("form", ["%Y-%m-%d 10:30", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%Y%m%d"])
@pytest.mark.parametrize("rows", [range(12), range(11, -1, -1), SHUFFLED])
def test_dates_give_the_running_order(form, rows):
    _, data = sessions()
    data |= {"session": [1, 2, 3, 4] * 3, "Date": [day.strftime(form) for day in DAYS]}
    assert_points(last_two(reordered(data, rows)), LAST_TWO)


def test_dates_that_look_like_numbers_do_not_reorder_rows():
    _, data = sessions()
    del data["session"]
    data["date"] = [day.strftime("%d.%m") for day in DAYS]
    assert_points(last_two(data), LAST_TWO)
    assert "file's order" in cm.fit_table(data, condition="phase").warnings[0]


def test_a_spreadsheets_day_numbers_are_dates():
    _, data = sessions()
    data |= {"session": [1] * 12, "date": range(45300, 45312)}
    assert_points(last_two(reordered(data, SHUFFLED)), LAST_TWO)


def test_an_order_that_cannot_be_known_is_an_error():
    _, data = sessions()
    restarting = data | {"session": [1, 2, 3, 4] * 3}
    assert_points(last_two(restarting), LAST_TWO)
    for numbers in (restarting, data | {"session": [None, *range(11)]}):
        with pytest.raises(cm.MatchingError, match="row 2 comes after a later session"):
            last_two(reordered(numbers, range(11, -1, -1)))
    dated = data | {"session": [f"{1 + n // 4}/{1 + n % 4}/2024" for n in range(12)]}
    with pytest.raises(cm.MatchingError, match=r"--date-order mdy .* or --date-order dmy"):
        last_two(reordered(dated, SHUFFLED))


def test_filtered_rows_may_repeat_the_sessions():
    _, data = sessions()
    twice = reordered(data, [*range(12)] * 2) | {"part": ["x"] * 12 + ["y"] * 12}
    assert_points(last_two(twice, where="part=y"), LAST_TWO)


def test_trials_are_summed_in_running_order():
    run = cm.simulate_sessions(0.4, n_trials=80)
    trial = np.arange(400)
    data = {"session": trial // 80, "trial": trial % 80, "c": run.choices.ravel()}
    data = reordered(data | {"r": run.rewards.ravel()}, trial[::-1])
    fit = cm.fit_table(data, choice="c", reward="r", condition="session", last=60).fits[0].fit
    second = run.choices[0, :, 20:].sum(axis=1)
    assert 10 ** fit.points[:, 1] == pytest.approx((60 - second) / second)


TWICE = np.vstack([COUNTS, COUNTS + 7])


@pytest.mark.parametrize("name", ["Pigeons", "S", "Name", "Bird (band)", "Patient", "被験体"])
def test_other_names_for_the_subject(name):
    (mean, _) = cm.fit_table(table(counts=TWICE) | {name: list("aaaabbbb")}).means
    assert (mean.over, mean.n) == (name, 2)


def test_a_subjects_name_beside_its_number_keeps_the_group_mean():
    data = table(counts=TWICE, bird_name=list("aaaabbbb"), subject=np.repeat([1, 2], 4))
    assert [mean.n for mean in cm.fit_table(data).means] == [2, 2]


@pytest.mark.parametrize("header", ["", "B1,B2,R1,R2\n"])
def test_a_table_under_each_birds_name_is_not_pooled(write, header):
    rows = "".join(",".join(map(str, row)) + "\n" for row in COUNTS)
    title = "Archie" if header else "Bird 2"
    with pytest.raises(cm.MatchingError, match=f"'{title}' starts another table"):
        cm.fit_table(write(f"Bird 1\nB1,B2,R1,R2\n{rows}{title}\n{header}{rows}"))


@pytest.mark.parametrize(
    ("column", "label"), [("note", "Group mean"), ("rat", "All"), ("note", "M")]
)
def test_a_summary_is_no_point_and_no_subject(column, label):
    data = table(counts=np.vstack([COUNTS, COUNTS.mean(0).round()])) | {column: ["x"] * 4 + [label]}
    assert [one.fit.n for one in cm.fit_table(data).fits] == [4, 4]


def test_an_m_that_is_not_the_mean_stays_a_point():
    data = table(counts=np.vstack([COUNTS, COUNTS[0] + 3])) | {"note": ["x"] * 4 + ["M"]}
    assert [one.fit.n for one in cm.fit_table(data).fits] == [5, 5]


def test_a_subjects_unlabeled_total_is_left_out():
    data = table(counts=np.vstack([COUNTS, COUNTS.sum(0), COUNTS]), rat=list("aaaaabbbb"))
    assert [one.fit.n for one in cm.fit_table(data).fits] == [4] * 4
    assert cm.fit_table(data, keep_summaries=True).fits[0].fit.n == 5


def test_rates_under_the_names_of_counts_get_no_unreinforced_fit():
    assert measures(cm.fit_table(table(counts=COUNTS / [7, 7, 2, 2]))) == ["total"]


def test_a_models_runs_are_not_summed_into_a_line(data):
    result = cm.fit_table(data / "cogbench_gpt-4.csv", choice="choice", sum_by="task")
    assert [one.fit.sensitivity for one in result.fits] == [None] * 20
